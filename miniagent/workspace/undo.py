"""What the agent changed in a workspace, job by job, and taking it back."""

import contextlib
import difflib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from miniagent.errors import MiniagentError
from miniagent.history.events import Added, Event, Notice, Snapshot
from miniagent.workspace.files import DRAFT
from miniagent.workspace.reports import Direction, Left, NetChange, Report
from miniagent.workspace.snapshots import ABSENT, File, Snapshots


class Step(NamedTuple):
    before: str
    after: str
    killed: bool = False  # `after` was taken later, and may hold the user's own changes


class Undone(NamedTuple):
    restored: list[str]
    left: dict[str, str]  # each path, with the reason
    uncovered: list[str]


class Changes:
    """Snapshots surround each step, so the user's work between steps never counts as the agent's."""

    def __init__(self, root: Path, record: Callable[[Event], None], events: Iterable[Event] = ()) -> None:
        self.snapshots = Snapshots(root)
        self.jobs: list[list[Step]] = []
        self._record, self._last, self._open, self._fresh, self._off = record, "", False, True, False
        for event in events:
            self.apply(event)

    def apply(self, event: Event) -> None:
        if isinstance(event, Added) and event.message.role == "user" and not event.message.synthetic:
            self._fresh = True
        if not isinstance(event, Snapshot):
            return
        if event.moment == "undo":
            self.jobs, self._fresh = self.jobs[:-1], True
        elif event.moment != "before" and event.tree != self._last:
            if self._fresh:
                self.jobs.append([])
            self.jobs[-1].append(Step(self._last, event.tree, event.moment == "recovered"))
            self._fresh = False
        self._last, self._open = event.tree, event.moment == "before"

    @property
    def pending(self) -> bool:
        """Whether there may be something to undo."""
        return bool(self.jobs) or self._open

    @contextlib.contextmanager
    def track(self, path: Path | None) -> Iterator[None]:
        if path:
            self.snapshots.cover(str(path.relative_to(self.snapshots.root)))
        self._take("before")
        try:
            with self.snapshots.pulse():
                yield
        finally:
            self._take("after")

    def recover(self) -> None:
        """Close a step that a kill left open."""
        if self._open:
            with contextlib.suppress(MiniagentError, OSError):  # `_take` says why
                for name in self.snapshots.tree(self.snapshots.take()).files:
                    if DRAFT.fullmatch(Path(name).name):  # of an edit that never landed
                        (self.snapshots.root / name).unlink()
            self._take("recovered")

    def diff(self) -> str:
        """Everything the agent changed that has not been undone."""
        lines: list[str] = []
        for path, (before, after) in sorted(self._net([step for job in self.jobs for step in job]).items()):
            old, new = (self.snapshots.read(file).decode(errors="replace") for file in (before, after))
            if "\0" in old + new or len(old + new) > 2**20 or old == new:
                lines.append(f"@@ {path} changed (binary, large, empty, or in mode alone) @@")
            else:
                lines += difflib.unified_diff(old.splitlines(), new.splitlines(), path, path, lineterm="")
        return "\n".join(lines)

    def close(self) -> None:
        """Call it when the conversation ends."""

    def plan(self, direction: Direction) -> Report | None:
        """What `carry_out` would do, or None when there is no job for it."""
        return Report(direction, "the last job") if self.jobs and direction == "undo" else None

    def carry_out(self, direction: Direction) -> Report | None:
        if not self.plan(direction):
            return None
        undone = self.undo()
        left = {path: Left(why) for path, why in undone.left.items()}
        return Report(direction, "the last job", undone.restored, left=left)

    def since_start(self) -> list[NetChange] | None:
        """How the workspace differs from the conversation's first snapshot. None: that is not known."""
        return None

    def undo(self) -> Undone:
        """Take back the last job's changes. A file that someone else has changed since is left as it is."""
        snapshots, steps = self.snapshots, self.jobs[-1]
        net = self._net(steps)
        for path in net:
            snapshots.cover(path)
        name = snapshots.take()
        start, now = snapshots.tree(steps[0].before), snapshots.tree(name)
        undone = Undone([], {}, sorted({*start.skipped, *now.skipped}))
        foreign = self._foreign(steps, now.files)
        folders = {folder for path in (*start.files, *start.skipped) for folder in Path(path).parents}
        # Removals first: a new file may stand where a folder has to come back.
        for path, (before, _) in sorted(net.items(), key=lambda item: (item[1][0] != ABSENT, item[0])):
            if now.covers(path) and now.files.get(path, ABSENT) == before:
                continue
            try:
                if path in foreign or snapshots.behind_link(path):
                    raise OSError(0, "it has changed since")
                snapshots.put(snapshots.root / path, before)
                undone.restored.append(path)
            except OSError as error:
                undone.left[path] = f"{error.strerror}{self._set_aside(name, path, before)}"
            for folder in Path(path).parents[:-1] if before == ABSENT else ():
                if folder not in folders and not snapshots.behind_link(path):
                    with contextlib.suppress(OSError):  # not empty
                        (snapshots.root / folder).rmdir()
        self._record(Snapshot(tree=name, moment="undo"))
        return undone

    def _set_aside(self, tree: str, path: str, file: File) -> str:
        if file == ABSENT:
            return ""
        copy = self.snapshots.folder / "earlier" / tree[:8] / path
        self.snapshots.put(copy, file)
        return f"; its earlier version is {copy}"

    def _net(self, steps: list[Step]) -> dict[str, tuple[File, File]]:
        """Each changed file, before the first step that changed it and after the last."""
        net: dict[str, tuple[File, File]] = {}
        for step in steps:
            before, after = self.snapshots.tree(step.before), self.snapshots.tree(step.after)
            for path in before.files.keys() | after.files.keys():
                old, new = before.files.get(path, ABSENT), after.files.get(path, ABSENT)
                if old != new and before.covers(path) and (after.covers(path) or path in after.skipped):
                    net[path] = (net[path][0] if path in net else old, new)
        return {path: pair for path, pair in net.items() if pair[0] != pair[1]}

    def _foreign(self, steps: list[Step], now: dict[str, File]) -> set[str]:
        """The files that someone else changed after the agent first did."""
        foreign, left = set(), dict[str, File]()
        for step in steps:
            for path, (old, new) in self._net([step]).items():
                if left.get(path, old) != old or (step.killed and self.snapshots.changed_after_pulse(path)):
                    foreign.add(path)
                left[path] = new
        return foreign | {path for path, file in left.items() if now.get(path, ABSENT) != file}

    def _take(self, moment: Literal["before", "after", "recovered"]) -> None:
        if self._off:
            return
        try:
            tree = self.snapshots.take()
        except (MiniagentError, OSError) as error:
            self._off = True
            self._record(Notice(text=f"Undo is off from here on: {error}"))
        else:
            self._record(Snapshot(tree=tree, moment=moment))
