"""Answering what a compaction asks about the workspace. The session records each answer for replay."""

import time
from bisect import bisect_right
from collections.abc import Iterator, Sequence

from miniagent.compaction.note import disk
from miniagent.compaction.note.disk import ChangedFile, FileText, NetChanges, Span, TextAnswer, TextQuestion
from miniagent.compaction.note.units import is_unit
from miniagent.history.events import Added, Event, Reply, Rewind, Snapshot
from miniagent.history.messages import Json
from miniagent.session.session import Session
from miniagent.structure.code import Definition, definitions
from miniagent.text.shorten import shorten
from miniagent.toolbox.access import Access
from miniagent.toolbox.tool import ToolError
from miniagent.workspace.undo import Changes

MAX_BYTES = 4 * 2**20  # of a file whose text a note may show
MAX_CHANGES = 100
LINE_WIDTH = 1000  # characters
SMALL_GAP = 3  # lines between two stretches, which are given too
SPARE_LINES = 20  # a file that is longer than what was asked for by no more than this is given whole


class WorkspaceObserver:
    """It reads only what `read_file` may, and masks it in the same way."""

    def __init__(self, access: Access, changes: Changes, session: Session, events: Sequence[Event]) -> None:
        """`events` are those that the session began with."""
        self.access, self.changes, self._session = access, changes, session
        self._start_is_known = not _worked_before_a_snapshot(events)
        self._times: list[float] = []  # when each message that this process added came
        self._indexes: list[int] = []  # and its place in the history
        session.listeners.append(self._note_time)

    def __call__(self, kind: str, question: Json) -> Json | None:
        answer: NetChanges | TextAnswer | None = None
        if kind == disk.CHANGES:
            answer = self._net_changes()
        elif kind == disk.TEXT:
            answer = self._texts(TextQuestion.model_validate(question))
        return answer.model_dump(mode="json") if answer else None

    def _note_time(self, event: Event) -> None:
        if isinstance(event, Added):
            self._times.append(time.time())
            self._indexes.append(len(self._session.context.history) - 1)
        elif isinstance(event, Rewind):
            self._indexes = [min(index, event.length - 1) for index in self._indexes]

    def _net_changes(self) -> NetChanges | None:
        found = self.changes.since_start() if self._start_is_known else None
        if found is None:
            return None
        found.sort(key=lambda change: (not change.by_agent, change.kind != "changed", change.path))
        files = [
            ChangedFile(
                path=self.access.secrets.mask(change.path),
                kind=change.kind,
                by_agent=change.by_agent,
                lines=change.lines,
                written_after=self._written_after(change.path),
            )
            for change in found[:MAX_CHANGES]
        ]
        return NetChanges(files=tuple(files), more=len(found) - len(files))

    def _written_after(self, path: str) -> int | None:
        try:
            written = (self.access.sandbox.root / path).lstat().st_mtime
        except OSError:
            return None
        earlier = bisect_right(self._times, written)
        return self._indexes[earlier - 1] if earlier and written <= time.time() else None

    def _texts(self, question: TextQuestion) -> TextAnswer:
        files = {}
        for path, spans in question.files.items():
            text = self._read(path)
            if not text:
                continue
            lines = [line.removesuffix("\r") for line in text.removesuffix("\n").split("\n")]
            found = definitions(path, text)
            ranges = list(_stretches(lines, spans, found))
            files[path] = FileText(
                line_count=len(lines),
                stretches={
                    stretch.start + 1: tuple(shorten(lines[index], LINE_WIDTH) for index in stretch)
                    for stretch in ranges
                },
                definitions=tuple(
                    each._replace(header="")
                    for each in found
                    if any(each.first <= stretch.stop and stretch.start < each.last for stretch in ranges)
                ),
            )
        return TextAnswer(files=files)

    def _read(self, path: str) -> str:
        """Empty for what is missing, out of reach, too large, binary, a notebook or miniagent's own."""
        try:
            target = self.access.resolve(path, write=False)
            if target.is_relative_to(self.access.archive.folder.resolve()) or target.suffix == ".ipynb":
                return ""
            if not target.is_file() or target.stat().st_size > MAX_BYTES:
                return ""
            data = target.read_bytes()
        except (ToolError, OSError, ValueError):
            return ""
        return "" if b"\0" in data else self.access.secrets.mask(data.decode("utf-8-sig", errors="replace"))


def _worked_before_a_snapshot(events: Sequence[Event]) -> bool:
    """A study's cell inherits a history, and its first snapshot already holds that history's work.

    A command that follows a reply of this conversation, and had no snapshot, could only read.
    """
    is_inherited = True
    for event in events:
        if isinstance(event, Snapshot):
            return False
        is_inherited = is_inherited and not isinstance(event, Reply)
        if isinstance(event, Added) and event.message.role == "tool":
            result = event.message.result
            if result is None or result.wrote or (is_inherited and result.exit_code is not None):
                return True
    return False


def _stretches(lines: Sequence[str], spans: Sequence[Span], defined: Sequence[Definition]) -> Iterator[range]:
    """Where the spans are now, as ranges of indexes, joined where they touch."""
    if len(lines) <= sum(span.length for span in spans) + SPARE_LINES:
        yield range(len(lines))
        return
    joined = None
    located = [_whole(found, defined) for span in spans if (found := _located(lines, span))]
    for found in sorted(located, key=lambda found: found.start):
        if joined and found.start <= joined.stop + SMALL_GAP:
            joined = range(joined.start, max(joined.stop, found.stop))
            continue
        if joined:
            yield joined
        joined = found
    if joined:
        yield joined


def _whole(found: range, defined: Sequence[Definition]) -> range:
    """With the rest of each function that it begins or ends in."""
    parted = [
        each for each in defined if is_unit(each) and each.first <= found.stop and found.start < each.last
    ]
    first, last = [each.first - 1 for each in parted], [each.last for each in parted]
    return range(min([found.start, *first]), max([found.stop, *last]))


def _located(lines: Sequence[str], span: Span) -> range | None:
    """By the nearest line that holds its anchor, and failing that by its old number."""
    start = None if span.start is None else span.start - 1
    anchored = [index - span.anchor_offset for index, line in enumerate(lines) if span.anchor in line]
    if span.anchor and anchored:
        expected = start or 0
        start = min(anchored, key=lambda index: abs(index - expected))
    return None if start is None else range(max(0, start), min(len(lines), start + span.length))
