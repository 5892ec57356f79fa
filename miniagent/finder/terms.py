"""The terms of a text: its identifiers and words, and the words inside its identifiers."""

import functools
import re
import zlib
from collections import Counter

MAX_WORD = 80  # bytes. A longer run of letters is data
_SEPARATORS = bytes(
    byte if byte > 127 or chr(byte).isalnum() or byte == ord("_") else 32 for byte in range(256)
)
_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\dA-Za-z_]+")
_ENDING = re.compile(r"(?<=\w{3})(?:ations?|ings?|ions?|ated?|ies|ied|ers?|ors?|ed|es|(?<!s)s|e|y)$")


def term(word: str) -> int:
    """A number stands for each word, so the index is small and holds none of the project's text."""
    return zlib.crc32(word.encode(errors="replace"))


def count_terms(text: str) -> Counter[int]:
    counts: Counter[int] = Counter()
    for word, count in Counter(text.encode(errors="replace").translate(_SEPARATORS).split()).items():
        for its_term in _terms_of(word):
            counts[its_term] += count
    return counts


def whole_term(name: str) -> int:
    """The term that every text with this identifier has."""
    parts = _PART.findall(name)
    return term(_stem(name.lower()) if parts == [name] else name.lower())


@functools.lru_cache(maxsize=2**17)
def _terms_of(word: bytes) -> tuple[int, ...]:
    if len(word) > MAX_WORD or word.isdigit():
        return ()
    name = word.decode(errors="replace")
    parts = [term(_stem(part.lower())) for part in _PART.findall(name) if len(part) > 1]
    return tuple({whole_term(name), *parts})


def _stem(word: str) -> str:
    """So that "parsing" meets "parser"."""
    return _ENDING.sub("", word)
