"""The makers' SDKs, through the proxy, to a scripted server that speaks only chat."""

import json
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import anthropic
import httpx2
import openai
import pytest
from anthropic.types import RawMessageStreamEvent
from hypothesis import given
from hypothesis import strategies as st
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import TypeAdapter

from miniagent.history.messages import Call, Message
from miniagent.proxy import relay
from miniagent.proxy.translate import TextGate
from miniagent.wire.chat import to_wire
from tests.fake_server import FakeServer, Turn
from tests.proxy import long_job
from tests.proxy.conversing import IMAGE_URL, PIXELS, all_replay, breaks, events_of, post, serving, traces
from tests.support import DONE, bash, call, prose, proxy, says

SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}, "timeout": {"type": "integer"}}}
CHAT_TOOL = {"type": "function", "function": {"name": "bash", "description": "Run it.", "parameters": SCHEMA}}
MESSAGES_TOOL = {"name": "bash", "description": "Run it.", "input_schema": SCHEMA}
RESPONSES_TOOL = {"type": "function", **CHAT_TOOL["function"], "strict": False}
HELLO = [{"role": "user", "content": "Hello"}]
ASKING = {
    "messages": {"model": "m", "max_tokens": 500, "messages": HELLO, "tools": [MESSAGES_TOOL]},
    "responses": {"model": "m", "input": HELLO, "tools": [RESPONSES_TOOL]},
}
THOUGHTFUL = Message(
    role="assistant",
    reasoning="A listing will tell.",
    content="I will look. 看一下",
    calls=(
        Call(id="a", name="bash", arguments='{"command": "ls"}'),
        Call(id="b", name="bash", arguments="{}"),
    ),
)
THOUGHTFUL = THOUGHTFUL.model_copy(update={"raw": to_wire(THOUGHTFUL) | {"reasoning": THOUGHTFUL.reasoning}})
USAGE = {"prompt_tokens": 90, "completion_tokens": 30, "prompt_tokens_details": {"cached_tokens": 60}}
each_route = pytest.mark.parametrize("route", ["messages", "responses"])
streamed_or_not = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


@pytest.fixture
def server():
    with FakeServer([DONE] * 9, summary=None, count=lambda body: USAGE) as server:
        yield server


@pytest.fixture
def middle(server):
    with serving(server.url, budget=6000) as middle:
        yield middle


def ask_messages(middle, stream, **request):
    messages = anthropic.Anthropic(
        base_url=middle.root, api_key="sk-client-0123456789", max_retries=0
    ).messages
    if not stream:
        return messages.create(**request)
    with messages.stream(**request) as events:
        return events.get_final_message()


def ask_responses(middle, stream, **request):
    responses = openai.OpenAI(base_url=middle.url, api_key="none", max_retries=0).responses
    if not stream:
        return responses.create(**request)
    with responses.stream(**request) as events:
        return events.get_final_response()


def calls_of(middle, route):
    body = post(middle.url, ASKING[route], route).json()
    if route == "messages":
        return [(block["name"], block["input"]) for block in body["content"] if block["type"] == "tool_use"]
    calls = [item for item in body["output"] if item["type"] == "function_call"]
    return [(item["name"], json.loads(item["arguments"])) for item in calls]


