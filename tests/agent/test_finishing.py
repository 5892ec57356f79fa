"""Finding the code, and going on with a job that stalls or fails. The replies are scripted."""

import sys
from itertools import pairwise

import pytest

from tests.fake_server import FakeServer
from tests.support import DONE, bash, cli, edit, job, prose, read, says, text_of

FILLER = "".join(f"def unused_{number}(x):\n    return x - {number}\n\n\n" for number in range(300))
CODE = f"def double(x):\n    return x + 2\n\n\n{FILLER}def half(x):\n    return x * 2"
CODE += "\n\n\ndef same(x):\n    return +x\n"
TESTS = """import unittest

from shop.calc import double, half, same


class CalcTest(unittest.TestCase):
    def test_double(self):
        self.assertEqual(double(3), 6)

    def test_half(self):
        self.assertEqual(half(8), 4)

    def test_same(self):
        self.assertEqual(same(8), 8)
"""
CHECK = "python3 -B -m unittest"
PATH = "shop/calc.py"
FIRST, SECOND, HARM = edit(PATH, "x + 2", "x + x"), edit(PATH, "x * 2", "x / 2"), edit(PATH, "+x", "-x")
USELESS = edit(PATH, "x * 2", "2 * x")
REFUSED = [edit(PATH, f"x ** {number}", "1") for number in range(3)]


@pytest.fixture(autouse=True)
def calc(project):
    (project / "shop").mkdir()
    (project / "test_calc.py").write_text(TESTS)
    (project / PATH).write_text(CODE)
    return project / PATH


def play(script, *options, text="The tests fail. Fix the code."):
    with FakeServer(script) as server:
        run = job(server, *options, text=text)
    for request in server.requests:
        assert ("user", "user") not in pairwise(message["role"] for message in request["messages"])
    assert cli("replay", run.path).exit_code == 0
    return run, [text_of(request) for request in server.requests]


def test_the_first_request_has_the_failing_test_and_the_code_under_it():
    _, (first,) = play([DONE], "--check", CHECK, "--max-turns", 1)
    assert "def test_double(self):" in first and "return x + 2" in first and "unused_150" not in first
    _, (first,) = play([DONE], "--check", CHECK, "--max-turns", 1, "--without", "finder")
    assert "return x + 2" not in first


def test_a_request_brings_the_definition_that_it_names_and_another_brings_nothing():
    assert "return x * 2" in play([DONE], text="`half` doubles its argument.")[1][0]
    assert "def " not in play([DONE], text="Commit what is staged")[1][0]


def test_a_failure_that_the_model_meets_itself_brings_its_code_once():
    _, (first, second, third) = play([bash(CHECK), bash(f"{CHECK} -q"), DONE])
    assert "return x + 2" not in first
    assert "A search suggests" not in second
    assert second.count("return x + 2") == third.count("return x + 2") == 1


def test_the_next_failure_brings_its_own_code():
    _, (first, second, _) = play([FIRST, SECOND, DONE], "--check", f"{CHECK} -f")
    assert "return x * 2" not in first and "return x * 2" in second


def test_a_stalled_job_goes_on_from_its_best_state_and_knows_what_was_tried(calc):
    run, requests = play([FIRST, HARM, says("It works."), *REFUSED[:2], SECOND, DONE], "--check", CHECK)
    assert (run.json["status"], run.json["taken_back"]) == ("accepted", [PATH])
    afresh = requests[5]
    assert "return x + x" in afresh and "It works." not in afresh and "return x + 2" not in afresh
    assert "stand:\n- In shop/calc.py, you replaced `x + 2`" in afresh
    assert "try something else:\n- In shop/calc.py, you replaced `+x` with `-x`" in afresh


@pytest.mark.parametrize(("model", "stays"), [("Qwen3-8B", True), ("SmolLM3-3B", False)])
def test_only_a_small_model_loses_edits_that_did_no_harm(calc, model, stays):
    _, requests = play([USELESS, *REFUSED, DONE], "--check", CHECK, "--model", model, "--max-turns", 5)
    assert ("2 * x" in calc.read_text()) == stays and "These were tried" in requests[-1]


def test_a_stall_never_costs_a_new_test(project):
    more = edit(
        "test_calc.py",
        "    def test_half",
        "    def test_more(self):\n        assert half(2) == 1\n\n    def test_half",
    )
    play([more, *REFUSED, DONE], "--check", CHECK, "--model", "SmolLM3-3B", "--max-turns", 5)
    assert "test_more" in (project / "test_calc.py").read_text()


