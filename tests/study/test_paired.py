import json
import re
import signal
import subprocess
import sys
import threading
from typing import Literal

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from miniagent.config import Rule
from miniagent.errors import MiniagentError
from miniagent.study.arms import parse_arms
from miniagent.study.cluster import Cluster
from miniagent.study.paired import verdict
from miniagent.study.rates import ranking, rate
from miniagent.trace.store import read_trace
from tests.cli.terminal import hear_ctrl_c
from tests.fake_server import FakeServer, Turn
from tests.study import stand_in
from tests.support import DONE, MINIAGENT, ROOT, bash, cli, confined, text_of, until


def run(server, project, names, *options, code=0):
    tasks = (
        project / "tasks" if (project / "tasks").exists() else stand_in.make_tasks(project / "tasks", names)
    )
    result = cli(*stand_in.study(server.url, tasks, project / "out", *options))
    assert result.exit_code == code, result.stderr
    return json.loads(result.stdout) if result.stdout else result.stderr


def verdicts(report, arm):
    return {name: task["arms"][arm]["verdict"] for name, task in report["tasks"].items() if task["arms"]}


def test_each_class_occurs_and_is_named(project):
    with stand_in.server() as server:
        report = run(server, project, stand_in.TASKS, "--arm", "one-line,ledger@30000", "--jobs", 2)
    assert verdicts(report, "one-line") == {name: name for name in stand_in.TASKS if name != "solved"}
    assert report["solved_in_phase_a"] == ["solved"]
    arm = report["arms"]["one-line"]
    assert [(arm[key]["count"], arm[key]["of"]) for key in ("damage", "first_seed_damage", "rescue")] == [
        (1, 3),
        (2, 3),
        (1, 2),
    ]
    assert (arm["retention"], report["pre"]["retention"]) == (0, 1) and arm["tokens"] < report["pre"][
        "tokens"
    ]
    assert report["arms"]["ledger@30000"]["damage"]["count"] == 0
    assert "too small to rank" in str(report["notes"]) and "ledger@30000 compacted nothing" in str(
        report["notes"]
    )
    # PRE is shared by the arms, and only discordant pairs get more seeds.
    cells = project / "out/cells"
    assert [len(list((cells / name).glob("pre*.jsonl"))) for name in ("damage", "preserved")] == [3, 1]
    assert all(cli("replay", path).exit_code == 0 for path in (cells / "damage").glob("*.jsonl"))
    links = re.findall(r'href="(cells[^"]+)"', (project / "out/report.html").read_text())
    assert len(links) > 15
    assert all((project / "out" / link.replace("%40", "@")).exists() for link in links)


@confined
def test_an_arm_works_at_the_same_path_and_reaches_no_other_arms_files(project):
    def look_around(body):
        if len(body["messages"]) < 4 or "ticket-says" in body["messages"][-1]["content"]:
            return stand_in.act(body)
        return bash(f"pwd; ls . .. ../..; ls {project}/out {project}/tasks/damage; touch mark")

    with stand_in.server(look_around) as server:
        run(server, project, ["damage"], "--arm", "one-line,truncate@1500", "--steps", 1, "--jobs", 2)
    traces = {path.name: read_trace(path) for path in (project / "out/cells/damage").glob("*.jsonl")}
    work = traces.pop("phase-a.jsonl").header.workspace
    assert len(traces) == 3
    for trace in traces.values():
        seen = [event.message.content for event in trace.events if event.type == "message"][-1]
        assert f"{work}\n" in seen and not re.search(r"mark|cells|task\.toml|jsonl|ticket", seen)


