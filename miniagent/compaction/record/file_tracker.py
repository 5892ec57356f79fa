"""Following what calls read and change, so that each file's last known text is at hand."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import NamedTuple

from miniagent.compaction.record import results
from miniagent.compaction.record.file_text import KnownFile, KnownFiles, Line
from miniagent.compaction.record.outcome import CallOutcome
from miniagent.history.messages import Result
from miniagent.structure.actions import Edit, Insert, Read, Touch, Write
from miniagent.structure.commands import commands_in
from miniagent.structure.commands_changes import changes_by_script
from miniagent.text.words import listed

_NO_TEXT = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".pdf", ".ipynb")  # tools describe these
_PROMPT = re.compile(r"^(?:\(\S+\) )?\[?[\w.-]+@[\w.-]+[: ][^\n#$]{0,200}[#$%](?: |$)", re.MULTILINE)
# A tool's mark for text that it left out. The bare word may be the file's own.
_CUT = re.compile(
    r"[0-9] (?:lines?|tokens|chars|characters|bytes) (?:cut|truncated|elided|omitted)"
    r"|(?:omitted|truncated) [0-9]|<response clipped>|\[[^\]\n]{0,40}truncated[^\]\n]{0,80}\]\W*$",
    re.MULTILINE,
)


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
    put_back_by: str = ""  # what has since put back an earlier state of this very file


class FileTracker:
    def __init__(self) -> None:
        self.files = KnownFiles()
        self.written: dict[str, Written] = {}  # by path, the latest last
        # The steps that may have changed files which they do not name, and whether by putting them back.
        self.unnamed: list[tuple[int, bool]] = []

    def change(self, action: Edit | Insert | Write | Touch, now: Moment) -> None:
        if not action.path:
            assert isinstance(action, Touch)
            self._change_any(action, now)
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
            if action.removes:
                self.files.drop(file)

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

    def _change_any(self, action: Touch, now: Moment) -> None:
        for file in self.files.recent.values():
            file.forget()
        if not action.how.startswith(("git stash pop", "git stash apply")):
            self.unnamed.append((now.step, action.restores))
        elif self.unnamed and self.unnamed[-1][1]:
            self.unnamed.pop()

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

    def read_typed(self, result: Result, text: str, now: Moment, *, asked_for: bool) -> None:
        """miniagent's own read, which says which lines it shows and never numbers them."""
        if result.lines is None:
            return
        known = self.files.find(result.path)
        if not asked_for and known and known.edited:  # it would hide which parts were edited
            return
        first, last = result.lines
        lines = text.split("\n")
        file = self._opened(result.path, now)
        whole = first == 1 and not any(lines[last:])
        file.see(first, now.lines(lines[: last - first + 1]), whole=whole)
        if not asked_for:
            file.unasked_at.add(now.at)

    def look(self, outcome: CallOutcome, now: Moment) -> None:
        """Take in the output of reads. It counts as a file's text only when it can be nothing else."""
        reads, text = [look for look in outcome.looks if isinstance(look, Read)], outcome.text
        if not (reads and text.strip()) or reads[0].path.lower().endswith(_NO_TEXT):
            return
        paths = {self.files.get(read.path).path for read in reads}
        for mixed in self.files.recent.values():
            if mixed.edits_at and paths.intersection(mixed.mixes):  # the edits may have been undone since
                mixed.forget()
        lines, paged = results.file_lines(text)
        listing, read = results.listing(lines, reads), reads[0]
        # A terminal's screen may hold what other commands printed.
        is_screen = _PROMPT.search(text) is not None
        alone = len(outcome.actions) == 1 and not is_screen and not _CUT.search(text)
        if listing and len(paths) == 1 and not _starts_again(listing, is_screen):
            if read.whole and alone and not paged and listing[0][0] == 1:
                self._opened(read.path, now).see(1, now.lines([line for _, line in listing]), whole=True)
            else:
                self._place(self._opened(read.path, now), listing, now)
        elif alone and read.start and not read.numbered and not _prints_more(outcome):
            self._opened(read.path, now).see(read.start, now.lines(lines), whole=read.whole and not paged)
        else:
            self._keep_as_output(reads, results.without_numbers(lines) if listing else lines, now)

    def take_snippet(self, path: str, text: str, now: Moment) -> None:
        """Some edit tools print numbered lines around the change, which may show that text has moved."""
        self._place(self.files.get(path), results.listing(text.split("\n"), [Read(path)]), now)

    def _opened(self, path: str, now: Moment) -> KnownFile:
        file = self.files.get(path)
        file.used, file.opened = now.step, True
        return file

    def _keep_as_output(self, reads: Sequence[Read], lines: Sequence[str], now: Moment) -> None:
        """Where a file ends and something else begins is not known, so the output stays together."""
        files = [self.files.get(read.path) for read in reads]
        text = "\n".join(lines)
        for read, file in zip(reads, files, strict=True):
            known = (line.text for region in file.regions for line in region.lines)
            if read.whole and not all(line.strip() in text for line in known):
                file.forget()
        paths = tuple(dict.fromkeys(file.path for file in files))
        names = listed([path.rpartition("/")[2] for path in paths], 4)
        output = self._opened(f"output of step {now.step}, which read {names}", now)
        output.mixes = paths
        output.see(None, now.lines(lines))

    def _place(self, file: KnownFile, listing: Sequence[tuple[int, str]], now: Moment) -> None:
        """Take in numbered lines, one run of consecutive numbers at a time."""
        for _, run in groupby(enumerate(listing), lambda pair: pair[1][0] - pair[0]):
            rows = [row for _, row in run]
            if any(text for _, text in rows):  # a number on its own may be what a program printed
                file.see(max(1, rows[0][0]), now.lines([text for _, text in rows]))


def _starts_again(listing: Sequence[tuple[int, str]], is_screen: bool) -> bool:
    return is_screen and any(after[0] <= before[0] for before, after in pairwise(listing))


def _prints_more(outcome: CallOutcome) -> bool:
    return any(
        command.program in ("echo", "printf", "pwd") for command in commands_in(outcome.command or "") or ()
    )
