"""Following what calls read and change, so that each file's last known text is at hand."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from miniagent.compaction.record import results
from miniagent.compaction.record.calls import Edit, Insert, Read, Touch, Write
from miniagent.compaction.record.file_text import MOST_REGIONS, KnownFile, KnownFiles, Line, Region
from miniagent.compaction.record.outcome import CallOutcome
from miniagent.compaction.record.shell_changes import changes_by_script
from miniagent.history.messages import Result

MOST_HITS = 400  # lines of a search that are taken in

_HIT = re.compile(r"(?:([^\s:]{1,300}?\.\w{1,9})[:-])?([0-9]{1,7})[:-]")
_FILE_HEADING = re.compile(r"\[file: (.+)\]")  # miniagent's own, above the hits in that file
_NUMBER = re.compile(r"([0-9]{1,7})[:-]")
_CUT = re.compile(r"lines? cut\]|truncated|<response clipped>|characters elided")


class Moment(NamedTuple):
    at: int  # the index in the history of the message that shows the text
    step: int

    def lines(self, texts: Sequence[str]) -> list[Line]:
        return [Line(text, self.at, self.step) for text in texts]


@dataclass
class Written:
    """A file that the history's calls have changed."""

    first: int  # indexes in the history
    last: int
    was_known: bool  # it had been read, or was changed in part, so it is no new file
    certain: bool = False  # false: only scripts and formatters, which may have left it alone
    removed: bool = False
    put_back_by: str = ""  # what may have taken the changes back since


