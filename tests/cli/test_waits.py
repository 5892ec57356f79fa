"""The wait is shown as it passes, recorded, and summed up."""

import threading
from types import SimpleNamespace

import pytest

from miniagent.cli.ui.waits import progress_label, reply_times, where_time_went
from miniagent.history.events import Added, Reply, Snapshot, Summary
from miniagent.history.messages import Usage
from miniagent.trace.times import Times, times
from miniagent.wire.chat_format import chunk_of
from miniagent.wire.chat_stream import ReplyBuilder
from tests.cli.terminal import Terminal
from tests.fake_server import FakeServer, Turn
from tests.support import DONE, Run, bash, cli, edit, job

CALL = chunk_of(tool_calls=[{"index": 0, "function": {"name": "bash", "arguments": "{}"}}])


def read_by_llama(processed):
    return chunk_of(content=None) | {"prompt_progress": {"total": 900, "cache": 100, "processed": processed}}


@pytest.fixture
def timed(monkeypatch):
    """The reply and the labels of a stream whose events come at the given seconds."""
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr("miniagent.wire.stopwatch.time", SimpleNamespace(monotonic=lambda: clock.now))

    def play(events):
        labels = []
        reply = ReplyBuilder(lambda *piece: None, lambda progress: labels.append(progress_label(progress)))
        for clock.now, event in events.items():
            (reply.add_comment if isinstance(event, bytes) else reply.add)(event)
        return reply.result(""), labels

    return play


@pytest.mark.parametrize(
    "prompt",
    [{1: b": keepalive 200/800", 4: b": keepalive 800/800"}, {1: read_by_llama(300), 4: read_by_llama(900)}],
)
def test_the_prompt_then_thinking_then_the_answer(timed, prompt):
    reply, labels = timed(prompt | {4.5: chunk_of(reasoning="a"), 6: chunk_of(reasoning="b"), 10: CALL})
    assert labels == [
        "reading the prompt: 25% of 800 tokens (about 3.0 s left)",
        "writing",
        "thinking",
        "thinking: about 1.0 tokens a second",
        "writing: about 0.5 tokens a second",
    ]
    assert times([reply]) == Times(prompt=4, thinking=2, answer=4)


def test_a_call_that_mlx_holds_back_is_not_taken_for_reading(timed):
    reply, _ = timed({2: b": keepalive 9/9", 30: CALL})
    assert (reply.prompt_seconds, reply.first_token_seconds, times([reply]).answer) == (2, 30, 28)


@pytest.mark.parametrize(
    ("pieces", "thinking"),
    [
        (["\n<thi", "nk>a", "b</th", "ink>", "Done", "."], 3),
        (["a", "b\n", "</think>", "Done", "</think>", "."], 2),
        (["The ", "tag ", "is ", "`</think>`", " here", "."], 0),
    ],
)
def test_thinking_that_a_server_leaves_in_the_text_is_timed_too(timed, pieces, thinking):
    reply, _ = timed({second: chunk_of(content=piece) for second, piece in enumerate(pieces, 1)})
    assert times([reply]) == Times(prompt=1, thinking=thinking, answer=5 - thinking)


@pytest.mark.parametrize("odd", [b": keepalive", b": keepalive 1/x", {"prompt_progress": {"total": "9"}}])
def test_odd_progress_is_passed_over(timed, odd):
    reply, labels = timed({1: odd, 3: chunk_of(content="Done.")})
    assert (reply.prompt_seconds, labels) == (3, ["writing"])


def test_each_second_of_a_run_has_one_place():
    usage = Usage(prompt_tokens=900, completion_tokens=1200)
    reply = Reply(seconds=100, prompt_seconds=20, thinking_seconds=75, usage=usage)
    command = [Snapshot(tree="a", moment="before", time=1), Snapshot(tree="a", moment="after", time=4)]
    check = [command[0].model_copy(update={"by_check": True}), command[1]]
    others = [
        Added(message=DONE, seconds=3.5),
        Summary(messages=(), max_tokens=9, seconds=12),
        Reply(seconds=2),
    ]
    assert reply_times(reply) == "prompt 20 s, thinking 1 min 15 s, answer 5.0 s, 15 tokens a second"
    assert where_time_went(times([reply, *command, *check, *others])) == (
        "prompt 20 s, thinking 1 min 15 s, answer 5.0 s, tools 3.5 s, checks 3.0 s, summaries 12 s, "
        "other requests 2.0 s"
    )


def test_a_run_records_its_times_and_asks_only_llama_server_for_progress(project):
    whole = Turn(body={"choices": [{"message": {"content": "Done."}, "finish_reason": "stop"}]})
    llama = {"/props": {"default_generation_settings": {"n_ctx": 6000}}}
    with FakeServer([bash("true"), whole], routes=llama) as server, FakeServer([DONE]) as other:
        run = job(server)
        job(other)
    assert [reply.prompt_seconds is None for reply in run.of(Reply)] == [False, True]
    assert run.json["seconds"]["tools"] == sum(added.seconds or 0 for added in run.of(Added)) > 0
    assert "thinking 0.0 s" in run.shown and cli("replay", run.path).exit_code == 0
    assert server.requests[0]["return_progress"] and "return_progress" not in other.requests[0]


def test_a_terminal_shows_each_stage_while_it_lasts(project):
    read, thought = threading.Event(), threading.Event()
    events = [
        b": keepalive 2048/8192\n\n",
        read,
        chunk_of(reasoning="Hm."),
        thought,
        chunk_of("stop", content="Hi"),
    ]
    with FakeServer([Turn(events=events)]) as server, Terminal("--base-url", server.url, "Hello") as terminal:
        terminal.see("reading the prompt: 25% of 8,192 tokens", 60)
        read.set()
        terminal.see(r"Hm\.\n. thinking")
        thought.set()
        terminal.see("\nHi")


def test_the_time_that_the_user_takes_to_answer_is_not_a_tools(project, monkeypatch):
    clock = SimpleNamespace(now=0)
    for module in ("permissions", "toolbox"):
        monkeypatch.setattr(f"miniagent.toolbox.{module}.time", SimpleNamespace(monotonic=lambda: clock.now))

    def answer_slowly(question):
        clock.now += 60
        return "y"

    monkeypatch.setattr("miniagent.cli.ui.one_job.ask_at_terminal", answer_slowly)
    with FakeServer([edit("a", "", "new"), DONE]) as server:
        run = Run("-p", "Make a.", "--base-url", server.url)
    assert (project / "a").exists() and clock.now and run.json["seconds"]["tools"] == 0