def test_a_second_attempt_starts_from_the_first_state_with_turns_of_its_own():
    options = ("--check", CHECK, "--attempts", 3, "--max-turns", 3, "--check-retries", 1)
    run, requests = play([HARM, DONE, DONE, FIRST, SECOND, DONE], *options)
    assert run.json["status"] == "accepted"
    assert "you replaced `+x` with `-x`" in requests[3] and "test_same fails" not in requests[3]


def test_when_no_attempt_passes_the_best_is_kept_and_undo_takes_it_back(calc):
    run, _ = play([HARM, FIRST, USELESS], "--check", CHECK, "--attempts", 3, "--max-turns", 1)
    assert run.code == 1 and "attempt 2 are kept" in run.json["reason"]
    assert calc.read_text() == CODE.replace("x + 2", "x + x")
    assert cli("undo", "--yes").exit_code == 0 and calc.read_text() == CODE


@pytest.mark.parametrize(("answer", "status"), [(None, "done"), ("n", "done"), ("y", "rejected")])
def test_a_job_that_changed_files_with_no_check_is_offered_the_tests(monkeypatch, answer, status):
    def ask(question):
        return answer if "unittest" in question else "y"

    monkeypatch.setattr("miniagent.cli.ui.one_job.ask_at_terminal", ask)
    with FakeServer([FIRST, DONE]) as server:
        result = cli("-p", "Go.", "--base-url", server.url, "--check-retries", 0)
    assert f"verdict          {status}" in result.stderr
    assert ("--check '" in result.stderr) == (answer is None)


def replies_take(seconds, monkeypatch):
    def timed(reply, session):
        return reply.model_copy(update={"seconds": seconds})

    monkeypatch.setattr("miniagent.agent.asking.with_own_count", timed)


def test_a_check_that_is_quicker_than_a_reply_runs_whole_after_an_edit(monkeypatch):
    monkeypatch.setattr("miniagent.agent.coach.checked.QUICK_SECONDS", 0)
    replies_take(600, monkeypatch)
    run, _ = play([FIRST, SECOND, DONE], "--check", CHECK)
    assert "now passes, so every failure" in run.results[1]


@pytest.mark.parametrize("check", [CHECK, f"{sys.executable} -B -m pytest -q -p no:cacheprovider"])
def test_of_a_slow_check_only_the_affected_tests_run_after_an_edit(project, monkeypatch, check):
    monkeypatch.setattr("miniagent.agent.coach.checked.QUICK_SECONDS", 0)
    replies_take(0, monkeypatch)
    other = "import unittest\n\nclass Other(unittest.TestCase):\n    def test_far(self):\n        assert {}\n"
    (project / "test_other.py").write_text(other.format("'x / 2' not in open('shop/c' + 'alc.py').read()"))
    options = ("--check", check, "--check-retries", 1, "--max-turns", 3, "--without", "finder")
    run, _ = play([FIRST, SECOND, DONE], *options)
    assert "with only test_calc.py, and fails" in run.results[0] and "test_half" in run.results[0]
    assert "with only test_calc.py, and passes" in run.results[1]
    assert run.json["status"] == "rejected"  # by the test that the part left out


def test_a_long_job_is_asked_for_a_plan_which_outlasts_compactions(project):
    for number in range(18):
        (project / f"{number}.txt").write_text(prose(25, number))
    script = [read(f"{number}.txt") for number in range(18)]
    script[10] = says("- [x] Read the first ten\n- [ ] Count the horses", *script[10].calls)
    options = ("--budget", 2500, "--strategy", "truncate")
    _, requests = play([*script, DONE], *options, text="Survey the texts.")
    assert ["write your plan" in request for request in requests[:11]] == [False] * 10 + [True]
    assert all(request.count("- [ ] Count the horses") == 1 for request in requests[11:])
    assert "Read the first ten" not in requests[-1]
    _, requests = play([*script, DONE], *options, "--without", "plan", text="Survey the texts.")
    assert "Count the horses" not in requests[-1] and "write your plan" not in requests[10]


def test_a_job_that_starts_without_the_index_says_so(monkeypatch):
    monkeypatch.setattr("miniagent.finder.Index.is_busy", True)
    with FakeServer([DONE]) as server:
        result = cli("-p", "Mend half in calc.", "--base-url", server.url)
    assert "still being indexed" in result.stderr
