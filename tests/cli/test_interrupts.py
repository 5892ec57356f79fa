"""Real processes, stopped from outside."""

import json
import secrets
import signal
import subprocess

import pytest

from tests.cli.terminal import hear_ctrl_c
from tests.fake_server import FakeServer
from tests.support import DONE, MINIAGENT, Run, bash, cli, edit, running, text_of, until


@pytest.mark.parametrize(
    ("number", "code", "confine"),
    [
        (signal.SIGINT, 130, True),
        (signal.SIGTERM, 143, False),
        (signal.SIGHUP, 129, True),
        (signal.SIGKILL, -9, True),
        (signal.SIGKILL, -9, False),
    ],
)
def test_a_stopped_command_is_not_rerun_and_finished_steps_are_kept(project, number, code, confine):
    word = secrets.token_hex(6)
    slow = bash(f"echo so far; sleep 0.5; echo ran >> count; sh -c 'sleep 20; : {word}'")
    job = bash(f"echo up; sh -c 'sleep 20; : {word}'", background=True)
    unconfined = "import miniagent.workspace.sandbox as s; s.method = str; import miniagent.__main__"
    program = MINIAGENT if confine else [MINIAGENT[0], "-c", unconfined]
    with FakeServer([edit("a", "", "made"), job, slow, DONE]) as server:
        command = [*program, "-p", "Go.", "--yes", "--json", "--base-url", server.url]
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, preexec_fn=hear_ctrl_c, **streams) as process:
            until(lambda: (project / "count").exists() and (project / "count").read_text())
            process.send_signal(number)
            printed = process.stdout.read()
        assert process.returncode == code
        until(lambda: not running(word), 10)
        run = Run("--yes", command="resume")
    assert run.code == 0
    assert "outcome of this call is unknown" in text_of(server.requests[-1])
    assert (project / "count").read_text() == "ran\n"
    assert "Created a." in run.results
    assert "background jobs have all ended" in text_of(server.requests[-1])
    if number != signal.SIGKILL:
        assert json.loads(printed)["status"] == "interrupted"
        assert json.loads(printed)["reason"] == f"stopped by {number.name}"
        assert "so far" in run.results[-1]
    assert cli("replay", run.path).exit_code == 0


def test_an_edit_killed_before_it_lands_leaves_no_draft_after_resume(project):
    (project / "a").write_text("old")
    dying = "import os; os.fsync = lambda descriptor: os.kill(os.getpid(), 9); import miniagent.__main__"
    with FakeServer([edit("a", "old", "new"), DONE]) as server:
        command = [MINIAGENT[0], "-c", dying, "run", "-p", "Go.", "--yes", "--base-url", server.url]
        assert subprocess.run(command, stdin=subprocess.DEVNULL).returncode == -9
        assert Run("--yes", command="resume").code == 0
    assert {path.name: path.read_text() for path in project.iterdir()} == {"a": "old"}
