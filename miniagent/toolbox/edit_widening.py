"""An edit that quotes part of a function's body, and gives the whole function as its new text."""

import re

from miniagent.toolbox.tool import ToolError

_DEFINITION = re.compile(
    r"(?:(?:export|default|pub|async|static|public|private)\s+)*(?:def|class|function|func|fn|sub)\s"
)


def restated_definition(text: str, first: int, old: str, new: str) -> str | None:
    """The lines that `new` is meant to replace, when it begins with the definition that `old` is inside.

    Taken at its word, such an edit defines the function again inside itself, which parses and does nothing.
    `first` is the line at which `old` was found.
    """
    lines = text.removeprefix("\ufeff").replace("\r\n", "\n").split("\n")
    given = _stripped(new.split("\n"))
    if not given or not _DEFINITION.match(given[0]) or given[0] in _stripped(old.split("\n")):
        return None
    start = _enclosing(lines, first - 1, given[0])
    if start is None:
        return None
    stop = _end_of_body(lines, start)
    if stop < len(lines) and _indent(lines[stop]) == _indent(lines[start]) and _closes(lines[stop], given):
        stop += 1
    quoted = range(first - 1, first + old.strip("\n").count("\n"))
    stop = max(stop, quoted.stop)
    unquoted = [lines[at] for at in range(start, stop) if at not in quoted]
    definition = "\n".join(lines[start:stop])
    if not set(_stripped(unquoted)) <= set(given):
        raise ToolError(
            f"the new text repeats `{given[0][:80]}`, and would go inside that definition. Nothing changed. "
            f"Give only what replaces the quoted lines, or quote the whole of it:\n{definition[:1500]}"
        )
    return definition


def _enclosing(lines: list[str], inner: int, header: str) -> int | None:
    """Where the block opens that has this header and holds the line `inner`."""
    depth = _indent(lines[inner])
    for at in reversed(range(inner)):
        if lines[at].strip() and _indent(lines[at]) < depth:
            if lines[at].strip() == header:
                return at
            depth = _indent(lines[at])
    return None


def _end_of_body(lines: list[str], start: int) -> int:
    stop = start + 1
    for at in range(start + 1, len(lines)):
        if lines[at].strip():
            if _indent(lines[at]) <= _indent(lines[start]):
                break
            stop = at + 1
    return stop


def _closes(line: str, given: list[str]) -> bool:
    return line.strip() in ("}", "};", "end") and line.strip() in given


def _stripped(lines: list[str]) -> list[str]:
    return [line.strip() for line in lines if line.strip()]


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
