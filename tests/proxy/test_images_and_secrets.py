import json
import re

import pytest

from miniagent.proxy.events import encoded
from miniagent.proxy.unmask import RequestSecrets, StreamUnmasker
from miniagent.secrets import KnownSecrets
from tests.fake_server import FakeServer
from tests.proxy.conversing import IMAGE_URL, all_replay, post, serving
from tests.support import DONE, bash, prose, says

KEY = "sk-live-4fT9xQ2mB7vL0pZ8"
MENTION = re.compile(r"images?(?: cut|, no longer shown)")
ROUTES = ["chat/completions", "messages", "responses"]
each_route = pytest.mark.parametrize("route", ROUTES)


def parts(route, text, image):
    """A text and an image, as each format writes them."""
    url = f"{IMAGE_URL}{image}"
    if route == "messages":
        return [{"type": "text", "text": text}, {"type": "image", "source": {"type": "url", "url": url}}]
    if route == "responses":
        return [{"type": "input_text", "text": text}, {"type": "input_image", "image_url": url}]
    return [{"type": "text", "text": text}, {"type": "image_url", "image_url": {"url": url}}]


def turn(route, key, output):
    if route == "messages":
        return [
            {"role": "assistant", "content": [{"type": "tool_use", "id": key, "name": "look", "input": {}}]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": key, "content": output}]},
        ]
    if route == "responses":
        return [
            {"type": "function_call", "call_id": key, "name": "look", "arguments": "{}"},
            {"type": "function_call_output", "call_id": key, "output": output},
        ]
    calls = [{"id": key, "type": "function", "function": {"name": "look", "arguments": "{}"}}]
    return [
        {"role": "assistant", "tool_calls": calls},
        {"role": "tool", "tool_call_id": key, "content": output},
    ]


def send(url, route, history, key="none", **options):
    field = "input" if route == "responses" else "messages"
    body = {"model": "m", field: [{"role": "user", "content": "Look."}, *history], **options}
    response = post(url, body, route, headers={"Authorization": f"Bearer {key}"})
    assert response.status_code == 200
    return response


def images_sent(request):
    return re.findall(rf"{re.escape(IMAGE_URL)}(\w+)", json.dumps(request))


@pytest.fixture
def server():
    with FakeServer([DONE] * 30, summary=None, count=lambda body: 0) as server:
        yield server


@pytest.fixture
def url(server):
    with serving(server.url, budget=4000) as middle:
        yield middle.url


@each_route
def test_a_long_result_is_shortened_and_its_image_stays(server, url, route):
    send(url, route, turn(route, "a", parts(route, prose(2000), "first")))
    assert images_sent(server.requests[0]) == ["first"]
    assert len(json.dumps(server.requests[0])) < 16000


@each_route
def test_an_image_in_a_later_user_message_outlives_the_compaction_that_it_causes(server, url, route):
    history = [item for number in range(18) for item in turn(route, f"c{number}", prose(16, number))]
    send(url, route, history)
    asked = [
        {"role": "assistant", "content": "Done."},
        {"role": "user", "content": parts(route, "This?", "late")},
    ]
    send(url, route, history + asked)
    assert "Note by miniagent" in json.dumps(server.requests[1])
    assert images_sent(server.requests[1]) == ["late"]


@each_route
def test_of_five_screenshots_each_is_sent_and_a_dropped_one_is_mentioned(server, url, route):
    history = []
    for number in range(5):
        history += turn(route, f"c{number}", parts(route, "The screen.", f"n{number}"))
        send(url, route, history)
        sent = images_sent(server.requests[-1])
        assert sent == [f"n{older}" for older in range(number + 1)][-len(sent) :]
        assert len(sent) == number + 1 or number >= 3  # three of them fit
        assert len(sent) == number + 1 or MENTION.search(json.dumps(server.requests[-1]))
    assert all_replay()


@each_route
def test_a_dummy_key_and_ordinary_variables_are_left_alone(server, url, route, monkeypatch):
    for name, value in {"ENV": "production", "MAX_TOKENS": "12345678", "SORT_KEY": "created_at"}.items():
        monkeypatch.setenv(name, value)
    source = "client = Client(key='token-abc123', env='production', most=12345678, by='created_at')"
    send(url, route, turn(route, "a", source), key="token-abc123")
    assert server.requests[0]["messages"][-1]["content"] == source


@each_route
def test_the_environments_secrets_reach_neither_server_nor_trace(server, url, route, monkeypatch, home):
    secrets = {
        "PGPASSWORD": 'Tr0ub4dor"&3é',
        "GH_PAT": "9f8e7d6c5b4a39281706",
        "REDIS_URL": "redis://:s3cr3tPw9@db",
    }
    for name, value in secrets.items():
        monkeypatch.setenv(name, value)
    send(url, route, turn(route, "a", "\n".join([*secrets.values(), KEY])), key=KEY)
    stored = "".join(path.read_text(errors="replace") for path in home.rglob("*") if path.is_file())
    for value in ("Tr0ub4dor", "9f8e7d6c", "s3cr3tPw9", KEY):
        assert value not in json.dumps(server.requests)
        assert value not in stored


@each_route
@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
def test_a_mask_that_the_model_copies_reaches_the_client_as_its_value(server, url, route, stream):
    server.script[0] = lambda body: bash(f"echo {body['messages'][-1]['content']} > copy")
    reply = send(url, route, turn(route, "a", KEY), key=KEY, stream=stream)
    assert KEY not in json.dumps(server.requests)
    assert f"echo {KEY} > copy" in reply.text
    assert "[secret" not in reply.text


@pytest.mark.parametrize(
    "event",
    [
        lambda piece: {"choices": [{"delta": {"tool_calls": [{"function": {"arguments": piece}}]}}]},
        lambda piece: {"type": "content_block_delta", "delta": {"partial_json": piece}},
        lambda piece: {"type": "response.function_call_arguments.delta", "delta": piece},
    ],
    ids=ROUTES,
)
def test_a_mask_that_is_streamed_letter_by_letter_comes_back_escaped(event, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", value := 'Pa"ss\\w0rd')
    secrets = RequestSecrets(KnownSecrets(), "")
    unmasker = StreamUnmasker(secrets)
    lines = encoded(map(event, json.dumps({"text": f"[a] {secrets.mask(value)} ["}))).splitlines(True)
    text = (b"".join(map(unmasker.feed, lines)) + unmasker.flush()).decode()
    pieces = re.findall(r'"(?:arguments|partial_json|delta)": ("(?:[^"\\]|\\.)*")', text)
    assert json.loads("".join(map(json.loads, pieces))) == {"text": f"[a] {value} ["}


@each_route
@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("reply", [bash("echo [secret:0a1b2c] > copy"), says("KEY=[secret:0a1b2c]")])
def test_a_mask_that_stands_for_nothing_is_an_error_unless_the_client_wrote_it(
    server, url, route, stream, reply
):
    server.script[:2] = [reply, reply]
    field = "input" if route == "responses" else "messages"
    body = {"model": "m", field: [{"role": "user", "content": f"Use {KEY}."}], "stream": stream}
    refused = post(url, body, route, headers={"Authorization": f"Bearer {KEY}"})
    assert "stands for no known secret" in refused.text
    assert refused.status_code == (200 if stream else 502)
    assert "> copy" not in refused.text
    assert "KEY=[secret" not in refused.text
    passed = send(url, route, turn(route, "a", f"{KEY} [secret:0a1b2c]"), key=KEY, stream=stream)
    assert "[secret:0a1b2c]" in passed.text
    assert "stands for no known secret" not in passed.text
