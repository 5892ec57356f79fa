"""The conversation, through a real terminal. The replies are scripted."""

import secrets
import signal
import threading

from miniagent.history.fold import fold
from miniagent.trace.catalog import known
from miniagent.trace.store import read_trace
from tests.cli.terminal import CONTROL_C, CONTROL_D, ESCAPE, TAB, Terminal
from tests.fake_server import FakeServer, Turn
from tests.support import DONE, bash, cli, confined, edit, running, says, text_of, until


def own_words():
    history = fold(read_trace(next(known())[0]).events).history
    return [message.content for message in history if message.role == "user" and not message.synthetic]


@confined
def test_asking_undoing_and_resuming_after_a_kill(project):
    path = project / "a.py"
    path.write_text("x = 1\n")
    script = [edit("a.py", "1", "2"), edit("a.py", "1", "3"), bash("grep x a.py"), bash("touch b")]
    script += [bash("touch c"), bash("rm b"), says("**Changed** pkg/__init__.py"), says("Resumed well")]
    with FakeServer(script) as server:
        with Terminal("--base-url", server.url) as terminal:
            terminal.see("/help lists")
            terminal.enter("\x1b[200~Change x.\rPlease.\x1b[201~", r"\+x = 2.*Allow this edit")
            terminal.enter("use 3", r"\+x = 3.*Allow this edit")
            assert path.read_text() == "x = 1\n"
            assert "They say: use 3" in text_of(server.requests[1])
            terminal.enter("y", r"It writes b\. Allow this command.*lways for `touch`")
            terminal.enter("a", r"\$ rm b.*Allow this command")
            terminal.enter("n", r"\nChanged pkg/__init__\.py")
            terminal.enter("/diff", r"> /diff.*\+x = 3")
            terminal.enter("/context", "results")
            terminal.child.kill(signal.SIGKILL)
            terminal.exit_code()
        with Terminal("resume") as terminal:
            terminal.see(r"Changed pkg/__init__\.py.*Files changed: a\.py")
            terminal.enter("And now?", "Resumed well")
            terminal.enter("/undo", "restored a.py")
            assert path.read_text() == "x = 1\n"
            terminal.enter("/exit")
            assert terminal.exit_code() == 0
    assert own_words() == ["Change x.\nPlease.", "And now?"]
    assert cli("replay", next(known())[0]).exit_code == 0


def test_steering_and_interrupting(project):
    silence = threading.Event()
    waits = bash("echo wait$((1+1)); until [ -e go ]; do sleep 0.02; done")
    script = [waits, Turn(DONE, wait=silence), bash("echo half$((1+2)); sleep 60"), says("Still here")]
    with FakeServer(script) as server, Terminal("Fix it.", "--yes", "--base-url", server.url) as terminal:
        terminal.see("wait2\n. running")
        terminal.enter("Use tabs.", "waiting: Use tabs.")
        (project / "go").touch()
        terminal.see(r"> Use tabs\..*reading the prompt: [\d,]+ tokens")
        until(lambda: len(server.requests) == 2)
        assert server.requests[1]["messages"][-1] == {"role": "user", "content": "Use tabs."}

        terminal.enter("Too late", "waiting: Too late")
        terminal.press(f"and a draft{ESCAPE}")
        terminal.see("The conversation is kept.*> Too late\n  and a draft$")
        assert server.hung_up.wait(10)
        terminal.enter("", "half3\n. running")
        terminal.press(CONTROL_C)
        terminal.see("interrupted by the user.*The conversation is kept")
        terminal.enter("Go on.", "Still here")
        terminal.press(CONTROL_D)
        assert terminal.exit_code() == 0
    assert "half3" in text_of(server.requests[-1])
    assert own_words() == ["Fix it.", "Use tabs.", "Too late\nand a draft", "Go on."]


def test_the_habits_stay_local(project):
    (project / "src").mkdir()
    (project / "src/slug_maker.py").write_text("SEPARATOR = '-'\n")
    (project / "CLAUDE.md").write_text("Be brief.")
    word = secrets.token_hex(6)
    job = bash(f"echo up; sleep 60; : {word}", background=True)
    models = {"/v1/models": {"data": [{"id": "first"}, {"id": "second"}]}}
    with (
        FakeServer(
            [says("One"), says("The plan: none."), job, says("Two"), says("Three")], routes=models
        ) as server,
        Terminal("--yes", "--base-url", server.url, "--model", "first") as terminal,
    ):
        terminal.see("Rules from CLAUDE.md")
        terminal.press("Explain @slug")
        terminal.see("src/slug_maker.py")
        terminal.press(TAB)
        terminal.enter(" please", "\nOne")
        assert "SEPARATOR" in text_of(server.requests[0])
        terminal.enter("!echo mine$((2+2))", "\nmine4")
        terminal.enter("/modle x", "not sent. Did you mean /model")
        terminal.enter("/compact keep the plan", "compacted|nothing to compact")
        terminal.enter("/context note", "> /context note\n.")
        terminal.enter("/model second", "second at http")
        terminal.enter("Serve.", "\nTwo.*background job running: echo up")
        assert "keep the plan" in server.requests[1]["messages"][-1]["content"]
        assert server.requests[2]["model"] == "second"
        assert "mine4" in text_of(server.requests[2])
        assert own_words() == ["Explain @src/slug_maker.py please", "Serve."]
        terminal.enter("/new", "This is a new conversation")
        assert not running(word)
        terminal.enter("Afresh.", "\nThree")
        terminal.child.kill(signal.SIGTERM)
        assert terminal.exit_code() == 143
    assert [message["role"] for message in server.requests[-1]["messages"]] == ["system", "user"]


def test_a_terminal_that_cannot_draw_still_converses(project):
    with (
        FakeServer([edit("a", "", "x"), DONE]) as server,
        Terminal("--base-url", server.url, kind="dumb") as terminal,
    ):
        terminal.enter("Make a.", "Allow this edit")
        terminal.enter("y", r"Done\.")
        terminal.enter("/exit")
        assert terminal.exit_code() == 0
    assert (project / "a").read_text().strip() == "x"


def test_a_failed_start_leaves_the_prompt_with_its_cause(project):
    with Terminal("--strategy", "best") as terminal:
        assert terminal.exit_code() == 2
        assert terminal.text.startswith("miniagent: unknown strategy")
