"""Servers that are busy, picky or odd in their counting, staged with a scripted one."""

import pytest

from miniagent.history.events import Setup
from tests.fake_server import FakeServer, Turn, by_characters
from tests.support import DONE, Run, bash, cli, job, prose, read, says

pytestmark = pytest.mark.usefixtures("project")
LOADING = Turn(status=503, body={"error": {"message": "Loading model"}})
MLX = {"/v1/models": {"data": []}, "/health": {"status": "ok"}}


def chunk(finish=None, usage=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}], "usage": usage}


@pytest.fixture
def pauses(monkeypatch, project):
    seconds = []
    monkeypatch.setattr("miniagent.agent.asking.pause", lambda length, cancel: seconds.append(length))
    return seconds


@pytest.fixture
def reads(project):
    for name in "abcd":
        (project / name).write_text(prose(130, ord(name)))
    return [read(name) for name in "abcd"]


def test_a_loading_server_is_waited_for_at_no_cost_in_turns(pauses):
    with FakeServer([bash("true"), *[LOADING] * 12, DONE]) as server:
        run = job(server, "--max-turns", 2)
    assert run.code == 0
    assert sum(pauses) > 100
    assert "Loading model" in run.shown


@pytest.mark.parametrize(
    ("refusal", "least", "most"), [(LOADING, 500, 600), (Turn(status=429, body="busy"), 30, 60)]
)
def test_but_not_for_ever(pauses, refusal, least, most):
    with FakeServer([refusal] * 100) as server:
        assert job(server).code == 2
    assert least < sum(pauses) <= most


def test_retry_after_is_obeyed(pauses):
    with FakeServer([Turn(status=429, body="slow down", headers={"Retry-After": "90"}), DONE]) as server:
        assert job(server).code == 0
    assert pauses == [90]


def test_a_server_that_loads_at_the_start_is_still_recognised(monkeypatch):
    monkeypatch.setattr("miniagent.model.probe.POLL_SECONDS", 0)
    answers = [LOADING, LOADING, {"default_generation_settings": {"n_ctx": 6000}}]
    with FakeServer([DONE], routes={"/props": lambda body: answers.pop(0)}) as server:
        run = job(server)
    assert (run.of(Setup)[0].server, run.of(Setup)[0].window) == ("llama.cpp", 6000)
    assert "loading its model" in run.shown


def test_llama_servers_router_is_asked_about_the_loaded_model():
    models = [
        {"id": "cold", "status": {"value": "unloaded"}},
        {"id": "org/warm", "status": {"value": "loaded"}},
    ]
    routes = {
        "/v1/models": {"data": models},
        "/props": {"default_generation_settings": {"n_ctx": 0}},
        "/props?model=org%2Fwarm": {"default_generation_settings": {"n_ctx": 12000}},
        "/apply-template": lambda body: {"prompt": "x"} if body["model"] == "org/warm" else Turn(status=400),
        "/tokenize": lambda body: {"tokens": [1]} if body["model"] == "org/warm" else Turn(status=400),
    }
    with FakeServer([DONE], routes=routes) as server:
        setup = job(server).of(Setup)[0]
    assert (setup.model, setup.window, setup.ruler.kind) == ("org/warm", 12000, "server")


def test_lm_studio_is_read_by_its_documented_api():
    model = {"key": "m", "type": "llm", "loaded_instances": [{"id": "m", "config": {"context_length": 9000}}]}
    with FakeServer([DONE], routes={"/api/v1/models": {"models": [model]}}) as server:
        setup = job(server).of(Setup)[0]
    assert (setup.server, setup.window) == ("lmstudio", 9000)


def test_ollama_gets_the_models_own_sampling_and_a_budget_that_compacts():
    routes = {
        "/api/version": {"version": "0.33.0"},
        "/api/ps": {"models": [{"name": "small:latest", "context_length": 262144}]},
        "/api/show": {"parameters": 'stop  "<end>"\ntemperature    0.4\ntop_p 0.9'},
    }
    with FakeServer([DONE], routes=routes) as server:
        assert job(server).of(Setup)[0].budget == 36864
    assert (server.requests[0]["temperature"], server.requests[0]["top_p"]) == (0.4, 0.9)


@pytest.mark.parametrize(
    "events",
    [
        ["", "null", chunk(content="Done."), chunk("stop"), "[DONE]"],
        [chunk(content="Do"), chunk(content="ne."), "[DONE]"],
    ],
)
def test_an_odd_stream_that_is_whole_is_taken(events):
    with FakeServer([Turn(events=events)]) as server:
        assert job(server).json["answer"] == "Done."


