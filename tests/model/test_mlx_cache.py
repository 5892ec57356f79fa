"""A real mlx_lm.server, started as on a Mac, with a model of noise in Qwen3.5's architecture."""

import httpx2
import pytest

from miniagent.model import embedded, memory
from miniagent.model.download import Choice
from miniagent.tokens.load import load_ruler
from tests import tiny_model
from tests.support import prose

pytest.importorskip("mlx_lm")
WINDOW = 768
SYSTEM = {"role": "system", "content": prose(8)}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tiny_model.make_hybrid_model(tmp_path_factory.mktemp("hybrid"), tiny_model.TEMPLATE)
    tiny_model.update_json(folder / "tokenizer_config.json", {"tokenizer_class": "Qwen2Tokenizer"})
    return folder


@pytest.fixture(scope="module")
def ask(model):
    with embedded.serve(Choice("mlx", str(model)), model, WINDOW, lambda text: None) as server:

        def post(*messages):
            """The prompt's tokens, and how many of them were cached."""
            body, key = {"messages": messages, "max_tokens": 1}, {"Authorization": f"Bearer {server.key}"}
            url = f"{server.url}/chat/completions"
            usage = httpx2.post(url, json=body, headers=key, trust_env=False, timeout=120).json()["usage"]
            return usage["prompt_tokens"], usage["prompt_tokens_details"]["cached_tokens"]

        yield post


def said(text):
    return {"role": "user", "content": text}


def test_the_system_prompt_and_a_full_context_outlive_a_side_request(ask):
    system_tokens, _ = ask(SYSTEM, said("."))
    history = [SYSTEM, said("Go.")]
    for number in range(4):
        history += [{"role": "assistant", "content": "More."}, said(prose(11, number))]
        size, _ = ask(*history)
    assert size > WINDOW * 0.7
    ask({"role": "system", "content": "Write a title."}, said(prose(3)))
    assert ask(*history, {"role": "assistant", "content": "More."}, said("Thanks."))[1] >= size - 1
    assert system_tokens - 10 < ask(SYSTEM, said("A note."))[1] < system_tokens
    assert ask(*history[:4])[1] < system_tokens  # the bound has pushed the early turns out


def test_qwen35_keeps_marks_in_their_words_whatever_class_its_file_names(ask, model):
    message = said("हिन्दी's ที่นี่'s")
    assert load_ruler(str(model)).prompt({"messages": [message]}) == ask(message)[0]
    assert load_ruler(str(model)).spec.rebuild == "Qwen3_5Tokenizer"


@pytest.mark.parametrize("window", [8192, 12288, 21504, 32768])
def test_the_bound_keeps_the_peak_within_the_copies_that_a_window_is_chosen_for(window):
    prompt, per_token = window - min(4096, window // 4), memory.cache_bytes_per_token(tiny_model.CONFIG)
    kept = memory.cache_bound(tiny_model.CONFIG, window) // per_token
    assert window < kept <= memory.COPIES_BOUNDED * window - 2 * prompt - window
