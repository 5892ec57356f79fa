"""Which requests are spared their thinking, and how each server is told. The replies are scripted."""

import pytest

from miniagent.agent.sparing import without_thinking
from miniagent.config import Settings
from miniagent.model.profiles import Clues, choose_profile
from tests.fake_server import FakeServer, Turn
from tests.support import DONE, bash, call, cli, edit, job, read, says

pytestmark = pytest.mark.usefixtures("notes")
LLAMA = {"/props": {"default_generation_settings": {"n_ctx": 16000}}}
MLX = {"/v1/models": {"data": []}, "/health": {"status": "ok"}}
CHECK = ("--check", "grep -q right notes.txt")
FIX, MISS = edit("notes.txt", "wrong", "right"), edit("notes.txt", "other", "more")
BROKEN = says('<tool_call>\n{"name": "bash", "arguments": {"command": \n</tool_call>')
NO_COMMAND = says("", call("bash", timeout=3))


@pytest.fixture
def notes(project, monkeypatch):
    (project / "notes.txt").write_text("wrong\nother\n")
    (project / "long.py").write_text("".join(f"def f{n}():\n" + "    x = 1\n" * 80 for n in range(20)))
    monkeypatch.setenv("MINIAGENT_PROFILE", "qwen3.5")


def spared(script, *options):
    with FakeServer(script, routes=LLAMA) as server:
        job(server, *options, text="Mend notes.txt.")
    return [number for number, body in enumerate(server.requests) if body["thinking_budget_tokens"] == 0]


@pytest.mark.parametrize(
    ("script", "options", "brief"),
    [
        ([MISS, FIX, DONE], CHECK, [2]),
        ([FIX, MISS, DONE], CHECK, [1]),  # it has gone on to more, so the job was not over
        ([FIX, DONE], ("--check", "true"), []),
        ([FIX, DONE], (*CHECK, "--without", "brief-steps"), []),
        ([DONE, FIX, DONE], CHECK, [2]),
        ([says("Write this:\n```\nright\n```"), FIX, DONE], CHECK, [1, 2]),
        ([read("long.py"), read("long.py", symbol="f3"), DONE], (), [1]),
        ([read("note.txt"), read("nothing-like-it"), DONE], (), [1]),
        ([NO_COMMAND, NO_COMMAND, bash("false"), DONE], (), [1]),
        ([edit("notes.txt", "absent", "x"), FIX, DONE], (), []),
        ([BROKEN, BROKEN, DONE], (), [1]),
        ([BROKEN, DONE], ("--without", "brief-steps"), []),
    ],
)
def test_only_a_step_that_needs_no_thought_goes_without(script, options, brief):
    assert spared(script, *options) == brief


def test_on_mlx_the_switch_is_used_and_the_run_replays():
    with FakeServer([FIX, DONE], routes=MLX) as server:
        run = job(server, *CHECK, text="Mend notes.txt.")
    assert [body["chat_template_kwargs"]["enable_thinking"] for body in server.requests] == [True, False]
    assert cli("replay", run.path).exit_code == 0


@pytest.mark.parametrize(
    ("name", "server", "thinking", "fields"),
    [
        ("SmolLM3-3B", "llama.cpp", None, ["thinking_budget_tokens", "reasoning_budget_message"]),
        ("SmolLM3-3B", "llama.cpp", "off", []),
        ("SmolLM3-3B", "mlx", None, ["logit_bias"]),
        ("gpt-oss-20b", "mlx", None, []),
        ("gemma-4-31B", "mlx", None, []),
        ("Qwen3.8-27B", "mlx", None, ["chat_template_kwargs"]),
        ("Qwen3.8-27B", "mlx", "high", []),
        ("Qwen3.5-9B", "lmstudio", None, ["reasoning_effort"]),
        ("SmolLM3-3B", "vllm", None, ["thinking_token_budget"]),
        ("qwen3:8b", "ollama", None, []),
    ],
)
def test_the_start_of_the_prompt_is_never_rewritten_for_it(name, server, thinking, fields):
    profile = choose_profile(
        Clues(server, [name], think_token=None if "gemma" in name else 7), Settings(thinking=thinking)
    )
    assert list(without_thinking(profile, "close")) == fields


def test_a_call_that_mlx_lost_is_sent_again_from_the_reasoning_for_it():
    lost = Turn(says().model_copy(update={"reasoning": "Change the word."}), finish="tool_calls")
    with FakeServer([lost, DONE], routes=MLX) as server:
        job(server)
    again = server.requests[1]
    assert "Change the word." in again["messages"][-2]["content"]
    assert again["chat_template_kwargs"] == {"enable_thinking": False}


def test_a_switch_at_the_start_is_the_last_resort_at_the_thinking_limit(monkeypatch):
    monkeypatch.setenv("MINIAGENT_PROFILE", "gpt-oss")
    endless = Turn(says().model_copy(update={"reasoning": "Perhaps the sign."}), finish="length")
    with FakeServer([endless, endless, DONE], routes=MLX) as server:
        job(server)
    efforts = [body["chat_template_kwargs"]["reasoning_effort"] for body in server.requests]
    assert efforts == ["medium", "medium", "low"]
    assert "Perhaps the sign." in server.requests[1]["messages"][-1]["content"]


def test_vllm_limits_thinking_unless_it_says_that_it_cannot():
    refusal = {"error": {"message": "thinking_token_budget is set but reasoning_config is not configured"}}
    routes = {"/v1/models": {"data": [{"id": "m", "owned_by": "vllm", "max_model_len": 16000}]}}
    with FakeServer([Turn(status=400, body=refusal), DONE], routes=routes) as server:
        assert job(server).code == 0
    assert [body.get("thinking_token_budget") for body in server.requests] == [2048, None]
    assert "reasoning_budget_message" not in server.requests[0]
    assert server.requests[1]["max_tokens"] == 2048 + 1024


def test_lm_studio_is_switched_by_effort():
    profile = choose_profile(Clues("lmstudio", ["qwen3.5-9b"]), Settings(thinking="off"))
    assert profile.switches == profile.no_thinking == {"reasoning_effort": "none"}
