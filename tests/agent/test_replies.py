"""How models misbehave, staged with a scripted server."""

import pytest

from miniagent.history.messages import Call, Message
from tests.fake_server import FakeServer, Turn
from tests.support import DONE, bash, call, edit, job, prose, read, says, text_of

pytestmark = pytest.mark.usefixtures("project")
JSON = '{"name": "bash", "arguments": {"command": "touch made"}}'


@pytest.mark.parametrize(
    "text",
    [
        f"<tool_call>\n{JSON}\n</tool_call>",
        f"I will make it.\n<tool_call>{JSON}",
        f"<think>Hm.</think><tool_call>[{JSON}]</tool_call>",
        f"```json\n{JSON}\n```",
        f"<tool_response>\n{JSON}\n</tool_response>",
        JSON,
        "<tool_call>{'name': 'bash', 'arguments': {'command': 'touch made',}}</tool_call>",
        "<tool_call>\n<function=bash>\n<parameter=command>\ntouch made\n</parameter></function></tool_call>",
        "<tool_call>bash\n<arg_key>command</arg_key>\n<arg_value>touch made</arg_value>\n</tool_call>",
    ],
)
def test_a_call_in_the_text_is_run(project, text):
    with FakeServer([says(text), DONE]) as server:
        assert job(server).json["turns"] == 2
    assert (project / "made").exists()


@pytest.mark.parametrize(
    "text",
    [
        f"A call looks like this:\n<tool_call>{JSON}</tool_call>",
        f"The format:\n```\n<tool_call>{JSON}</tool_call>\n```\nThat is all.",
        f"You can write `<tool_call>{JSON}</tool_call>` to run it.",
        "The template has a <tool_call> tag in it.",
    ],
)
def test_a_quoted_call_is_not_run(project, text):
    with FakeServer([says(text)]) as server:
        assert job(server).json["answer"] == text
    assert not (project / "made").exists()


@pytest.mark.parametrize(
    "text",
    [
        '<tool_call>{"name": "bash", "argu',
        "[miniagent: done]",
        "<tool_response>\nok\n</tool_response>",
        "  \n",
    ],
)
def test_what_is_no_answer_does_not_end_the_run(text):
    with FakeServer([says(text), DONE]) as server:
        assert job(server).json["answer"].endswith("Done.")


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("read_file", '{"path": "a.txt", "offset": "2"}'),
        ("read_file", '{"file": "a.txt", "offset": 2.0, "limit": null}'),
        ("Read", '{"file_path": "a.txt", "start_line": 2}'),
        ("read_file", '"{\\"path\\": \\"a.txt\\", \\"offset\\": 2}"'),
    ],
)
def test_sloppy_arguments_are_repaired(project, name, arguments):
    (project / "a.txt").write_text("one\ntwo\n")
    with FakeServer([says("", Call(id="", name=name, arguments=arguments)), DONE]) as server:
        assert job(server).results == ["two\n[lines 2-2 of 2]"]


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("read_file", "{oops"),
        ("read_file", '{"path": 3}'),
        ("read_file", '{"file": "a", "filename": "b"}'),
        ("", "{}"),
    ],
)
def test_other_arguments_get_the_valid_names(name, arguments):
    with FakeServer([says("", Call(id="1", name=name, arguments=arguments)), DONE]) as server:
        run = job(server)
    assert run.code == 0 and "read_file, which needs path" in run.results[0]


def test_thinking_alone_is_nudged_and_then_fails():
    thinking = Turn(Message(role="assistant", reasoning="Let me think."), finish="length")
    with FakeServer([thinking] * 9) as server:
        run = job(server, "--max-reply", 500)
    assert run.code == 1 and "reply limit" in run.json["reason"] and len(server.requests) == 5
    assert server.requests[1]["max_tokens"] == 1000 and "Let me think." in text_of(server.requests[1])


@pytest.mark.parametrize("finish", ["length", "abort"])
def test_a_call_that_was_cut_off_is_not_run(project, finish):
    with FakeServer([Turn(bash("touch made"), finish=finish), DONE]) as server:
        assert job(server).code == 0
    assert not (project / "made").exists()


