"""The tokenizer in a GGUF file, built to split and merge as llama.cpp does.

The header is read here, since the `gguf` package is optional and takes many seconds over a vocabulary.
"""

import mmap
import struct
from pathlib import Path
from typing import Any

from miniagent.errors import MiniagentError
from miniagent.history.messages import Json
from miniagent.tokens.tokenizer_files import (
    QWEN2_SPLIT,
    QWEN35_SPLIT,
    Vocabulary,
    split_into_bytes,
    vocabulary_from,
)

_NUMBERS = {0: "B", 1: "b", 2: "H", 3: "h", 4: "I", 5: "i", 6: "f", 7: "?", 10: "Q", 11: "q", 12: "d"}
_STRING, _ARRAY = 8, 9
_MATCHED_WHOLE = (2, 3, 4)  # the token types unknown, control and user-defined
MAX_ITEMS = 4_000_000  # in one list; the largest vocabularies have half a million merges

_ENDING = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
_UPPER, _LOWER = r"[^\P{L}a-z]", r"[^\P{L}A-Z]"  # llama.cpp knows the case of ASCII letters only
_CASED_WORD = rf"{_LEAD}(?:{_UPPER}*{_LOWER}+|{_UPPER}+{_LOWER}*)"
_GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)"
_LLAMA3 = rf"{_ENDING}|{_LEAD}\p{{L}}+|\p{{N}}{{1,3}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|{_SPACES}"
_GPT4O = rf"{_CASED_WORD}{_ENDING}?|\p{{N}}{{1,3}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*|{_SPACES}"
_TEKKEN = rf"{_CASED_WORD}|\p{{N}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*|{_SPACES}"
# By the name in the file: the patterns that cut text into words, one after the other.
SPLITS = {
    "qwen2": [QWEN2_SPLIT],
    "qwen35": [QWEN35_SPLIT],
    "llama-bpe": [_LLAMA3],
    "smaug-bpe": [_LLAMA3],
    "glm4": [_LLAMA3],
    "gpt-4o": [_GPT4O],
    "tekken": [_TEKKEN],
    "gpt-2": [_GPT2],
    "smollm": [r"\p{N}", _GPT2],
}
_TAKE_KNOWN_WORDS_WHOLE = ("llama-bpe", "glm4", "tekken")


def read_vocabulary(path: Path) -> Vocabulary:
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            header = _header(data)
        kind, split = header["tokenizer.ggml.model"], header.get("tokenizer.ggml.pre", "default")
        description = _as_tokenizer_json(header, split) if kind == "gpt2" and split in SPLITS else None
    except OSError as error:
        raise MiniagentError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError, struct.error):
        raise MiniagentError(f"{path} is not a GGUF file with a tokenizer") from None
    if description is None:
        raise MiniagentError(f"miniagent cannot run the kind of tokenizer in {path} ({kind}, {split})")
    return vocabulary_from(description, path)


def _as_tokenizer_json(header: Json, split: str) -> Json:
    tokens, types = header["tokenizer.ggml.tokens"], header["tokenizer.ggml.token_type"]
    exactly = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    return {
        "version": "1.0",
        "added_tokens": [
            {"id": number, "content": token, "special": True, **exactly}
            for number, (token, kind) in enumerate(zip(tokens, types, strict=True))
            if kind in _MATCHED_WHOLE
        ],
        "pre_tokenizer": split_into_bytes(*SPLITS[split]),
        "model": {
            "type": "BPE",
            "vocab": {token: number for number, token in enumerate(tokens)},
            "merges": header["tokenizer.ggml.merges"],
            "ignore_merges": split in _TAKE_KNOWN_WORDS_WHOLE,
        },
    }


def _header(data: mmap.mmap) -> Json:
    magic, _version, _tensors, entries = struct.unpack("<4sIQQ", data.read(24))
    if magic != b"GGUF" or entries > MAX_ITEMS:
        raise ValueError
    header = {}
    for _ in range(entries):
        key = _value(data, _STRING)
        header[key] = _value(data, _number(data, "I"))
    return header


def _value(data: mmap.mmap, kind: int) -> Any:
    if kind == _STRING:
        return data.read(_number(data, "Q")).decode(errors="replace")
    if kind == _ARRAY:
        item_kind, length = _number(data, "I"), _number(data, "Q")
        if length > MAX_ITEMS:
            raise ValueError
        return [_value(data, item_kind) for _ in range(length)]
    return _number(data, _NUMBERS[kind])


def _number(data: mmap.mmap, code: str) -> Any:
    return struct.unpack(f"<{code}", data.read(struct.calcsize(f"<{code}")))[0]