def test_an_error_counts_neither_way_and_is_run_again(project):
    def failing(body):
        return Turn(status=400, body={"error": "no"}) if "Go on with" in text_of(body) else stand_in.act(body)

    with stand_in.server(failing) as server:
        report = run(server, project, ["preserved"], "--arm", "one-line", code=1)
    assert (
        verdicts(report, "one-line") == {"preserved": "error"}
        and report["arms"]["one-line"]["damage"]["of"] == 0
    )
    with stand_in.server() as server:
        report = run(server, project, [], "--arm", "one-line")
        assert verdicts(report, "one-line") == {"preserved": "preserved"} and len(server.requests) == 3
        assert "--steps is not what the study" in run(server, project, [], "--steps", 4, code=2)
        run(server, project, [], "--arm", "one-line,anchor_index", "--rerun-pre")
    assert len(list((project / "out/cells/preserved").glob("pre-for-*.jsonl"))) == 2


def test_a_full_history_that_overflows_is_an_error_and_no_rescue(project):
    with stand_in.server(window=1800) as server:
        report = run(server, project, ["preserved"], "--arm", "one-line", "--max-reply", 100, code=1)
    assert verdicts(report, "one-line") == {"preserved": "error"} and "does not fit" in str(report["errors"])


def test_a_summary_arm_uses_its_own_model_and_prompt(project, monkeypatch):
    monkeypatch.setenv("MINIAGENT_API_KEY", "sk-agent-0123456789")
    (project / "prompt.txt").write_text("Say what the ticket said.")
    with stand_in.server() as server, FakeServer(summary="ticket-says WRITE right") as writer:
        report = run(
            server, project, ["damage"], "--arm", f"summary,model=big:1b,prompt=@prompt.txt,url={writer.url}"
        )
    (label,), (asked,) = report["arms"], writer.summaries
    assert verdicts(report, label) == {"damage": "preserved"} and "sk-agent" not in str(writer.headers)
    assert asked["model"] == "big:1b" and text_of(asked).endswith("Say what the ticket said.")
    post = report["tasks"]["damage"]["arms"][label]["seeds"][0]["post"]["trace"]
    assert cli("replay", project / "out" / post).exit_code == 0


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_study_resumes_without_redoing_a_cell(project, number):
    tasks, cells = stand_in.make_tasks(project / "tasks", ["damage"]), project / "out/cells/damage"
    with stand_in.server() as server:
        command = [
            *MINIAGENT,
            *map(str, stand_in.study(server.url, tasks, project / "out", "--arm", "one-line")),
        ]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=hear_ctrl_c) as process:
            until(lambda: len(list(cells.glob("*.jsonl"))) >= 3, 90)
            workers = psutil.Process(process.pid).children()
            process.send_signal(number)
            assert "Traceback" not in process.stderr.read()
        assert not psutil.wait_procs(workers, 10)[1] or all(
            w.status() == "zombie" for w in workers if w.is_running()
        )
        finished = {path: path.read_bytes() for path in cells.glob("*.jsonl")}
        report = run(server, project, [], "--arm", "one-line")
    assert 3 <= len(finished) < 7 == report["cells"] and verdicts(report, "one-line") == {"damage": "damage"}
    assert all(path.read_bytes() == data for path, data in finished.items())


