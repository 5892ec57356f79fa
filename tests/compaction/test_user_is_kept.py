"""The user's words and decisions, and the result just asked for, outlive every rebuild."""

import pytest

from miniagent.history.messages import Message
from tests.compaction.notes import buried, filler, note_in, request_for, section, typed
from tests.support import prose, says, step, user

both = pytest.mark.parametrize("strategy", ["ledger", "layered"])
OPTIONS = "I could:\n1. add types\n2. drop the doubling\n3. test the rounding"
RENAME = {"path": "cart.py", "old_string": "total", "new_string": "sum_up"}


def edits(count):
    changes = ({"old_string": prose(9, n), "new_string": prose(9, n + 50)} for n in range(count))
    return [m for change in changes for m in step("edit_file", "Edited a.py.", path="a.py", **change)]


@both
@pytest.mark.parametrize(
    "declined",
    [
        typed(step("edit_file", "Error: no.", **RENAME), status="declined", user_words="never rename total"),
        step(
            "edit_file",
            "Error: not done: the user declined this edit. They say: never rename total",
            **RENAME,
        ),
        step(
            "Edit", "The user doesn't want to proceed. To go on, the user said:\nnever rename total", **RENAME
        ),
    ],
    ids=["typed", "from an old trace", "another agent's"],
)
def test_a_reason_for_declining_is_kept_as_the_users_words(strategy, declined):
    note = note_in(request_for([user("Tidy up."), *declined, *edits(24)], strategy=strategy))
    assert "\nDeclining a call of step 1: never rename total" in note
    assert "cart.py" not in section(note, "Files that calls have changed")


@both
def test_the_reply_being_answered_stays(strategy):
    talk = [m for n in range(25) for m in step("bash", "ok", prose(12, n), command=f"./try {n}")]
    request = request_for([user("Tidy up."), says(OPTIONS), user("2 and 3"), *talk], strategy=strategy)
    assert OPTIONS in note_in(request)


@both
def test_an_approved_plan_outlives_later_requests(strategy):
    talk = [m for n in range(20) for m in (says(prose(14, n)), user(f"And what of case {n}?"))]
    assert OPTIONS in buried([says(OPTIONS), user("Yes, go ahead."), *talk], strategy=strategy)


def test_a_plan_that_was_put_to_the_user_stays_only_if_they_approved():
    declined = step(
        "ExitPlanMode", "The user doesn't want to proceed.", plan=f"Rewrite it. {prose(3)} In Rust."
    )
    note = buried([*declined, *step("ExitPlanMode", "User has approved your plan.", plan=OPTIONS)])
    assert OPTIONS in note
    assert "In Rust" not in note


@both
@pytest.mark.parametrize(
    ("task", "path"),
    [
        ("Do what docs/SPEC.md says.", "/app/docs/SPEC.md"),
        ("Follow the steps in job.yaml.", "job.yaml"),
        ("Tidy up.", ".agents/skills/tidy/SKILL.md"),
    ],
)
def test_a_skill_or_a_file_that_the_task_names_as_its_instructions_stays(strategy, task, path):
    rules = prose(40, 99)
    reads = [m for n in range(14) for m in step("read_file", prose(55, n), path=f"src/{n}.py")]
    request = request_for([user(task), *step("read_file", rules, path=path), *reads], 5000, strategy)
    assert rules in section(note_in(request), "File text")


@pytest.mark.parametrize("strategy", ["ledger", "layered", "layered-plain", "truncate", "mask"])
def test_the_current_request_is_the_last_thing_that_the_user_says(strategy):
    undo = Message(
        role="user", content="[undo] Taken back: tox.ini", synthetic=True, origin="undo", paths=("tox.ini",)
    )
    history = [
        user("Delete tox.ini"),
        *step("bash", "", command="rm tox.ini"),
        says("Deleted."),
        undo,
        says("(no reply)").model_copy(update={"synthetic": True}),
        user("Keep that. New job: fix the totals."),
        *edits(24),
    ]
    request = request_for(history, strategy=strategy)
    assert note_in(request)
    assert [message.content for message in request if message.role == "user"][
        -1
    ] == "Keep that. New job: fix the totals."


def test_words_typed_meanwhile_do_not_displace_the_job():
    job = user(f"New job. {prose(25, 7)}")
    steer = Message(role="user", content="Use tabs.", origin="steer")
    request = request_for([user("Hello."), says("Hello."), job, *filler(2), says("…"), steer, *filler(20)])
    assert job.content in note_in(request)
    assert request[2] == steer


def test_another_agents_reminder_is_not_the_users_request():
    reminder = user("<system-reminder>The to-do list is empty.</system-reminder>")
    request = request_for([user("Hi."), says("Hi."), user("Fix a.py."), says("Yes."), reminder, *filler(12)])
    assert request[2].content == "Fix a.py."


@both
@pytest.mark.parametrize("lines", [60, 120, 190])
def test_the_page_just_asked_for_is_never_the_thing_cut(strategy, lines):
    old, new = prose(230, 1), prose(lines, 2)
    history = [user("Go."), *step("read_file", old, path="old.txt"), *step("read_file", new, path="new.txt")]
    request = request_for(history, strategy=strategy)
    assert request[-1].content == new
    assert note_in(request)
