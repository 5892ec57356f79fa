import contextlib
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx2
import openai
import psutil
import pytest

from miniagent.proxy import conversations
from miniagent.tokens.estimate import Estimate
from miniagent.trace.store import read_trace
from miniagent.wire.chat import to_wire
from tests.fake_server import FakeServer, Turn
from tests.proxy.conversing import all_replay, breaks, history, post, serving, traces
from tests.support import DONE, bash, cli, prose, proxy, says, until, user

HELLO = {"model": "m", "messages": [{"role": "user", "content": "Hello"}]}


@pytest.fixture
def server():
    with FakeServer([DONE] * 1000, summary=None) as server:
        yield server


@pytest.fixture
def url(server):
    with serving(server.url, budget=2000) as middle:
        yield middle.url


def converse(url, messages, start=1):
    for stop in range(start, len(messages) + 1, 2):
        assert post(url, {"model": "m", "messages": messages[:stop]}).status_code == 200


def until_compacted(url, server):
    """A history whose last turn but one was compacted, and whose last turn is not yet sent."""
    messages = history("alpha", 40)
    for stop in range(1, len(messages), 2):
        converse(url, messages[:stop], stop)
        if breaks(server.requests):
            return messages[: stop + 2]


def test_everything_else_passes_through(server, url, home):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    asked = {"role": "user", "content": [{"type": "text", "text": "看"}, image], "odd": None}
    body = {"model": "m", "messages": [asked], "tools": [], "top_k": 3, "vendor": {"a": [1.5]}}
    key = {"Authorization": "Bearer sk-client-0123456789", "X-Title": "mine"}
    error = {"error": {"message": "sk-client-0123456789 is out of credit"}}
    server.script[:2] = [Turn(body={"choices": [], "novel": 1}), Turn(status=402, body=error)]
    assert post(url, body, headers=key).json() == {"choices": [], "novel": 1}
    assert server.requests == [body]
    refused = post(url, body, headers=key)
    assert (refused.status_code, refused.json()) == (402, error)
    assert {name.lower(): value for name, value in key.items()}.items() <= server.headers[-1].items()
    assert httpx2.get(f"{url}/models", trust_env=False).json() == server.routes["/v1/models"]
    assert httpx2.post(f"{url}/embeddings?a=1", json={}, trust_env=False).status_code == 404
    assert server.paths[-1] == "/v1/embeddings?a=1"
    assert not any(b"sk-client" in path.read_bytes() for path in home.rglob("*") if path.is_file())


def test_a_stream_arrives_as_it_is_sent_and_is_recorded(server, url, tmp_path):
    more = threading.Event()
    pieces = [
        {"choices": [{"index": 0, "delta": {"content": word}, "finish_reason": end}]}
        for word, end in (("one", None), ("two", "stop"))
    ]
    server.script[:2] = [Turn(events=[pieces[0], more, pieces[1], "[DONE]"]), bash("ls -l")]
    chat = openai.OpenAI(base_url=url, api_key="none").chat.completions
    stream = chat.create(**HELLO, stream=True)
    assert next(stream).choices[0].delta.content == "one"
    more.set()
    assert [chunk.choices[0].delta.content for chunk in stream] == ["two"]
    later = [*HELLO["messages"], to_wire(says("onetwo")), to_wire(user("List it"))]
    with chat.stream(model="m", messages=later) as second:
        assert second.get_final_completion().choices[0].message.tool_calls[0].function.name == "bash"
    (path,) = traces()
    assert [event.received.content for event in read_trace(path).events if event.type == "reply"] == [
        "onetwo",
        "",
    ]
    assert cli("view", path, "-o", tmp_path / "v.html").exit_code == 0
    assert "ls -l" in (tmp_path / "v.html").read_text()


@pytest.mark.parametrize("begun", [False, True])
def test_a_disconnect_cancels_the_upstream_request(server, url, begun):
    never = threading.Event()
    server.script[0] = Turn(events=[{"choices": []}, never]) if begun else Turn(DONE, wait=never)
    data, port = json.dumps(HELLO | {"stream": True}), httpx2.URL(url).port
    head = "POST /v1/chat/completions HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    with socket.create_connection(("127.0.0.1", port)) as client:
        client.sendall(f"{head}Content-Length: {len(data)}\r\n\r\n{data}".encode())
        assert client.recv(100) if begun else server.asked.wait(30)
    assert server.hung_up.wait(30)
    until(lambda: "the client hung up" in traces()[0].read_text())


def test_conversations_at_once_stay_apart_and_extend(server, url):
    names = ["alpha", "bravo", "charlie", "delta"]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: converse(url, history(name, 24)), names))
    for name in names:
        own = [body for body in server.requests if name in str(body)]
        assert len(own) == 25
        assert 1 <= breaks(own) <= 5
        assert all(Estimate().prompt(body) <= 2000 * 1.3 for body in own)
    assert len(traces()) == 4
    assert all_replay()