def test_usage_in_every_chunk_does_not_make_half_a_reply_whole():
    half = chunk(usage={"prompt_tokens": 400, "completion_tokens": 2}, content="It is")
    with FakeServer([Turn(events=[half]), DONE]) as server:
        assert job(server).json["answer"] == "Done."


@pytest.mark.parametrize("call_id", [None, "c1"])
@pytest.mark.parametrize("name", ["bash", "bash<|channel|>commentary"])
def test_a_name_in_every_piece_is_one_call(name, call_id):
    pieces = ['{"comm', 'and": "echo', ' ran"}']
    events = [
        chunk(tool_calls=[{"index": 0, "id": call_id, "function": {"name": name, "arguments": piece}}])
        for piece in pieces
    ]
    with FakeServer([Turn(events=[*events, chunk("tool_calls")]), DONE]) as server:
        (result,) = job(server).results
    assert result.startswith("ran\n")


def test_text_after_a_native_call_is_not_kept():
    made = chunk(
        tool_calls=[{"index": 0, "id": "c", "function": {"name": "bash", "arguments": '{"command": "true"}'}}]
    )
    events = [chunk(content="Testing."), made, chunk(content=" All 9 tests pass."), chunk("tool_calls")]
    with FakeServer([Turn(events=events), DONE]) as server:
        job(server)
    assert server.requests[1]["messages"][2]["content"] == "Testing."


@pytest.mark.parametrize(
    ("model", "form"), [("Qwen3.5-9B", "<function=bash>"), ("Qwen3-8B", '{"name": "bash"')]
)
def test_a_call_that_the_server_cannot_parse_gets_a_nudge_in_the_models_syntax(model, form):
    refusal = Turn(status=500, body={"error": {"message": "Failed to parse tool call arguments as JSON"}})
    with FakeServer([refusal, DONE]) as server:
        assert job(server, "--model", model).code == 0
    assert form in server.requests[1]["messages"][-1]["content"]


def test_when_mlx_keeps_losing_calls_they_are_written_as_plain_text(project):
    lost = Turn(finish="tool_calls")
    with FakeServer([lost, lost, says("<bash>touch made</bash>"), DONE], routes=MLX) as server:
        run = job(server)
    assert (project / "made").exists()
    assert "tools" not in server.requests[2]
    assert cli("replay", run.path).exit_code == 0


def test_ids_are_shortened_for_a_server_that_demands_it():
    def strict(body):
        ids = [message["tool_call_id"] for message in body["messages"] if message["role"] == "tool"]
        if all(len(one) == 9 and one.isalnum() for one in ids):
            return DONE
        return Turn(
            status=400,
            body={"message": f"Tool call id was {ids[0]} but must be a-z, A-Z, 0-9, with a length of 9."},
        )

    with FakeServer([bash("true"), strict, strict]) as server:
        assert job(server).code == 0
    asked, answered = server.requests[-1]["messages"][2:4]
    assert asked["tool_calls"][0]["id"] == answered["tool_call_id"]


@pytest.mark.parametrize(
    ("error", "field", "value"),
    [
        ("Function tools with reasoning_effort are not supported for this model", "reasoning_effort", "none"),
        ("Unrecognized request argument supplied: top_k", "top_k", None),
        ("Unknown parameter: 'chat_template_kwargs'", "chat_template_kwargs", None),
        ("stream_options: Extra inputs are not permitted", "stream_options", None),
        ("Unsupported parameter: 'top_p' (input={'top_k': 20, 'top_p': 0.95})", "top_k", 20),
    ],
)
def test_a_refusal_that_names_a_field_corrects_the_profile(error, field, value):
    with FakeServer([Turn(status=400, body={"error": {"message": error}}), DONE]) as server:
        assert job(server, "--model", "Qwen3-8B").code == 0
    assert server.requests[1].get(field) == value
    assert "tools" in server.requests[1]


