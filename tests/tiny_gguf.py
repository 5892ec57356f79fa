"""A SmolLM3 of noise, with two layers and a small vocabulary, in the files that its makers publish."""

import contextlib
import importlib.util
import json
import string
from itertools import pairwise

import pytest

from miniagent.model import embedded
from miniagent.model.download import Choice
from miniagent.tokens.gguf_vocabulary import SPLITS
from miniagent.tokens.tokenizer_files import split_into_bytes
from tests.support import ROOT

needs_gguf = pytest.mark.skipif(not importlib.util.find_spec("gguf"), reason="needs the `llama` extra")
needs_llama_cpp = pytest.mark.skipif(
    not importlib.util.find_spec("xllamacpp"), reason="needs the `llama` extra, on Linux"
)
TEMPLATE = "{{ strftime_now('%A %d %B %Y') }}\n" + (ROOT / "tests/tokens/tools.jinja").read_text()
WIDTH, HEADS, LAYERS = 64, 4, 2
BEYOND_ASCII = slice(99, 261)  # the tokens of single bytes, after the five special and 94 printable ones


def make_weights(folder, template=TEMPLATE):
    """Returns the tensors, whose values 16 bits hold exactly."""
    import numpy as np
    from safetensors.numpy import save_file

    folder.mkdir(parents=True, exist_ok=True)
    size = _make_tokenizer(folder)
    shapes = {"model.embed_tokens": (size, WIDTH), "model.norm": (WIDTH,)}
    for layer in range(LAYERS):
        parts = {f"{name}_layernorm": (WIDTH,) for name in ("input", "post_attention")}
        parts |= {f"self_attn.{name}_proj": (WIDTH, WIDTH) for name in "qo"}
        parts |= {f"self_attn.{name}_proj": (WIDTH // 2, WIDTH) for name in "kv"}
        parts |= {f"mlp.{name}_proj": (WIDTH, WIDTH) for name in ("gate", "up", "down")}
        shapes |= {f"model.layers.{layer}.{name}": shape for name, shape in parts.items()}
    random = np.random.default_rng(0)
    tensors = {
        f"{name}.weight": (random.integers(-64, 64, shape) / 128 + (len(shape) == 1)).astype(np.float16)
        for name, shape in shapes.items()
    }
    tensors["model.embed_tokens.weight"][BEYOND_ASCII] = 0  # llama.cpp refuses a reply that is not UTF-8
    files = {name: f"model-{number % 2}.safetensors" for number, name in enumerate(tensors)}
    for file in set(files.values()):
        save_file({name: tensors[name] for name in tensors if files[name] == file}, folder / file)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": files}))
    (folder / "chat_template.jinja").write_text(template)
    config = {
        "model_type": "smollm3",
        "vocab_size": size,
        "hidden_size": WIDTH,
        "intermediate_size": WIDTH,
        "num_hidden_layers": LAYERS,
        "num_attention_heads": HEADS,
        "num_key_value_heads": HEADS // 2,
        "max_position_embeddings": 32768,
        "rms_norm_eps": 1e-6,
        "rope_theta": 10000.0,
        "tie_word_embeddings": True,
        "bos_token_id": 0,
        "eos_token_id": 2,
    }
    (folder / "config.json").write_text(json.dumps(config))
    return tensors


def _make_tokenizer(folder):
    """Its merges join the pairs of bytes that a sample of code has."""
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    letters = [*map(chr, printable), *map(chr, range(256, 512 - len(printable)))]
    sample = (ROOT / "tests/tokens/code_sample.txt").read_text() + string.digits
    sample = sample.replace(" ", "Ġ").replace("\n", "Ċ")
    merges = sorted({pair for pair in pairwise(sample) if set(pair) <= set(letters)})
    special = ["<|begin_of_text|>", "<|im_start|>", "<|im_end|>", "<think>", "</think>"]
    tokens = [*special, *letters, *map("".join, merges)]
    exactly = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    tokenizer = {
        "version": "1.0",
        "added_tokens": [
            {"id": number, "content": text, "special": "|" in text, **exactly}
            for number, text in enumerate(special)
        ],
        "pre_tokenizer": split_into_bytes(*SPLITS["llama-bpe"]),
        "model": {
            "type": "BPE",
            "vocab": {text: number for number, text in enumerate(tokens)},
            "merges": merges,
            "ignore_merges": True,
        },
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return len(tokens)


def make_gguf(folder, template=TEMPLATE):
    from miniagent.model.convert import write_gguf

    make_weights(folder, template)
    write_gguf(folder, folder / "tiny.gguf", lambda text: None)
    return folder / "tiny.gguf"


@contextlib.contextmanager
def serve(file, program="xllamacpp"):
    with embedded.serve(Choice(program, str(file)), file, 8192, lambda text: None) as server:
        yield server
