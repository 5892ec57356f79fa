"""Rewinding, and changing a conversation's thinking. The replies are scripted."""

import contextlib

import pytest

from miniagent.agent.conversation import open_agent
from miniagent.agent.frontend import Silent
from miniagent.agent.launch import Place
from miniagent.config import Settings
from miniagent.errors import MiniagentError
from miniagent.trace import catalog
from tests.fake_server import FakeServer
from tests.support import DONE, Run, bash, cli, confined, edit, job, prose, read, says, text_of


@contextlib.contextmanager
def talking(project, script, **settings):
    with (
        FakeServer(script) as server,
        open_agent(Settings(base_url=server.url, **settings), Place(project, mode="yes"), Silent()) as talk,
    ):
        yield talk, server.requests
    assert cli("replay", talk.path).exit_code == 0


def test_a_rewind_brings_back_the_very_request_and_keeps_the_users_edits(project):
    (project / "a").write_text("one\n")
    script = [edit("a", "one", "two"), DONE, edit("a", "two", "three"), edit("b", "", "b\n"), DONE]
    with talking(project, [*script, says("Because."), script[2], DONE, DONE]) as (talk, requests):
        for text in ("First.", "Second.", "Why?"):
            talk.send(text)
        (project / "b").write_text("mine\n")
        before = talk.path.read_bytes()
        rewound = talk.rewind("2")
        assert rewound.requests == ["Why?", "Second."] and "left b" in rewound.for_user()
        assert [(project / name).read_text() for name in "ab"] == ["two\n", "mine\n"]
        talk.send("Second.")
        (project / "a").write_text("mine too\n")
        talk.rewind()
        talk.send("Third.")
    assert requests[-3]["messages"] == requests[2]["messages"]
    assert "changed since you saw them: a" in text_of(requests[-1])
    assert talk.path.read_bytes().startswith(before)


@pytest.mark.parametrize("strategy", ["ledger", "layered"])
def test_nothing_that_was_rewound_comes_back_in_a_later_note(project, strategy):
    for number in range(8):
        (project / f"part{number}.txt").write_text(prose(45, number))
    reads = [read(f"part{number}.txt") for number in range(8)]
    script = [reads[0], DONE, edit("zebra.txt", "", "stripes\n"), *reads, says("A zebra."), *reads, DONE]
    with talking(project, script, budget=3000, strategy=strategy) as (talk, requests):
        talk.send("Read.")
        talk.send("Find the zebra.")
        talk.compact("keep the zebra")
        talk.rewind()
        start = len(requests)
        talk.send("Read on.")
        assert any(message.origin == "note" for message in talk.agent.session.context.messages)
        archived = "".join(
            path.read_text() for path in talk.agent.toolbox.access.archive.folder.glob("history*")
        )
    later = [message for request in requests[start:] for message in request["messages"][1:]]
    assert "zebra" not in f"{later}{archived}"
    for command in (
        ["view", "--strategy", "ledger", "-o", project.parent / "page.html"],
        ["export", "--format", "atif"],
        ["show", "--turn", 5],
    ):
        assert cli(command[0], talk.path, *command[1:]).exit_code == 0


def test_an_earlier_jobs_undo_stays_known_and_a_declined_plan_stops_the_rewind(project):
    script = [edit("a", "", "1\n"), edit("b", "", "1\n"), DONE, edit("c", "", "1\n"), DONE, DONE, DONE]
    with talking(project, script) as (talk, requests):
        for text in ("First.", "Second.", "Third."):
            talk.send(text)
        talk.undo()
        talk.rewind()
        talk.send("Again.")
        assert "took back your last changes to: c" in text_of(requests[-1])
        (project / "a").write_text("mine\n")
        assert talk.rewind("3", confirm=lambda plan: False).requests == ["Again.", "Second."]
        assert (project / "b").exists()


def test_the_first_request_can_be_rewound_and_the_conversation_resumed(project):
    with talking(project, [edit("a", "", "1\n"), DONE, DONE]) as (talk, requests):
        talk.send("First.")
        for words, cause in [
            ("2", "has 1 request"),
            ("0", "a number"),
            ("-1", "a number"),
            ("all", "a number"),
        ]:
            with pytest.raises(MiniagentError, match=cause):
                talk.rewind(words)
        talk.rewind()
        assert not (project / "a").exists() and not talk.compact()
        assert talk.redo().restored == ["a"]
        talk.close()
        assert cli("view", talk.path, "-o", project.parent / "page.html").exit_code == 0
        assert "was rewound" in Run(command="resume").shown
        assert Run("-p", "Anew.", command="resume").code == 0
    assert requests[-1]["messages"] == [requests[0]["messages"][0], {"role": "user", "content": "Anew."}]


@confined
def test_a_rewound_background_job_ends_and_the_model_never_hears_of_it(project):
    with talking(project, [DONE, bash("echo up; sleep 60", background=True), DONE, DONE]) as (talk, requests):
        talk.send("First.")
        talk.send("Serve.")
        talk.rewind()
        assert all(job.command.ended.is_set() for job in talk.jobs)
        talk.send("Other.")
    assert "background job" not in text_of({"messages": requests[-1]["messages"][1:]})


def test_thinking_is_changed_in_place_and_lasts_through_a_resume(project):
    with talking(project, [DONE] * 4, model="Qwen3-8B", window=32000) as (talk, requests):
        talk.send("First.")
        talk.set_thinking("300")
        talk.send("Second.")
        assert talk.setup.profile.thinking_limit == 300
        with pytest.raises(MiniagentError, match="a number of tokens"):
            talk.set_thinking("hard")
        talk.set_thinking("OFF")
        talk.send("Third.")
        talk.close()
        Run("-p", "Fourth.", command="resume")
    assert [each["chat_template_kwargs"]["enable_thinking"] for each in requests] == [
        True,
        True,
        False,
        False,
    ]
    assert requests[1]["max_tokens"] < requests[0]["max_tokens"]
    assert all(each["messages"][:2] == requests[0]["messages"] for each in requests)


def test_what_was_rewound_is_no_title_and_leaves_no_empty_turn(project):
    with talking(project, [DONE, edit("a", "", "1\n"), *[DONE] * 3], profile="qwen3.5") as (talk, requests):
        talk.send("First.")
        talk.rewind()
        assert catalog.title(talk.path) == "(every request was rewound)"
        talk.send("Anew.")
        talk.undo()
        talk.send("Why?")
        talk.rewind()
        assert talk.agent.work.request == ["Anew."]
        talk.send("Why?")
    assert requests[-1]["messages"] == requests[-2]["messages"]
    assert catalog.title(talk.path) == "Anew." and "turns: Anew." in cli("traces").output


def test_files_are_not_listed_again_after_their_plan(project):
    with talking(project, [edit("a.py", "", "1\n"), edit("b.py", "", "1\n"), DONE]) as (talk, _):
        talk.send("First.")
        (project / "b.py").write_text("mine\n")
        said = talk.undo(lambda plan: "remove a.py" in plan.for_user(planned=True)).for_user()
    assert "removed 1, as planned" in said and "a.py" not in said


def test_a_conversations_command_is_not_sent_by_one_job(project):
    (project / ".claude/commands").mkdir(parents=True)
    (project / ".claude/commands/review.md").write_text("Review it.")
    with FakeServer([DONE]) as server:
        assert "Did you mean /review?" in job(server, text="/reviw a.py").shown
        assert "miniagent undo" in job(server, text="/undo").shown
        assert "in a conversation" in Run("-p", "/rewind 1", command="resume").shown
    assert len(server.requests) == 1
