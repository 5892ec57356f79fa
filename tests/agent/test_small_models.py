"""What the loop does to get work out of a small model, staged with a scripted server."""

import pytest

from miniagent.agent.listing import describe_folder
from miniagent.history.messages import Message
from miniagent.tokens.estimate import cautious
from tests.fake_server import FakeServer, Turn
from tests.support import DONE, Run, bash, call, cli, edit, job, prose, read, says, text_of

pytestmark = pytest.mark.usefixtures("project")
INVENTED = says("I have fixed the bug.\n\n1. Changed `a - b` to `a + b`.")
CHECK = "grep -q + calc.py || { echo still subtracts; exit 1; }"
FIX = edit("calc.py", "a - b", "a + b")


@pytest.fixture
def calc(project):
    (project / "calc.py").write_text("def add(a, b):\n    return a - b\n")
    return project / "calc.py"


def test_the_listing_stays_small_and_shows_the_top_first(project):
    for folder in range(30):
        (project / f"package_{folder}").mkdir()
        for file in range(60):
            (project / f"package_{folder}/module_{file}.py").touch()
    (project / ".secret").touch()
    (project / "odd\nname").touch()
    listing = describe_folder(project, cautious)
    assert cautious(listing) <= 250
    assert "package_0/, package_1/" in listing
    assert listing.endswith("and more")
    assert "secret" not in listing and "odd" not in listing


def test_the_first_request_has_the_folder_and_the_named_files_that_fit(project, calc):
    (project / "long.txt").write_text(prose(130))
    (project / "other.py").write_text("unnamed = 1\n")
    with FakeServer([DONE]) as server:
        job(server, "--budget", 3000, text="Fix calc.py. See long.txt, missing.py and /etc/hostname.")
    first = text_of(server.requests[0])
    assert "calc.py, long.txt, other.py" in first
    whole, start = (
        message["content"] for message in server.requests[0]["messages"] if message["role"] == "tool"
    )
    assert whole == calc.read_text()
    assert start.startswith(
        f"{prose(5)}\n[lines 1-5 of 130; continue with offset=6]\n[This is only the start"
    )


def test_a_failing_check_goes_back_until_it_passes(calc):
    with FakeServer([INVENTED, FIX, DONE]) as server:
        run = job(server, "--check", CHECK)
    assert (run.code, run.json["accepted"]) == (0, True)
    first, second, third = (request["messages"][-1]["content"] for request in server.requests)
    assert first.endswith("fails:\nstill subtracts")
    assert "No file has been changed" in second
    assert "now passes" in third
    assert cli("replay", run.path).exit_code == 0


def test_a_plain_caller_that_describes_its_edit_is_shown_the_form_last(calc, monkeypatch):
    monkeypatch.setenv("MINIAGENT_TOOL_CALLS", "plain")
    with FakeServer([says("I changed calc.py to add.")] * 4) as server:
        job(server, "--check", CHECK)
    assert server.requests[1]["messages"][-1]["content"].endswith("</new>\n</edit_file>")


@pytest.mark.parametrize(("retries", "requests"), [(3, 4), (1, 2), (0, 1)])
def test_and_a_bounded_number_of_times(calc, retries, requests):
    with FakeServer([DONE] * 9) as server:
        run = job(server, "--check", CHECK, "--check-retries", retries)
    assert (run.code, run.json["status"], len(server.requests)) == (1, "rejected", requests)
    assert ("still subtracts" in text_of(server.requests[-1])) == (retries > 0)


def test_the_model_is_told_when_it_breaks_a_check_that_passed(calc):
    with FakeServer(
        [FIX, edit("calc.py", "a + b", "a * b"), edit("calc.py", "a * b", "b + a"), DONE]
    ) as server:
        fixed, broken, again = job(server, "--check", CHECK).results
    assert "make no more calls" in fixed
    assert "passed before these last changes, and now fails" in broken
    assert "now passes" in again


def test_the_model_is_told_whether_an_edit_helped(calc):
    check = "echo AssertionError: $(grep -o 'a . b' calc.py); false"
    edits = [edit("calc.py", *pair) for pair in (("add(", "plus("), ("a - b", "a * b"), ("a * b", "a - b"))]
    with FakeServer([*edits, *[DONE] * 4]) as server:
        same, new, back = job(server, "--check", check).results
    assert "still fails in the same way" in same
    assert "now fails in another way" in new
    assert "an earlier edit had cured" in back


