"""Taking home paths and key-like strings out of what is about to be shared."""

import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from miniagent.secrets.masks import Secrets, replace_spans
from miniagent.secrets.names import is_secret_value, kind_of, looks_random

HIDDEN = "[redacted]"

# A call's arguments are JSON text, where the "n" of an escaped line break can come right before a word.
# So can the "m" of a colour code.
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=\[\dm)|(?<=[\[;]\d\dm))"
_HOME = re.compile(
    rf"{_START}(?:(?:(?:/mnt|/cygdrive)?/[a-z](?=/Users/))?\\?/(?:Users|home)\\?/[\w.@-]+"
    r"|[A-Za-z]:(?:\\{1,4}|/)Users(?:\\{1,4}|/)[\w.@-]+|/root(?![\w.-]))"
    r"|(?<![\w-])-{1,2}(?:Users|home)-\w+"  # agents name their folders after the project's path
)
_LONG = re.compile(r"(?<![A-Za-z0-9\\])[A-Za-z0-9]{32,}")
_KEPT = ("id", "call_id", "ruler")  # the page shows none of these, and pairing and counting need them


def redact(text: str) -> str:
    return _redact(text, Secrets())


def redacted(value: Any) -> Any:
    """Events or JSON data, with every text in them redacted."""
    secrets = Secrets()
    return _each_text(value, cache(lambda text: _redact(text, secrets)))


def _redact(text: str, secrets: Secrets) -> str:
    text = replace_spans(text, ((span, HIDDEN) for span in secrets.spans(text)))
    home = str(Path.home())
    if len(home) > 1:
        text = re.sub(rf"{re.escape(home)}(?![\w.-])", "~", text)
    text = _HOME.sub("~", text)
    # Nobody edits a page, so here a long random word goes even with no name beside it.
    return _LONG.sub(lambda match: HIDDEN if _is_random(match[0]) else match[0], text)


def _is_random(word: str) -> bool:
    """Both cases, which spares commit hashes."""
    return looks_random(word) and word not in (word.lower(), word.upper())


def _each_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, BaseModel):
        fields = {key: _each_text(item, change) for key, item in value if key not in _KEPT}
        return value.model_copy(update=fields)
    if isinstance(value, dict):
        return {_each_text(key, change): _field(key, item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(_each_text(item, change) for item in value)
    return value


def _field(key: Any, item: Any, change: Callable[[str], str]) -> Any:
    if isinstance(key, str) and isinstance(item, str) and is_secret_value(kind_of(key), item):
        return HIDDEN
    return _each_text(item, change)
