import json

from hypothesis import given, settings
from hypothesis import strategies as st

from miniagent.history.messages import Call
from miniagent.model.repair import repair
from miniagent.toolbox.standard import STANDARD_TOOLS
from miniagent.toolbox.tool import ToolError
from tests.support import SCHEMAS, normalise, says

PIECES = [
    *("<tool_call>", "</tool_call>", "<function=bash>", "</function>", "<parameter=command>", "</parameter>"),
    *(
        "<arg_key>",
        "</arg_key>",
        "<arg_value>",
        "</arg_value>",
        "<think>",
        "</think>",
        "```",
        "```json\n",
        "\n",
    ),
    *('{"name": "bash", "arguments": ', '{"name": "read_file", ', '"path": ', '"offset": ', '"command": '),
    *('{"function": ', "{", "}", "[", "]", ",", '"ls"', "'", "NaN", "1e999", "9" * 5000, "null", '"\\ud800"'),
    *("\0", "[" * 300, "{1: 2}", "{(1,): 2}", "b'x'", "1j", "{1}", "bash", "例如", " "),
]
soup = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=4,
)
objects = st.dictionaries(
    st.sampled_from(["path", "file", "offset", "command", "timeout", "content", ""]), values
)


def check(message):
    mended = repair(message, SCHEMAS, 1).message
    assert len({call.id for call in mended.calls}) == len(mended.calls)
    for call in map(normalise, mended.calls):
        assert call.id and call.name and isinstance(json.loads(call.arguments.encode()), dict)
        try:
            assert set(SCHEMAS[call.name]["required"] if STANDARD_TOOLS.arguments(call) else ()) <= set(
                STANDARD_TOOLS.arguments(call)
            )
        except ToolError as error:
            assert ", which needs " in str(error)  # it names the valid arguments


@settings(max_examples=1500)
@given(soup)
def test_any_text_gives_calls_that_can_be_sent_back(text):
    check(says(text))


@settings(max_examples=400)
@given(st.sampled_from([*SCHEMAS, "", "a b"]), soup | objects.map(json.dumps))
def test_any_arguments_give_calls_that_can_be_sent_back(name, text):
    check(says("", Call(id="", name=name, arguments=text)))


@given(st.text(min_size=1).filter(lambda text: "</t" not in text))
def test_a_written_call_keeps_its_arguments(command):
    text = f"<tool_call>\n{json.dumps({'name': 'bash', 'arguments': {'command': command}})}\n</tool_call>"
    assert json.loads(repair(says(text), SCHEMAS, 1).message.calls[0].arguments) == {"command": command}
