import contextlib
import re
import secrets
import socket
import sys
from pathlib import Path

import pytest

from miniagent.agent.conversation import open_agent
from miniagent.agent.frontend import Silent
from miniagent.agent.launch import Place
from miniagent.config import Settings
from miniagent.workspace import process
from tests.fake_server import FakeServer
from tests.support import DONE, bash, cli, edit, running, text_of, until

SERVER = """\
import socket
listener = socket.create_server(("127.0.0.1", 0))
print("port", listener.getsockname()[1])
while True:
    with listener.accept()[0] as caller:
        print("served")
        caller.sendall(b"hello")
"""


def as_the_user(port):
    with contextlib.suppress(ConnectionError), socket.create_connection(("127.0.0.1", port), 5) as connection:
        return connection.recv(5)


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr("miniagent.toolbox.bash.QUIET", 0.1)


def test_later_commands_reach_a_job_read_its_log_and_stop_it(method, project, toolbox, use):
    (project / "serve.py").write_text(SERVER)
    started = use("bash", command=f"{sys.executable} -S serve.py &", background=True)
    port, log, stop = re.search(r"(?s)port (\d+).*goes to (\S+), and `(.*)`", started).groups()
    toolbox.keep("out-1.txt", "an archived output changes no rule")
    assert use("bash", command=f"cat < /dev/tcp/127.0.0.1/{port}") == "hello\n[exit code 0]"
    until(lambda: as_the_user(int(port)) == b"hello", 10)
    until(lambda: "served" in use("read_file", path=log), 5)
    assert use("bash", command=stop) == "[exit code 0]"
    until(lambda: not toolbox.access.background.running, 5)


def test_a_job_that_fails_at_once_is_an_ordinary_failure(use):
    result = use("bash", command="echo port in use; exit 3", background=True)
    assert result == "port in use\n[the job has already ended]\n[exit code 3]"


def test_a_log_stays_bounded(toolbox, use, monkeypatch):
    monkeypatch.setattr(process, "MAX_LOG_BYTES", 100_000)
    monkeypatch.setattr(process, "KEPT_BYTES", 12_500)
    use("bash", command="seq 100000; sleep 60", background=True)
    job = toolbox.access.background.jobs[0]
    until(lambda: job.log.read_text().endswith("100000\n"), 5)
    assert job.log.stat().st_size < 200_000


def test_the_end_of_a_job_reaches_the_model(project):
    job = bash("echo up; until [ -e go ]; do sleep 0.02; done; echo crashed; exit 4", background=True)
    with (
        FakeServer([job, bash("touch go; sleep 0.5"), DONE, DONE]) as server,
        open_agent(Settings(base_url=server.url), Place(project, mode="yes"), Silent()) as conversation,
    ):
        assert conversation.send("Start it.").status == "done"
    assert re.search(r"(?s)has ended with exit code 4.*crashed$", text_of(server.requests[-1]))


def test_undo_ends_the_jobs_first(project):
    word = secrets.token_hex(6)
    (project / "a").write_text("old")
    watcher = bash(f"echo up; while :; do cp a built; sleep 0.02; done; : {word}", background=True)
    with (
        FakeServer([watcher, edit("a", "old", "new"), DONE]) as server,
        open_agent(Settings(base_url=server.url), Place(project, mode="yes"), Silent()) as conversation,
    ):
        conversation.send("Change it.")
        assert running(word)
        assert "a" in conversation.undo().restored
        assert not running(word)
    assert (project / "a").read_text() == "old"


@pytest.mark.parametrize("in_conversation", [True, False])
def test_undo_names_what_a_background_command_destroyed_between_steps(project, in_conversation):
    (project / "notes").write_text("mine")
    (project / "table").write_text("rows")
    go = project.parent / "go"
    late = bash(f"echo up; until [ -e {go} ]; do sleep 0.05; done; rm notes; : > table", background=True)
    with (
        FakeServer([edit("first", "", "1"), DONE, late, DONE]) as server,
        open_agent(Settings(base_url=server.url), Place(project, mode="yes"), Silent()) as conversation,
    ):
        conversation.send("Write it.")
        conversation.send("Tidy up.")
        go.touch()
        until(conversation.jobs[0].command.ended.is_set)
        shown = conversation.undo().for_user() if in_conversation else ""
    if not in_conversation:
        (project / "first").write_text("the user's, after the conversation")
        result = cli("undo")
        shown = result.output
        assert result.exit_code == 1
    assert shown.startswith('Undo of "Tidy up."')
    assert "first" not in shown
    assert [Path(copy).read_text() for copy in re.findall(r"other version is (.*)", shown)] == [
        "mine",
        "rows",
    ]
