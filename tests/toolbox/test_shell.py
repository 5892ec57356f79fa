import re
import secrets
import tracemalloc

import pytest

from tests.fake_server import FakeServer
from tests.support import call, confined, running, until


@pytest.fixture(params=["confined", "unconfined"])
def either(request, monkeypatch):
    if request.param == "unconfined":
        monkeypatch.setattr("miniagent.workspace.sandbox.confinement", lambda: "")


def test_input_is_closed(use, either):
    assert use("bash", command="read answer; echo got $?") == "got 1\n[exit code 0]"


def test_a_backgrounded_logger_does_not_hold_the_call(use, either):
    word = secrets.token_hex(6)
    result = use("bash", command=f"sh -c 'while :; do echo {word}; sleep 0.1; done' & echo started")
    assert "started" in result and result.endswith("[exit code 0]")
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
    assert len(text) <= 8000 and "AssertionError: 1 != 2" in text and text.endswith("[exit code 7]")
    assert (toolbox.access.archive.folder / "out-4.txt").read_text() == added.output and added.output.count(
        "\n"
    ) == 6000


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
    odd = {"BASH_ENV": str(project / "rc"), "SHELLOPTS": "noexec", "PAGER": "less", "GITHUB_TOKEN": "x"}
    for name, value in odd.items():
        monkeypatch.setenv(name, value)
    assert use("bash", command="echo $PAGER ${GITHUB_TOKEN-unset}") == "cat unset\n[exit code 0]"


@confined
def test_commands_write_only_to_the_workspace_and_a_temporary_folder(project, use, home):
    (home / "config.toml").write_text("private")
    result = use(
        "bash", command=f"touch inside $TMPDIR/t && echo ok; cat {home}/config.toml; touch ../outside"
    )
    assert (
        result.startswith("ok")
        and "may write only" in result
        and "private" not in result.replace("/private", "")
    )
    assert (project / "inside").exists() and not (project.parent / "outside").exists()


@confined
@pytest.mark.parametrize("network", [False, True])
def test_the_network_needs_its_flag(toolbox, use, network):
    toolbox.access.sandbox.network = network
    with FakeServer() as server:
        port = server.url.split(":")[2].removesuffix("/v1")
        assert use("bash", command=f"echo > /dev/tcp/127.0.0.1/{port}").endswith("[exit code 0]") == network
