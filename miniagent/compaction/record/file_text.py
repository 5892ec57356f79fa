"""Each file as the history last showed it: reads, with later edits applied."""

import posixpath
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from miniagent.structure.code import Definition

REMEMBERED = 40  # files whose text is kept
MOST_REGIONS = 200


class Line(NamedTuple):
    text: str
    at: int  # the history index of the message that last showed it
    step: int


@dataclass
class Region:
    start: int | None  # its first line's number, where known
    lines: list[Line]

    @property
    def stop(self) -> int:
        return (self.start or 0) + len(self.lines)


@dataclass
class KnownFile:
    path: str
    regions: list[Region] = field(default_factory=list)
    whole: bool = False
    edited: bool = False
    edits_at: set[int] = field(default_factory=set)  # the messages that changed a part of it
    unasked_at: set[int] = field(default_factory=set)  # those in which miniagent showed a part by itself
    opened: bool = False  # read, and not only written
    read_sizes: dict[int, int] = field(default_factory=dict)  # how many lines each message showed
    mixes: tuple[str, ...] = ()  # for an output that is not one file's text alone: the files in it
    definitions: Sequence[Definition] | None = None  # where the disk has told them
    used: int = 0  # the step in which the agent last opened or changed it
    outdated: list[Region] = field(default_factory=list)  # never shown: it says what to fetch from the disk

    def forget(self) -> None:
        """The file may have changed in ways that the history does not show."""
        self.outdated = [*self.outdated, *self.regions][-MOST_REGIONS:]
        self.regions, self.whole = [], False

    def see(self, start: int | None, lines: list[Line], *, whole: bool = False) -> None:
        """Take in text that was read. Whatever it covers or contradicts goes."""
        if lines:
            self.read_sizes[lines[0].at] = self.read_sizes.get(lines[0].at, 0) + len(lines)
        if whole:
            self.regions, self.outdated, self.whole = [Region(1, lines)], [], True
            return
        text = _joined(lines)
        for region in self.regions if len(text) > 40 else ():
            known_text = f"\n{_joined(region.lines)}\n"
            if known_text.count(f"\n{text}\n") != 1:
                continue
            first = known_text.count("\n", 0, known_text.find(f"\n{text}\n"))
            if start and region.start and region.start + first != start:
                self.forget()  # the text has moved, so the file was changed unseen
                break
            region.lines[first : first + len(lines)] = lines
            if start is not None:
                region.start = max(1, start - first)
            return
        if start is not None and self._contradicts(start, lines):
            self.forget()
        self.regions = [r for r in self.regions if r.start is not None or _joined(r.lines) not in text]
        if start is None:
            self.regions.append(Region(None, lines))
        else:
            self._place(Region(start, lines), start)
        del self.regions[:-MOST_REGIONS]

    def _contradicts(self, start: int, lines: list[Line]) -> bool:
        """Whether most of these lines differ from what is known at their numbers, so the file has changed."""
        same = compared = 0
        for region in self.regions:
            if region.start is not None:
                for number in range(max(start, region.start), min(start + len(lines), region.stop)):
                    compared += 1
                    known, seen = region.lines[number - region.start], lines[number - start]
                    if known.text.strip() == seen.text.strip():
                        same += 1
        return same * 2 < compared

    def insert(self, after_line: int | None, lines: list[Line]) -> None:
        """None adds them at the end."""
        if after_line is None and self.whole:
            self.regions[0].lines += lines
            return
        if after_line is not None:  # it may fall inside any stretch
            self.forget()
        self.regions.append(Region(None if after_line is None else after_line + 1, lines))

    def _place(self, new: Region, start: int) -> None:
        others = []
        stop = new.stop
        for region in self.regions:
            if region.start is None or region.stop < start or region.start > stop:
                others.append(region)
                continue
            before, after = region.lines[: max(0, start - region.start)], region.lines[stop - region.start :]
            new = Region(min(new.start or start, region.start), [*before, *new.lines, *after])
        self.regions = [*others, new]

    def edit(self, old: str, new: str, stamp: Line, *, everywhere: bool = False) -> None:
        old, new = old.replace("\r\n", "\n"), new.replace("\r\n", "\n")
        done = False
        for region in self.regions if old else ():
            for first, last, text in reversed(_matches(region.lines, old, new, everywhere)):
                fresh = [stamp._replace(text=line) for line in text.split("\n")]
                region.lines[first:last] = fresh
                for other in self.regions:
                    if other.start and region.start and other.start > region.start:
                        other.start = max(1, other.start + len(fresh) - (last - first))
                done = True
        if done or self.mixes or (everywhere and "\n" not in old):
            return
        # Tools also accept a match that differs in its spaces, and what they then write is not known.
        if old.strip() and any(
            "".join(old.split()) in "".join(_joined(r.lines).split()) for r in self.regions
        ):
            self.forget()
            return
        # The edit lies outside the known text, or across its edge.
        gone = {line.strip() for line in old.split("\n")}
        self.regions = [part for region in self.regions for part in _without(region, gone)]
        self.whole = False
        if old.count("\n") != new.count("\n"):  # lines have moved, and which is not known
            for region in self.regions:
                region.start = None
        self.regions.append(Region(None, [stamp._replace(text=line) for line in new.split("\n")]))
        del self.regions[:-MOST_REGIONS]


