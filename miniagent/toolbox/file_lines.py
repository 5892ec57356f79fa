"""A stretch of a file's lines as the model may see it, in bounded memory whatever the file."""

import re
from collections import deque
from typing import BinaryIO, NamedTuple

from miniagent.secrets import MAX_KEY_LINES, Secrets
from miniagent.toolbox.tool import MAX_OUTPUT

ROOM = MAX_OUTPUT - 200  # characters for the lines. The rest is for the notes after them
LINE_BYTES = 5 * ROOM  # read of one line: more than can be shown, so that a secret at the cut is seen whole

PLACE_NOTE = re.compile(r"\[(?:[^\n]+: )?lines \d+-\d+ of \d+(?:; continue with offset=[\w ]+)?\]")


class Stretch(NamedTuple):
    first: int
    lines: list[str]  # masked, and no more than fit. There are none past the file's end
    unmasked: list[str]
    total: int  # lines in the file
    is_cut: bool  # its only line is too long to be shown whole

    @property
    def last(self) -> int:
        return self.first + len(self.lines) - 1

    @property
    def text(self) -> str:
        return "\n".join(self.lines) + "\n"

    def notes(self, wanted_to: int, name: str = "") -> str:
        """What follows the lines: where they are, and how to go on if they stop before line `wanted_to`."""
        notes = (
            [f"[line {self.first} is cut here: see the rest with cut -c or grep -o]"] if self.is_cut else []
        )
        place = f"{f'{name}: ' if name else ''}lines {self.first}-{self.last} of {self.total}"
        if self.last < wanted_to:
            end = f" to line {wanted_to}" if wanted_to < self.total else ""
            notes.append(f"[{place}; continue with offset={self.last + 1}{end}]")
        elif name or self.first > 1:
            notes.append(f"[{place}]")
        return "\n".join(notes)


def read_stretch(file: BinaryIO, secrets: Secrets, first: int, limit: int) -> Stretch:
    """At most `limit` lines, or with 0 as many as fit."""
    above: deque[bytes] = deque(maxlen=MAX_KEY_LINES)  # they tell whether it starts inside a private key
    read: list[str] = []
    total = characters = 0
    while characters <= ROOM and (limit <= 0 or len(read) < limit):
        raw = _next_line(file)
        if not raw:
            break
        total += 1
        if total < first:
            above.append(raw[:200])
        else:
            read.append(_decoded(raw))
            characters += len(read[-1]) + 1
    total += _count_lines(file)
    if not read:
        return Stretch(first, [], [], total, is_cut=False)
    masked = secrets.mask("\n".join([*map(_decoded, above), *read])).split("\n")
    lines = _that_fit(masked[len(above) :])
    return Stretch(first, [line[:ROOM] for line in lines], read[: len(lines)], total, len(lines[0]) > ROOM)


def _that_fit(lines: list[str]) -> list[str]:
    """At least the first."""
    characters = 0
    for count, line in enumerate(lines):
        characters += len(line) + 1
        if characters > ROOM + 1:
            return lines[: max(1, count)]
    return lines


def _decoded(raw: bytes) -> str:
    return raw.decode("utf-8-sig", errors="replace").removesuffix("\n").removesuffix("\r")


def _next_line(file: BinaryIO) -> bytes:
    """The start of the next line; the rest of a longer one is passed over."""
    line = piece = file.readline(LINE_BYTES)
    while piece and not piece.endswith(b"\n"):
        piece = file.readline(2**20)
    return line


def _count_lines(file: BinaryIO) -> int:
    count, last = 0, b"\n"
    while chunk := file.read(2**20):
        count += chunk.count(b"\n")
        last = chunk[-1:]
    return count if last == b"\n" else count + 1
