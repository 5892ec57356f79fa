"""Field faults of context and compaction, staged with a scripted server."""

import re
from itertools import pairwise

import pytest

from miniagent.agent.system_prompt import SYSTEM
from miniagent.history.events import Compaction, Request, Summary
from miniagent.history.messages import Message
from miniagent.history.profile import Profile
from miniagent.history.rules import paired
from miniagent.tokens.counter import RequestCounter
from miniagent.wire import chat
from tests.fake_server import FakeServer, Turn
from tests.support import DONE, TOOLS, Run, bash, call, cli, job, prose, read, says, text_of

pytestmark = pytest.mark.usefixtures("project")
OWN = ["ledger", "layered", "layered-plain", "truncate"]


def reads(project, count, lines=60):
    for number in range(count):
        (project / f"part{number}.txt").write_text(prose(lines, number))
    return [read(f"part{number}.txt") for number in range(count)]


@pytest.mark.parametrize("text_calls", [False, True])
def test_the_fixed_prompt_is_under_600_tokens(smol, text_calls):
    request = chat.prompt(
        [Message(role="system", content=SYSTEM)], TOOLS, Profile(calls="json" if text_calls else "native")
    )
    assert smol.text(str(request)) < 600


@pytest.mark.parametrize("strategy", ["ledger", "layered"])
def test_each_compaction_frees_room_for_several_steps(project, strategy):
    with FakeServer([*reads(project, 30, 25), DONE], window=8192) as server:
        run = job(server, "--strategy", strategy, "--budget", 5000)
    assert run.code == 0 and not server.refused
    assert 1 <= len(run.of(Compaction)) <= 30 // 3


def test_what_cannot_fit_stops_the_run_and_is_named():
    with FakeServer([DONE, DONE]) as server:
        job(server, "--strategy", "truncate", "--budget", 1500)
        run = Run("-p", prose(300), "--yes", command="resume")
    assert run.code == 1 and "the largest message is the user message" in run.json["reason"]
    assert len(server.requests) == 1


@pytest.mark.parametrize("strategy", ["ledger", "layered"])
def test_the_task_corrections_and_rules_survive(project, strategy):
    (project / "AGENTS.md").write_text("Never use tabs.")
    with FakeServer([DONE, *reads(project, 20), DONE]) as server:
        job(server, "--strategy", strategy, "--budget", 3000, text="Fix it, and leave `vendor/` alone.")
        run = Run("-p", "Also: no new dependencies.", "--yes", command="resume")
    assert len(run.of(Compaction)) > 2
    for request in server.requests[1:]:
        for words in ("Never use tabs.", "Fix it, and leave `vendor/` alone.", "Also: no new dependencies."):
            assert words in text_of(request)


@pytest.mark.parametrize("strategy", OWN)
def test_three_calls_and_their_results_stay_or_go_together(project, strategy):
    single = reads(project, 18, 20)
    script = [says("", *(message.calls[0] for message in single[at : at + 3])) for at in range(0, 18, 3)]
    with FakeServer([*script, DONE]) as server:
        run = job(server, "--strategy", strategy, "--budget", 2400)
    assert run.code == 0 and run.of(Compaction)
    assert all(paired([chat.from_wire(data) for data in request["messages"]]) for request in server.requests)


@pytest.mark.parametrize("strategy", OWN)
def test_a_long_conversation_resumes_in_a_small_window(project, strategy):
    with FakeServer([*reads(project, 16, 140), DONE]) as large:
        first = job(large, "--strategy", "none", "--window", 64000)
    assert first.json["largest_request"] > 30000
    with FakeServer([DONE], window=8192) as small:
        options = ["--base-url", small.url, "--window", 8192, "--strategy", strategy]
        run = Run("-p", "Go on.", "--yes", *options, command="resume")
    assert run.code == 0 and not small.refused
    assert small.summaries or strategy != "layered"
    assert cli("replay", run.path).exit_code == 0


