"""The terms of a text: its identifiers and words, the words inside its identifiers, and what it declares."""

import functools
import re
import zlib
from collections import Counter

MAX_WORD = 80  # bytes. A longer run of letters is data

_IN_A_WORD = {*b"0123456789_", *range(ord("A"), ord("Z") + 1), *range(ord("a"), ord("z") + 1)}
_SEPARATORS = bytes(byte if byte in _IN_A_WORD or byte > 127 else ord(" ") for byte in range(256))
_IDENTIFIER = re.compile(r"\w+")
_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\dA-Za-z_]+")
_ENDING = re.compile(r"(?<=\w{3})(?:ations?|ings?|ions?|at(?:e[ds]?|ing)|ies|ied|ers?|ed|es|(?<!s)s|e|y)$")
# Parsing every file would take too long, and this serves unknown languages too. It only guides the search.
_DECLARATION = re.compile(
    rb"\n[ \t]*+(?:(?:export|default|pub|public|private|internal|static|final|abstract|async|open) ){0,3}"
    rb"(?:def|class|func|function|fn|fun|sub|struct|enum|trait|interface|protocol|type|module|const) "
    rb"(?:\([^()\n]{1,80}\) |self\.)?(\w+)"
)


def term(word: str) -> int:
    """A number stands for each word, so the index is small and holds none of the project's text."""
    return zlib.crc32(word.encode(errors="replace"))


def whole_term(name: str) -> int:
    """The term that every text with this identifier has."""
    is_one_word = _PART.findall(name) == [name]
    return term(_ENDING.sub("", name.lower()) if is_one_word else name.lower())


def declared_term(name: str) -> int:
    """The term of a file that seems to define this name."""
    return term(f"def {name}")


def count_terms(text: str) -> dict[int, int]:
    counts: dict[int, int] = {}
    for word, count in Counter(text.encode(errors="replace").translate(_SEPARATORS).split()).items():
        for its_term in _terms_of(word):
            counts[its_term] = counts.get(its_term, 0) + count
    return counts


def declared_terms(text: str) -> set[int]:
    names = _DECLARATION.findall(b"\n" + text.encode(errors="replace"))
    return {declared_term(name.decode()) for name in names}


@functools.lru_cache(maxsize=2**17)
def _terms_of(word: bytes) -> tuple[int, ...]:
    if len(word) > MAX_WORD or word.isdigit():
        return ()
    names = _IDENTIFIER.findall(word.decode(errors="replace"))  # several, if a curly quote joins them
    parts = [part for name in names for part in _PART.findall(name) if len(part) > 1]
    return tuple({whole_term(name) for name in (*names, *parts)})
