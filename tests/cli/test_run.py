import json
import os
import re
import resource
import socket
import subprocess
import sys

import pytest

from miniagent.history.profile import Profile
from miniagent.task.spec import load_task
from miniagent.tokens.counter import RequestCounter
from miniagent.trace.store import read_trace
from miniagent.wire import chat
from tests.fake_server import FakeServer
from tests.support import DONE, MINIAGENT, SMOL, Run, bash, cli, edit, job, prose, text_of

pytestmark = pytest.mark.usefixtures("project")
TASK = "tasks/parse_date_verbose"


def test_a_scripted_run_shows_each_part_and_says_that_it_is_scripted(project):
    result = cli(
        "run", TASK, "--model", "scripted", "--tokenizer", SMOL, "--budget", 8000, "--strategy", "layered"
    )
    assert result.exit_code == 0
    assert "\x1b" not in result.output
    for pattern in (
        r"turn 1 \(scripted\) .* / 8,000",
        r"\n\$ python",
        r"\n-.*\n\+",
        r"compacted \[L\d\] [\d,]+ → ",
    ):
        assert re.search(pattern, result.output)
    for row in ("accepted (scripted", "server tokens    none reported", "summary tokens", "largest request"):
        assert row in result.output
    assert cli("replay", *(project / "traces").iterdir()).exit_code == 0


@pytest.mark.parametrize("strategy", ["ledger", "layered", "layered-plain", "truncate"])
def test_the_verbose_task_finishes_in_a_window_of_8192(smol, strategy):
    def count(body):
        return RequestCounter(smol, body.get("tools", ()), Profile(calls="json")).count(
            list(map(chat.from_wire, body["messages"]))
        )

    with FakeServer(load_task(TASK).reference, count=count, window=8192) as server:
        run = Run(TASK, "--base-url", server.url, "--budget", 7000, "--strategy", strategy)
    assert run.json["accepted"]
    assert not server.refused
    outputs = [event.output or "" for event in run.events if event.type == "message"]
    assertions = {
        line for output in outputs for line in output.split("\n") if line.startswith("AssertionError")
    }
    assert len(assertions) >= 2
    assert all(any(line in text_of(request) for request in server.requests) for line in assertions)


def test_editing_the_tests_does_not_pass_a_task():
    with FakeServer([bash("echo > test_dateparse.py"), *[DONE] * 4]) as server:
        run = Run("tasks/parse_date", "--base-url", server.url)
    assert (run.code, run.json["status"]) == (1, "rejected")
    assert "FAIL: test_parse_date" in run.shown


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ([TASK, "--base-url", "{closed}"], "cannot reach the server"),
        ([TASK, "--strategy", "best"], "unknown strategy 'best'"),
        ([TASK, "--model", "scripted", "--budget", "200"], "the fixed prompt takes"),
        ([TASK, "--model", "scripted", "--set", "nope=1"], "unknown setting"),
        (["tasks/parse_dat"], "did you mean `parse_date`"),
        (["bad"], "`check` is required"),
        ([], "either a task folder or -p"),
    ],
)
def test_bad_input_gets_one_message_and_exit_2(project, arguments, said):
    (project / "bad").mkdir()
    (project / "bad/task.toml").write_text('prompt = "x"')
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"127.0.0.1:{closed.getsockname()[1]}"
        result = cli("run", *(argument.format(closed=url) for argument in arguments))
    assert result.exit_code == 2
    assert said in result.stderr
    assert result.stderr.count("\n") == 1
    assert not (project / "traces").exists()


def test_with_no_terminal_and_no_yes_a_change_is_refused(project):
    with FakeServer([edit("a.txt", "", "x"), bash("touch b"), DONE]) as server:
        run = Run("-p", "Make it.", "--base-url", server.url)
    assert run.code == 1
    assert all("--yes" in result for result in run.results)
    assert not os.listdir(project)


def test_piped_input_is_added_and_the_answer_alone_is_printed():
    with FakeServer([DONE]) as server:
        result = cli("run", "-p", "Explain.", "--base-url", server.url, input=prose(5000))
    asked = server.requests[0]["messages"][1]["content"]
    assert result.stdout == "Done.\n"
    assert asked.startswith(f"Explain.\n\n{prose(1)}")
    assert "input.txt" in asked


def test_a_trace_of_the_users_work_is_private_and_listed(project, home):
    with FakeServer([DONE]) as server:
        run = job(server)
    assert run.path.is_relative_to(home)
    assert not os.listdir(project)
    assert (run.path.stat().st_mode | run.path.parent.stat().st_mode) & 0o077 == 0
    assert json.loads(cli("traces", "--json").stdout)["traces"][0]["asked"] == "Fix the bug."
    assert cli("replay", run.path.stem).exit_code == 0


def test_no_confinement_is_said(monkeypatch):
    monkeypatch.setattr("miniagent.agent.launch.confinement", lambda: "")
    with FakeServer([DONE]) as server:
        assert "NOT confined" in job(server).shown


def test_a_full_disk_stops_the_run_and_leaves_the_trace_readable(tmp_path):
    def fill():  # writes past this size fail, as on a full disk
        resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))

    with FakeServer([bash(f"seq {n}000 {n}999") for n in range(1, 20)]) as server:
        command = [*MINIAGENT, "run", "-p", "x", "--yes", "--base-url", server.url, "--trace", tmp_path / "t"]
        done = subprocess.run(
            command, preexec_fn=fill, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
    assert done.returncode == 2
    assert "cannot write" in done.stderr
    assert "Traceback" not in done.stderr
    assert not read_trace(tmp_path / "t").torn
    assert cli("replay", tmp_path / "t").exit_code == 0


@pytest.mark.parametrize(
    ("arguments", "heavy"),
    [
        (["--help"], {"rich", "pydantic", "openai"}),
        (["replay", "traces/examples/scripted-ledger.jsonl"], {"prompt_toolkit", "starlette"}),
    ],
)
def test_light_commands_import_little(arguments, heavy):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *MINIAGENT[1:], *arguments], capture_output=True, text=True
    )
    assert done.returncode == 0
    assert not heavy & set(re.findall("\\| +(\\w+)$", done.stderr, re.MULTILINE))


def test_doctor_gives_a_fix_for_each_fault():
    with FakeServer([bash("echo ready")]) as server:
        result = cli("doctor", "--base-url", server.url, "--json")
    checks = {check["check"]: check for check in json.loads(result.stdout)["checks"]}
    assert result.exit_code == 1
    assert checks["server"]["ok"]
    assert checks["tool calls"]["ok"]
    assert "--window" in checks["window"]["fix"]
    assert "--tokenizer" in checks["counts"]["fix"]
    assert not checks["counts"]["ok"]
    if checks["confinement"]["ok"]:
        tried = (
            "writing",
            "network",
            "approval",
            "temp folders",
            "unix sockets",
            "background jobs",
            "pointers",
        )
        assert [name for name in tried if not checks[name]["ok"]] == []


def test_chinese_works_in_an_ascii_locale(project):
    env = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    with FakeServer([edit("文.txt", "", "字"), bash("cat 文.txt"), DONE]) as server:
        command = [*MINIAGENT, "run", "-p", "写", "--yes", "--base-url", server.url]
        done = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert server.requests[-1]["messages"][-1]["content"] == "字\n[exit code 0]"
