"""A tool is added as docs/development.md says, for every kind of caller. The replies are scripted."""

import json
import re

import pytest

from miniagent.agent.conversation import open_agent
from miniagent.agent.frontend import Silent
from miniagent.agent.launch import Place
from miniagent.config import Settings
from miniagent.history.messages import Result
from miniagent.session.replay import replay
from miniagent.toolbox.standard import STANDARD_TOOLS
from miniagent.toolbox.tool import Arguments, Output, Tool
from miniagent.trace.store import read_trace
from tests.fake_server import FakeServer
from tests.support import DONE, ROOT, call, says, text_of

GREP = {"name": "grep", "arguments": {"pattern": "needle", "paths": ["a.txt"]}}


def work(project, tools, reply, mode="yes", calls="native"):
    with FakeServer([reply, DONE]) as server:
        settings = Settings(base_url=server.url, tool_calls=calls)
        with open_agent(settings, Place(project, mode=mode), Silent(), tools=tools) as conversation:
            end = conversation.send("Go.")
    assert {row.request for row in replay(read_trace(conversation.path))} == {"match"}
    return end, server.requests


@pytest.mark.parametrize(
    ("calls", "reply"),
    [
        ("native", says("", call("grep", pattern="needle", paths=["a.txt"]))),
        ("text", says(f"<tool_call>{json.dumps(GREP)}</tool_call>")),
        ("plain", says('<grep>\n<pattern>needle</pattern>\n<paths>["a.txt"]</paths>\n</grep>')),
    ],
)
def test_the_documented_tool_is_offered_and_runs(project, calls, reply):
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/development.md").read_text(), re.DOTALL)
    exec(example, names := {})
    (project / "a.txt").write_text("hay\nthe needle\n")
    _, (first, second) = work(project, names["tools"], reply, calls=calls)
    assert "Show the lines of some files" in str(first)
    assert "a.txt:2:the needle" in text_of(second)


class NoArguments(Arguments):
    """Make the file."""


def make(access):
    (access.sandbox.root / "made").touch()
    return Output("Made.", Result())


@pytest.mark.parametrize(("mode", "changed"), [("yes", ("made",)), ("ask", ()), ("read_only", ())])
def test_one_that_changes_things_needs_approval_and_is_tracked(project, mode, changed):
    tools = STANDARD_TOOLS.plus(Tool("db.write", "edit", NoArguments, make))
    end, _ = work(project, tools, says("", call("db.write")), mode)
    assert end.changed == changed and (project / "made").exists() == bool(changed)