@streamed_or_not
def test_messages_go_there_and_back(server, middle, stream):
    server.script[0] = THOUGHTFUL
    request = ASKING["messages"] | {"system": "Be brief.", "stop_sequences": ["END"]}
    reply = ask_messages(middle, stream, **request, tool_choice={"type": "any"})
    assert [block.type for block in reply.content] == ["thinking", "text", "tool_use", "tool_use"]
    assert (reply.content[0].thinking, reply.content[1].text) == (THOUGHTFUL.reasoning, THOUGHTFUL.content)
    assert reply.stop_reason == "tool_use"
    usage = reply.usage
    assert (usage.input_tokens, usage.cache_read_input_tokens, usage.output_tokens) == (30, 60, 30)
    assert server.requests[0]["tool_choice"] == "required"
    assert server.headers[-1]["authorization"] == "Bearer sk-client-0123456789"
    results = [
        {"type": "tool_result", "tool_use_id": "a", "content": [{"type": "text", "text": "a.py"}]},
        {"type": "tool_result", "tool_use_id": "b", "content": "no command", "is_error": True},
        {"type": "text", "text": "And the docs?"},
    ]
    history = [*HELLO, {"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]
    assert ask_messages(middle, stream, **request | {"messages": history}).stop_reason == "end_turn"
    streaming = {"stream": True, "stream_options": {"include_usage": True}} if stream else {}
    calls = [
        {"id": "a", "type": "function", "function": {"name": "bash", "arguments": '{"command": "ls"}'}},
        {"id": "b", "type": "function", "function": {"name": "bash", "arguments": "{}"}},
    ]
    assert server.requests[1] == streaming | {
        "model": "m",
        "max_tokens": 500,
        "stop": ["END"],
        "tools": [CHAT_TOOL],
        "messages": [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": "Hello"},
            {
                "role": "assistant",
                "content": THOUGHTFUL.content,
                "reasoning_content": THOUGHTFUL.reasoning,
                "tool_calls": calls,
            },
            {"role": "tool", "content": "a.py", "tool_call_id": "a"},
            {"role": "tool", "content": "Error: no command", "tool_call_id": "b"},
            {"role": "user", "content": "And the docs?"},
        ],
    }
    assert server.paths.count("/v1/messages") == 1
    assert len(traces()) == 1
    assert all_replay()


@streamed_or_not
def test_responses_go_there_and_back(server, middle, stream):
    server.script[0] = THOUGHTFUL
    opening = [
        {"role": "developer", "content": "Use tools."},
        {"role": "user", "content": "<cwd>/a</cwd>"},
        *HELLO,
    ]
    request = ASKING["responses"] | {"instructions": "Be brief.", "input": opening}
    reply = ask_responses(middle, stream, **request)
    assert [item.type for item in reply.output] == ["reasoning", "message", "function_call", "function_call"]
    assert (reply.output[0].summary[0].text, reply.output_text) == (THOUGHTFUL.reasoning, THOUGHTFUL.content)
    usage = reply.usage
    assert (usage.input_tokens, usage.input_tokens_details.cached_tokens, usage.total_tokens) == (90, 60, 120)
    results = [{"type": "function_call_output", "call_id": name, "output": f"of {name}"} for name in "ab"]
    ask_responses(middle, stream, **request | {"input": [*opening, *reply.output, *results]})
    system, task, said, *answers = server.requests[1]["messages"]
    assert system == {"role": "system", "content": "Be brief.\n\nUse tools."}
    assert task == {"role": "user", "content": "<cwd>/a</cwd>\n\nHello"}
    assert (said["reasoning_content"], said["content"]) == (THOUGHTFUL.reasoning, THOUGHTFUL.content)
    assert [made["id"] for made in said["tool_calls"]] == [answer["tool_call_id"] for answer in answers]
    assert server.requests[1]["tools"] == [CHAT_TOOL]
    assert server.requests[1]["max_tokens"] > 512  # mlx_lm.server's default
    assert len(traces()) == 1
    assert all_replay()


def test_every_event_is_valid_by_the_makers_own_types(server, middle):
    server.script[:2] = [THOUGHTFUL, THOUGHTFUL]
    for route, kind in (("messages", RawMessageStreamEvent), ("responses", ResponseStreamEvent)):
        events = events_of(post(middle.url, ASKING[route] | {"stream": True}, route))
        assert len(TypeAdapter(list[kind]).validate_python(events)) > 10
    assert [event["sequence_number"] for event in events] == list(range(len(events)))
    assert Response.model_validate(events[-1]["response"]).status == "completed"


def run(command, folder):
    return subprocess.run(command, shell=True, cwd=folder, capture_output=True, text=True).stdout


def work_with_messages(middle, folder):
    history = [{"role": "user", "content": long_job.TASK}]
    while (
        reply := ask_messages(middle, True, **ASKING["messages"] | {"messages": history, "max_tokens": 20000})
    ).stop_reason == "tool_use":
        made = reply.content[-1]
        result = {
            "type": "tool_result",
            "tool_use_id": made.id,
            "content": run(made.input["command"], folder),
        }
        history += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": [result]}]


def work_with_responses(middle, folder):
    history = [{"role": "user", "content": long_job.TASK}]
    while True:
        reply = ask_responses(middle, False, **ASKING["responses"] | {"input": history})
        if (made := reply.output[-1]).type != "function_call":
            return
        output = run(json.loads(made.arguments)["command"], folder)
        history += [
            *reply.output,
            {"type": "function_call_output", "call_id": made.call_id, "output": output},
        ]


@pytest.mark.parametrize("work", [work_with_messages, work_with_responses])
def test_a_job_three_times_the_window_needs_no_option(smol, tmp_path, work):
    codes = long_job.prepare(tmp_path)
    with long_job.server(smol) as server, serving(server.url) as middle:
        work(middle, tmp_path)
    assert not server.refused
    assert not server.faults
    assert (tmp_path / "codes.txt").read_text() == codes
    assert 3 <= breaks(server.requests) < len(server.requests) / 2
    assert len(traces()) == 1
    assert all_replay()


def test_codexs_kinds_of_tool_become_functions_and_come_back_as_they_were(server, middle):
    tools = [
        {"type": "namespace", "name": "agents", "description": "", "tools": [RESPONSES_TOOL]},
        {"type": "custom", "name": "apply_patch", "format": {"type": "grammar", "definition": "start: X"}},
        {"type": "web_search"},
    ]
    server.script[0] = says("", call("agents__bash", command="ls"), call("apply_patch", input="*** Begin\n"))
    output = post(middle.url, {"input": "Go", "tools": tools}, "responses").json()["output"]
    assert [tool["function"]["name"] for tool in server.requests[0]["tools"]] == [
        "agents__bash",
        "apply_patch",
    ]
    assert (output[0]["namespace"], output[0]["name"]) == ("agents", "bash")
    assert (output[1]["type"], output[1]["input"]) == ("custom_tool_call", "*** Begin\n")
    assert any("web_search" in line for line in middle.said)
    results = [item | {"type": f"{item['type']}_output", "output": "ok"} for item in output]
    post(
        middle.url,
        {"input": [{"role": "user", "content": "Go"}, *output, *results], "tools": tools},
        "responses",
    )
    assert [made["function"] for made in server.requests[1]["messages"][1]["tool_calls"]] == [
        {"name": "agents__bash", "arguments": '{"command": "ls"}'},
        {"name": "apply_patch", "arguments": '{"input": "*** Begin\\n"}'},
    ]


def test_claude_codes_opening_suits_a_strict_template(server, middle):
    system = [
        {"type": "text", "text": "x-anthropic-billing-header: v=1"},
        {"type": "text", "text": "Be brief."},
    ]
    found = [{"type": "tool_reference", "tool_name": "found"}]
    history = [
        *HELLO,
        {"role": "system", "content": "The folder is /a."},
        {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "bash", "input": {}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": found}]},
        {"role": "system", "content": "Plan mode is on."},
    ]
    tools = [MESSAGES_TOOL | {"name": name, "defer_loading": True} for name in ("found", "hidden")]
    post(middle.url, {"system": system, "messages": history, "tools": tools, "max_tokens": 9}, "messages")
    (sent,) = server.requests
    assert [message["role"] for message in sent["messages"]] == ["system", "user", "assistant", "tool"]
    assert sent["messages"][0]["content"] == "Be brief.\n\nThe folder is /a."
    assert sent["messages"][-1]["content"].endswith("<system-reminder>\nPlan mode is on.\n</system-reminder>")
    assert [tool["function"]["name"] for tool in sent["tools"]] == ["found"]


@each_route
@pytest.mark.parametrize(
    "text",
    [
        'Looking.\n<tool_call>\n{"name": "bash", "arguments": {"command": "ls", "timeout": 5}}\n</tool_call>',
        "<think>Hm.</think><function=bash><parameter=command>ls</parameter><parameter=timeout>5</parameter></function>",
        '{"name": "bash", "arguments": {"command": "ls", "timeout": "5"}}',
    ],
    ids=["json", "tags", "bare"],
)
def test_a_call_that_was_left_in_the_text_is_made(server, middle, route, text):
    server.script[:2] = [says(text), says(text)]
    assert calls_of(middle, route) == [("bash", {"command": "ls", "timeout": 5})]
    assert "<" not in post(middle.url, ASKING[route] | {"stream": True}, route).text


LS = '<tool_call>\n{"name": "bash", "arguments": {"command": "ls"}}\n</tool_call>'


@pytest.mark.parametrize(
    "text",
    [
        f"The file contains:\n{LS}\nThat is all.",
        f"Die Datei:\n```\n{LS}\n```\nMehr nicht.",
        f"Perhaps\n{LS}\n</think>\nNo.",
        "It ends with\n</think>\nand no more.",
        f"<function=bash><parameter=command>cat <<E\n</parameter></function>\n{LS}\nE</parameter></function>",
    ],
)
def test_a_call_that_is_only_text_stays_text(server, middle, text):
    server.script[0] = says(text)
    (block,) = ask_messages(middle, True, **ASKING["messages"]).content
    assert block.text == text


def test_forty_calls_in_the_text_are_all_made(server, middle):
    server.script[0] = says("\n".join([LS] * 40))
    assert len(calls_of(middle, "messages")) == 40


def test_a_call_that_the_server_cut_at_a_tag_is_an_error(server, middle):
    server.script[:] = [says("the rest\n</parameter>", call("bash", command="cat <<E"))] * 9
    with pytest.raises(anthropic.APIError, match="could not read"):
        ask_messages(middle, False, **ASKING["messages"])


@given(
    st.lists(st.sampled_from([*"ab <>[]`{\n", "<tool_call>", "<tool", "[secret:", "think>"])), st.booleans()
)
def test_the_gate_loses_no_text_however_it_is_cut(pieces, has_tools):
    gate = TextGate(has_tools=has_tools)
    given_out = [text for piece in ["x", *pieces] for text, _ in gate.feed(piece)]
    assert "".join(given_out) + gate.held == "".join(["x", *pieces])
    assert not has_tools or "<tool_call>" not in "".join(given_out)


def test_thinking_in_the_text_becomes_a_block_and_blank_text_none(server, middle):
    server.script[0] = says("<think>\nA long thought, in pieces.</think>\n\n", call("bash"))
    reply = ask_messages(middle, True, **ASKING["messages"])
    assert [block.type for block in reply.content] == ["thinking", "tool_use"]
    assert reply.content[0].thinking == "A long thought, in pieces."


def test_ids_that_the_server_repeats_or_leaves_out_are_made_unique(server, middle):
    server.script[0] = says("", *(Call(id=key, name="bash", arguments="") for key in ("a", "a", "", "x:0")))
    ids = [block.id for block in ask_messages(middle, False, **ASKING["messages"]).content]
    assert len(set(ids)) == 4
    assert all(key.replace("_", "").isalnum() for key in ids)


def test_a_reply_that_is_cut_off_says_so_and_makes_no_half_call(server, middle):
    cut = Turn(says("So", Call(id="a", name="bash", arguments='{"command": "rm -r /tm')), finish="length")
    server.script[:2] = [cut, cut]
    message = ask_messages(middle, True, **ASKING["messages"])
    assert (message.stop_reason, [block.type for block in message.content]) == ("max_tokens", ["text"])
    response = ask_responses(middle, False, **ASKING["responses"])
    assert (response.incomplete_details.reason, len(response.output)) == ("max_output_tokens", 1)


@each_route
def test_text_arrives_as_it_is_written_and_a_silence_is_filled(server, middle, route, monkeypatch):
    monkeypatch.setattr(relay, "HEARTBEAT_SECONDS", 0.02)
    more = threading.Event()
    last = {"choices": [{"delta": {"content": " two"}, "finish_reason": "stop"}]}
    server.script[0] = Turn(events=[{"choices": [{"delta": {"content": "one"}}]}, more, last, "[DONE]"])
    request = {"json": ASKING[route] | {"stream": True}, "trust_env": False, "verify": False}
    with httpx2.stream("POST", f"{middle.url}/{route}", **request) as response:
        lines = response.iter_lines()
        assert any('"one"' in line for line in lines)
        assert any(line in ("event: ping", "event: response.in_progress") for line in lines)
        more.set()
        assert any('" two"' in line for line in lines)


@pytest.mark.parametrize(
    ("status", "said", "raised"),
    [
        (429, "Slow down", "RateLimitError"),
        (401, "Wrong key", "AuthenticationError"),
        (500, "It broke", "InternalServerError"),
        (400, "The request exceeds the available context size", "BadRequestError"),
    ],
)
def test_a_refusal_is_raised_as_each_sdk_expects(server, middle, status, said, raised):
    server.script[:2] = [Turn(status=status, body={"error": said})] * 2
    with pytest.raises(getattr(anthropic, raised), match=said) as from_messages:
        ask_messages(middle, True, **ASKING["messages"])
    with pytest.raises(getattr(openai, raised), match=said) as from_responses:
        ask_responses(middle, True, **ASKING["responses"])
    assert from_messages.value.body["type"] == "error"
    assert ("prompt is too long" in from_messages.value.message) == ("context" in said)
    assert (from_responses.value.code == "context_length_exceeded") == ("context" in said)


@each_route
@pytest.mark.parametrize(
    ("turn", "said"),
    [
        (Turn(says("A long answer that is never finished."), drop_after=2), "cut off"),
        (Turn(events=[{"error": {"message": "Out of memory"}}]), "Out of memory"),
        (Turn(events=["[DONE]"]), "nothing"),
        (Turn(says(""), finish="tool_calls"), "could not read"),
    ],
    ids=["dropped", "reported", "empty", "lost call"],
)
def test_a_stream_that_fails_never_ends_as_a_success(server, middle, route, turn, said):
    server.script[0] = turn
    last = events_of(post(middle.url, ASKING[route] | {"stream": True}, route))[-1]
    assert last["type"] in ("error", "response.failed")
    assert said in json.dumps(last)
    assert said in traces()[0].read_text()


def with_screenshot():
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PIXELS}}
    looks = {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "bash", "input": {}}]}
    result = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": [image]}]}
    return ASKING["messages"] | {"messages": [*HELLO, looks, result]}


