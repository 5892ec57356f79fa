"""A reply that only repeats itself is closed early, and an honestly repetitive one is not."""

import json
import random
import threading

import pytest

from miniagent.history.events import Reply
from miniagent.history.messages import Message
from miniagent.model.copies import CopyWatch
from tests.fake_server import FakeServer, Turn, chunks
from tests.support import DONE, bash, call, cli, job, prose, says, text_of

SENTENCE = "I will now check the file again. "
LINES = "the same line of the file\n" * 400


def watched(text, thinking=False, size=7):
    """What is kept of a text, and how much of it was read."""
    watch = CopyWatch()
    for start in range(0, len(text), size):
        watch.add(text[start : start + size], thinking)
        if watch.only_repeats:
            kept = watch.without_copies(Message(role="assistant", content=text, reasoning=text))
            return (kept.reasoning if thinking else kept.content).strip(), start + size
    return text, len(text)


@pytest.mark.parametrize("thinking", [False, True])
@pytest.mark.parametrize("size", [1, 7, 300])
@pytest.mark.parametrize(
    "copy",
    [SENTENCE, "Wait. ", "让我再检查一下这个文件。", "let me look at it once more\n", prose(8) + "\n\n"],
)
def test_one_copy_is_kept(copy, size, thinking):
    start = "The test fails in the parser, so I read it again.\n"
    kept, read = watched(start + copy * (12000 // len(copy)), thinking, size)
    assert kept == (start + copy).strip()
    assert read < 3 * len(copy) + 1400


def test_copies_in_a_changing_order_are_seen():
    thoughts = [f"{line}. " for line in prose(3).split("\n")]
    assert watched("".join(random.Random(1).choices(thoughts, k=300)), True)[1] < 6000


def test_one_sign_for_ever_is_stopped_too():
    assert watched("!" * 20000)[1] < 7000


@pytest.mark.parametrize(
    "text",
    [
        "".join(f"| test_parses_a_date_in_the_long_form_{n} | passed | as expected |\n" for n in range(300)),
        "| name | value |\n" + "| not known | not known |\n" * 150,
        "".join(f"{n}. Call it with {n}.\n{SENTENCE * 2}\nExpected: no error at all.\n" for n in range(200)),
        "```\n" + "retrying the connection\n" * 150 + "```",
        "0, " * 1500,
        f"First:\n{prose(40)}\nAgain:\n{prose(40)}\nOnce more:\n{prose(40)}",
        f'<write_file path="a.txt">\n{LINES}</write_file>',
        f'<edit_file path="a.txt">\n<old>\n{LINES}</old>\n<new>\n{LINES}x</new>\n</edit_file>',
        "".join(f'<write_file path="{n}.txt">\n{prose(40)}</write_file>\n' for n in range(8)),
        f"<tool_call>\n<function=edit_file>\n<parameter=new_string>\n{LINES}</parameter></function></tool_call>",
        f"<tool_call>{json.dumps({'name': 'edit_file', 'arguments': {'new_string': LINES}})}</tool_call>",
        json.dumps({"name": "edit_file", "arguments": {"new_string": LINES[:5000]}}),
    ],
    ids=lambda text: text[:20],
)
def test_honest_repetition_is_left_whole(text):
    assert watched(text) == (text, len(text))


def test_a_call_that_ends_as_its_copies_do_stays_whole():
    edits = [f'<edit_file path="{name}">\n<old>one</old>\n<new>two</new>\n</edit_file>\n' for name in "ab"]
    assert watched(edits[0] + edits[1] * 99)[0] == "".join(edits).strip()


def endless(message):
    """A stream that stays open after `message`, until the client hangs up."""
    deltas = list(chunks(Turn(message), {}))[:-2]
    return Turn(events=[*deltas, threading.Event()])


@pytest.mark.parametrize("field", ["content", "reasoning"])
def test_the_stream_is_closed_and_the_copies_do_not_go_back(project, field):
    with FakeServer([endless(Message(role="assistant", **{field: SENTENCE * 60})), DONE]) as server:
        run = job(server, "--model", "Qwen3-8B")
        assert server.hung_up.wait(30)
    assert run.code == 0 and text_of(server.requests[1]).count(SENTENCE.strip()) == 1
    stopped = run.of(Reply)[0]
    assert stopped.usage is None and getattr(stopped.received, field).count(SENTENCE) > 20
    assert run.json["completion_tokens"] == 7 and run.json["unreported"]["turns"] == 1
    assert run.json["unreported"]["completion_tokens"] == stopped.counted_tokens > 150
    assert "1 turn with no usage" in run.shown and cli("replay", run.path).exit_code == 0


@pytest.mark.parametrize(
    "message",
    [
        says("", *(call("bash", command="echo x >> log") for _ in range(12))),
        says('<tool_call>{"name": "bash", "arguments": {"command": "echo x >> log"}}</tool_call>\n' * 20),
    ],
)
def test_a_call_that_comes_over_and_over_runs_once(project, message):
    with FakeServer([endless(message), DONE]) as server:
        assert job(server).json["turns"] == 2
    assert (project / "log").read_text() == "x\n"
    assert len(server.requests[1]["messages"][2]["tool_calls"]) == 1


def test_a_servers_call_with_a_repetitive_argument_runs_whole(project):
    with FakeServer([bash(f"printf '{LINES}' > made"), DONE]) as server:
        job(server, "--window", 32768)
    assert (project / "made").read_text() == LINES