@pytest.mark.parametrize(
    ("output", "is_shown"), [("ValueError: no", True), ("out.txt: missing", False), ("", False)]
)
def test_a_tasks_first_failure_is_shown_only_when_it_reports_an_error(project, output, is_shown):
    (project / "t").mkdir()
    (project / "t/task.toml").write_text(f'prompt = "Work."\ncheck = "echo {output}; false"')
    with FakeServer([DONE] * 4) as server:
        Run("t", "--base-url", server.url)
    assert ("The check" in text_of(server.requests[0])) == is_shown
    assert "The check" in text_of(server.requests[1])


def test_a_failure_names_files_as_the_model_should(project, calc):
    with FakeServer([DONE] * 4) as server:
        job(server, "--check", "python3 -B -c 'import calc; calc.add(1, None)'")
    assert "calc.py:2 in add" in text_of(server.requests[0])
    assert str(project) not in text_of(server.requests[0])


def test_a_path_that_a_test_compares_stays_whole(project):
    with FakeServer([DONE] * 4) as server:
        job(server, "--check", "echo AssertionError: $PWD/a.txt != a.txt; false")
    assert f"{project}/a.txt != a.txt" in text_of(server.requests[0])


def test_a_long_traceback_keeps_the_projects_frames_and_the_error(calc):
    calc.write_text("import json\ndef f(n): return f(n - 1) if n else json.loads('{')\nf(2)\n")
    with FakeServer([DONE] * 4) as server:
        job(server, "--check", "seq -f 'DEBUG %g' 200; python3 -B -m unittest calc")
    first = text_of(server.requests[0])
    assert "calc.py:2 in f" in first and "JSONDecodeError" in first
    assert "DEBUG 200\n" in first and "DEBUG 198" not in first
    assert "decoder.py" not in first and "runpy" not in first


@pytest.mark.parametrize("options", [(), ("--check", "false")])
def test_a_plain_callers_first_request_ends_with_the_forms_and_not_with_a_file(calc, monkeypatch, options):
    monkeypatch.setenv("MINIAGENT_TOOL_CALLS", "plain")
    with FakeServer([DONE] * 4) as server:
        job(server, *options, text="Fix calc.py.")
    assert text_of(server.requests[0]).endswith("</new>\n</edit_file>")


def test_an_answer_that_lists_the_edit_in_its_own_form_is_an_answer(calc, monkeypatch):
    monkeypatch.setenv("MINIAGENT_TOOL_CALLS", "plain")
    fix = '<edit_file path="calc.py">\n<old>\na - b\n</old>\n<new>\na + b\n</new>\n</edit_file>'
    with FakeServer([says(fix), says(f"{fix}\nThe sign was wrong.")]) as server:
        run = job(server, "--check", CHECK)
    assert (run.json["status"], run.json["answer"]) == ("accepted", f"{fix}\nThe sign was wrong.")
    assert cli("replay", run.path).exit_code == 0


@pytest.mark.parametrize(("shown", "requests"), [("a + b", 2), ("b + a", 3)])
def test_an_edit_in_the_middle_of_an_answer_is_asked_about_only_if_new(calc, monkeypatch, shown, requests):
    monkeypatch.setenv("MINIAGENT_TOOL_CALLS", "plain")
    edit_to = '<edit_file path="calc.py">\n<old>\na - b\n</old>\n<new>\n{}\n</new>\n</edit_file>'.format
    answer = f"The check passes.\n\n{edit_to(shown)}\n\nThe sign was wrong."
    with FakeServer([says(edit_to("a + b")), says(answer), DONE]) as server:
        run = job(server, "--check", CHECK)
    assert (run.json["status"], len(server.requests)) == ("accepted", requests)
    assert calc.read_text().endswith("a + b\n")
    assert cli("replay", run.path).exit_code == 0


def test_an_edit_without_a_new_text_is_told_how_to_delete(calc, monkeypatch):
    monkeypatch.setenv("MINIAGENT_TOOL_CALLS", "plain")
    edit_of = '<edit_file path="calc.py">\n<old>\n - b\n</old>\n{}</edit_file>'.format
    with FakeServer([says(edit_of("")), says(edit_of("<new>\n</new>\n")), DONE]) as server:
        job(server)
    assert "leave <new> empty" in server.requests[1]["messages"][-1]["content"]
    assert calc.read_text().endswith("return a\n")


def test_a_resumed_job_keeps_its_check(calc):
    with FakeServer([bash("true"), DONE, FIX, DONE]) as server:
        assert job(server, "--check", CHECK, "--max-turns", 1).code == 1
        resumed = Run("--yes", "--base-url", server.url, command="resume")
    assert resumed.json["status"] == "accepted"


