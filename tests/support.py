"""Short ways to write conversations and call the command line in tests."""

import contextlib
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from itertools import count
from pathlib import Path

import psutil
import pytest
from click.testing import CliRunner

from miniagent.cli import main
from miniagent.history.fold import fold
from miniagent.history.messages import Call, Message
from miniagent.toolbox.standard import STANDARD_TOOLS
from miniagent.trace.store import read_trace
from miniagent.workspace.sandbox import confinement

TOOLS, SCHEMAS, normalise = STANDARD_TOOLS.definitions, STANDARD_TOOLS.schemas, STANDARD_TOOLS.normalise
ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
MINIAGENT = [sys.executable, "-m", "miniagent"]
DONE = Message(role="assistant", content="Done.")
confined = pytest.mark.skipif(not confinement(), reason="neither bubblewrap nor sandbox-exec works here")
_ids = count(1)


def call(name, **arguments):
    return Call(id=f"call_{next(_ids)}", name=name, arguments=json.dumps(arguments, ensure_ascii=False))


def says(text="", *calls):
    return Message(role="assistant", content=text, calls=calls)


def user(text):
    return Message(role="user", content=text)


def step(name, result, say="", **arguments):
    """One call and its result."""
    made = call(name, **arguments)
    return [says(say, made), Message(role="tool", content=result, call_id=made.id)]


def cli(*arguments, **options):
    """Run a command in this process. A traceback fails the test."""
    return CliRunner().invoke(
        main, [str(argument) for argument in arguments], catch_exceptions=False, **options
    )


class Run:
    """`miniagent run` in this process, with its exit code, its JSON and its trace."""

    def __init__(self, *arguments, command="run", **options):
        result = cli(command, *arguments, "--json", **options)
        self.code, self.shown = result.exit_code, result.stderr
        self.json = json.loads(result.stdout) if result.stdout else {}
        self.path = Path(self.json["trace"]) if self.json else None
        self.events = read_trace(self.path).events if self.path else []
        self.history = fold(self.events).history
        self.results = [
            message.content
            for message in self.history
            if message.role == "tool" and message.origin != "briefing"
        ]

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]


def job(server, *options, text="Fix the bug.", **more):
    """One job in the current folder, against a scripted server."""
    return Run("-p", text, "--yes", "--base-url", server.url, *options, **more)


def bash(command, **arguments):
    return says("", call("bash", command=command, **arguments))


def edit(path, old, new):
    return says("", call("edit_file", path=path, old_string=old, new_string=new))


def read(path, **arguments):
    return says("", call("read_file", path=path, **arguments))


def prose(lines, seed=0):
    """Lines that differ too much to be condensed."""
    words = ["apple", "river", "stone", "cloud", "paper", "light", "horse", "green", "table", "music"]
    chance = random.Random(seed)
    return "\n".join(" ".join(chance.choices(words, k=9)) for _ in range(lines))


def text_of(request):
    return "\n".join(message["content"] or "" for message in request["messages"])


def until(condition, seconds=180):
    """The limit only ends a hang. It is long, since a loaded machine can take a minute to start Python."""
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


def running(word):
    """Live processes whose command line holds a word that the test made up."""
    return [
        p for p in psutil.process_iter(["cmdline"]) if any(word in part for part in p.info["cmdline"] or ())
    ]


def opt_in(name):
    return os.environ.get(name) or pytest.skip(f"opt-in: set {name}, as docs/development.md describes")


@contextlib.contextmanager
def proxy(upstream, *options):
    """A proxy in a process of its own, which has its address in `url`."""
    command = [*MINIAGENT, "proxy", "--upstream", upstream, "--port", "0", *map(str, options)]
    with tempfile.NamedTemporaryFile("r") as log, open(log.name, "a") as errors:
        process = subprocess.Popen(command, stderr=errors)
        try:
            process.log = Path(log.name).read_text
            process.url = until(lambda: re.search(r"Listening on (\S+)", process.log()))[1]
            yield process
        finally:
            process.kill()
            process.wait()