@pytest.mark.parametrize(
    "error",
    [
        "The `reasoning_content` in the thinking mode must be passed back to the API.",
        "Missing reasoning_content field in the assistant message at message index 2",
    ],
)
def test_a_server_that_wants_the_reasoning_back_gets_it_at_no_cost_in_turns(error):
    def strict(body):
        replies = [message for message in body["messages"] if message["role"] == "assistant"]
        if not all(message.get("reasoning_content") for message in replies):
            return Turn(status=400, body={"error": {"message": error}})
        return script.pop(0)

    script = [bash("true").model_copy(update={"reasoning": "Hm."}), bash("ls"), DONE]
    with FakeServer([strict] * 9) as server:
        run = job(server, "--model", "deepseek-v4-flash", "--max-turns", 3)
    assert (run.code, len(server.requests)) == (0, 4)
    assert server.requests[-1]["messages"][2]["reasoning_content"] == "Hm."
    assert cli("replay", run.path).exit_code == 0


def test_a_server_that_refuses_one_field_at_a_time_is_followed_to_the_end():
    def picky(body):
        others = [name for name in body if name not in ("model", "messages", "tools", "stream", "max_tokens")]
        return Turn(status=400, body={"error": f"Unknown parameter: '{others[0]}'."}) if others else DONE

    with FakeServer([picky] * 20) as server:
        run = job(server, "--model", "Qwen3-8B", "--seed", 1)
    assert run.code == 0 and len(server.requests) > 6
    assert cli("replay", run.path).exit_code == 0


def test_a_model_that_ollama_says_cannot_think_is_asked_without_thinking():
    routes = {"/api/version": {"version": "0.33.0"}, "/api/show": {}, "/api/generate": {}}
    refusal = Turn(status=400, body={"error": {"message": '"qwen3-coder" does not support thinking'}})
    with FakeServer([refusal, DONE], routes=routes) as server:
        assert job(server, "--model", "qwen3-coder", "--thinking", "on").code == 0
    assert ["reasoning_effort" in request for request in server.requests] == [True, False]


def test_usage_of_uncached_tokens_alone_lowers_no_budget(reads):
    sizes = [0]

    def uncached(body):
        sizes.append(by_characters(body))
        return max(1, sizes[-1] - sizes[-2])

    with FakeServer([*reads, DONE, DONE], count=uncached) as server:
        run = job(server, "--window", 32768)
        resumed = Run("-p", "Thanks.", "--base-url", server.url, command="resume")
    assert (run.code, len(run.results)) == (0, 4)
    assert {setup.budget for setup in resumed.of(Setup)} == {28672}


def test_one_low_figure_changes_no_setting_and_two_keep_what_was_served(reads):
    low = Turn(DONE, prompt_tokens=28)
    with FakeServer([*reads, low, DONE]) as server:
        assert {setup.budget for setup in job(server, "--window", 32768).of(Setup)} == {28672}
    with FakeServer([*reads[:2], low, *reads, low, DONE]) as server:
        run = job(server, "--window", 32768)
    served = [event.tokens for event in run.events if event.type == "request"][-3]
    assert served <= run.of(Setup)[-1].budget < 28672


def test_a_refusal_that_names_the_known_window_keeps_it(reads):
    refusal = Turn(status=400, body={"message": "This model's maximum context length is 8192 tokens."})
    with FakeServer([*reads[:2], refusal, DONE]) as server:
        run = job(server)
    assert (run.code, run.of(Setup)[-1].window) == (0, 8192)
    assert run.of(Setup)[-1].budget < [event.tokens for event in run.events if event.type == "request"][2]


def test_a_setting_of_another_strategy_is_said_to_change_nothing():
    with FakeServer([DONE]) as server:
        assert "ledger has no setting l1" in job(server, "--set", "l1=0.3").shown


@pytest.mark.parametrize(
    "refusal",
    [
        Turn(status=429, body="Too many tokens, please wait"),
        Turn(status=500, body={"error": "Failed to parse tool call arguments; last read: 'n_ctx = 2048'"}),
        Turn(
            status=500, body={"error": "Failed to parse tool call arguments: unexpected end: temperature = 3"}
        ),
    ],
)
def test_words_in_another_kind_of_error_change_no_setting(refusal):
    with FakeServer([refusal, DONE]) as server:
        run = job(server, "--model", "Qwen3-8B", "--window", 32768)
    assert (run.code, len(run.of(Setup))) == (0, 1)


def test_a_secret_that_an_error_echoes_stays_out_of_the_trace(monkeypatch):
    monkeypatch.setenv("MY_API_KEY", secret := "zq81-Lk29xw-Pp04mm")
    with FakeServer([Turn(status=500, body={"error": f"bad {secret}"}), DONE]) as server:
        assert secret not in job(server).path.read_text()