def test_hidden_tests_and_the_checks_command_stay_hidden(project):
    (project / "t/hidden").mkdir(parents=True)
    (project / "t/hidden/expected").write_text("swordfish\n")
    (project / "t/task.toml").write_text('prompt = "Guess."\ncheck = "diff expected /dev/null # marlin"')
    with FakeServer([DONE] * 4) as server:
        assert Run("t", "--base-url", server.url).code == 1
    last = text_of(server.requests[-1])
    assert "The check fails." in last
    assert "swordfish" not in last and "marlin" not in last


def test_the_model_is_told_that_changing_a_protected_test_is_no_use():
    with FakeServer([bash("echo > test_dateparse.py"), *[DONE] * 4]) as server:
        Run("tasks/parse_date", "--base-url", server.url)
    assert "Your changes to test_dateparse.py do not count" in text_of(server.requests[-1])


def test_one_command_four_times_in_a_reply_runs_once(project):
    with FakeServer([says("", *(call("bash", command="echo x >> log") for _ in range(4))), DONE]) as server:
        run = job(server)
    assert (project / "log").read_text() == "x\n"
    assert ["repeats" in result for result in run.results] == [False, True, True, True]


def test_a_test_before_and_after_an_edit_is_no_repeat(calc):
    calls = [bash("cat calc.py").calls[0], FIX.calls[0], bash("cat calc.py").calls[0]]
    with FakeServer([says("", *calls), DONE]) as server:
        assert "a + b" in job(server).results[2]


def test_an_edit_that_holds_its_own_old_text_is_applied_once_and_then_caught(calc):
    with FakeServer([edit("calc.py", "a - b", "a - b + 1") for _ in range(10)]) as server:
        run = job(server)
    assert calc.read_text().count("+ 1") == 1
    assert run.code == 1
    assert "loop" in run.json["reason"]


def test_edits_back_and_forth_are_a_loop(calc):
    there_and_back = [
        edit("calc.py", *pair) for _ in range(15) for pair in (("a - b", "b - a"), ("b - a", "a - b"))
    ]
    with FakeServer(there_and_back) as server:
        assert "loop" in job(server).json["reason"]


def test_thinking_that_uses_up_the_reply_is_brought_to_an_answer():
    thinking = Turn(
        Message(role="assistant", reasoning=f"{prose(400)}\nSo the sign is wrong."), finish="length"
    )
    with FakeServer([thinking, bash("true"), DONE]) as server:
        run = job(server, "--model", "Qwen3-8B")
    assert [request["chat_template_kwargs"]["enable_thinking"] for request in server.requests] == [
        True,
        False,
        True,
    ]
    assert server.requests[0]["max_tokens"] == 2048 + 1024
    assert "So the sign is wrong.\n</think>" in server.requests[1]["messages"][-2]["content"]
    assert cli("replay", run.path).exit_code == 0


def test_a_reply_filed_as_reasoning_after_an_open_think_tag_is_read(project):
    (project / "a.txt").write_text("the tag <think> opens it\n")
    with FakeServer([read("a.txt"), Message(role="assistant", reasoning="It names a tag.")]) as server:
        assert job(server).json["answer"] == "It names a tag."


def test_a_call_at_the_end_of_the_thinking_is_asked_for_and_not_run(project):
    thought = (
        'I need a file.\n<tool_call>\n{"name": "bash", "arguments": {"command": "touch made"}}\n</tool_call>'
    )
    with FakeServer([Message(role="assistant", reasoning=thought), DONE]) as server:
        job(server)
    assert not (project / "made").exists()
    assert "Make a tool call" in text_of(server.requests[1])


def test_a_call_that_the_thinking_rejects_does_not_run(calc):
    thought = '<tool_call>{"name": "bash", "arguments": {"command": "rm calc.py"}}</tool_call>\nNo: use <b>'
    with FakeServer([Message(role="assistant", reasoning=thought), DONE]) as server:
        job(server)
    assert calc.exists()


def test_an_answer_after_nothing_but_refused_edits_is_challenged(calc):
    with FakeServer([edit("calc.py", "a * b", "a + b"), DONE, FIX, DONE]) as server:
        assert job(server).code == 0
    assert "a + b" in calc.read_text()


def test_one_append_in_reply_after_reply_is_a_loop_but_changing_figures_are_none(project):
    with FakeServer([bash("echo y >> log") for _ in range(10)]) as server:
        assert "loop" in job(server).json["reason"]
    with FakeServer([*(bash("echo y >> log; echo loss 0.$(wc -l < log)") for _ in range(7)), DONE]) as server:
        assert job(server).code == 0