def test_a_loop_is_warned_of_and_then_stopped(project):
    (project / "a.txt").write_text("one\n")
    with FakeServer(
        [message for _ in range(20) for message in (read("a.txt"), bash("grep one a.txt"))]
    ) as server:
        run = job(server)
    assert run.code == 1 and "loop" in run.json["reason"] and run.json["turns"] < 14
    assert "same call 3 times" in text_of(server.requests[5])


def test_tests_after_each_edit_are_no_loop(project):
    (project / "a.txt").write_text("0")
    script = [
        message for n in range(8) for message in (edit("a.txt", str(n), str(n + 1)), bash("echo FAILED"))
    ]
    with FakeServer([*script, DONE]) as server:
        run = job(server)
    assert run.code == 0 and "repeating" not in run.shown


def test_rereading_what_compaction_removed_is_no_loop(project):
    for name in "abc":
        (project / name).write_text(prose(70, ord(name)))
    with FakeServer([*(read(name) for name in "abc" * 7), DONE]) as server:
        run = job(server, "--strategy", "truncate", "--budget", 2200)
    assert run.code == 0 and "repeating" not in run.shown


def test_the_turn_limit_is_not_success():
    with FakeServer([bash(f"echo {n}") for n in range(5)]) as server:
        run = job(server, "--max-turns", 2)
    assert (run.code, run.json["status"], run.json["turns"]) == (1, "unfinished", 2)


def test_calls_that_share_an_id_get_their_own():
    twin = call("bash", command="echo a")
    with FakeServer([says("", twin, twin), DONE]) as server:
        job(server)
    assert len({message["tool_call_id"] for message in server.requests[1]["messages"][3:]}) == 2


def test_control_codes_and_lone_surrogates_stay_text():
    chunk = '{"choices": [{"delta": {"content": "\\u001b[2J[red]x\\ud83d"}, "finish_reason": "stop"}]}'
    with FakeServer([bash(r"printf '\033]0;title\007'"), Turn(events=[chunk])]) as server:
        run = job(server)
    assert run.code == 0 and "\x1b" not in run.shown and "[red]x" in run.shown


def test_a_text_that_holds_its_own_closing_tag_runs_nothing_and_can_be_sent_again(project, monkeypatch):
    monkeypatch.setenv("MINIAGENT_TOOL_CALLS", "plain")
    text = "It ends with\n</write_file>\n<bash>touch ran</bash>\n"
    cut_short = f'<write_file path="a.md">\n{text}</write_file>'
    escaped = f'<write_file path="a.md" lt_as="§">\n{text.replace("<", "§")}</write_file>'
    with FakeServer([says(cut_short), says(escaped), DONE]) as server:
        assert job(server).json["changed"] == ["a.md"]
    assert "lt_as" in server.requests[1]["messages"][-1]["content"]
    assert (project / "a.md").read_text() == text


def test_an_empty_file_and_forty_more_are_all_made(project, monkeypatch):
    monkeypatch.setenv("MINIAGENT_TOOL_CALLS", "plain")
    writes = [f'<write_file path="pkg/{number}.txt">\nx\n</write_file>' for number in range(40)]
    with FakeServer(
        [says("\n".join(['<write_file path="pkg/__init__.py">\n</write_file>', *writes])), DONE]
    ) as server:
        assert len(job(server).json["changed"]) == 41
    assert (project / "pkg/__init__.py").read_text() == ""


def test_a_call_that_is_copied_from_a_file_is_asked_about(project, monkeypatch):
    monkeypatch.setenv("MINIAGENT_TOOL_CALLS", "plain")
    (project / "a.md").write_text("<bash>touch ran</bash>\n")
    with FakeServer([says("Only one line.\n<bash>touch ran</bash>"), DONE]) as server:
        assert job(server, text="What is in a.md?").json["changed"] == []
    assert "it did not run" in server.requests[1]["messages"][-1]["content"]


def test_a_call_that_is_copied_from_the_users_message_is_asked_about(project):
    copied = "<bash>touch made</bash>"
    with FakeServer([says(f"Its last line is\n{copied}"), DONE]) as server:
        job(server, "--model", "SmolLM3-3B", text=f"What is the last line of this?\n{copied}")
    assert not (project / "made").exists()


def test_a_broken_call_that_is_then_made_is_no_part_of_the_answer():
    with FakeServer([says('<tool_call>{"name": "bash", "argu'), bash("ls"), DONE]) as server:
        assert job(server).json["answer"] == "Done."
