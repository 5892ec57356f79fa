"""Fresh attempts, staged with a scripted server."""

import subprocess
from itertools import pairwise

import pytest

from miniagent.history.events import Compaction, Notice
from tests.fake_server import FakeServer
from tests.support import DONE, Run, bash, cli, edit, job, prose, says, text_of

CODE = "def double(x):\r\n    return x + 2\r\n\r\n\r\ndef half(x):\r\n    return x * 2\r\n"
TESTS = "from calc import *\n\nassert double(3) == 6, double(3)\nassert half(8) == 4, half(8)\n"
FIRST, SECOND = edit("calc.py", "x + 2", "x + x"), edit("calc.py", "x * 2", "x / 2")
HARM = edit("calc.py", "x + 2", "y + y")


@pytest.fixture(autouse=True)
def calc(project, monkeypatch):
    monkeypatch.setenv("MINIAGENT_FRESH_ATTEMPTS", "true")
    (project / "tests.py").write_text(TESTS)
    (project / "calc.py").write_bytes(CODE.encode())
    return project / "calc.py"


def attempt(*script, options=()):
    with FakeServer(list(script)) as server:
        run = job(server, "--check", "python3 -B tests.py", *options, text="Fix calc.py.")
    return run, [text_of(request) for request in server.requests]


@pytest.mark.parametrize("strategy", ["ledger", "layered", "truncate"])
@pytest.mark.parametrize("calls", ["native", "plain"])
def test_the_next_request_holds_the_present_state_and_nothing_stale(monkeypatch, strategy, calls):
    monkeypatch.setenv("MINIAGENT_TOOL_CALLS", calls)
    run, requests = attempt(
        says("My first idea.", *FIRST.calls), SECOND, DONE, options=("--strategy", strategy)
    )
    assert run.json["status"] == "accepted"
    second = requests[1]
    assert second.count("def double") == 1 and "return x + x" in second and "return x + 2" not in second
    assert "calc.py near line 2 cured a failure" in second and "x + 2" not in second
    assert "you replaced `x + 2` with `x + x`" in requests[2]
    assert "AssertionError: 16" in second and "AssertionError: 5" not in second
    assert "My first idea." not in second
    assert "My first idea." in [message.content for message in run.history]
    assert [event.layer for event in run.of(Compaction)] == ["attempt"]
    assert cli("replay", run.path).exit_code == 0


def test_an_edit_that_makes_the_check_worse_is_taken_back_and_the_job_can_be_undone(calc):
    run, requests = attempt(HARM, FIRST, SECOND, DONE)
    assert run.json["status"] == "accepted"
    assert "return x + 2" in requests[1] and "AssertionError: 5" in requests[1]
    assert "calc.py near line 2 was taken back" in requests[1] and "NameError" not in requests[1]
    assert run.json["taken_back"] == ["calc.py"] and "Edits were taken back in: calc.py" in run.shown
    assert "y + y" not in requests[1] + requests[3]
    assert any("taken back: calc.py" in notice.text for notice in run.of(Notice))
    assert cli("undo", "--yes").exit_code == 0
    assert calc.read_bytes() == CODE.encode()


def test_a_file_that_the_harmful_reply_made_goes_too(project, calc):
    attempt(says("", *edit("new.py", "", "a = 1\n").calls, *HARM.calls), options=("--max-turns", 1))
    assert not (project / "new.py").exists()
    assert calc.read_bytes() == CODE.encode()


def test_an_edit_that_is_made_again_stays_as_the_first_of_several():
    run, requests = attempt(HARM, HARM, edit("calc.py", "double(x)", "double(y)"), SECOND, DONE)
    assert "return y + y" in requests[2]
    assert run.json["status"] == "accepted"


def test_whatever_error_it_causes(calc):
    attempt(*[edit("calc.py", "x + 2", "x / 0")] * 2, options=("--max-turns", 2))
    assert "x / 0" in calc.read_text()


@pytest.mark.parametrize("rule", ["take-back", "restart"])
def test_taking_back_and_restarting_are_switched_off_apart(calc, rule):
    run, _ = attempt(HARM, bash("true"), options=("--max-turns", 2, "--without", rule))
    assert ("y + y" in calc.read_text()) == bool(run.of(Compaction)) == (rule == "take-back")


