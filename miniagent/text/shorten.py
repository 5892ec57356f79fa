"""Shortening a tool's output without losing the lines that say what failed."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby

from miniagent.text.failures import (
    CHATTER,
    PASSED,
    WIDTH,
    failure_lines,
    line_shape,
)

_COLOUR = re.compile(r"\x1b\[[0-?]{0,40}[ -/]{0,4}[@-~]|\x1b\][^\x07\x1b\n]{0,400}(?:\x07|\x1b\\)")
_HINT = re.compile(r"rror|RROR|xception|FAIL|fail")


def uncoloured(text: str) -> str:
    """Text as a terminal leaves it: no colour codes, and only the last state of a redrawn line."""
    text = _COLOUR.sub("", text)
    if "\r" not in text:
        return text
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))


def shorten(line: str, width: int = WIDTH) -> str:
    """At most `width` characters of one line, with the part that speaks of an error if there is one."""
    if len(line) <= width:
        return line
    if width > 100 and (hint := _HINT.search(line)) and hint.start() > width - 40:
        start = hint.start() - 20
        return f"{line[: width // 3]}…{line[start : start + width - width // 3 - 2]}…"
    return line[: width - 1] + "…" if width > 0 else ""


def clip(text: str, limit: int, where: str) -> str:
    """At most `limit` characters: the start, the end and the failure lines between. `where` has it all."""
    if len(text) <= limit:
        return text
    pointer = f"[cut; all of it is in {where}]"
    room = limit - len(pointer) - 1
    lines = uncoloured(text).split("\n")
    if room < 40:
        return pointer if room >= -1 else pointer[: max(0, limit)]
    kept: dict[int, str] = {}
    gap = len(f"[{len(lines)} lines cut]\n")
    room -= gap

    def take(positions: Iterable[int], allowance: int, *, edge: bool = False) -> None:
        nonlocal room
        for position in positions:
            if position in kept:
                continue
            beside = (position - 1 in kept or position == 0) + (position + 1 in kept)
            framing = 1 + (0 if beside or position == len(lines) - 1 else gap)
            line = lines[position] if edge else shorten(lines[position], min(WIDTH, max(60, room // 2)))
            if len(line) + framing > allowance:
                if edge and len(line) > WIDTH and allowance - framing > 20:
                    kept[position] = _ends(line, allowance - framing)
                    room -= allowance
                return
            kept[position] = line
            allowance, room = allowance - len(line) - framing, room - len(line) - framing

    failures, others = failure_lines(lines)
    if len(lines[-1]) < 80:
        take([len(lines) - 1], room // 2)  # the exit code, or where to read on
    take(failures[:2], room)
    take(failures, room * 2 // 3)
    take((position for position in others if len(lines) > 2), room // 3)
    for position in [position for position in kept if len(lines[position]) > WIDTH and len(lines) <= 2]:
        room += len(kept.pop(position))  # a lone long line gets all the room
    if len(lines) > 2:
        take(range(len(lines)), room // 2, edge=True)
    take(reversed(range(len(lines))), room, edge=True)
    take(range(len(lines)), room, edge=True)
    return "\n".join(_with_gaps(kept, len(lines), pointer))[:limit]


def _ends(line: str, width: int) -> str:
    tail = width // 3
    return shorten(line[:-tail], width - tail) + line[-tail:]


def _with_gaps(kept: dict[int, str], total: int, pointer: str) -> Iterator[str]:
    """The kept lines in order. The pointer stands at the first gap, so that the last line stays last."""
    expected = 0
    for position in [*sorted(kept), total]:
        if position > expected:
            yield from filter(None, [pointer, f"[{position - expected} lines cut]"])
            pointer = ""
        elif pointer and (position == total or position == total - 1 > 0):
            yield pointer
            pointer = ""
        if position < total:
            yield kept[position]
        expected = position + 1


def condense(text: str) -> str:
    """A command's output less colour codes, progress bars, passing tests and repeated log lines."""
    lines = uncoloured(text).split("\n")
    failures, others = failure_lines(lines)
    wanted = {*failures, *others[:40], len(lines) - 1}
    shapes = [
        "routine" if PASSED.match(line[:WIDTH]) else "log" if CHATTER.match(line) else line_shape(line)
        for line in lines
    ]
    counts = Counter(shapes)
    first = {shape: position for position, shape in reversed(list(enumerate(shapes)))}
    last = {shape: position for position, shape in enumerate(shapes)}

    def noise(position: int) -> bool:
        shape = shapes[position]
        common = counts[shape] >= 8 and (shape in ("routine", "log") or len(shape.strip()) > 12)
        return common and first[shape] + 2 < position < last[shape] and position not in wanted

    result = []
    for noisy, run in groupby(range(len(lines)), noise):
        found = [lines[position] for position in run]
        result += [f"[{len(found)} similar lines cut]"] if noisy and len(found) > 1 else found
    return "\n".join(result)
