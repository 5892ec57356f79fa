"""Messages and Responses, to a scripted server that speaks them."""

import json

import anthropic
import openai
import pytest

from miniagent.history.events import Reply
from miniagent.trace.store import read_trace
from tests.proxy.conversing import NativeServer, all_replay, breaks, post, serving, traces
from tests.proxy.samples import (
    FIELDS,
    IMAGE,
    INPUT_IMAGE,
    MARKER,
    OPENINGS,
    TURNS,
    messages_turn,
    request,
    responses_turn,
)
from tests.support import cli, prose

each_route = pytest.mark.parametrize("route", ["messages", "responses"])


def messages_answer(body):
    blocks = messages_turn(0)[0]["content"]
    usage = {"input_tokens": 10, "cache_read_input_tokens": 80, "output_tokens": 1}
    whole = {"type": "message", "id": "msg_1", "role": "assistant", "model": "m", "usage": usage}
    if not body.get("stream"):
        return whole | {"content": blocks, "stop_reason": "tool_use", "usage": usage | {"output_tokens": 7}}
    events = [{"type": "message_start", "message": whole | {"content": []}}]
    for index, block in enumerate(blocks):
        start = block | {"input": {}} if "input" in block else block
        events.append({"type": "content_block_start", "index": index, "content_block": start})
        if "input" in block:
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
            events.append({"type": "content_block_delta", "index": index, "delta": delta})
        events.append({"type": "content_block_stop", "index": index})
    end = {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 7}}
    return [*events, end, {"type": "message_stop"}]


def responses_answer(body):
    items = responses_turn(0)[:3]
    usage = {"input_tokens": 90, "output_tokens": 7, "input_tokens_details": {"cached_tokens": 80}}
    whole = {"id": "resp_1", "object": "response", "status": "completed", "output": items, "usage": usage}
    if not body.get("stream"):
        return whole
    done = [{"type": "response.output_item.done", "item": item} for item in items]
    return [
        {"type": "response.created", "response": {}},
        *done,
        {"type": "response.completed", "response": whole},
    ]


def answer(path, body):
    if path.endswith("count_tokens"):
        return {"input_tokens": 1234}
    return messages_answer(body) if "messages" in path else responses_answer(body)


@pytest.fixture
def server():
    with NativeServer(answer) as server:
        yield server


@pytest.fixture
def middle(server):
    with serving(server.url, budget=3000) as middle:
        yield middle


@each_route
def test_a_request_that_fits_passes_through_untouched(server, middle, route):
    pictured = [IMAGE] if route == "messages" else [INPUT_IMAGE]
    body = request(route, TURNS[route](1), TURNS[route](2, pictured))
    headers = {"anthropic-version": "2023-06-01", "anthropic-beta": "a,b", "x-api-key": "none"}
    reply = post(middle.url, body, f"{route}?beta=true", headers=headers)
    assert reply.json() == answer(route, body)
    assert server.requests == [body]
    assert server.paths == [f"/v1/{route}?beta=true"]
    assert {name: server.headers[0][name] for name in headers} == headers
    assert json.loads(cli("show", traces()[0], "--turn", 1, "--json").stdout) == body


def test_an_input_that_is_a_string_stays_one(server, middle):
    post(middle.url, {"model": "m", "input": "Hello"}, "responses")
    assert server.requests == [{"model": "m", "input": "Hello"}]


@each_route
@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
def test_the_sdk_gets_the_reply_and_so_does_the_trace(middle, route, stream):
    body = {key: value for key, value in request(route).items() if key != "novel"}
    if route == "messages":
        got = anthropic.Anthropic(base_url=middle.root, api_key="none").messages.create(**body, stream=stream)
    else:
        got = openai.OpenAI(base_url=middle.url, api_key="none").responses.create(**body, stream=stream)
    as_json = [event.to_dict() for event in got] if stream else got.to_dict()
    assert as_json == answer(route, {"stream": stream})
    (reply,) = [event for event in read_trace(traces()[0]).events if isinstance(event, Reply)]
    assert (reply.received.reasoning, reply.received.content) == ("Thought 0", "Next.")
    arguments = ['{"step": "toolu_0a"}', '{"step": "toolu_0b"}'] if route == "messages" else ["{ }"]
    assert [made.arguments for made in reply.received.calls] == arguments
    assert (reply.usage.prompt_tokens, reply.usage.cached_tokens, reply.usage.completion_tokens) == (
        90,
        80,
        7,
    )
    assert reply.finish == "tool_calls"


@each_route
def test_what_compaction_keeps_is_whole_turns_as_they_came(server, middle, route):
    field, turns = FIELDS[route], [TURNS[route](number) for number in range(30)]
    for count in range(len(turns) + 1):
        body = request(route, *turns[:count])
        assert post(middle.url, body, route).status_code == 200
        sent, opening = server.requests[-1][field], OPENINGS[route][field]
        assert server.requests[-1] | {field: None} == body | {field: None}
        assert sent[: len(opening)] == opening
        kept = [item for item in sent[len(opening) :] if "miniagent" not in str(item)]
        assert kept == body[field][len(body[field]) - len(kept) :]
        assert len(kept) % len(turns[0]) == 0
    assert 1 <= breaks(server.requests, field) <= 6
    assert len(traces()) == 1
    assert all_replay()


