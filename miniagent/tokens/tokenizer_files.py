"""Finding and loading a model's tokenizer and chat template."""

import hashlib
import json
import os
from collections.abc import Callable
from datetime import date
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from miniagent.errors import MiniagentError
from miniagent.history.events import RulerSpec
from miniagent.history.messages import Json
from miniagent.tokens.estimate import Estimate
from miniagent.tokens.template import TemplateRuler

FILES = [
    "tokenizer.json",
    "tokenizer_config.json",
    "chat_template.jinja",
    "config.json",
    "generation_config.json",
]

# transformers builds these classes afresh and disregards the file's own splitting rules.
_QWEN_SPLIT = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[LETTER]+|\p{N}|"
_QWEN_SPLIT += r" ?[^\sLETTER\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
QWEN2_SPLIT = _QWEN_SPLIT.replace("LETTER", r"\p{L}")
QWEN35_SPLIT = _QWEN_SPLIT.replace("LETTER", r"\p{L}\p{M}")  # combining marks stay in their words
# For these types of model it also disregards the class that tokenizer_config.json names.
_CLASS_OF_MODEL = {"qwen2": "Qwen2Tokenizer"} | dict.fromkeys(
    ("qwen3_5", "qwen3_5_moe", "qwen3_5_moe_text", "qwen4_exp"), "Qwen3_5Tokenizer"
)
_BYTES = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
AS_LLAMA_CPP = "llama.cpp"  # in place of a class: it follows the file, but does not compose accents


def split_into_bytes(*patterns: str) -> Json:
    """A pre-tokenizer that cuts text by each pattern in turn."""
    splits = [
        {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}
        for pattern in patterns
    ]
    return {"type": "Sequence", "pretokenizers": [*splits, {**_BYTES, "use_regex": False}]}


_REBUILT: dict[str, Json] = {
    "GPT2Tokenizer": {"normalizer": None, "pre_tokenizer": {**_BYTES, "use_regex": True}},
    "Qwen2Tokenizer": {"normalizer": {"type": "NFC"}, "pre_tokenizer": split_into_bytes(QWEN2_SPLIT)},
    "Qwen3_5Tokenizer": {"normalizer": {"type": "NFC"}, "pre_tokenizer": split_into_bytes(QWEN35_SPLIT)},
}
# mlx_lm.server switches thinking on when the vocabulary has one of these pairs.
_THINKING_TOKENS = (
    {"<think>", "</think>"},
    {"<longcat_think>", "</longcat_think>"},
    {"<|channel>", "<channel|>"},
)


class Vocabulary(NamedTuple):
    ids: Callable[[str], list[int]]
    markers: list[str]
    thinks: bool
    sha256: str = ""

    def count(self, text: str) -> int:
        return len(self.ids(text))


def locate(name: str, *, download: bool) -> Path:
    """The folder with a tokenizer's files. They are downloaded only when allowed and not in the cache."""
    folder = Path(name).expanduser()
    if os.path.exists(folder) or name.startswith(("/", ".", "~")):
        if not (folder / "tokenizer.json").is_file():
            raise MiniagentError(
                f"no tokenizer.json in {name}: give a model's folder or its Hugging Face name"
            )
        return folder
    import huggingface_hub as hub

    try:
        cached = [hub.try_to_load_from_cache(name, file) for file in FILES[:2]]
        if all(isinstance(path, str) for path in cached):
            return Path(str(cached[0])).parent
        if download:
            return locate(str(hub.snapshot_download(name, allow_patterns=FILES)), download=False)
    except Exception as error:  # the hub client's errors share no base class
        cause = (str(error).strip() or type(error).__name__).splitlines()[0][:200]
        raise MiniagentError(f"cannot get the tokenizer {name!r} from Hugging Face: {cause}") from None
    raise MiniagentError(f"the tokenizer {name!r} is not on this machine: `--tokenizer {name}` fetches it")


def read_json(path: Path) -> Json:
    """A model's settings file; empty when there is none."""
    try:
        return dict(json.loads(path.read_bytes())) if path.exists() else {}
    except (OSError, ValueError, TypeError) as error:
        raise MiniagentError(f"cannot read {path}: {error}") from None


@lru_cache(maxsize=4)
def vocabulary(folder: Path, rebuild: str) -> Vocabulary:
    path = folder / "tokenizer.json"
    data = read_json(path) | _REBUILT.get(rebuild, {}) | {"truncation": None, "padding": None}
    if rebuild == AS_LLAMA_CPP and data.get("normalizer") == {"type": "NFC"}:
        data["normalizer"] = None
    return vocabulary_from(data, path)._replace(sha256=hashlib.sha256(path.read_bytes()).hexdigest())


def vocabulary_from(data: Json, path: Path) -> Vocabulary:
    """`data` is in the form of tokenizer.json, and came from `path`."""
    from tokenizers import Tokenizer

    try:
        tokenizer: Any = Tokenizer.from_str(json.dumps(data))
    except Exception as error:  # tokenizers raises plain Exception
        raise MiniagentError(f"{path} is not a tokenizer: {error}") from None
    if not hasattr(tokenizer, "encode"):
        tokenizer = tokenizer.compile()  # from tokenizers 1.0
    added: list[Json] = data.get("added_tokens") or []
    loose = ("lstrip", "single_word", "normalized")
    return Vocabulary(
        ids=lambda text: list(tokenizer.encode(text, add_special_tokens=False).ids),
        markers=[token["content"] for token in added if token["special"] and not any(map(token.get, loose))],
        thinks=any(pair <= {token["content"] for token in added} for pair in _THINKING_TOKENS),
    )


def load(name: str, *, download: bool) -> TemplateRuler | Estimate:
    """Count as a server built on transformers does: mlx_lm.server or vLLM."""
    folder = locate(name, download=download)
    config = read_json(folder / "tokenizer_config.json")
    named_class = str(config.get("tokenizer_class")).removesuffix("Fast")
    rebuilt = _CLASS_OF_MODEL.get(str(read_json(folder / "config.json").get("model_type")), named_class)
    rebuilt = rebuilt if rebuilt in _REBUILT else ""
    words = vocabulary(folder, rebuilt)
    template = config.get("chat_template") or ""
    if (folder / "chat_template.jinja").exists():
        template = (folder / "chat_template.jinja").read_text("utf-8")
    elif isinstance(template, list):
        named = {item["name"]: item["template"] for item in template}
        template = named.get("tool_use") or named.get("default", "")
    tokens = {
        key: config[key] for key in ("bos_token", "eos_token", "pad_token", "unk_token") if config.get(key)
    }
    spec = RulerSpec(
        kind="template" if template else "tokenizer",
        name=str(folder.absolute()) if os.path.exists(os.path.expanduser(name)) else name,
        sha256=words.sha256,
        template=template,
        variables={
            key: token["content"] if isinstance(token, dict) else token for key, token in tokens.items()
        }
        | {"enable_thinking": words.thinks},
        rebuild=rebuilt,
        now=date.today().isoformat(),
    )
    return rebuild(spec, name, download=False)


def rebuild(spec: RulerSpec, name: str, *, download: bool) -> TemplateRuler | Estimate:
    words = vocabulary(locate(name, download=download), spec.rebuild)
    if words.sha256 != spec.sha256:
        raise MiniagentError(f"the tokenizer in {name} is not the one that was recorded")
    if spec.kind == "template":
        return TemplateRuler(spec, words.count, words.markers)
    return Estimate(words.count, spec)
