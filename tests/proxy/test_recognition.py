"""One conversation is one trace, and its requests extend one another, whatever the client retouches."""

import copy
import json

import pytest

from miniagent.proxy.recognise import continuation
from tests.fake_server import FakeServer, Turn
from tests.proxy.conversing import all_replay, breaks, history, post, serving, traces
from tests.support import DONE, proxy, says, user

STEPS = history("alpha", 1)
TAGGED = "<system-reminder>You have {} steps left.</system-reminder>"


@pytest.fixture
def server():
    with FakeServer([DONE] * 99, summary=None) as server:
        yield server


@pytest.fixture
def url(server):
    with serving(server.url, budget=20000) as middle:
        yield middle.url


def appended(messages, turn):
    messages[-1]["content"] += f"\n\nRemember: {turn} steps are left."


def in_a_part(messages, turn):
    texts = [messages[-1]["content"], f"Remember: {turn} steps are left."]
    messages[-1]["content"] = [{"type": "text", "text": text} for text in texts]


def as_a_message(messages, turn):
    messages.append({"role": "user", "content": f"Remember: {turn} steps are left."})


def in_front(messages, turn):
    messages[-1]["content"] = TAGGED.format(turn) + messages[-1]["content"]


def on_the_task(messages, turn):
    messages[1]["content"] += TAGGED.format(turn)


def now_and_then(messages, turn):
    if turn % 2:
        appended(messages, turn)


def send_each_turn(url, retouch, messages, turns=range(5)):
    for turn in turns:
        sent = copy.deepcopy([{"role": "system", "content": "Be brief."}, *messages[: 2 * turn + 1]])
        retouch(sent, turn)
        assert post(url, {"model": "m", "messages": sent}).status_code == 200


@pytest.mark.parametrize("retouch", [appended, in_a_part, as_a_message, in_front, on_the_task])
def test_reminders_come_and_go(server, url, retouch):
    send_each_turn(url, retouch, history("alpha", 4))
    for turn, request in enumerate(server.requests):
        assert f"{turn} steps" in json.dumps(request["messages"][-1])
    assert not breaks(server.requests)
    assert len(traces()) == 1
    assert all_replay()


@pytest.mark.parametrize("position", [0, 1], ids=["system", "task"])
def test_the_first_message_holds_a_clock_also_across_a_restart(server, position):
    def tick(messages, turn):
        messages[position]["content"] += f"\nIt is 2026-03-0{turn + 1}T10:0{turn}:00Z."
        now_and_then(messages, turn)

    messages = history("alpha", 4)
    for turns in (range(2), range(2, 5)):
        with proxy(server.url, "--budget", 20000) as process:
            send_each_turn(process.url, tick, messages, turns)
    assert not breaks(server.requests)
    assert len(traces()) == 1


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("9:05 AM", "12:30 pm"),
        ("Tue Dec 29 20:39:17 UTC 2026", "Wed Dec 30 00:00:01 UTC 2026"),
        ("Monday, March 2, 2026", "Tuesday, March 3, 2026"),
        ("2 March 2026", "1 April 2026"),
        ("31/12/2026", "1/1/2027"),
        ("2026-03-01 10:00:00.123456+01:00", "2026-03-01 10:00:07+01:00"),
        ("1772355600.25", "1772355607.5"),
        ("clock: 7", "clock: 12"),
    ],
)
def test_each_way_to_write_a_clock(earlier, later):
    rest = [says("Yes."), user("More")]
    assert continuation([user(f"[{earlier}] Go")], [user(f"[{later}] Go"), *rest]).new == rest


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("Change at most 5 files.", "Change at most 9 files."),
        ("Task 10", "Task 1"),
        ("Delete a.py", "Delete a.py and b.py"),
        ("Use version 1.2.3", "Use version 1.2.4"),
        ("A long result", ""),
        ("".join(f"10:0{n} up\n" for n in range(9)), "".join(f"11:0{n} up\n" for n in range(9))),
    ],
)
def test_any_other_change_is_an_edit(earlier, later):
    assert continuation([user(earlier)], [user(later), says("Yes."), user("More")]) is None


def test_a_request_that_differs_only_in_a_time_is_sent_as_it_is(server, url):
    questions = [[{"role": "user", "content": f"What failed at 12:0{minute}?"}] for minute in (1, 5)]
    later = [{"role": "assistant", "content": "Done."}, {"role": "user", "content": "Why?"}]
    histories = [*questions, *([*question, *later] for question in questions)]
    for messages in histories:
        post(url, {"messages": messages})
    assert [request["messages"] for request in server.requests] == histories
    assert len(traces()) == 2


@pytest.mark.parametrize("failed", [False, True])
def test_the_same_history_with_another_clock_is_a_retry_only_after_a_failure(server, url, failed):
    if failed:
        server.script[0] = Turn(status=503, body={"error": "Busy"})
    for clock in ("12:01", "12:05"):
        post(url, {"messages": [{"role": "system", "content": f"It is {clock}."}, *STEPS]})
    assert server.requests[1]["messages"][0]["content"] == ("It is 12:01." if failed else "It is 12:05.")
    assert len(traces()) == (1 if failed else 2)


def test_conversations_that_are_alike_and_have_reminders_stay_apart(server, url):
    steps = history("alpha", 3)[1:]
    tasks = ["Fix a.py", "Fix a.py again", "Fix b.py"]
    for turn in range(4):
        for task in tasks:
            send_each_turn(url, appended, [{"role": "user", "content": task}, *steps], [turn])
            assert server.requests[-1]["messages"][1]["content"].startswith(f"{task}\n")
    assert len(traces()) == 3


def test_a_new_system_prompt_is_sent(server, url):
    def change_mode(messages, turn):
        messages[0]["content"] += "\nYou may only read." * (turn > 1)

    send_each_turn(url, change_mode, history("alpha", 4))
    assert server.requests[-1]["messages"][0]["content"].endswith("You may only read.")
    assert len(traces()) == 2


def test_what_claude_code_retouches(server, url):
    def block(text, **more):
        return {"type": "text", "text": text, **more}

    for turn in range(4):
        messages = [{"role": "user", "content": "Fix it." if turn else [block("Fix it.", cache_control={})]}]
        for number in range(turn):
            newest = number == turn - 1
            thinking = [{"type": "thinking", "thinking": "Hm.", "signature": "s"}] * newest
            use = {"type": "tool_use", "id": f"t{number}", "name": "run", "input": {}}
            content = [block("ok", cache_control={})] if newest else "ok"
            results = [{"type": "tool_result", "tool_use_id": f"t{number}", "content": content}]
            results += [block(TAGGED.format(turn))] * newest
            messages += [
                {"role": "assistant", "content": [*thinking, use]},
                {"role": "user", "content": results},
            ]
        system = [block(f"x-anthropic-billing-header: cc_version=2.{turn}"), block("Be brief.")]
        post(url, {"system": system, "messages": messages, "max_tokens": 9}, "messages")
    assert len(server.requests) == 4
    assert not breaks(server.requests)
    assert len(traces()) == 1
