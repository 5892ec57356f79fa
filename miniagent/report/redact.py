"""Taking home paths and secrets out of every field of what is about to be shared."""

from collections.abc import Callable
from functools import cache
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel

from miniagent.secrets import Redactor

_KEPT = ("id", "call_id", "ruler")  # pairing calls with results, and counting, need these

Change = Callable[[str, str], str]  # given a text, and the name of its field


def redacted(value: Any) -> Any:
    """Events or JSON data, in which a secret that any text shows is gone from every text."""
    texts: set[tuple[str, str]] = set()

    def collect(text: str, field: str) -> str:
        texts.add((field, text))
        return text

    _each_text(value, collect)
    return _each_text(value, cache(Redactor(texts).hide))


def redacted_in_place(value: Any) -> Any:
    """For a page's data, whose own keys and labels must not be taken for a secret's repeats."""
    return _each_text(value, cache(Redactor().hide))


def _each_text(value: Any, change: Change, field: str = "") -> Any:
    if isinstance(value, str):
        return change(value, field)
    if isinstance(value, BaseModel):
        return value.model_copy(
            update={name: _each_text(getattr(value, name), change) for name in _free_fields(type(value))}
        )
    if isinstance(value, dict):
        return {_each_text(key, change): _each_text(item, change, str(key)) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(_each_text(item, change) for item in value)
    return value


@cache
def _free_fields(model: type[BaseModel]) -> list[str]:
    """A field with fixed choices, such as a role, stays even when a password is `user`."""
    return [
        name
        for name, field in model.model_fields.items()
        if name not in _KEPT
        and Literal not in map(get_origin, (field.annotation, *get_args(field.annotation)))
    ]
