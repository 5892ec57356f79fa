"""An edit that quotes part of a function's body, and gives the whole function as its new text.

Taken at its word, it defines the function again inside itself, which parses and does nothing.
"""

import re
from collections.abc import Sequence

from miniagent.toolbox.tool import ToolError, quote_lines

_DEFINITION = re.compile(
    r"(?:(?:export|default|pub|async|static|public|private)\s+)*(?:def|class|function|func|fn|sub)\s"
)
_CLOSERS = ("}", "};", "end")


def with_definition_replaced(text: str, first: int, old: str, new: str) -> str | None:
    """The file's new text, or None when this is no such edit. `first` is the line at which `old` was found.

    It is refused unless `new` repeats, as they are, all the function's lines that were not quoted.
    """
    raw = text.split("\n")
    lines = [line.removeprefix("\ufeff").rstrip() for line in raw]
    quoted, given = _trimmed(old), _trimmed(new)
    header = given[0].strip() if given else ""
    if not quoted or not _DEFINITION.match(header) or header in _stripped(quoted):
        return None
    top = _where(lines, first - 1, quoted)
    start = _enclosing(lines, first - 1 if top is None else top, header)
    if start is None:
        return None
    stop = _end_of_definition(lines, start)
    body = None
    if top is not None and top + len(quoted) <= stop:
        body = _between(_moved(given, lines[start]), lines[start:top], lines[top + len(quoted) : stop])
    if top is None or body is None or any(_depth(line) <= _depth(lines[start]) for line in body if line):
        raise ToolError(
            "the new text repeats the start of a definition, and would go inside it. Nothing changed. "
            f"Give only what replaces the quoted lines, or quote all of it:\n{quote_lines(lines[start:stop])}"
        )
    ending = "\r" if raw[start].endswith("\r") else ""
    return "\n".join([*raw[:top], *(line + ending for line in body), *raw[top + len(quoted) :]])


def _where(lines: Sequence[str], near: int, quoted: Sequence[str]) -> int | None:
    """Where the quotation begins, if it is whole lines. One that opens with a line break is found above."""
    wanted = _stripped(quoted)
    return next((at for at in (near, near + 1) if _stripped(lines[at : at + len(quoted)]) == wanted), None)


def _enclosing(lines: Sequence[str], inner: int, header: str) -> int | None:
    """Where the block opens that has this header and holds the line `inner`."""
    depth = _depth(lines[inner])
    for at in reversed(range(inner)):
        if _is_code(lines[at]) and _depth(lines[at]) < depth:
            if lines[at].strip() == header:
                return at
            depth = _depth(lines[at])
    return None


def _end_of_definition(lines: Sequence[str], start: int) -> int:
    stop = start + 1
    for at in range(start + 1, len(lines)):
        if lines[at] and _depth(lines[at]) > _depth(lines[start]):
            stop = at + 1
        elif _is_code(lines[at]):
            return at + 1 if lines[at].strip() in _CLOSERS else stop
    return stop


def _moved(given: Sequence[str], real_header: str) -> list[str]:
    """A model may give a method without its class's indentation."""
    theirs, ours = given[0][: _depth(given[0])], real_header[: _depth(real_header)]
    return [ours + line.removeprefix(theirs) if line else "" for line in given]


def _between(given: list[str], above: list[str], below: list[str]) -> list[str] | None:
    """What is left of `given` when it begins with the one and ends with the other."""
    stop = len(given) - len(below)
    if stop < len(above) or given[: len(above)] != above or given[stop:] != below:
        return None
    return given[len(above) : stop]


def _trimmed(text: str) -> list[str]:
    return [line.rstrip() for line in text.lstrip("\r\n").rstrip().split("\n")] if text.strip() else []


def _stripped(lines: Sequence[str]) -> list[str]:
    return [line.strip() for line in lines]


def _is_code(line: str) -> bool:
    return bool(line) and not line.lstrip().startswith(("#", "//"))


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip())
