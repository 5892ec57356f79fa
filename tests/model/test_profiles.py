import pytest

from miniagent.config import Settings
from miniagent.errors import MiniagentError
from miniagent.history.events import Setup
from miniagent.history.messages import Message
from miniagent.model import download, memory
from miniagent.model.memory import GB
from miniagent.model.profiles import Clues, choose_profile
from miniagent.wire import chat
from tests.support import TOOLS, call, user


def profile(name, server="mlx", template="", generation=None, **settings):
    return choose_profile(Clues(server, [name], template, generation or {}), Settings(**settings))


@pytest.mark.parametrize(
    ("name", "family"),
    [
        ("Qwen/Qwen3-8B-MLX-4bit", "qwen3"),
        ("qwen3:8b", "qwen3"),
        ("Qwen3-4B-Q4_K_M.gguf", "qwen3"),
        ("Qwen3-30B-A3B-Instruct-2507", "qwen3-instruct"),
        ("mlx-community/Qwen3-Coder-30B-A3B-Instruct-4bit", "qwen3-coder"),
        ("Qwen3-Coder-Next", "qwen3-coder-next"),
        ("mlx-community/Qwen3.5-9B-4bit", "qwen3.5"),
        ("qwen3.6:35b", "qwen3.5"),
        ("mlx-community/Qwen3.8-27B-4bit", "qwen3.8"),
        ("Qwen4-14B", "qwen3.8"),
        ("Qwen-7B-Chat", ""),
        ("DeepSeek-R1-Distill-Qwen-32B", ""),
        ("Qwen3-Next-80B-A3B-Instruct", "qwen3-next"),
        ("gpt-oss:20b", "gpt-oss"),
        ("gemma-4-31B-it-MLX-4bit", "gemma4"),
        ("gemma-3-12b-it", "gemma"),
        ("GLM-4.7-Flash-4bit", "glm"),
        ("Devstral-Small-2-24B", "devstral"),
        ("HuggingFaceTB/SmolLM3-3B", "smollm3"),
        ("default_model", ""),
    ],
)
def test_the_family_comes_from_the_name(name, family):
    assert profile(name).name == family


@pytest.mark.parametrize(
    ("file", "family"),
    [
        ("qwen3", "qwen3"),
        ("qwen3_5_think", "qwen3.5"),
        ("gptoss", "gpt-oss"),
        ("glm4moe", "glm"),
        ("qwen2_5", ""),
    ],
)
def test_or_from_the_template(shared, file, family):
    assert profile("my-model", template=(shared / f"templates/{file}.jinja").read_text()).name == family


def test_the_makers_sampling_is_sent_and_the_users_wins():
    assert profile("Qwen3-8B").sampling == {"temperature": 0.6, "top_p": 0.95, "top_k": 20}
    assert profile("Qwen3-8B", thinking="off").sampling == {"temperature": 0.7, "top_p": 0.8, "top_k": 20}
    assert profile("Qwen3-8B", thinking="off", temperature=0).sampling["temperature"] == 0
    assert profile("Qwen3-8B", "ollama").sampling == {"temperature": 0.6, "top_p": 0.95}


def test_an_unknown_model_samples_as_its_own_file_says_and_never_greedily():
    assert profile("x", generation={"temperature": 0.3, "bos_token_id": 1}).sampling == {"temperature": 0.3}
    assert profile("x").sampling["temperature"] > 0
    assert profile("x", "vllm").sampling == {}


@pytest.mark.parametrize(
    ("name", "server", "thinking", "fields"),
    [
        ("Qwen3-8B", "mlx", "off", {"chat_template_kwargs": {"enable_thinking": False}}),
        ("Qwen3-8B", "ollama", "off", {"reasoning_effort": "none"}),
        (
            "Qwen3.8-27B",
            "mlx",
            None,
            {"chat_template_kwargs": {"enable_thinking": True, "reasoning_effort": "medium"}},
        ),
        (
            "Qwen3.8-27B",
            "mlx",
            "high",
            {"chat_template_kwargs": {"enable_thinking": True, "reasoning_effort": "xhigh"}},
        ),
        ("gpt-oss-20b", "llama.cpp", "off", {"chat_template_kwargs": {"reasoning_effort": "low"}}),
        ("x", "", "off", {"chat_template_kwargs": {"enable_thinking": False}}),
        ("x", "", None, {}),
    ],
)
def test_thinking_is_switched_as_the_server_and_the_template_want(name, server, thinking, fields):
    assert profile(name, server, thinking=thinking).switches == fields


