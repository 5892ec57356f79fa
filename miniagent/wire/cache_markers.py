"""`cache_control` markers, which clients move to the end of the history with every request.

A server takes only four. So they are no part of the history: they are lifted from a request into its
options, and put on the same places of what is sent.
"""

from collections.abc import Iterator
from typing import Any

from miniagent.history.messages import Json

OPTION = "miniagent_cache_markers"
_KEY = "cache_control"
_UNMARKABLE = ("thinking", "redacted_thinking")


def lift(messages: list[Json], options: Json) -> None:
    """Compaction keeps both ends, so a place is counted from the start in the opening, else from the end."""
    options.pop(OPTION, None)
    in_opening = True
    for number, message in enumerate(messages):
        in_opening = in_opening and message.get("role") != "assistant"
        for path, marker in _taken(message, [number if in_opening else number - len(messages)]):
            options.setdefault(OPTION, []).append({"path": path, "marker": marker})


def _taken(holder: Any, path: list[int]) -> Iterator[tuple[list[int], Any]]:
    if not isinstance(holder, dict):
        return
    if _KEY in holder:
        yield path, holder.pop(_KEY)
    if isinstance(holder.get("content"), list):
        for number, block in enumerate(holder["content"]):
            yield from _taken(block, [*path, number])


def place(messages: list[Json], options: Json) -> list[Json]:
    """The messages with the markers that `options` holds. Nothing that is given is changed."""
    marked = list(messages)
    for lifted in options.get(OPTION, ()):
        number, *path = lifted["path"]
        if -len(marked) <= number < len(marked):
            marked[number] = _marked(marked[number], path, lifted["marker"])
    return marked


def _marked(holder: Json, path: list[int], marker: Any) -> Json:
    if not path:
        return holder if holder.get("type") in _UNMARKABLE else holder | {_KEY: marker}
    content = holder.get("content")
    if not content:
        return holder
    blocks = list(content) if isinstance(content, list) else [{"type": "text", "text": content}]
    number = min(path[0], len(blocks) - 1)
    blocks[number] = _marked(blocks[number], path[1:], marker)
    return holder | {"content": blocks}


def without_option(options: Json) -> Json:
    return {key: value for key, value in options.items() if key != OPTION}