@pytest.mark.parametrize("test", ["assert double(0) == 0", "from calc import zero; assert double(0) == 0"])
def test_a_new_test_stays_while_it_fails(project, test):
    first = edit("tests.py", "assert double(3)", f"{test}\nassert double(3)")
    run, _ = attempt(first, edit("calc.py", "def half", "zero = 0\ndef half"), FIRST, SECOND, DONE)
    assert (run.json["status"], run.json["taken_back"]) == ("accepted", [])
    assert "double(0)" in (project / "tests.py").read_text()


def test_a_bent_test_is_taken_back(project):
    run, requests = attempt(
        edit("tests.py", "== 6", "== 5"),
        edit("tests.py", "== 6, double(3)\nassert half(8) == 4", ""),
        FIRST,
        SECOND,
        DONE,
    )
    assert run.json["status"] == "accepted" and (project / "tests.py").read_text() == TESTS
    assert "cured a failure" not in requests[1] and "must pass as they were" in requests[1]


def test_nothing_is_taken_back_for_a_flaky_failure(project, calc):
    counter = "open(__import__('os').environ['TMPDIR'] + '/runs', 'a')"
    flaky = f"with {counter} as runs:\n    assert runs.tell() != runs.write('x')\n"  # in the second run
    (project / "tests.py").write_text(flaky + TESTS)
    run, _ = attempt(SECOND, options=("--max-turns", 1))
    assert "fails worse" in run.results[0] and "x / 2" in calc.read_text()


@pytest.mark.parametrize("saved", [TESTS, f"1 / 0\n{TESTS}"], ids=["comment removed", "broken"])
def test_nor_when_the_user_changes_a_file_meanwhile(project, calc, saved):
    (project / "tests.py").write_text(f"# A comment.\n{TESTS}")

    def reply(request):
        (project / "tests.py").write_text(saved)
        return SECOND

    attempt(reply, options=("--max-turns", 1))
    assert "x / 2" in calc.read_text()


def test_nor_an_edit_that_its_reply_commits(project, calc):
    commit = "git -c user.name=a -c user.email=a@example.com commit -qam edit"
    subprocess.run(f"git init -q && git add . && {commit}", shell=True, check=True)
    attempt(says("", *HARM.calls, *bash(commit).calls), options=("--max-turns", 1))
    assert "y + y" in calc.read_text()
    assert subprocess.run(["git", "diff", "--quiet", "HEAD"]).returncode == 0


def test_each_attempt_has_a_seed_of_its_own():
    with FakeServer([FIRST, SECOND, DONE]) as server:
        job(server, "--check", "python3 -B tests.py", "--seed", 7)
    assert [request["seed"] for request in server.requests] == [7, 1007, 2007]


def test_an_edit_that_makes_no_difference_stays(calc):
    _, requests = attempt(SECOND, FIRST, DONE)
    assert "stays, but made no difference" in requests[1]
    assert "x / 2" in calc.read_text()


def test_what_a_command_showed_is_never_dropped():
    _, requests = attempt(bash("echo found $((40 + 2))"), FIRST, SECOND, DONE)
    assert "found 42" in requests[2]


def test_a_command_that_tries_the_edit_belongs_to_the_attempt():
    _, requests = attempt(says("An idea.", *FIRST.calls, *bash("echo tried $((40 + 2))").calls), SECOND, DONE)
    assert "cured a failure" in requests[1] and "which gave:\ntried 42" in requests[1]
    assert "An idea." not in requests[1]


def test_a_command_that_changes_files_is_checked_and_one_that_reads_is_not():
    run, _ = attempt(bash("ls"), bash("printf 'double = lambda x: 6\\nhalf = lambda x: 4' > calc.py"), DONE)
    assert "The check" not in run.results[0] and "now passes" in run.results[1]


def test_a_model_that_repeats_a_command_is_told_the_request_again():
    with FakeServer([bash("ls"), bash("ls"), bash("touch out"), DONE]) as server:
        assert job(server, "--check", "test -e out", text="Make the file out.").code == 0
    told = server.requests[2]["messages"][-1]["content"]
    assert "already had that result" in told and told.endswith("Make the file out.")


def test_nothing_is_taken_back_beside_a_command_that_changed_files(project):
    attempt(
        says("", *edit("maths.py", "", CODE).calls, *bash("rm calc.py").calls), options=("--max-turns", 1)
    )
    assert "def double" in (project / "maths.py").read_text()


def test_the_edited_file_is_shown_before_others_and_once(project):
    for name in "abcd":
        (project / f"{name}.md").write_text("A rule.\n")
    with FakeServer([edit("./calc.py", "x + 2", "x + x"), SECOND, DONE]) as server:
        job(server, "--check", "python3 -B tests.py", text="Follow a.md b.md c.md d.md and fix calc.py")
    assert text_of(server.requests[1]).count("return x + x") == 1