def _joined(lines: Iterable[Line]) -> str:
    return "\n".join([line.text for line in lines])


def _matches(lines: Sequence[Line], old: str, new: str, everywhere: bool) -> list[tuple[int, int, str]]:
    """The spans of lines that an edit changes, each with its new text."""
    if everywhere and "\n" not in old:
        return [(n, n + 1, line.text.replace(old, new)) for n, line in enumerate(lines) if old in line.text]
    text = _joined(lines) + "\n"
    if (found := text.find(old)) >= 0:
        end = text.rfind(old) + len(old) if everywhere else found + len(old)
        left, right = text.rfind("\n", 0, found) + 1, text.find("\n", end)
        piece = text[left:right]
        first = text.count("\n", 0, left)
        count = piece.count("\n") + 1
        if right < 0:
            return [(first, len(lines), text[left:].replace(old, new).removesuffix("\n"))]
        return [(first, first + count, piece.replace(old, new, -1 if everywhere else 1))]
    return []


def _without(region: Region, gone: set[str]) -> list[Region]:
    """Less each run of such lines that holds a telling one, or lies at the region's edge."""
    parts, offset = [Region(region.start, [])], 0
    for is_gone, run in groupby(region.lines, lambda line: line.text.strip() in gone):
        lines = list(run)
        offset += len(lines)
        at_edge = offset in (len(lines), len(region.lines))
        if is_gone and (at_edge or any(len(line.text.strip()) > 7 for line in lines)):
            parts.append(Region(region.start and region.start + offset, []))
        else:
            parts[-1].lines += lines
    return [part for part in parts if part.lines]


class KnownFiles:
    def __init__(self) -> None:
        self.recent: dict[str, KnownFile] = {}  # those with text, the most recently shown last
        self._by_name: dict[str, list[KnownFile]] = {}

    def find(self, path: str) -> KnownFile | None:
        """A relative path is the same file as the absolute one that ends with it."""
        path = posixpath.normpath(path)
        namesakes = self._by_name.get(posixpath.basename(path), [])
        same = [
            file
            for file in namesakes
            if file.path == path or _ends(file.path, path) or _ends(path, file.path)
        ]
        return min(same, key=lambda file: abs(len(file.path) - len(path)), default=None)

    def drop(self, file: KnownFile) -> None:
        """It is gone, so a shorter path to a file of its name means another."""
        self._by_name[posixpath.basename(file.path)].remove(file)

    def get(self, path: str) -> KnownFile:
        if (file := self.find(path)) is None:
            file = KnownFile(posixpath.normpath(path))
            self._by_name.setdefault(posixpath.basename(file.path), []).append(file)
        self.recent.pop(file.path, None)
        self.recent[file.path] = file
        if len(self.recent) > REMEMBERED:
            oldest = min(list(self.recent.values())[:-1], key=lambda file: file.used)
            del self.recent[oldest.path]
            oldest.forget()
            oldest.outdated = []
        return file


def _ends(absolute: str, relative: str) -> bool:
    return absolute.startswith("/") and absolute.endswith(f"/{relative}")
