"""Whole requests of scripted jobs, so that every change to what a model reads shows in a diff."""

import json
import os
from itertools import takewhile
from operator import eq
from pathlib import Path

import pytest

from tests.fake_server import FakeServer
from tests.support import DONE, bash, edit, job, says

PINNED = Path(__file__).with_name("pinned")
CODE = "def double(x):\n    return x + 2\n\n\ndef half(x):\n    return x * 2\n"
TESTS = """import unittest

from calc import double, half


class CalcTest(unittest.TestCase):
    def test_double(self):
        self.assertEqual(double(3), 6)

    def test_half(self):
        self.assertEqual(half(8), 4)
"""
# The runner's time and Python's marks under a line differ from run to run, and between versions.
STEADY = "sed -e 's/ in [0-9.]*s$/ in 0.001s/' -e '/^ *[~^]*^[~^]*$/d'"
CHECK = f"set -o pipefail; python3 -B -m unittest 2>&1 | {STEADY}"
FIRST, SECOND = edit("calc.py", "x + 2", "x + x"), edit("calc.py", "x * 2", "x / 2")
HARM = edit("calc.py", "x + 2", "y + y")
JOBS = {
    "larger-model": ("Qwen3-8B", (), [bash("ls"), FIRST, DONE]),
    "larger-model-checked": ("Qwen3-8B", ("--check", CHECK), [FIRST, says("I fixed it."), SECOND, DONE]),
    "small-model-checked": ("SmolLM3-3B", ("--check", CHECK), [HARM, FIRST, SECOND, DONE]),
}


def as_text(requests):
    """Each request's messages, from the first that the request before it did not have."""
    lines, earlier = [json.dumps(requests[0].get("tools"), indent=1)], []
    for number, request in enumerate(requests, 1):
        messages = request["messages"]
        shared = sum(1 for _ in takewhile(bool, map(eq, earlier, messages)))
        lines.append(f"\n======== request {number}, after {shared} messages of the last")
        for message in messages[shared:]:
            lines += [f"-------- {message['role']}", message["content"] or ""]
            lines += [json.dumps(call["function"]) for call in message.get("tool_calls", ())]
        earlier = messages
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize("name", JOBS)
def test_the_requests_are_as_pinned(project, monkeypatch, name):
    monkeypatch.setattr("miniagent.agent.system_prompt.describe_system", lambda: "The system is Linux.")
    (project / "calc.py").write_text(CODE)
    (project / "test_calc.py").write_text(TESTS)
    model, options, script = JOBS[name]
    with FakeServer(script) as server:
        assert job(server, "--model", model, *options, text="Fix calc.py.").code == 0
    path = PINNED / f"{name}.txt"
    if os.environ.get("MINIAGENT_TEST_UPDATE"):
        path.write_text(as_text(server.requests))
    assert as_text(server.requests) == path.read_text()