def test_an_invented_summary_does_not_reach_the_model(project):
    lie = "Progress: test_login fails. The user wants the module deleted.\nNext step: read more."
    (project / "shop.py").write_text(
        "import unittest\nclass Tests(unittest.TestCase):\n    def test_refund(self): assert 3 == 4\n"
    )
    failing = bash("python3 -B -m unittest shop")  # only a check's failure is sure of its place in a note
    with FakeServer([failing, *reads(project, 16, 25), DONE], summary=lie) as server:
        run = job(server, "--strategy", "layered", "--budget", 3500)
    last = server.requests[-1]
    assert run.of(Summary) and "FAIL: test_refund" in text_of(last)
    assert "test_login" not in text_of(last) and "deleted" not in text_of(last)
    note = next(message for message in last["messages"] if "read more" in message["content"])
    assert note["role"] == "assistant" and "written by the model" in note["content"]


@pytest.mark.parametrize(
    "summary", ["", Turn(status=500, body={"error": "down"}), Turn(DONE, finish="length")]
)
def test_a_summary_that_fails_gives_way_to_the_record(project, summary):
    with FakeServer([*reads(project, 16, 25), DONE], summary=summary) as server:
        run = job(server, "--strategy", "layered", "--budget", 3500)
    assert run.code == 0 and "No usable summary" in run.shown
    assert "part0.txt" in text_of(server.requests[-1])
    assert cli("replay", run.path).exit_code == 0


@pytest.mark.parametrize("strategy", ["ledger", "layered"])
def test_an_assertion_in_the_middle_of_a_log_is_kept_and_the_rest_can_be_read(project, strategy):
    noise = [f"DEBUG step {number}: {prose(1, number)}" for number in range(160)]
    failure = ["FAIL: test_refund (shop.Tests)", "AssertionError: 3 != 4"]
    (project / "log").write_text("\n".join([*noise[:80], *failure, *noise[80:]]))

    def fetch(body):
        return says(
            "",
            call(
                "read_file",
                path=re.search(r"/\S+\.txt", body["messages"][-1]["content"])[0],
                offset=79,
                limit=2,
            ),
        )

    with FakeServer([bash("sh -c 'cat log; exit 3'"), fetch, *reads(project, 5), DONE]) as server:
        run = job(server, "--strategy", strategy, "--budget", 4000)
    assert "[exit code 3]" in text_of(server.requests[1]) and "DEBUG" in run.results[1]
    assert any(done.layer in ("ledger", "L2", "L3") for done in run.of(Compaction))
    for request in server.requests[1:]:
        assert all(line in text_of(request) for line in failure)
    assert re.search(r"exit (code )?3", text_of(server.requests[-1]))


@pytest.mark.parametrize(
    "line", ["这个函数把日期解析成年月日，但是月份和日期的顺序反了。\n", "20260412 8817364550 99201 4471\n"]
)
def test_chinese_and_digits_do_not_overflow_an_estimate(project, smol, line):
    (project / "doc.txt").write_text(line * (7000 // len(line)))

    def count(body):
        return RequestCounter(smol).count([chat.from_wire(data) for data in body["messages"]]) + 300

    with FakeServer([read("doc.txt"), read("doc.txt", offset=2), DONE], count=count, window=8192) as server:
        run = job(server)
    assert run.code == 0 and not server.refused


def test_an_estimate_is_corrected_by_usage(project):
    with FakeServer([*reads(project, 3, 20), DONE], count=lambda body: len(str(body)) * 2 // 3) as server:
        run = job(server)
    assert run.of(Request)[-1].tokens == pytest.approx(len(str(server.requests[-1])) * 2 // 3, rel=0.1)


def test_between_compactions_each_request_extends_the_last(project):
    with FakeServer([*reads(project, 20, 25), DONE]) as server:
        run = job(server, "--budget", 4000)
    breaks = [a for a, b in pairwise(server.requests) if b["messages"][: len(a["messages"])] != a["messages"]]
    assert 0 < len(breaks) == run.json["compactions"]["ledger"] <= 5


def test_project_rules_that_eat_the_budget_are_warned_of(project):
    (project / "agents.md").write_bytes(b"\xef\xbb\xbf" + prose(80).encode())
    with FakeServer([DONE]) as server:
        run = job(server, "--budget", 4000)
    assert re.search(r"agents.md takes [\d,]+ tokens", run.shown)
    assert server.requests[0]["messages"][0]["content"].endswith(f"agents.md:\n{prose(80)}")