def test_a_results_image_goes_in_a_user_message(server, middle):
    post(middle.url, with_screenshot(), "messages")
    *_, result, shown = server.requests[0]["messages"]
    assert isinstance(result["content"], str)
    assert (shown["role"], shown["content"][-1]["image_url"]["url"]) == ("user", IMAGE_URL)
    assert all_replay()


def test_a_model_that_refuses_images_is_told_of_them_and_so_is_the_user(server, middle):
    server.script[0] = Turn(status=404, body={"error": "Only 'text' content type is supported."})
    assert post(middle.url, with_screenshot(), "messages").status_code == 200
    assert "not shown" in server.requests[1]["messages"][-1]["content"]
    assert any("reads only text" in line for line in middle.said)
    assert len(traces()) == 1
    assert all_replay()


def test_mlx_gets_its_own_models_name_and_sampling_that_is_not_greedy(server, middle):
    server.routes |= {"/v1/models": {"data": []}, "/health": {"status": "ok"}}
    asked = ASKING["messages"] | {"model": "claude-haiku", "thinking": {"type": "disabled"}}
    assert post(middle.url, asked, "messages").json()["model"] == "claude-haiku"
    assert server.requests[0]["model"] == "default_model"
    assert server.requests[0]["temperature"] > 0
    assert server.requests[0]["chat_template_kwargs"] == {"enable_thinking": False}


