"""How servers misbehave, staged with a scripted one."""

import json
import socket

import pytest

from miniagent.history.events import Reply, Setup
from tests.fake_server import FakeServer, Turn, by_characters
from tests.support import DONE, Run, bash, cli, job, prose, read, says, text_of

pytestmark = pytest.mark.usefixtures("project")
MLX = {"/v1/models": {"data": [{"id": "other/cached-model"}]}, "/health": {"status": "ok"}}
OLLAMA = {
    "/api/version": {"version": "0.24.0"},
    "/api/ps": {"models": [{"name": "small:latest", "context_length": 4096}]},
    "/api/show": {"capabilities": ["completion", "tools"], "model_info": {"context_length": 40960}},
}


@pytest.fixture
def long_read(project):
    for name in "abc":
        (project / name).write_text(prose(130, ord(name)))
    return [read("a"), read("b"), read("c")]


@pytest.mark.parametrize(
    ("routes", "kind", "window"),
    [
        ({"/props": {"default_generation_settings": {"n_ctx": 6000}}}, "llama.cpp", 6000),
        (OLLAMA, "ollama", 4096),
        ({"/v1/models": {"data": [{"id": "m", "max_model_len": 16384}]}}, "vllm", 16384),
        (
            {"/api/v0/models": {"data": [{"id": "m", "state": "loaded", "loaded_context_length": 5000}]}},
            "lmstudio",
            5000,
        ),
        (MLX, "mlx", 8192),
        ({}, "", 8192),
    ],
)
def test_the_budget_comes_from_the_loaded_window(routes, kind, window):
    with FakeServer([DONE], routes=routes) as server:
        run = job(server)
    setup = run.of(Setup)[0]
    assert (setup.server, setup.window, setup.budget) == (kind, window, window - window // 4)
    assert ("assuming 8,192" in run.shown) == (window == 8192)
    assert by_characters(server.requests[0]) + server.requests[0]["max_tokens"] <= window


def test_mlx_is_sent_nothing_that_it_trips_on():
    with FakeServer(
        [says("", bash("true").calls[0].model_copy(update={"arguments": ""})), DONE], routes=MLX
    ) as server:
        job(server)
    body = server.requests[1]
    assert body["model"] == "default_model"  # a listed name would unload the model being served
    assert None not in body.values() and body["stream_options"] == {"include_usage": True}
    assert body["messages"][2]["tool_calls"][0]["function"]["arguments"] == "{}"


@pytest.mark.parametrize(
    "refusal",
    [
        Turn(
            status=400, body={"error": {"type": "exceed_context_size_error", "message": "x", "n_ctx": 4096}}
        ),
        Turn(status=400, body={"message": "This model's maximum context length is 4096 tokens."}),
        Turn(status=400, body={"error": "n_keep (5000) >= n_ctx (4096)"}),
        Turn(body={"error": "The prompt is greater than the context length of 4096"}),
        Turn(events=[{"error": {"code": "context_length_exceeded", "message": "context length is 4096"}}]),
    ],
)
def test_a_refusal_teaches_the_limit(long_read, refusal):
    with FakeServer([*long_read, refusal, DONE]) as server:
        run = job(server, "--window", 32000)
    assert run.code == 0 and run.of(Setup)[-1].window == 4096
    assert by_characters(server.requests[-1]) + server.requests[-1]["max_tokens"] <= 4096
    assert cli("replay", run.path).exit_code == 0


def test_empty_streams_are_taken_for_an_overflow(long_read):
    with FakeServer([*long_read, Turn(events=[]), Turn(events=[]), DONE]) as server:
        run = job(server, "--window", 32000)
    assert run.code == 0 and by_characters(server.requests[-1]) < by_characters(server.requests[-2])


@pytest.mark.parametrize("reported", [28, 2000, 2048])
def test_a_reply_to_a_silently_cut_prompt_is_not_acted_on(project, long_read, reported):
    with FakeServer([*long_read, Turn(bash("touch acted"), prompt_tokens=reported), DONE]) as server:
        run = job(server, "--window", 32000)
    assert not (project / "acted").exists() and f"read only {reported:,}" in run.shown
    assert run.code == 0 and by_characters(server.requests[-1]) < by_characters(server.requests[-2])


def test_ollama_dropping_history_names_its_fix(long_read):
    with FakeServer([*long_read, Turn(DONE, prompt_tokens=28)], routes=OLLAMA) as server:
        run = job(server, "--strategy", "none")
    assert run.code == 1 and "OLLAMA_CONTEXT_LENGTH" in run.json["reason"]


@pytest.mark.parametrize(
    "fault",
    [
        Turn(drop_after=-1),
        Turn(bash("touch acted"), drop_after=3),
        Turn(says("Half of an answer, and then"), drop_after=2),
        Turn(events=["{not json"]),
        Turn(events=[[1, 2]]),
        Turn(events=[{"choices": [{"delta": {"content": 5}}]}]),
        Turn(status=500, body={"error": "out of memory"}),
        Turn(finish="tool_calls"),  # mlx_lm.server has lost a malformed call
        Turn(DONE, finish="content_filter"),
    ],
)
def test_a_fault_is_retried_a_bounded_number_of_times(project, fault):
    with FakeServer([fault, DONE]) as server:
        assert job(server).json["answer"] == "Done."
    with FakeServer([fault] * 20) as server:
        run = job(server)
    assert run.code in (1, 2) and len(server.requests) == 5 and run.json["reason"]
    assert not (project / "acted").exists()


def test_a_lost_call_is_asked_for_again():
    with FakeServer([Turn(finish="tool_calls"), DONE], routes=MLX) as server:
        job(server)
    assert "could not be read" in server.requests[1]["messages"][-1]["content"]


def test_a_template_error_is_not_retried():
    with FakeServer([Turn(status=404, body={"error": "roles must alternate"})] * 3) as server:
        run = job(server)
    assert (run.code, len(server.requests)) == (2, 1) and "roles must alternate" in run.json["reason"]


def test_a_server_without_tools_gets_them_in_the_prompt(project):
    written = says('<tool_call>{"name": "bash", "arguments": {"command": "touch made"}}</tool_call>')
    with FakeServer(
        [Turn(status=400, body={"error": "small does not support tools"}), written, DONE]
    ) as server:
        run = job(server)
    assert run.code == 0 and (project / "made").exists()
    assert "tools" not in server.requests[-1] and "<tool_response>" in text_of(server.requests[-1])


def test_a_server_that_wants_the_newer_limit_gets_it():
    error = {"message": "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."}
    with FakeServer([Turn(status=400, body={"error": error}), DONE]) as server:
        assert job(server).code == 0
    assert "max_tokens" not in server.requests[1] and server.requests[1]["max_completion_tokens"]


def test_usage_is_only_what_the_server_said():
    chunk = {"choices": [{"delta": {"content": "Done.", "reasoning_content": "hm"}, "finish_reason": "stop"}]}
    with FakeServer([Turn(events=[chunk])]) as server:
        run = job(server)
    assert run.code == 0 and run.json["prompt_tokens"] is None
    assert run.of(Reply)[0].message.reasoning == "hm"


def test_only_the_configured_server_is_contacted(monkeypatch):
    contacted, connect = set(), socket.socket.connect
    monkeypatch.setattr(socket.socket, "connect", lambda own, to: (contacted.add(to), connect(own, to))[1])
    with FakeServer() as unused, FakeServer([DONE]) as server:
        monkeypatch.setenv("HTTP_PROXY", unused.url)
        assert job(server, "--model", "some/uncached-model").code == 0
    assert {f"http://{host}:{port}/v1" for host, port in contacted} == {server.url}


def test_a_key_reaches_its_server_and_nothing_else(monkeypatch, home):
    monkeypatch.setenv("MINIAGENT_API_KEY", key := "sk-local-0123456789")
    monkeypatch.setenv("OPENAI_API_KEY", other := "sk-openai-0123456789")
    script = [bash("env"), Turn(status=500, body={"error": f"bad key {key}"}), DONE]
    with FakeServer(script) as server:
        run = job(server, text=f"My key is {key}")
    assert {headers.get("Authorization") or headers["authorization"] for headers in server.headers} == {
        f"Bearer {key}"
    }
    stored = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file()).decode(
        errors="replace"
    )
    for secret in (key, other):
        assert secret not in stored + run.shown + json.dumps(server.requests)


def test_openais_variables_do_not_go_to_another_server(monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID", "WEBHOOK_SECRET"):
        monkeypatch.setenv(f"OPENAI_{name}", f"private-{name}-0123456789")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway: private-1\nAuthorization: Bearer private-2")
    with FakeServer([DONE]) as server, FakeServer() as other:
        monkeypatch.setenv("OPENAI_BASE_URL", other.url)
        assert job(server).code == 0
    assert "private" not in str([server.headers, server.requests]) and not other.headers
    assert "OpenAI/Python" in str(server.headers[-1])


def test_a_redirect_does_not_take_the_key_elsewhere(monkeypatch):
    monkeypatch.setenv("MINIAGENT_API_KEY", "sk-local-0123456789")
    with FakeServer([DONE]) as other:
        moved = Turn(status=307, body="moved", headers={"Location": f"{other.url}/chat/completions"})
        with FakeServer([moved]) as server:
            assert "HTTP 307" in job(server).json["reason"]
    assert not other.headers


def test_the_address_may_come_from_the_environment(monkeypatch):
    with FakeServer([DONE]) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url.removesuffix("/v1"))
        assert Run("-p", "Hello").code == 0
