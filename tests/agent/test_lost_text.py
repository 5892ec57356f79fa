"""mlx_lm.server's real parser of Qwen's tags drops text in silence. The replies are scripted."""

import importlib.util
import json
import runpy
from pathlib import Path

import pytest

from miniagent.agent.lost_text import lost_part_of_a_value
from miniagent.history.events import Reply, Setup
from miniagent.history.messages import Call, Message, Usage
from miniagent.session.session import Session
from tests.fake_server import FakeServer, Turn, by_characters
from tests.support import DONE, TOOLS, edit, job, prose, says

pytestmark = pytest.mark.usefixtures("project")
MLX = {"/v1/models": {"data": []}, "/health": {"status": "ok"}}
XML = '<tool>\n  <parameter name="a">1</parameter>\n  <parameter name="b">2</parameter>\n</tool>'


def in_tags(**values):
    written = "".join(f"<parameter={name}>\n{value}\n</parameter>\n" for name, value in values.items())
    return f"<function=edit_file>\n{written}</function>"


def parsed(text):
    package = importlib.util.find_spec("mlx_lm") or pytest.skip("needs mlx-lm")
    parser = Path(package.origin).parent / "tool_parsers/qwen3_coder.py"  # the package is slow to import
    call = runpy.run_path(str(parser))["parse_tool_call"](text, TOOLS)
    return says("", Call(id="c", name=call["name"], arguments=json.dumps(call["arguments"])))


def spending_all(body):
    return {"prompt_tokens": by_characters(body), "completion_tokens": body["max_tokens"]}


@pytest.mark.parametrize("thought", ["", "I will write the file."])
def test_a_call_that_is_dropped_at_the_limit_is_not_taken_for_thinking(thought):
    cut = Turn(Message(role="assistant", reasoning=thought), finish="length")
    with FakeServer([cut, cut, DONE], routes=MLX, count=spending_all) as server:
        assert job(server, "--model", "Qwen3.5-9B", "--max-reply", 150).code == 0
    assert [request["max_tokens"] for request in server.requests] == [150, 300, 600]
    assert "one small call" in server.requests[1]["messages"][-1]["content"]


@pytest.mark.parametrize(("routes", "thought"), [(MLX, prose(16)), ({}, "")], ids=["shown", "hidden"])
def test_thinking_up_to_the_limit_still_is(routes, thought):
    cut = Turn(Message(role="assistant", reasoning=thought), finish="length")
    with FakeServer([cut, DONE], routes=routes, count=spending_all) as server:
        job(server, "--model", "Qwen3.5-9B", "--max-reply", 150)
    assert "no room to think" in server.requests[1]["messages"][-1]["content"]


@pytest.mark.parametrize("model", ["Qwen3.5-9B", "default_model"])
def test_a_text_that_was_cut_at_a_tag_is_not_written(project, model):
    cut = parsed(in_tags(path="a.xml", old_string="", new_string=XML))
    escaped = parsed(in_tags(path="a.xml", old_string="", new_string=XML.replace("<", "§"), lt_as="§"))
    with FakeServer([cut, escaped, DONE], routes=MLX) as server:
        assert len(job(server, "--model", model).results) == 1
    assert "lt_as" in server.requests[1]["messages"][-1]["content"]
    assert (project / "a.xml").read_text().strip() == XML


def test_after_a_second_cut_the_calls_go_round_the_parser(project):
    cut = parsed(in_tags(path="a.xml", old_string="", new_string=XML))
    with FakeServer(
        [cut, cut, says(f'<write_file path="a.xml">\n{XML}\n</write_file>'), DONE], routes=MLX
    ) as server:
        job(server, "--model", "Qwen3.5-9B")
    assert "tools" not in server.requests[2] and (project / "a.xml").read_text().strip() == XML


@pytest.mark.parametrize(
    ("model", "text"),
    [
        ("Qwen3-8B", '<parameter name="a">'),
        ("Qwen3.5-9B", '<parameters>\n<parameter name="a"/>'),
        ("Qwen3.5-9B", XML),
    ],
)
def test_a_text_that_cannot_have_been_cut_is_written(project, model, text):
    with FakeServer([edit("a.xml", "", text), DONE], routes=MLX) as server:
        job(server, "--model", model)
    assert (project / "a.xml").read_text().strip() == text


@pytest.mark.parametrize(("tag", "lost"), [("</parameter>", True), ("</other>", False)])
def test_a_cut_at_a_lone_closing_tag_shows_in_the_servers_count(smol, tag, lost):
    text = in_tags(path="a.py", old_string="", new_string=f'END = "{tag}"\n{prose(4)}')
    session = Session(None, lambda setup: smol)
    session.record(
        Setup(server="mlx", tools=TOOLS, ruler=smol.spec.model_copy(update={"template": "<parameter="}))
    )
    usage = Usage(
        prompt_tokens=9, completion_tokens=smol.text(f"</think>\n\n<tool_call>\n{text}\n</tool_call>") + 1
    )
    assert lost_part_of_a_value(Reply(message=parsed(text), usage=usage), session) == lost


def test_the_model_is_told_that_the_word_null_gets_lost(project):
    (project / "a.sql").write_text("x = 0\n")
    script = [
        parsed(in_tags(path="a.sql", old_string=old, new_string=new))
        for old, new in (("0", "NULL"), ("= 0", "= NULL"))
    ]
    with FakeServer([*script, DONE], routes=MLX) as server:
        job(server, "--model", "Qwen3.5-9B")
    assert "new_string that is only the word null" in server.requests[1]["messages"][-1]["content"]
    assert (project / "a.sql").read_text() == "x = NULL\n"
