"""A real mlx_lm.server with a one-layer model of noise. It says nothing useful, but it counts as any does."""

import contextlib
import json
from unittest import mock

import httpx2

from miniagent.model import embedded
from miniagent.model.download import Choice
from miniagent.tokens.tokenizer_files import QWEN35_SPLIT, locate, split_into_bytes
from tests.support import ROOT, SMOL

TEMPLATE = (ROOT / "tests/tokens/tools.jinja").read_text()
CONFIG = {
    "model_type": "llama",
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 1,
    "rms_norm_eps": 1e-5,
    "vocab_size": 49154,
    "max_position_embeddings": 32768,
    "tie_word_embeddings": True,
}

# Qwen3.5's architecture: one recurrent layer, so the cache cannot be trimmed, and one that attends.
HYBRID = CONFIG | {
    "model_type": "qwen3_5",
    "num_hidden_layers": 2,
    "full_attention_interval": 2,
    "num_key_value_heads": 1,
    "head_dim": 16,
    "linear_num_value_heads": 1,
    "linear_num_key_heads": 1,
    "linear_key_head_dim": 32,
    "linear_value_head_dim": 8,
    "vocab_size": 49156,
}


def make_model(folder, template=TEMPLATE, *, thinks=False):
    """SmolLM2's tokenizer under `template`, or under its own for None."""
    import mlx.core
    from mlx_lm.models import llama

    _write_tokenizer(folder, template, ["<think>", "</think>"] * thinks)
    (folder / "config.json").write_text(json.dumps(CONFIG))
    mlx.core.random.seed(0)
    llama.Model(llama.ModelArgs.from_dict(CONFIG)).save_weights(str(folder / "model.safetensors"))
    return folder


def make_hybrid_model(folder, template):
    """In 16 bits, as the bound on the server's cache assumes."""
    import mlx.core
    from mlx_lm.models import qwen3_5

    _write_tokenizer(folder, template, ["<think>", "</think>", "<tool_call>", "</tool_call>"])
    splitting = {"normalizer": {"type": "NFC"}, "pre_tokenizer": split_into_bytes(QWEN35_SPLIT)}
    update_json(folder / "tokenizer.json", splitting)
    update_json(folder / "tokenizer_config.json", {"tokenizer_class": "Qwen3_5Tokenizer"})
    (folder / "config.json").write_text(json.dumps(HYBRID))
    mlx.core.random.seed(0)
    model = qwen3_5.Model(qwen3_5.ModelArgs.from_dict(HYBRID))
    model.set_dtype(mlx.core.bfloat16)
    model.save_weights(str(folder / "model.safetensors"))
    return folder


def update_json(file, changes):
    file.write_text(json.dumps(json.loads(file.read_bytes()) | changes))


def _write_tokenizer(folder, template, added):
    folder.mkdir(parents=True, exist_ok=True)
    source = locate(SMOL, download=True)
    tokenizer, config = (
        json.loads((source / f"tokenizer{end}.json").read_bytes()) for end in ("", "_config")
    )
    for number, word in enumerate(added, 49152):
        config["added_tokens_decoder"][number] = config["added_tokens_decoder"]["0"] | {
            "content": word,
            "special": False,
        }
        tokenizer["added_tokens"].append(config["added_tokens_decoder"][number] | {"id": number})
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    if template:
        (folder / "chat_template.jinja").write_text(template)


@contextlib.contextmanager
def serve(folder):
    """As a user would start it: with no key."""
    keyed_command = embedded.command

    def command(*arguments):
        return [word.replace("miniagent.model.mlx_with_key", "mlx_lm") for word in keyed_command(*arguments)]

    with contextlib.ExitStack() as stack:
        with mock.patch.object(embedded, "command", command):
            choice = Choice("mlx", str(folder))
            server = stack.enter_context(embedded.serve(choice, folder, None, lambda text: None))
        yield server.url


def usage_from(url, model="default_model", tokens=1):
    """For a relay: the real server reads each request, and only its reply is replaced by the script's."""

    def count(body):
        body = {key: value for key, value in body.items() if key != "stream_options"}
        body |= {"model": str(model), "stream": False, "max_tokens": tokens}
        response = httpx2.post(f"{url}/chat/completions", json=body, timeout=1800, trust_env=False)
        assert response.is_success, response.text
        return response.json()["usage"]

    return count
