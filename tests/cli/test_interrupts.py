"""Real processes, stopped from outside."""

import secrets
import signal
import subprocess
import threading

import pexpect
import pytest

from miniagent.trace.catalog import known
from tests.fake_server import FakeServer, Turn
from tests.support import DONE, MINIAGENT, Run, bash, cli, edit, running, says, text_of, until


def hear_ctrl_c():
    """A shell's background job ignores SIGINT, and so would all that it starts."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@pytest.mark.parametrize(
    ("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)]
)
@pytest.mark.parametrize("confine", [True, False])
def test_a_stopped_command_is_not_rerun_and_finished_steps_are_kept(project, tmp_path, number, code, confine):
    word = secrets.token_hex(6)
    slow = bash(f"echo ran >> count; sh -c 'sleep 20; : {word}'")
    unconfined = "import miniagent.workspace.sandbox as s; s.confinement = str; import miniagent.__main__"
    program = MINIAGENT if confine else [MINIAGENT[0], "-c", unconfined]
    with FakeServer([edit("a", "", "made"), slow, DONE]) as server:
        command = [*program, "run", "-p", "Go.", "--yes", "--base-url", server.url]
        with subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL, preexec_fn=hear_ctrl_c
        ) as process:
            until(lambda: (project / "count").exists() and (project / "count").read_text())
            process.send_signal(number)
        assert process.returncode == code
        until(lambda: not running(word), 10)
        run = Run("--yes", command="resume")
    assert run.code == 0 and "outcome of this call is unknown" in text_of(server.requests[-1])
    assert (project / "count").read_text() == "ran\n" and "Created a." in run.results
    assert cli("replay", run.path).exit_code == 0


def terminal(*arguments):
    child = pexpect.spawn(
        MINIAGENT[0],
        [*MINIAGENT[1:], *arguments],
        encoding="utf-8",
        timeout=60,
        dimensions=(40, 200),
        preexec_fn=hear_ctrl_c,
    )
    child.expect("/help lists")
    return child


def enter(child, text, expected):
    child.expect_exact("\x1b[?2004h")  # the prompt is listening
    child.send(f"{text}\r")
    child.expect(expected)


def test_a_conversation_in_a_terminal(project, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("PROMPT_TOOLKIT_NO_CPR", "1")
    (path := project / "a.py").write_text("x = 1\n")
    silence = threading.Event()
    script = [
        *(
            edit("a.py", "1", "2"),
            edit("a.py", "1", "3"),
            bash("echo one"),
            bash("echo two"),
            says("**Changed**"),
        ),
        *(Turn(DONE, wait=silence), says("Still here"), says("Resumed well")),
    ]
    with FakeServer(script) as server:
        child = terminal("--base-url", server.url)
        enter(child, "\x1b[200~Change x.\rPlease.\x1b[201~", r"(?s)\+x = 2.*Allow this edit")
        child.sendline("use 3")
        child.expect(r"(?s)\+x = 3.*Allow this edit")
        assert path.read_text() == "x = 1\n" and "They say: use 3" in text_of(server.requests[1])
        child.sendline("y")
        child.expect("Allow this command")
        child.sendline("a")
        child.expect(r"\x1b\[1mChanged")
        assert server.requests[0]["messages"][1]["content"] == "Change x.\nPlease."
        enter(child, "/diff", r"\+x = 3")
        enter(child, "/context", "results")
        enter(child, "Think hard.", "reading the prompt 1 s")
        child.sendintr()
        child.expect("The conversation is kept")
        silence.set()
        enter(child, "/compact", "compacted|nothing to compact")
        enter(child, "Are you there?", "Still here")
        child.expect_exact("\x1b[?2004h")
        child.kill(signal.SIGKILL)
        child.wait()
        child = terminal("resume")
        enter(child, "And now?", "Resumed well")
        enter(child, "/undo", "restored a.py")
        enter(child, "/exit", pexpect.EOF)
    assert child.wait() == 0 and path.read_text() == "x = 1\n" and "Change x." in text_of(server.requests[-1])
    assert cli("replay", next(known())[0]).exit_code == 0


def test_an_edit_killed_before_it_lands_leaves_no_draft_after_resume(project):
    (project / "a").write_text("old")
    dying = "import os; os.fsync = lambda descriptor: os.kill(os.getpid(), 9); import miniagent.__main__"
    with FakeServer([edit("a", "old", "new"), DONE]) as server:
        command = [MINIAGENT[0], "-c", dying, "run", "-p", "Go.", "--yes", "--base-url", server.url]
        assert subprocess.run(command, stdin=subprocess.DEVNULL).returncode == -9
        assert Run("--yes", command="resume").code == 0
    assert {path.name: path.read_text() for path in project.iterdir()} == {"a": "old"}