@pytest.mark.parametrize(
    ("name", "server", "field"),
    [
        ("Qwen3-8B", "mlx", "reasoning_content"),
        ("Qwen3-8B", "ollama", "reasoning"),
        ("gpt-oss-20b", "mlx", "thinking"),
        ("Qwen3-Coder-30B", "mlx", None),
    ],
)
def test_reasoning_goes_back_in_the_field_that_is_read(name, server, field):
    reply = Message(role="assistant", reasoning="Look first.", calls=(call("bash", command="ls"),))
    sent = chat.prompt([user("Go."), reply], TOOLS, profile(name, server))["messages"][1]
    assert [key for key in sent if sent[key] == "Look first."] == ([field] if field else [])


def test_mlx_gets_the_seed_once_since_a_seed_bypasses_its_cache():
    seeds = {
        server: [
            chat.request_options(Setup(seed=7, profile=profile("Qwen3.5-9B", server)), 9, first=first).get(
                "seed"
            )
            for first in (True, False)
        ]
        for server in ("mlx", "llama.cpp")
    }
    assert seeds == {"mlx": [7, None], "llama.cpp": [7, 7]}


def test_text_calls_avoid_a_form_that_mlx_would_drop():
    assert profile("Qwen3.5-9B", tool_calls="text").calls == "plain"
    assert profile("Qwen3-8B", tool_calls="text").calls == "json"


def test_an_unknown_profile_names_the_known():
    with pytest.raises(MiniagentError, match="smollm3"):
        profile("x", profile="qwen9")


QWEN3_8B = {
    "num_hidden_layers": 36,
    "num_key_value_heads": 8,
    "head_dim": 128,
    "max_position_embeddings": 40960,
}
HYBRID = {
    "text_config": {
        "num_hidden_layers": 32,
        "full_attention_interval": 4,
        "num_key_value_heads": 4,
        "head_dim": 256,
        "max_position_embeddings": 262144,
    }
}


def test_the_window_follows_the_memory_and_the_models_cache():
    assert memory.cache_bytes_per_token(QWEN3_8B) == 144 * 1024
    assert memory.cache_bytes_per_token(HYBRID) == 32 * 1024
    windows = [memory.window_for(QWEN3_8B, int(4.4 * GB), size * GB, 4) for size in (8, 16, 32, 128)]
    assert windows == [8192, 9216, 28672, 32768]
    assert memory.window_for(HYBRID, 6 * GB, 16 * GB, 4) == 29696
    assert memory.window_for({"max_position_embeddings": 2048}, 0, 16 * GB, 4) == 2048


@pytest.mark.parametrize(
    ("system", "gigabytes", "part"),
    [
        ("darwin", 8, "Qwen3-4B"),
        ("darwin", 16, "Qwen3.5-9B"),
        ("darwin", 36, "27B"),
        ("linux", 16, "8B-GGUF"),
    ],
)
def test_the_default_model_suits_the_machine(monkeypatch, system, gigabytes, part):
    monkeypatch.setattr("sys.platform", system)
    monkeypatch.setattr("platform.machine", lambda: "arm64")
    monkeypatch.setattr(download, "machine_bytes", lambda: gigabytes * GB)
    assert part in download.default_model()


def test_a_refused_download_says_what_it_was_and_what_to_do(monkeypatch, tmp_path):
    def refuse(*arguments, **options):
        raise RuntimeError("403 Forbidden")

    monkeypatch.setattr("huggingface_hub.snapshot_download", refuse)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    said = []
    with pytest.raises(MiniagentError, match=r"403 Forbidden.*--base-url"):
        download.fetch(download.Choice("xllamacpp", "Qwen/Qwen3-8B-GGUF"), said.append)
    assert "about 5 GB" in said[0]