def test_an_edited_history_branches_and_keeps_the_shared_prefix(server, url):
    messages = until_compacted(url, server)
    shared = server.requests[-1]["messages"]
    converse(url, messages, len(messages))
    edited = [*messages[:-1], messages[-1] | {"content": "edited"}]
    converse(url, edited, len(edited))
    assert server.requests[-1]["messages"] == [*shared, *edited[-2:]]
    assert "Note by miniagent" in str(shared)
    converse(url, [*messages, *history("more", 1)[1:]], len(messages) + 2)
    assert "edited" not in str(server.requests[-1])
    assert len(traces()) == 2
    assert all_replay()


def test_a_restart_changes_nothing_that_is_forwarded(server):
    with proxy(server.url, "--budget", 2000) as first:
        messages = until_compacted(first.url, server)
    with proxy(server.url, "--budget", 2000) as second:
        converse(second.url, messages, len(messages))
        assert "Note by miniagent" in str(server.requests[-2])
        assert not breaks(server.requests[-2:])
        (path,) = traces()
        assert all_replay()
        path.unlink()
        converse(second.url, messages, len(messages))
    assert len(traces()) == 1
    assert all_replay()


def test_few_conversations_stay_in_memory_and_the_others_come_back(url, monkeypatch):
    monkeypatch.setattr(conversations, "MAX_OPEN", 2)
    histories = [history(name, 14) for name in ("alpha", "bravo", "charlie")]
    for stop in range(1, 30, 2):
        for messages in histories:
            converse(url, messages[:stop], stop)
    open_files = [file.path for file in psutil.Process().open_files()]
    assert sum(str(path) in open_files for path in traces()) == 2
    assert len(traces()) == 3
    assert all_replay()


def test_requests_that_a_page_could_send_are_refused(server, url):
    page = [
        {"Origin": "https://site.example"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Host": "site.example"},
    ]
    for headers in page:
        assert post(url, HELLO, headers=headers).status_code == 403
        assert httpx2.get(f"{url}/models", headers=headers, trust_env=False).status_code == 403
    assert post(url, content=json.dumps(HELLO), headers={"Content-Type": "text/plain"}).status_code == 403
    assert not server.headers


def test_bad_requests_are_named_and_leave_nothing(server, url):
    cases = {
        "{": "not JSON",
        "[" * 100_000: "not JSON",
        '{"messages": [], "a": NaN}': "not JSON",
        "[]": "list of `messages`",
        '{"messages": [{"role": "robot"}]}': "messages[0]",
        '{"messages": [3]}': "messages[0]",
        json.dumps(HELLO | {"tools": "x"}): "`tools`",
        json.dumps({"messages": [{"role": "system", "content": prose(900)}]}): "context_length_exceeded",
    }
    for data, said in cases.items():
        response = post(url, content=data, headers={"Content-Type": "application/json"})
        assert response.status_code == 400
        assert said in response.text
    with contextlib.suppress(httpx2.WriteError, httpx2.ReadError):
        assert post(url, {"messages": "x" * 33 * 2**20}).status_code == 413
    assert not server.requests
    assert not traces()


def test_an_upstream_that_hangs_up_is_a_502(server, url):
    server.script[0] = Turn(drop_after=-1)
    assert post(url, HELLO | {"stream": True}).status_code == 502
    assert post(url, HELLO).status_code == 200


def test_with_a_window_the_reply_limit_is_lowered_to_fit(server):
    with proxy(server.url, "--window", 8192) as process:
        for limit in (16384, 100):
            post(process.url, HELLO | {"max_completion_tokens": limit})
    assert 8000 < server.requests[0]["max_completion_tokens"] < 8192
    assert server.requests[1]["max_completion_tokens"] == 100


def test_a_port_in_use_is_one_message(server):
    result = cli(
        "proxy", "--upstream", "127.0.0.1:1", "--port", httpx2.URL(server.url).port, "--budget", 2000
    )
    assert result.exit_code == 2
    assert "cannot listen" in result.stderr


def test_a_dummy_key_that_is_the_models_name_leaves_the_name(server, url):
    post(url, HELLO | {"model": "qwen3-8b"}, headers={"Authorization": "Bearer qwen3-8b"})
    assert server.requests[0]["model"] == "qwen3-8b"


def test_the_same_conversation_again_is_one_more_trace_and_a_retry_is_none(server, url):
    messages = history("alpha", 6)
    for _ in range(2):
        converse(url, messages)
    converse(url, messages, len(messages))
    assert len(traces()) == 2
    assert all_replay()