def test_of_a_large_file_the_lines_around_the_edit_are_shown(calc):
    calc.write_text("".join(f"constant_{number} = {number}\n" for number in range(900)) + CODE)
    _, requests = attempt(FIRST, SECOND, DONE)
    assert "constant_899 = 899\ndef double(x):\n    return x + x" in requests[1]


def test_a_job_of_many_files_with_a_silent_check_goes_on():
    with FakeServer([*(edit(f"f{number}", "", "x\n") for number in range(12)), DONE]) as server:
        assert job(server, "--check", "test -e f11").code == 0


@pytest.mark.parametrize("strategy", ["none", "truncate", "pi"])
def test_the_loop_is_the_same_under_every_strategy(calc, strategy):
    _, under_ledger = attempt(HARM, FIRST, SECOND, DONE, options=("--window", 100_000))
    calc.write_bytes(CODE.encode())
    _, requests = attempt(HARM, FIRST, SECOND, DONE, options=("--window", 100_000, "--strategy", strategy))
    assert requests == under_ledger


@pytest.mark.parametrize("strategy", ["ledger", "truncate"])
def test_roles_stay_in_turn_beside_other_compactions(strategy):
    looks = [bash(f"echo '{prose(12, seed)}'") for seed in range(4)]
    edits = [edit("calc.py", "x + 2", f"unknown_{number}") for number in range(4)]
    with FakeServer([*looks, *edits, FIRST, SECOND, DONE]) as server:
        run = job(server, "--check", "python3 -B tests.py", "--budget", 1300, "--strategy", strategy)
    assert run.code == 0 and {event.layer for event in run.of(Compaction)} > {"attempt"}
    for request in server.requests:
        assert ("assistant", "assistant") not in pairwise(message["role"] for message in request["messages"])
    assert cli("replay", run.path).exit_code == 0


def test_a_refusal_is_passed_on_with_the_other_edits():
    _, requests = attempt(says("", *FIRST.calls, *edit("calc.py", "x ** 9", "1").calls), SECOND, DONE)
    assert "cured a failure" in requests[1] and "was refused: old_string is not in the file" in requests[1]
    assert requests[1].count("AssertionError") == 1


def test_attempts_without_progress_come_to_an_end():
    run, requests = attempt(*(edit("calc.py", "x + 2", f"unknown_{number}") for number in range(20)))
    assert (run.code, len(requests)) == (1, 9)
    assert "no progress" in run.json["reason"]


def test_a_resumed_job_keeps_the_account_of_earlier_edits():
    first, _ = attempt(FIRST, options=("--max-turns", 1))
    with FakeServer([edit("calc.py", "x * 2", "x * 3"), edit("calc.py", "x * 3", "x / 2"), DONE]) as server:
        resumed = Run("--yes", "--base-url", server.url, command="resume")
    assert resumed.json["status"] == "accepted"
    assert "near line 2 cured a failure" in text_of(server.requests[-1])
    assert cli("replay", first.path).exit_code == 0


def test_other_models_keep_their_history_and_their_edits(calc, monkeypatch):
    monkeypatch.delenv("MINIAGENT_FRESH_ATTEMPTS")
    run, _ = attempt(HARM, options=("--max-turns", 1))
    assert "y + y" in calc.read_text()
    assert "fails worse than it did" in run.results[0]


UNIT_TESTS = """import unittest
from calc import *

class Calc(unittest.TestCase):
    def test_double(self):
        self.assertEqual(double(2), 4)

    def test_half(self):
        self.assertEqual(half(8), 4)
"""


@pytest.mark.parametrize(
    ("text", "options", "is_told"),
    [
        ("The tests fail.", (), True),
        ("Update the tests.", (), False),
        ("The tests fail.", ("--allow-test-changes",), False),
    ],
)
def test_the_model_is_sent_to_the_suspect_code_unless_it_may_change_the_test(project, text, options, is_told):
    (project / "test_calc.py").write_text(UNIT_TESTS)
    with FakeServer([SECOND, DONE]) as server:
        job(server, "--check", "python3 -B -m unittest test_calc", *options, text=text)
    first = text_of(server.requests[0])
    assert ("The tests must pass as they are" in first) == is_told
    assert ("The likeliest place of the fault is `half` in calc.py." in first) == is_told