def test_on_dask_with_a_worker_killed_the_result_is_the_local_one(project, tmp_path, monkeypatch):
    pytest.importorskip("distributed")
    tasks = stand_in.make_tasks(project / "tasks", ["damage", "rescue"])
    dask, file, workers = [sys.executable, "-m", "dask"], tmp_path / "scheduler.json", []
    quiet = {"stderr": subprocess.DEVNULL, "cwd": tmp_path}
    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]

    once = threading.Lock()

    def kill_the_caller(body):
        if len(first.requests) + len(second.requests) > 8 and once.acquire(blocking=False):
            ports = {int(server.url.split(":")[2].removesuffix("/v1")) for server in (first, second)}
            calling = (
                w
                for w in workers
                for c in psutil.Process(w.pid).net_connections()
                if c.raddr and c.raddr.port in ports
            )
            next(calling).kill()
        return stand_in.act(body)

    scheduler = subprocess.Popen(
        [*dask, "scheduler", *loopback, "--port", "0", "--scheduler-file", file], **quiet
    )
    try:
        address = until(lambda: file.exists() and re.search(r"tcp://[\d.:]+", file.read_text()))[0]
        tell_of_wait = Cluster.tell_of_wait

        def start_workers_when_asked(cluster, cells):
            tell_of_wait(cluster, cells)
            while len(workers) < 2:
                command = [*dask, "worker", address, *loopback, "--no-nanny", "--nthreads", "1"]
                workers.append(subprocess.Popen(command, **quiet))

        monkeypatch.setattr(Cluster, "tell_of_wait", start_workers_when_asked)
        with stand_in.server(kill_the_caller) as first, stand_in.server(kill_the_caller) as second:
            options = ["--arm", "one-line", "--model", "scripted-server", "--jobs", 2]
            remote = cli(
                *stand_in.study(
                    first.url, tasks, "remote", *options, "--scheduler", address, "--base-url", second.url
                )
            )
            assert remote.exit_code == 0, remote.stderr
            assert (
                first.requests
                and second.requests
                and sorted(str(w.poll()) for w in workers) == ["-9", "None"]
            )
    finally:
        for process in (*workers, scheduler):
            process.kill()
            process.wait()
    with stand_in.server() as server:
        local = run(server, project, [], *options)
    for key in ("tasks", "cells", "errors"):
        assert json.loads(remote.stdout)[key] == local[key]
    assert (
        f"Waiting for a worker, since the scheduler has none. Start one with: dask worker {address}"
        in remote.stderr
    )
    assert (
        "Lost the worker tcp://" in remote.stderr and "1 worker, 2 cells at a time: tcp://" in remote.stderr
    )
    stored = re.findall(r"^\[\d+/\d+\] (\S+) on tcp://", remote.stderr, re.MULTILINE)
    assert len(stored) == len(set(stored)) == local["cells"]


def test_reruns_can_be_put_off(project):
    with stand_in.server() as server:
        report = run(server, project, ["noise"], "--arm", "one-line", "--no-reruns")
        assert (report["cells"], verdicts(report, "one-line")) == (3, {"noise": "damage"})
        assert "include noise" in report["notes"][-1]
        assert verdicts(run(server, project, [], "--arm", "one-line"), "one-line") == {"noise": "noise"}


def test_a_study_is_not_resumed_under_another_coach(project, monkeypatch):
    with stand_in.server() as server:
        run(server, project, ["solved"], "--arm", "one-line")
        assert "--attempts is not what" in run(server, project, [], "--attempts", 2, code=2)
        assert "--without is not what" in run(server, project, [], "--without", "stall", code=2)
        monkeypatch.setenv("MINIAGENT_WITHOUT", "stall")
        assert "--without is not what" in run(server, project, [], code=2)
        monkeypatch.delenv("MINIAGENT_WITHOUT")
        monkeypatch.setattr("miniagent.cli.study_shared.Rule", Literal[Rule, "a-new-rule"])
        assert "coach's rules is not what" in run(server, project, [], code=2)


def test_a_cell_makes_as_many_attempts_as_the_study_says(project):
    tasks = stand_in.make_tasks(project / "tasks", ["damage"])
    with FakeServer([bash("echo wrong > answer"), bash("echo right > answer")]) as server:
        options = ["--strategy", "ledger", "--max-turns", 1, "--attempts", 2, "--json"]
        report = json.loads(cli("bench", "run", tasks, "--base-url", server.url, *options).stdout)
    assert report["arms"]["ledger@8000"]["solved"]["count"] == 1


