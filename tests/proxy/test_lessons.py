"""What a client leaves out is filled in, and what a server refuses is sent in another way."""

import json

import pytest

from miniagent.wire.chat_format import NOT_SHOWN
from tests.fake_server import FakeServer, Turn
from tests.proxy.conversing import PIXELS, NativeServer, all_replay, history, post, serving
from tests.proxy.samples import TURNS, request
from tests.proxy.test_images_and_secrets import each_route, parts, send, turn
from tests.support import DONE, call, says

MLX = {"/v1/models": {"data": []}, "/health": {"status": "ok"}}
HELLO = {"model": "org/Qwen3.8-27B", "messages": [{"role": "user", "content": "Hello"}]}
ANSWER = {"choices": [{"message": {"role": "assistant", "content": "Done."}, "finish_reason": "stop"}]}


def refusing(refuses, message, status=400):
    """A server with every route, which refuses a request when `refuses(path, body as text)`."""
    refusal = (status, {"error": {"message": message, "type": "invalid_request_error"}})
    return NativeServer(lambda path, body: refusal if refuses(path, json.dumps(body)) else ANSWER)


@pytest.mark.parametrize("sizes", [{}, {"budget": 4000}, {"window": 8192}])
def test_a_chat_client_is_not_left_to_mlxs_defaults(sizes):
    own = {"temperature": 0, "max_completion_tokens": 9, "chat_template_kwargs": {"reasoning_effort": "low"}}
    with FakeServer([DONE] * 2, summary=None, routes=MLX) as server, serving(server.url, **sizes) as middle:
        post(middle.url, HELLO | {"top_p": None})
        post(middle.url, HELLO | own)
    bare, chosen = server.requests
    assert (bare["temperature"], bare["top_p"], bare["top_k"]) == (1.0, 0.95, 20) and bare[
        "max_tokens"
    ] > 4000
    assert bare["chat_template_kwargs"]["reasoning_effort"] == "medium"
    assert chosen["chat_template_kwargs"]["reasoning_effort"] == "low"
    assert chosen["temperature"] == 0 and "max_tokens" not in chosen
    assert all_replay()


@pytest.mark.parametrize("route", TURNS)
@pytest.mark.parametrize("said", ["'type' of tool must be 'function'", "Unsupported item type: web"])
def test_a_route_that_is_spoken_only_in_part_is_translated(route, said):
    server = refusing(lambda path, body: "web_search" in body, said)
    with server, serving(server.url, budget=4000) as middle:
        assert post(middle.url, request(route), route).status_code == 200
        assert post(middle.url, request(route, TURNS[route](1)), route).status_code == 200
    assert server.paths == [f"/v1/{route}", "/v1/chat/completions", "/v1/chat/completions"]
    assert all_replay()


def test_when_translating_does_not_help_the_client_gets_the_first_refusal():
    def answer(path, body):
        return (404, {}) if "chat" in path else (400, {"error": "bad tool"}) if "tools" in body else {}

    with NativeServer(answer) as server, serving(server.url, budget=4000) as middle:
        refused = post(middle.url, request("responses"), "responses")
        assert (refused.status_code, refused.json()) == (400, {"error": "bad tool"})
        assert post(middle.url, {"model": "m", "input": "Hello"}, "responses").status_code == 200


@each_route
def test_one_refused_screenshot_blocks_nothing(route):
    server = refusing(lambda path, body: PIXELS in body, "image input is not supported", 500)
    with server, serving(server.url, budget=4000) as middle:
        steps = turn(route, "a", parts(route, "The screen.", "first"))
        send(middle.url, route, steps)
        send(middle.url, route, steps + turn(route, "b", "More."))
    assert server.paths == [f"/v1/{route}"] * 3
    assert all(text in json.dumps(server.requests[-1]) for text in (NOT_SHOWN, "The screen.", "More."))
    assert all_replay()


@each_route
@pytest.mark.parametrize(
    ("field", "said"),
    [
        ("store", "Unknown parameter: 'store'."),
        ("context_management", "context_management: Extra inputs are not permitted"),
        ("thinking", '"m" does not support thinking'),
    ],
)
def test_a_field_that_is_refused_is_left_out_and_named(route, field, said):
    server = refusing(lambda path, body: f'"{field}"' in body, said)
    with server, serving(server.url, budget=4000) as middle:
        for _ in range(2):
            send(middle.url, route, [], **{field: {}}, temperature=0.3)
    assert server.paths == [f"/v1/{route}"] * 3 and server.requests[-1]["temperature"] == 0.3
    assert any(f"does not take {field}" in line for line in middle.said)


@each_route
def test_reasoning_that_the_server_demands_is_put_in(route):
    def answer(path, body):
        if "chat" not in path:
            return 404, {}
        whole = all(one.get("reasoning_content") for one in body["messages"] if one["role"] == "assistant")
        return ANSWER if whole else (400, {"error": "Missing `reasoning_content` field"})

    with NativeServer(answer) as server, serving(server.url, budget=4000) as middle:
        send(middle.url, route, turn(route, "a", "ok"))
    assert all_replay()


def test_a_window_that_is_named_on_the_clients_own_route_is_adopted():
    with FakeServer([DONE], summary=None, window=3000) as server, serving(server.url, budget=9000) as middle:
        assert post(middle.url, {"model": "m", "messages": history("alpha", 20)}).status_code == 200
    assert len(server.refused) == 1


@each_route
def test_a_refusal_that_teaches_nothing_is_passed_on_at_once(route):
    server = refusing(lambda path, body: True, "The text is not allowed to stop here, user")
    body = {
        "model": "m",
        "input" if route == "responses" else "messages": HELLO["messages"],
        "stop": [],
        "user": "a",
    }
    with server, serving(server.url, budget=4000) as middle:
        assert post(middle.url, body, route).status_code == 400
    assert len(server.requests) == 1


def test_a_text_that_mlx_cut_at_a_tag_does_not_reach_the_client():
    cut = Turn(says("", call("run", text='<tool>\n<parameter name="a">1')))
    with FakeServer([cut], summary=None, routes=MLX) as server, serving(server.url, translate=True) as middle:
        assert post(middle.url, request("messages"), "messages").status_code == 502
