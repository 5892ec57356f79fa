"""Shortening a tool's output without losing its rare lines, or those that say what failed."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import groupby

from miniagent.text.failures import (
    CHATTER,
    PASSED,
    WIDTH,
    counting_lines,
    failure_lines,
    line_shape,
)
from miniagent.text.rarity import rare_lines
from miniagent.text.words import plural

MOST_RARE = 40  # lines that are kept for being rare
REPEATED_FROM = 8  # lines of one kind
SHORT_GAP, SHORT_LINE = 14, 80  # characters of a gap, and of one lone line, that are not worth a mark

_ESCAPE = re.compile(
    r"\x1b\[[0-?]{0,40}[ -/]{0,4}[@-~]|\x1b\][^\x07\x1b\n]{0,400}(?:\x07|\x1b\\)|\x1b[()][0-9A-B]|\x1b[78=>M]"
)
_TO_LINE_START = re.compile(r"\x1b\[[01]?G")
_UP_OR_DOWN = re.compile(r"\x1b\[([0-9]{0,4})([AFBE])")
_HINT = re.compile(r"rror|RROR|xception|FAIL|fail")


def uncoloured(text: str) -> str:
    """Text as a terminal leaves it: no colour codes, and only the last state of lines that were redrawn."""
    if not ("\x1b" in text or "\r" in text or "\b" in text):
        return text
    screen, row = [""], 0
    for number, line in enumerate(_TO_LINE_START.sub("\r", text).split("\n")):
        if number > 0:
            row += 1
        if row == len(screen):
            screen.append("")
        first, *moves = _UP_OR_DOWN.split(line)  # each move is a count, a letter and the text after it
        screen[row] = _drawn(first) or screen[row]
        for count, letter, after in zip(moves[::3], moves[1::3], moves[2::3], strict=True):
            rows = int(count or 1)
            row = max(0, row - rows) if letter in "AF" else min(len(screen) - 1, row + rows)
            screen[row] = _drawn(after) or screen[row]
    return "\n".join(screen)


def _drawn(line: str) -> str:
    last_frame = _ESCAPE.sub("", line).rstrip("\r").rpartition("\r")[2]
    return _without_backspaces(last_frame)


def _without_backspaces(line: str) -> str:
    if "\b" not in line:
        return line
    kept: list[str] = []
    for character in line:
        if character != "\b":
            kept.append(character)
        elif kept:
            kept.pop()
    return "".join(kept)


def shorten(line: str, width: int = WIDTH) -> str:
    """At most `width` characters of one line, with the part that speaks of an error if there is one."""
    if len(line) <= width:
        return line
    if width > 100 and (hint := _HINT.search(line)) and hint.start() > width - 40:
        start = hint.start() - 20
        return f"{line[: width // 3]}…{line[start : start + width - width // 3 - 2]}…"
    return line[: width - 1] + "…" if width > 0 else ""


def pointer_to(where: str) -> str:
    return f"[cut; all of it is in {where}]" if where else ""


def clip(text: str, limit: int, where: str) -> str:
    """At most `limit` characters: the two ends, and the telling lines between. `where` has it all."""
    if len(text) <= limit:
        return text
    pointer = pointer_to(where)
    room = limit - len(pointer) - 1
    lines = uncoloured(text).split("\n")
    if room < 40:
        return pointer if room >= -1 else pointer[: max(0, limit)]
    kept: dict[int, str] = {}
    gap = len(f"[{len(lines):,} lines cut]\n")
    room -= gap

    def take(positions: Iterable[int], allowance: int, *, edge: bool = False) -> None:
        nonlocal room
        for position in positions:
            if position in kept:
                continue
            adjoins = position in (0, len(lines) - 1) or position - 1 in kept or position + 1 in kept
            framing = 1 if adjoins else 1 + gap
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
    take(counting_lines(lines), room // 2)
    rare = rare_lines(lines)[:MOST_RARE]
    take(rare[:3], room // 3)
    take(failures, room * 2 // 3)
    take((position for position in others if len(lines) > 2), room // 2)
    take(rare, room // 2)
    for position in [position for position in kept if len(lines[position]) > WIDTH and len(lines) <= 2]:
        room += len(kept.pop(position))  # a lone long line gets all the room
    if len(lines) > 2:
        take(range(len(lines)), room // 2, edge=True)
    take(reversed(range(len(lines))), room, edge=True)
    take(range(len(lines)), room, edge=True)
    return "\n".join(with_gaps(kept, len(lines), pointer))[:limit]


def _ends(line: str, width: int) -> str:
    tail = width // 3
    return shorten(line[:-tail], width - tail) + line[-tail:]


def with_gaps(
    kept: Mapping[int, str], total: int, pointer: str = "", lines: Sequence[str] = ()
) -> Iterator[str]:
    """The kept lines in order, with a mark for each gap, unless `lines` show that it is only a short one.

    The pointer stands at the first gap, so that the last line stays last.
    """
    expected = 0
    for position in [*sorted(kept), total]:
        gap = lines[expected:position] if position - expected < 3 else ()
        if gap and sum(map(len, gap)) <= (SHORT_GAP if len(gap) > 1 else SHORT_LINE):
            yield from gap
        elif position > expected:
            yield from filter(None, [pointer, f"[{plural(position - expected, 'line')} cut]"])
            pointer = ""
        elif pointer and (position == total or position == total - 1 > 0):
            yield pointer
            pointer = ""
        if position < total:
            yield kept[position]
        expected = position + 1


def condense(text: str, kinds: Collection[str] = ("routine", "log", "repeated")) -> str:
    """A command's output with each run of common lines counted, and not shown.

    `kinds` says which may go: passing tests and progress, log messages, and any line that is repeated
    with other numbers. Rare lines and failure lines always stay.
    """
    lines = uncoloured(text).split("\n")
    failures, others = failure_lines(lines)
    wanted = {*failures, *others[:MOST_RARE], *rare_lines(lines)[:MOST_RARE], len(lines) - 1}
    groups = [_group(line) for line in lines]
    members: dict[tuple[str, str], list[int]] = {}
    for position, group in enumerate(groups):
        members.setdefault(group, []).append(position)

    def is_noise(position: int) -> bool:
        like_it = members[groups[position]]
        if groups[position][0] not in kinds or len(like_it) < REPEATED_FROM or position in wanted:
            return False
        return like_it[2] < position < like_it[-1]  # the first three and the last show what they are like

    result = []
    for noisy, run in groupby(range(len(lines)), is_noise):
        found = [lines[position] for position in run]
        result += [f"[{len(found)} similar lines cut]"] if noisy and len(found) > 1 else found
    return "\n".join(result)


def _group(line: str) -> tuple[str, str]:
    """A line's kind, and what it shares with the others of its group."""
    if PASSED.match(line[:WIDTH]):
        return "routine", ""
    if CHATTER.match(line):
        return "log", ""
    shape = line_shape(line)
    return "repeated" if len(shape.strip()) > 12 else "short", shape
