import re
import secrets
import tracemalloc

import pytest

from tests.support import call, running, until


@pytest.fixture(params=["confined", "unconfined"])
def either(request, monkeypatch):
    if request.param == "unconfined":
        monkeypatch.setattr("miniagent.workspace.sandbox.method", lambda: "")


def test_input_is_closed(use, either):
    assert use("bash", command="read answer; echo got $?") == "got 1\n[exit code 0]"


def test_a_backgrounded_logger_does_not_hold_the_call(use, either):
    word = secrets.token_hex(6)
    result = use("bash", command=f"sh -c 'while :; do echo {word}; sleep 0.1; done' & echo started")
    assert "started" in result
    assert result.endswith("[exit code 0]")
    until(lambda: not running(word))


def test_a_timeout_ends_the_group_and_keeps_the_output(use, either):
    word = secrets.token_hex(6)
    result = use("bash", command=f"echo so far; sh -c 'sleep 60; : {word}' & wait", timeout=1)
    assert result == "so far\n[timed out after 1 s and was ended]"
    until(lambda: not running(word))


def test_long_output_keeps_its_failure_and_exit_code(toolbox):
    command = "seq 3000; echo 'AssertionError: 1 != 2'; seq 3000; exit 7"
    added = toolbox.run(call("bash", command=command), 4)
    text = added.message.content
    assert len(text) <= 8000
    assert "AssertionError: 1 != 2" in text
    assert text.endswith("[exit code 7]")
    assert (toolbox.access.archive.folder / "out-4.txt").read_text() == added.output
    assert added.output.count("\n") == 6000


def test_a_gigabyte_of_output_takes_bounded_memory(toolbox):
    tracemalloc.start()
    added = toolbox.run(call("bash", command=f"yes {'x' * 999} | head -c 1000000000; echo; echo last"), 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 64 * 2**20
    assert re.search(
        r"last\n\[995,[\d,]+ bytes from the middle were not kept]\n.exit code 0]$", added.message.content
    )


def test_binary_output_is_named(use):
    assert "[this output is binary]" in use("bash", command=r"printf '\0\377\1'")


def test_odd_shell_settings_and_keys_do_not_reach_a_command(project, use, monkeypatch):
    (project / "rc").write_text("exit 9")
    odd = {
        "BASH_ENV": str(project / "rc"),
        "SHELLOPTS": "noexec",
        "PAGER": "less",
        "GITHUB_TOKEN": "x9Kq27LmZp04TtVa",
    }
    for name, value in odd.items():
        monkeypatch.setenv(name, value)
    assert use("bash", command="echo $PAGER; env | grep -c ^GITHUB_T; true") == "cat\n0\n[exit code 0]"


def test_colours_and_progress_frames_do_not_reach_the_model(use):
    assert use("bash", command=r"printf '10%%\r\033[32m100%%\033[0m\n'") == "100%\n[exit code 0]"


def test_a_withheld_variable_is_named_and_can_be_passed(toolbox, use, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "tok-91xK22mfQ0aa7Zr4")
    assert "--pass-env DEPLOY_TOKEN" in use("bash", command='test -n "$DEPLOY_TOKEN"')
    toolbox.access.sandbox.pass_env = ["DEPLOY_TOKEN"]
    assert use("bash", command='test -n "$DEPLOY_TOKEN"') == "[exit code 0]"


def test_a_server_started_with_an_ampersand_is_said_to_have_ended(use, either):
    assert "has been ended: start a server with background=true" in use("bash", command="sleep 60 & echo up")


def test_a_command_that_kills_its_keeper_costs_only_that_command(use, monkeypatch):
    monkeypatch.setattr("miniagent.workspace.sandbox.method", lambda: "")
    assert use("bash", command="kill -9 $PPID; sleep 60").endswith("[exit code 137]")
    assert use("bash", command="echo again") == "again\n[exit code 0]"


def test_a_command_past_the_size_limit_is_refused(use):
    assert "may have 120,000 bytes" in use("bash", command=": " + "x" * 200_000)
