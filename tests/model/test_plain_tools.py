"""A plain caller sees any tool in its guide, and its calls to that tool read back as they were written."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from miniagent.history.messages import Call
from miniagent.history.profile import Profile
from miniagent.model.repair import repair
from miniagent.wire import chat
from miniagent.wire.text_calls import PLAIN_GUIDE, plain_guide
from tests.support import says


def tool(name, description="", required=(), **kinds):
    parameters = {"properties": {key: {"type": kind} for key, kind in kinds.items()}, "required": required}
    return {"function": {"name": name, "description": description, "parameters": parameters}}


THREE = [tool("bash", command="string"), tool("read_file", path="string"), tool("edit_file", path="string")]
TOOLS = [
    *THREE,
    tool("grep", "Search the files.", ["pattern"], pattern="string", paths="array", most="integer"),
    tool("db.write", "Store a row.", ["row"], row="object"),
    tool("clock", "Tell the time."),
]
SCHEMAS = {each["function"]["name"]: each["function"]["parameters"] for each in TOOLS}


def read(text):
    message, trouble, _ = repair(says(text), SCHEMAS, 1, plain=True)
    return [(made.name, json.loads(made.arguments)) for made in message.calls], trouble


def written(name, arguments, tools=TOOLS):
    message = says("", Call(id="1", name=name, arguments=json.dumps(arguments)))
    return chat.prompt([message], tools, Profile(calls="plain"))["messages"][0]["content"]


def test_each_further_tool_adds_an_entry_to_the_guide():
    assert plain_guide(THREE) == PLAIN_GUIDE
    assert plain_guide(TOOLS).removeprefix(PLAIN_GUIDE) == (
        "\nSearch the files (optional: paths, most):\n"
        "<grep>\n<pattern>PATTERN</pattern>\n<paths>a JSON array</paths>\n<most>NUMBER</most>\n</grep>\n"
        "Store a row:\n<db.write>\n<row>a JSON object</row>\n</db.write>\n"
        "Tell the time:\n<clock></clock>"
    )


def test_the_guide_leaves_out_a_tool_that_is_not_offered():
    assert "edit_file" not in plain_guide(THREE[:2])


@pytest.mark.parametrize(
    ("text", "name", "arguments"),
    [
        ("<clock/>", "clock", {}),
        ("<clock></clock>", "clock", {}),
        ("""<grep pattern='a > "b"' most="3"/>""", "grep", {"pattern": 'a > "b"', "most": "3"}),
        ('<db.write><row>{"a": [1]}</row></db.write>', "db.write", {"row": '{"a": [1]}'}),
    ],
)
def test_a_further_tool_can_be_called(text, name, arguments):
    assert read(f"Next.\n{text}") == ([(name, arguments)], None)


@given(st.text(alphabet="a \n\"'<>&\\`{"), st.lists(st.text(alphabet='a"\n'), max_size=2))
def test_a_call_reads_back_as_it_was_written(pattern, paths):
    text = written("grep", {"pattern": pattern, "paths": paths})
    assert read(text) == ([("grep", {"pattern": pattern, "paths": json.dumps(paths)})], None)


def test_a_call_to_a_tool_that_is_not_offered_is_written_as_stored_traces_have_it():
    assert written("grep", {"pattern": "x"}, THREE) == '<grep pattern="x"></grep>'