def test_whole_runs_across_strategies_budgets_and_seeds(project):
    tasks = stand_in.make_tasks(project / "tasks", ["damage"])
    with stand_in.server() as server:
        options = ["--strategy", "truncate", "--budget", "1500,7000", "--seeds", 2, "--max-turns", 6]
        options += ["--check-retries", 0]
        result = cli("bench", "run", tasks, "--base-url", server.url, *options)
    assert re.search(r"truncate@1500 +0 of 2", result.stdout) and re.search(
        r"truncate@7000 +2 of 2", result.stdout
    )
    assert "Up to 24 model calls in 4 cells" in result.stderr


def test_a_fork_of_a_users_run_works_in_a_copy(project):
    work = stand_in.make_tasks(project / "tasks", ["damage"]) / "damage/workspace"
    with stand_in.server() as server:
        cli("run", "-p", "Do it.", "--yes", "--cwd", work, "--base-url", server.url, "--trace", "t.jsonl")
        (work / "answer").write_text("mine")
        options = ["--turn", 3, "--strategy", "one-line", "--yes"]
        checked = cli("fork", "t.jsonl", *options, "--check", "grep -qx right answer")
        assert "one-line: damage" in checked.stdout and "cat hint" in checked.stdout
        assert "no verdict without --check" in cli("fork", "t.jsonl", *options).stdout
    assert (work / "answer").read_text() == "mine" and str(work) not in str(server.requests[4:])
    assert "no turn 9" in cli("fork", "t.jsonl", "--turn", 9).stderr


def test_an_example_forks_without_its_snapshots(project, smol):
    result = cli(
        "fork",
        ROOT / "traces/examples/scripted-none.jsonl",
        "--turn",
        7,
        "--strategy",
        "truncate",
        "--budget",
        3000,
    )
    assert (
        result.exit_code == 0 and "truncate@3000: preserved" in result.stdout and "scripted" in result.stdout
    )


def test_a_scripted_lead_is_labelled(project):
    with FakeServer([DONE] * 2) as server:
        options = ["--arm", "one-line", "--scripted-lead", "--then", "Make the edit."]
        report = json.loads(cli(*stand_in.study(server.url, "tasks/dictated/sign", "out", *options)).stdout)
    last_lines = [body["messages"][-1]["content"].split("\n")[-1] for body in server.requests]
    assert last_lines == ["[miniagent] Make the edit."] * 2
    assert "Phase A is scripted" in report["notes"][0]
    assert "were scripted" in (project / "out/cells/sign/pre.0.jsonl").read_text()


def test_wilson_gives_the_papers_interval():
    assert [round(end, 2) for end in rate(1, 22)["interval"]] == [0.01, 0.22]
    assert ranking({"a": rate(0, 22), "b": rate(14, 22)}, "<") == ["a < b."]


@given(st.integers(1, 500).flatmap(lambda n: st.tuples(st.integers(0, n), st.just(n))))
def test_an_interval_holds_its_rate(counts):
    low, high = rate(*counts)["interval"]
    assert 0 <= low <= counts[0] / counts[1] <= high <= 1


@pytest.mark.parametrize(
    ("classes", "expected"),
    [
        ("damage preserved damage", "damage"),
        ("damage both-fail both-fail", "noise"),
        ("damage rescue rescue", "noise"),
        ("rescue error rescue", "rescue"),
        ("damage error preserved", "error"),
    ],
)
def test_two_of_three(classes, expected):
    assert verdict(classes.split()) == expected


@pytest.mark.parametrize(
    "written", ["best", "ledger@8k", "one-line@100", "l1=0.4", "truncate,l1=0.4", ",", "summary,prompt=x"]
)
def test_a_bad_arm_is_refused(written):
    with pytest.raises(MiniagentError):
        parse_arms([written], [8000], {})


def test_a_failed_set_up_names_its_task(project):
    task = stand_in.make_tasks(project / "tasks", ["damage"]) / "damage/task.toml"
    task.write_text(f'{task.read_text()}\nsetup = "exit 3"')
    with stand_in.server() as server:
        report = run(server, project, [], "--arm", "one-line", code=1)
    assert "damage: the set-up command" in str(report["errors"])