@each_route
def test_a_shortened_result_keeps_its_fields_and_its_image(server, middle, route):
    kind, image = ("text", IMAGE) if route == "messages" else ("input_text", INPUT_IMAGE)
    body = request(route, TURNS[route](1, [{"type": kind, "text": prose(900)}, image]))
    post(middle.url, body, route)
    sent, original = server.requests[0][FIELDS[route]], body[FIELDS[route]]
    assert sent[:-1] == original[:-1]
    if route == "messages":
        assert sent[-1]["content"][1] == original[-1]["content"][1]
        result, was, field = sent[-1]["content"][0], original[-1]["content"][0], "content"
    else:
        result, was, field = sent[-1], original[-1], "output"
    assert result | {field: None} == was | {field: None}
    assert len(result[field][0]["text"]) < 9000
    assert result[field][1] == image
    assert all_replay()


@each_route
def test_a_call_that_cannot_fit_goes_whole_and_is_never_shown_altered(server, middle, route):
    turn = TURNS[route](1)
    if route == "messages":
        turn[0]["content"][-1]["input"] = {"text": prose(900)}
    else:
        turn[2]["arguments"] = json.dumps({"text": prose(900)})
    post(middle.url, request(route, turn), route)
    sent = json.dumps(server.requests[0])
    assert len(sent) < len(prose(900)) / 2
    for word in (
        ("signed-1", "opaque", '"id": "toolu_1b"') if route == "messages" else ("sealed1", "fc_1", "phase")
    ):
        assert word not in sent
    assert "Note by miniagent" in sent
    assert all_replay()


def test_the_output_of_a_built_in_shell_is_shortened_in_its_own_shape(server, middle):
    outcome = {"type": "exit", "exit_code": 1}
    made = {"type": "shell_call", "call_id": "a", "action": {"commands": ["make"]}}
    output = [{"stdout": prose(900), "stderr": "", "outcome": outcome}]
    post(
        middle.url,
        request("responses", [made, {"type": "shell_call_output", "call_id": "a", "output": output}]),
        "responses",
    )
    *_, sent_call, sent_result = server.requests[0]["input"]
    assert sent_call == made
    assert sent_result["output"][0]["outcome"] == outcome
    assert len(sent_result["output"][0]["stdout"]) < len(prose(900)) / 2


def test_cache_markers_follow_the_client_and_never_pile_up(server, middle):
    turns = [messages_turn(number) for number in range(20)]
    for count in range(1, len(turns) + 1):
        body = request("messages", *turns[:count])
        body["messages"][-1]["content"][-1]["cache_control"] = MARKER
        post(middle.url, body, "messages")
        assert json.dumps(server.requests[-1]).count("cache_control") == 2
        assert server.requests[-1]["messages"][-1] == body["messages"][-1]
    assert "miniagent" in str(server.requests[-1])
    assert len(traces()) == 1
    assert all_replay()


def test_count_tokens_asks_about_the_compacted_request_and_records_nothing(server, middle):
    body = request("messages", *map(messages_turn, range(40)))
    assert post(middle.url, body, "messages/count_tokens").json() == {"input_tokens": 1234}
    assert len(server.requests[0]["messages"]) < 20
    assert not traces()


def test_a_404_for_the_model_is_not_taken_for_a_missing_route(server, middle):
    server.answer = lambda path, body: (404, {"error": {"message": "no such model"}})
    refused = post(middle.url, request("messages"), "messages")
    assert (refused.status_code, refused.json()["error"]["message"]) == (404, "no such model")
    server.answer = answer
    assert post(middle.url, request("messages"), "messages").status_code == 200
    assert server.paths[-1] == "/v1/messages"


def test_a_client_that_takes_out_a_refused_signature_is_heard(server, middle):
    body = request("messages", messages_turn(1))
    server.answer = lambda path, sent: (400, {"error": "bad signature"}) if "signed" in str(sent) else {}
    assert post(middle.url, body, "messages").status_code == 400
    del body["messages"][2]["content"][:2]
    assert post(middle.url, body, "messages").status_code == 200


def test_a_history_that_the_server_keeps_is_passed_on(server, middle):
    body = {"input": [responses_turn(1)[-1]], "previous_response_id": "resp_1"}
    assert post(middle.url, body, "responses").status_code == 200
    assert server.requests == [body]


def test_a_login_for_an_mcp_server_is_sent_and_not_stored(server, middle):
    body = request("responses") | {
        "tools": [{"type": "mcp", "server_label": "a", "authorization": "opensesame"}]
    }
    post(middle.url, body, "responses")
    assert server.requests == [body]
    assert "opensesame" not in traces()[0].read_text()


@pytest.mark.parametrize(
    ("route", "body", "said"),
    [
        ("messages", [], "list of `messages`"),
        ("messages", {"messages": "Hello"}, "`messages` should be a list"),
        ("messages", {"messages": [{"role": "robot", "content": "x"}]}, "messages[0]: the role"),
        ("messages", {"messages": [{"role": "user"}]}, "messages[0]: 'content' is missing"),
        ("messages", {"messages": [{"role": "user", "content": [3]}]}, "messages[0]: a field"),
        ("messages", request("messages") | {"system": 3}, "`system`: a field"),
        ("messages", request("messages") | {"tools": [{"input_schema": {}}]}, "`tools`: 'name' is missing"),
        ("responses", {}, "`input` is a string or a list"),
        ("responses", {"input": [{"type": "function_call", "name": "a"}]}, "input[0]: 'call_id' is missing"),
        ("responses", {"input": [{"type": 3}]}, "input[0]: a field"),
    ],
)
def test_a_bad_request_is_named_in_its_own_format(server, route, body, said, middle):
    refused = post(middle.url, body, route)
    assert (refused.status_code, refused.json()["error"]["type"]) == (400, "invalid_request_error")
    assert said in refused.json()["error"]["message"]
    assert not server.requests
    assert not traces()
