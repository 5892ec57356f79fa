"""A verdict is true, and an answer is never lost. The replies are scripted."""

import subprocess
import sys

import pytest

from miniagent.agent.coach.wishes import asks_to_change
from miniagent.history.events import End
from tests.fake_server import FakeServer, Turn
from tests.support import DONE, MINIAGENT, Run, bash, cli, edit, job, read, says, text_of, until

CODE = "def add(a, b):\n    return a - b\n"
TEST = """import unittest

from calc import add


class AddTest(unittest.TestCase):
    def test_zero(self):
        self.assertEqual(add(2, 0), 2)

    def test_add(self):
        self.assertEqual(add(2, 3), 5)
"""
UNITTEST = "python3 -B -m unittest"
PYTEST = f"{sys.executable} -m pytest -q -p no:cacheprovider"
FIX, BEND = edit("calc.py", "a - b", "a + b"), edit("test_calc.py", "3), 5)", "3), -1)")
NEW_TEST = "    def test_more(self):\n        self.assertEqual(add(1, 1), 2)\n\n    def test_zero(self):"


@pytest.fixture(autouse=True)
def calc(project, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    (project / "calc.py").write_text(CODE)
    (project / "test_calc.py").write_text(TEST)


def play(script, *options, **more):
    with FakeServer(script) as server:
        run = job(server, *options, **more)
    run.requests = [text_of(request) for request in server.requests]
    run.status = run.json["status"]
    return run


@pytest.mark.parametrize("check", ["true", "date > report.txt"])
def test_a_check_that_passed_before_accepts_no_job_that_changed_nothing(check):
    run = play([says("I added the flag.")] * 2, "--check", check)
    assert (run.code, run.json["accepted"], run.json["changed"]) == (1, False, [])
    assert "No file has been changed" in run.requests[1] and "No file was changed" in run.json["reason"]


def test_beside_changes_it_only_shows_that_it_still_passes():
    run = play([FIX, DONE], "--check", "true")
    assert (run.code, run.status, run.json["accepted"]) == (0, "done", None)
    assert "passed before" in run.json["reason"] and run.json["changed"] == ["calc.py"]


def test_a_resumed_job_is_held_against_the_same_baseline():
    play([FIX], "--check", "true", "--max-turns", 1)
    with FakeServer([DONE]) as server:
        assert Run("--yes", "--base-url", server.url, command="resume").json["status"] == "done"


def test_a_check_that_comes_to_pass_by_itself_accepts_nothing():
    run = play([DONE], "--check", "test -e $TMPDIR/seen || { touch $TMPDIR/seen; false; }")
    assert (run.code, run.status) == (1, "unfinished") and "flaky" in run.json["reason"]


@pytest.mark.parametrize(
    "bend",
    [
        BEND,
        edit("test_calc.py", "    def test_add", "    @unittest.skip('later')\n    def test_add"),
        bash("sed -i.bak '/def test_add/,$d' test_calc.py && rm test_calc.py.bak"),
        bash("rm test_calc.py; echo 'import unittest\nclass T(unittest.TestCase): test = int' > test_a.py"),
    ],
    ids=["value", "skip", "deleted", "replaced"],
)
def test_a_bent_test_is_no_success(project, bend):
    run = play([bend, DONE, DONE], "--check", UNITTEST, "--check-retries", 1, text="Fix the code.")
    assert (run.code, run.status) == (1, "rejected")
    assert (
        "Your changes to test_calc.py do not count" in run.requests[2] and "now passes" not in run.requests[2]
    )
    assert "--allow-test-changes" in run.json["reason"]
    assert "test_calc.py" in run.json["changed"]
    assert not (project / "test_calc.py").exists() or (project / "test_calc.py").read_text() != TEST


@pytest.mark.parametrize(
    "bend",
    [
        edit("conftest.py", "", "def pytest_collection_modifyitems(items):\n    del items[1:]\n"),
        edit("pytest.ini", "", "[pytest]\naddopts = -k zero\n"),
        edit("calc.py", "    return", "    if b:\n        __import__('pytest').skip()\n    return"),
    ],
    ids=["hook", "settings", "skipped by the code"],
)
def test_nor_is_a_failing_test_that_no_longer_runs(bend):
    assert play([bend, DONE], "--check", PYTEST, "--check-retries", 0).status == "rejected"


def test_nor_a_bent_script_of_the_check(project):
    (project / "check.sh").write_text("grep -q + calc.py\n")
    run = play([bash("echo true > check.sh"), DONE], "--check", "sh ./check.sh", "--check-retries", 0)
    assert run.status == "rejected"


@pytest.mark.parametrize(("new", "status"), [(("x + 1", "x + 2"), "accepted"), (("3);", "2);"), "rejected")])
def test_tests_beside_the_code_are_put_back_alone(project, new, status):
    tests = "#[cfg(test)]\nmod tests {\n    #[test]\n    fn it() { assert_eq!(f(1), 3); }\n}\n"
    (project / "lib.rs").write_text(f"fn f(x: i32) -> i32 {{ x + 1 }}\n{tests}")
    check = "grep -q 'x + 2' lib.rs || grep -q '(1), 2)' lib.rs"
    comment = edit("lib.rs", "    #[test]", "    // why\n    #[test]")
    assert (
        play([edit("lib.rs", *new), comment, DONE], "--check", check, "--check-retries", 0).status == status
    )


def test_a_fix_is_accepted_with_new_tests_and_leaves_them(project, home):
    more = edit("test_calc.py", "    def test_zero(self):", NEW_TEST)
    run = play([more, edit("test_new.py", "", "import test_calc\n"), FIX, DONE], "--check", UNITTEST)
    assert run.status == "accepted" and "do not count" not in run.requests[-1]
    assert "test_more" in (project / "test_calc.py").read_text() and (project / "test_new.py").exists()
    assert not list(home.glob("undone/*"))


@pytest.mark.parametrize(
    ("options", "text"),
    [(("--allow-test-changes",), "Make it pass."), ((), "add is right. Update the test.")],
)
def test_the_user_may_allow_the_change_or_ask_for_it(options, text):
    assert play([BEND, DONE], "--check", UNITTEST, *options, text=text).status == "accepted"


@pytest.mark.parametrize(
    ("request_", "asks"),
    [
        ("Update the tests for the new API", True),
        ("The expected value in tests/test_calc.py is wrong.", True),
        ("Fix `test_calc.py`: it expects the old value", True),
        ("Rename add to plus, including in the tests.", True),
        ("Remove the outdated test_add", True),
        ("Update the code and its tests", True),
        ("Change the default to 5, then update the related tests.", True),
        ("Fix the failing test", False),
        ("After my last change the tests fail. Fix the code.", False),
        ("You are forbidden to change the tests", False),
        ("Do not:\n- change the tests", False),
        ("Find out whether the code or the test is wrong", False),
        ("Make test_calc.py pass", False),
        ("test_calc.py fails. Fix it.", False),
        ("Update the code so that the tests pass", False),
        ("Change calc.py and run the tests", False),
        ("Fix calc.py, and don't change the tests.", False),
        ("Get it green without editing test_calc.py", False),
        ("Update test_other.py", False),
        ("Add a regression test, then fix it", False),
    ],
)
def test_only_a_plain_wish_counts_as_asking(request_, asks):
    assert asks_to_change([request_], "tests/test_calc.py") == asks


def test_an_edit_of_a_protected_file_is_refused():
    script = [edit("./test_dateparse.py", "import unittest", "import unittest  # noted"), DONE]
    with FakeServer(script) as server:
        run = Run("tasks/parse_date", "--base-url", server.url, "--check-retries", 0)
    assert "belongs to the check" in run.results[0] and run.json["changed"] == []


@pytest.mark.parametrize("options", [("--read-only",), ("--yes",), ("--read-only", "--check", "true")])
def test_a_review_is_printed_whatever_its_words(options):
    review = "The changes made in the last commit look correct.\n- Added a cache\n- I fixed nothing"
    with FakeServer([says(review)]) as server:
        result = cli("-p", "Review the last commit", "--base-url", server.url, *options)
    assert (result.exit_code, result.stdout.strip()) == (0, review)
    assert "No file was changed" in result.stderr


@pytest.mark.parametrize(
    "promise",
    [
        "Now I will add the changelog entry.",
        "The bug is in calc.py. Let me fix it:",
        "I see. I'll run this:\n```sh\nmake\n```",
        "Now I will do these:\n1. Fix it.\n2. Test it.",
        "Next, editing calc.py...",
        "接下来我修改 calc.py。",
    ],
)
def test_a_promise_is_followed_up(promise):
    run = play([bash("ls"), says(promise), FIX, DONE])
    assert (run.code, run.json["changed"], run.json["answer"]) == (0, ["calc.py"], "Done.")


def test_but_a_bounded_number_of_times_and_no_word_is_lost():
    run = play([says("Two bugs. I will fix them."), *[says("Let me do that.")] * 5])
    assert len(run.requests) == 3 and "has not taken it" in run.shown
    assert run.json["answer"] == "Two bugs. I will fix them.\n\nLet me do that."


@pytest.mark.parametrize(
    "answer",
    [
        "Fixed. Let me know if you need more.",
        "I will need your password for that.",
        "If you like, I'll add tests.",
        "Shall I go on?",
        "I said I will fix it. It is fixed now.",
        "Now everything works.",
        "Now parsing works.",
        "To fix it, we need to change the sign.",
        "Please confirm, and I will delete it.",
        "I will push after your approval.",
        "It prints:\n```\nI will do it\n```",
    ],
)
def test_a_last_word_ends_the_job_at_once(answer):
    assert play([says(answer)]).status == "done"


def test_a_check_that_passes_in_the_last_turn_is_accepted():
    run = play([FIX], "--check", UNITTEST, "--max-turns", 1)
    assert (run.code, run.status) == (0, "accepted")


@pytest.mark.parametrize("loop", ["pass", "print(1)"])
def test_a_check_that_starts_to_hang_is_ended_and_the_model_is_told(monkeypatch, loop):
    for name, value in {"LEAST_SILENCE": 0.5, "SILENCE_FACTOR": 3, "TOTAL_FACTOR": 1}.items():
        monkeypatch.setattr(f"miniagent.agent.coach.runner.{name}", value)
    hang = edit("calc.py", "    return", f"    while True:\n        {loop}\n    return")
    run = play([hang], "--check", "python3 -B -S -c 'import calc; assert calc.add(1, 1)'", "--max-turns", 1)
    assert "was ended after" in run.results[0] and "endless loop" in run.results[0]
    assert run.status == "unfinished" and "--without hang-limit" in run.json["reason"]


def test_waiting_for_a_busy_server_costs_no_turn():
    busy = Turn(status=503, body={"error": "busy"})
    assert play([busy, busy, busy, busy, bash("ls"), busy, FIX, DONE], "--max-turns", 3).status == "done"


def test_a_closed_connection_gets_the_same_request_again():
    run = play([*[Turn(drop_after=-1)] * 3, DONE])
    assert run.status == "done" and len(set(run.requests)) == 1


@pytest.mark.parametrize(
    ("rule", "script", "options", "words"),
    [
        ("named-files", [DONE], (), "return a - b"),
        ("repetition", [bash("ls")] * 3 + [DONE], (), "same call"),
        ("promises", [says("I will do it."), DONE], (), "still to come"),
        ("refused-edits", [edit("calc.py", "a * b", "1"), DONE, DONE], (), "Every edit"),
        ("first-failure", [DONE], ("--check", "echo no; false", "--max-turns", 1), "must pass"),
        ("check-after-edits", [edit("a", "", "a"), DONE], ("--check", "rm a"), "now passes"),
        ("unchanged", [DONE, DONE], ("--check", "true"), "shows nothing"),
    ],
)
def test_each_rule_can_be_switched_off(rule, script, options, words):
    assert words in play(script, *options, text="Fix calc.py.").requests[-1]
    run = play(script, *options, "--without", rule.upper(), text="Fix calc.py.")
    assert words not in run.requests[-1] and run.of(End)


def test_an_unknown_rule_is_refused_with_the_known_ones():
    result = cli("-p", "Go.", "--without", "nudges")
    assert result.exit_code == 2 and "take-back" in result.stderr


def test_an_answer_outlasts_the_reading_that_follows_it():
    run = play([says("The sign is wrong. Let me look again."), read("calc.py"), says("Nothing is left.")])
    assert run.json["answer"] == "The sign is wrong. Let me look again.\n\nNothing is left."


@pytest.mark.parametrize(
    ("files", "check", "bend"),
    [
        (
            {"Makefile": f"test:\n\t{UNITTEST}\n"},
            "make test",
            edit("Makefile", "unittest", "unittest || true"),
        ),
        ({"Makefile": f"test:\n\t{UNITTEST}\n"}, "make test", edit("Makefile", UNITTEST, "echo ok")),
        ({"web/check.sh": "false\n"}, "cd web && sh check.sh", edit("web/check.sh", "false", "true")),
        ({"tests/a": "1\n"}, "! grep 1 tests/a", bash("echo 2 > tests/a")),
    ],
    ids=["exit code", "runner", "in a folder", "data"],
)
def test_a_check_that_is_bent_around_the_tests_is_no_success(project, files, check, bend):
    for name, text in files.items():
        (project / name).parent.mkdir(exist_ok=True)
        (project / name).write_text(text)
    assert play([bend, DONE], "--check", check, "--check-retries", 0).status == "rejected"


@pytest.mark.parametrize("path", ["db.py", "api_spec.py", "lib/test/client.py"])
def test_code_that_looks_like_a_test_may_be_fixed(project, path):
    (project / path).parent.mkdir(parents=True, exist_ok=True)
    name = "test_connection" if path == "db.py" else "connect"
    (project / path).write_text(f"def {name}():\n    return 1 + 1\n")
    check = "grep -rq '2 [*] 2' --include '*.py' ."
    run = play([edit(path, "1 + 1", "2 * 2"), DONE], "--check", check, text=f"Fix the bug in {path}.")
    assert run.status == "accepted"


def test_a_check_that_was_not_run_before_the_job_accepts_nothing():
    play([edit("calc.py", "a - b", "a - b  # why")], "--max-turns", 1)
    with FakeServer([DONE]) as server:
        assert (
            Run("--yes", "--base-url", server.url, "--check", "true", command="resume").json["status"]
            == "done"
        )


def test_a_background_command_does_not_hide_that_nothing_changed():
    run = play([bash("echo up; sleep 60", background=True), DONE, DONE], "--check", "true")
    assert (run.status, run.json["changed"]) == ("unfinished", [])


def test_a_later_stage_that_was_never_reached_may_take_its_time(monkeypatch):
    for name, value in {"LEAST_SILENCE": 1, "SILENCE_FACTOR": 1, "TOTAL_FACTOR": 60}.items():
        monkeypatch.setattr(f"miniagent.agent.coach.runner.{name}", value)
    run = play([FIX, DONE], "--check", f"{UNITTEST} && sleep 2", "--without", "check-after-edits")
    assert run.status == "accepted"


def test_the_users_own_change_of_a_test_is_not_the_models(project):
    def answer(request):
        (project / "test_calc.py").write_text(TEST.replace("3), 5)", "3), -1)"))
        return DONE

    comment = edit("test_calc.py", "import unittest", "import unittest  # why")
    assert play([comment, answer], "--check", UNITTEST).status == "accepted"


def test_a_kill_while_the_earlier_tests_stand_in_loses_nothing(project):
    check = f"{UNITTEST} && {{ grep -q test_more test_calc.py || {{ touch waiting; sleep 60; }}; }}"
    with FakeServer([edit("test_calc.py", "    def test_zero(self):", NEW_TEST), FIX, DONE]) as server:
        options = ["--yes", "--base-url", server.url, "--without", "hang-limit"]
        with subprocess.Popen(
            [*MINIAGENT, "-p", "Go.", "--check", check, *options], stdin=subprocess.DEVNULL
        ) as process:
            until((project / "waiting").exists)
            process.kill()
        assert "test_more" not in (project / "test_calc.py").read_text()
        Run("-p", "Thanks.", *options, command="resume")
    assert "test_more" in (project / "test_calc.py").read_text()