class FileTracker:
    def __init__(self) -> None:
        self.files = KnownFiles()
        self.written: dict[str, Written] = {}  # by path, the latest last

    def change(self, action: Edit | Insert | Write | Touch, now: Moment) -> None:
        if not action.path:
            assert isinstance(action, Touch)
            self._change_any(action)
            return
        file = self.files.get(action.path)
        file.used = now.step
        self._note_written(file, action, now)
        stamp = Line("", now.at, now.step)
        for mixed in self.files.recent.values():
            if file.path in mixed.mixes and isinstance(action, Edit):
                mixed.edit(action.old, action.new, stamp, everywhere=action.everywhere)
                mixed.edits_at.add(now.at)
            elif file.path in mixed.mixes:
                mixed.forget()
        if isinstance(action, Edit):
            file.edit(action.old, action.new, stamp, everywhere=action.everywhere)
        elif isinstance(action, Insert):
            file.insert(action.after_line, now.lines(action.text.splitlines()))
        elif isinstance(action, Write):
            file.see(1, now.lines(action.text.replace("\r\n", "\n").rstrip("\n").split("\n")), whole=True)
        else:
            file.forget()

    def _note_written(self, file: KnownFile, action: Edit | Insert | Write | Touch, now: Moment) -> None:
        earlier = self.written.pop(file.path, None)
        restores = isinstance(action, Touch) and action.restores
        if earlier or not restores:
            was_known = file.opened or isinstance(action, Edit | Insert)
            written = earlier or Written(now.at, now.at, was_known)
            written.last = now.at
            written.removed = isinstance(action, Touch) and action.removes
            written.certain = written.certain or not isinstance(action, Touch) or action.certain
            written.put_back_by = action.how if isinstance(action, Touch) and restores else ""
            self.written[file.path] = written
        file.edited = not restores
        if isinstance(action, Edit | Insert):
            file.edits_at.add(now.at)

    def _change_any(self, action: Touch) -> None:
        for file in self.files.recent.values():
            file.forget()
        if action.restores:
            for written in self.written.values():
                written.put_back_by = action.how

    def run_script(self, words: Sequence[str], now: Moment) -> None:
        """A script that the agent wrote may itself rewrite files."""
        for word in words[:2]:
            script = self.files.find(word)
            if not (script and script.edited and script.whole):
                continue
            text = "\n".join(line.text for line in script.regions[0].lines)
            for action in changes_by_script(text, " ".join(words)):
                if not action.path or self.files.find(action.path):
                    self.change(action, now)

    def read_typed(self, result: Result, text: str, now: Moment) -> None:
        """miniagent's own read, which says which lines it shows and never numbers them."""
        if result.lines is None or result.path.endswith(".ipynb"):
            return
        first, last = result.lines
        lines = text.split("\n")
        file = self._opened(result.path, now)
        whole = first == 1 and not any(lines[last:])
        file.see(first, now.lines(lines[: last - first + 1]), whole=whole)

    def look(self, outcome: CallOutcome, now: Moment) -> None:
        """Take in the output of reads and searches."""
        looks, text, mixed = outcome.looks, outcome.text, bool(outcome.runs)
        lines, paged = results.file_lines(text)
        reads = [look for look in looks if isinstance(look, Read)]
        paths = list(dict.fromkeys(look.path for look in looks))
        if not reads:
            self._take_hits(lines, paths[0] if len(paths) == 1 else "", now)
            return
        listing = results.listing(lines, reads)
        if not (listing or outcome.only_looks) and mixed:  # nothing tells a file's lines from a program's
            for read in reads:
                file = self._opened(read.path, now)
                file.outdated = [*file.outdated[-MOST_REGIONS:], Region(None, now.lines(lines))]
            return
        # With no numbers, output that joins several stretches must not pass for one stretch of a file.
        joined = mixed or len(looks) > 1 or reads[0].start is None or _CUT.search(text) is not None
        if len(paths) > 1 or (joined and not listing):
            self._read_several(reads, [line for _, line in listing] or lines, now)
            return
        file = self._opened(paths[0], now)
        if reads[0].whole and not (joined or paged) and (not listing or listing[0][0] == 1):
            file.see(1, now.lines([line for _, line in listing] or lines), whole=True)
        elif listing:
            self._place([(file.path, number, line) for number, line in listing], now)
        else:
            file.see(reads[0].start, now.lines(lines))

    def take_snippet(self, path: str, text: str, now: Moment) -> None:
        """Some edit tools print numbered lines around the change, which may show that text has moved."""
        listing = results.listing(text.split("\n"), [Read(path)])
        self._place([(path, number, line) for number, line in listing], now)

    def _opened(self, path: str, now: Moment) -> KnownFile:
        file = self.files.get(path)
        file.used, file.opened = now.step, True
        return file

    def _read_several(self, reads: Sequence[Read], lines: Sequence[str], now: Moment) -> None:
        """Where a file ends and the next one or a listing begins is not known, so they stay together."""
        paths = tuple(dict.fromkeys(self.files.get(read.path).path for read in reads))
        names = ", ".join(posixpath.basename(path) for path in paths[:4])
        output = self._opened(f"output of reading {names}", now)
        output.mixes = paths
        output.see(None, now.lines(lines))

    def _take_hits(self, lines: Sequence[str], only_path: str, now: Moment) -> None:
        found, heading = [], ""
        for line in lines[:MOST_HITS]:
            if named := _FILE_HEADING.fullmatch(line):
                heading = named[1]
            elif heading:
                if hit := _NUMBER.match(line):
                    found.append((heading, int(hit[1]), line[hit.end() :]))
            elif (hit := _HIT.match(line)) and (hit[1] or only_path):
                found.append((hit[1] or only_path, int(hit[2]), line[hit.end() :]))
        self._place(found, now)

    def _place(self, found: Sequence[tuple[str, int, str]], now: Moment) -> None:
        """Take in numbered lines, one run of consecutive numbers at a time."""
        runs = groupby(enumerate(found), lambda pair: (pair[1][0], pair[1][1] - pair[0]))
        for (path, _), run in runs:
            rows = [row for _, row in run]
            self.files.get(path).see(max(1, rows[0][1]), now.lines([row[2] for row in rows]))
