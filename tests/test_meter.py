"""The relay that gives each compared agent the same number of reply tokens."""

import json

import httpx2
import pytest

from tests.fake_server import FakeServer
from tests.support import DONE
from tools.meter import Meter


@pytest.mark.parametrize("stream", [True, False])
def test_replies_get_what_is_left_and_then_none(stream):
    body = {"messages": [{"role": "user", "content": "Go."}], "stream": stream, "max_tokens": 8}
    with FakeServer([DONE] * 3, summary=None) as server, Meter(server.url, allowance=10) as meter:
        statuses = [httpx2.post(f"{meter.url}/chat/completions", json=body).status_code for _ in range(3)]
    assert statuses == [200, 200, 401]
    assert [request["max_tokens"] for request in server.requests] == [8, 3]
    assert meter.reading.completion_tokens == 14


def test_a_stream_that_ends_without_usage_is_counted_by_its_chunks():
    deltas = [{"role": "assistant", "content": None}, {"reasoning_content": "Hm"}, {"content": "Yes"}]
    stream = "".join(f"data: {json.dumps({'choices': [{'delta': delta}]})}\n\n" for delta in deltas)
    with Meter("http://127.0.0.1:1/v1", allowance=2) as meter:
        meter.count_cut_off(f': keepalive\n\n{stream}data: {{"cho'.encode())
    assert meter.is_spent and meter.reading.completion_tokens == 2


@pytest.mark.parametrize("stream", [True, False])
def test_runs_share_their_replies_until_they_ask_something_different(stream, tmp_path):
    def run(*prompts):
        with Meter(server.url, replies=tmp_path) as meter:
            for prompt in prompts:
                body = {"messages": [{"role": "user", "content": prompt}], "stream": stream}
                yield httpx2.post(f"{meter.url}/chat/completions", json=body).text
        readings.append(meter.reading)

    readings, seen = [], "<A at 0x7f00{0}> in /tmp/tmp{0}/home/cut/{0}/check-2.txt"
    with FakeServer([DONE] * 5, summary=None) as server:
        first = list(run("Go.", "Go.", seen.format("1" * 8), "Think."))
        second = list(run("Go.", "Go.", seen.format("2" * 8), "Be brief."))
    asked = [request["messages"][0]["content"] for request in server.requests]
    assert asked == ["Go.", "Go.", seen.format("1" * 8), "Think.", "Be brief."]
    assert [reply.replace("first_usage", "usage") for reply in second[:3]] == first[:3]
    assert ['"usage"' in reply for reply in second] == [False, False, False, True]
    assert [(reading.reused, reading.completion_tokens) for reading in readings] == [(0, 28), (3, 28)]


def test_a_warm_up_takes_nothing_from_the_allowance():
    with Meter("http://127.0.0.1:1/v1", allowance=2) as meter:
        meter.count(json.dumps({"usage": {"prompt_tokens": 700, "completion_tokens": 1}}).encode())
    assert (meter.reading.prefill, meter.reading.completion_tokens) == (700, 0)
