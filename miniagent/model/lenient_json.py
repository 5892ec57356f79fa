"""JSON as models write it. Nothing is ever completed, since half a call must not run."""

import ast
import json
import re
import warnings
from typing import Any

from miniagent.history.messages import clean

MAX_NESTING = 32
# Python would read `\b` and `\1` as control characters, where a model that forgot to escape means a pattern.
_ODD_ESCAPE = re.compile(r"""\\[^nrtu'"]""")


def loads_leniently(text: str) -> Any:
    """JSON, also with raw line breaks, single quotes or a trailing comma. None when it is neither."""
    try:
        try:
            value = json.loads(text, strict=False)
        except ValueError:
            if _ODD_ESCAPE.search(text.replace("\\\\", "")):
                return None
            with warnings.catch_warnings(action="ignore"):
                value = ast.literal_eval(text.strip())
        if not _shallow(value, MAX_NESTING):
            return None
        return clean(json.loads(json.dumps(value, allow_nan=False)))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None


def split_leading_json(text: str) -> tuple[Any, str]:
    """The JSON value that a text starts with, or None, and the rest of the text."""
    text = text.lstrip()
    try:
        _, end = json.JSONDecoder(strict=False).raw_decode(text)
    except (ValueError, RecursionError):
        return None, text
    return loads_leniently(text[:end]), text[end:]


def _shallow(value: Any, depth: int) -> bool:
    if depth == 0:
        return False
    if isinstance(value, dict):
        value = list(value.values())
    return not isinstance(value, list | tuple) or all(_shallow(item, depth - 1) for item in value)