def test_a_history_that_only_the_server_could_hold_is_refused_with_the_remedy(middle):
    refused = post(middle.url, {"input": "More", "previous_response_id": "resp_1"}, "responses")
    assert refused.status_code == 400
    assert "send the whole history" in refused.text


def test_first_requests_that_come_together_are_all_translated(server, middle):
    def ask(number):
        history = [{"role": "user", "content": f"Task {number}\n{prose(60 * number)}"}]
        return post(middle.url, ASKING["messages"] | {"messages": history}, "messages").status_code

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(ask, range(8))) == [200] * 8
    assert len(traces()) == 8


def test_after_a_restart_a_conversation_is_translated_at_once(server):
    later = [*HELLO, {"role": "assistant", "content": "Done."}, {"role": "user", "content": "More"}]
    for history in (HELLO, later):
        with proxy(server.url, "--budget", 6000) as process:
            post(process.url, ASKING["messages"] | {"messages": history}, "messages")
    assert server.paths.count("/v1/messages") == 1
    assert len(traces()) == 1


def test_translation_and_the_model_can_be_forced(server):
    server.script[0] = bash("ls")
    with serving(server.url, budget=6000, translate=True, model="mine") as middle:
        assert calls_of(middle, "responses") == [("bash", {"command": "ls"})]
    assert "/v1/responses" not in server.paths
    assert server.requests[0]["model"] == "mine"
