"""The budget, the window, and a client's fixed prompt."""

import re

import anthropic
import pytest

from tests.fake_server import FakeServer
from tests.proxy.conversing import all_replay, history, post, serving, traces
from tests.support import DONE, prose, proxy

HELLO = [{"role": "user", "content": "Hello"}]


def asking(route, system):
    if route == "messages":
        return {"model": "m", "system": system, "messages": HELLO, "max_tokens": 32000}
    if route == "responses":
        return {"model": "m", "input": [{"role": "developer", "content": system}, *HELLO]}
    return {"model": "m", "messages": [{"role": "system", "content": system}, *HELLO]}


def naming(window):
    return {"/v1/models": {"data": [{"id": "m", "max_model_len": window}]}}


@pytest.mark.parametrize("route", ["chat/completions", "messages", "responses"])
def test_a_fixed_prompt_over_the_budget_is_refused_with_a_budget_that_does(route):
    body = asking(route, prose(1000))
    with FakeServer([DONE], summary=None) as server:
        with serving(server.url, budget=7000) as middle:
            refused = post(middle.url, body, route)
        message = refused.json()["error"]["message"]
        assert refused.status_code == 400
        assert re.search(r"fixed prompt .* takes about 1\d,\d{3} tokens, .* budget of 7,000", message)
        assert not traces()
        with serving(server.url, budget=int(re.search(r"--budget (\d+)", message)[1])) as middle:
            assert post(middle.url, body, route).status_code == 200


def test_a_window_that_is_too_small_for_it_is_named():
    with FakeServer(routes=naming(8192)) as server, serving(server.url) as middle:
        assert "not 8,192" in post(middle.url, asking("messages", prose(1000)), "messages").text


@pytest.mark.parametrize(("counted", "status"), [(9100, 200), (10600, 400)])
def test_when_only_the_estimate_is_over_the_servers_count_decides(counted, status):
    body = asking("messages", prose(1000))
    later = [*HELLO, {"role": "assistant", "content": "Done."}, {"role": "user", "content": "More"}]
    server = FakeServer([DONE] * 2, summary=None, count=lambda body: counted)
    with server, serving(server.url, budget=10500) as middle:
        assert post(middle.url, body, "messages").status_code == 200
        assert post(middle.url, body | {"messages": later}, "messages").status_code == status
    assert all_replay()


def test_a_tool_that_comes_later_does_not_bring_the_high_estimate_back():
    tools = [{"name": f"t{n}", "description": prose(100, n), "input_schema": {}} for n in range(11)]
    later = [*HELLO, {"role": "assistant", "content": "Done."}, {"role": "user", "content": "More"}]
    server = FakeServer([DONE] * 2, summary=None, count=lambda body: len(str(body).split()))
    with server, serving(server.url, budget=12000) as middle:
        assert post(middle.url, {"messages": HELLO, "tools": tools[:-1]}, "messages").status_code == 200
        assert post(middle.url, {"messages": later, "tools": tools}, "messages").status_code == 200


def test_without_a_budget_the_command_asks_for_the_window():
    server = FakeServer([DONE], summary=None, window=4096, routes=naming(4096))
    with server, proxy(server.url) as process:
        assert post(
            process.url, {"model": "m", "messages": history("alpha", 40), "max_tokens": 9000}
        ).is_success
        assert "a window of 4,096" in process.log()


def test_a_server_that_names_no_window_gets_a_stated_default():
    with FakeServer([DONE], summary=None) as server, serving(server.url) as middle:
        assert post(middle.url, {"model": "m", "messages": HELLO}).is_success
    assert any("assuming 8,192 (--window sets it)" in line for line in middle.said)


def test_a_window_that_a_refusal_names_is_learned():
    server = FakeServer([DONE] * 2, summary=None, window=4096)
    with server, serving(server.url, budget=3000) as middle:
        for system in ("One", "Two"):
            assert post(middle.url, asking("messages", system), "messages").is_success
    assert len(server.refused) == 1
    assert all_replay()


def test_count_tokens_gives_what_would_be_sent_and_stores_nothing():
    turns = [{"role": role, "content": prose(9, n)} for n in range(40) for role in ("assistant", "user")]
    with FakeServer([DONE], summary=None) as server, serving(server.url, budget=2000) as middle:
        count = anthropic.Anthropic(base_url=middle.root, api_key="none").messages.count_tokens
        assert 0 < count(model="m", messages=HELLO).input_tokens < 30
        assert 100 < count(model="m", messages=[*HELLO, *turns]).input_tokens <= 2000
        assert count(model="m", messages=HELLO, system=prose(1000)).input_tokens > 9000
    assert not server.requests
    assert not traces()
