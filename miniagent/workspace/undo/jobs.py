"""A trace's jobs, and what each one changed."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from miniagent.history.events import Added, Event, Reply, Snapshot
from miniagent.history.messages import clean
from miniagent.text.shorten import shorten
from miniagent.workspace.snapshots import Snapshots, trees
from miniagent.workspace.snapshots.entries import ABSENT, FileKind, TreeEntry

NAME_CHARACTERS = 70
NOT_THE_JOBS = ""  # as the reason in `Snapshot.left`: somebody else certainly did it, so it is not mentioned


class SnapshotPair(NamedTuple):
    before: Snapshot
    after: Snapshot

    @property
    def error(self) -> str:
        return self.before.error or self.after.error


@dataclass
class RecordedJob:
    number: int
    name: str
    steps: list[SnapshotPair] = field(default_factory=list)
    gaps: list[SnapshotPair] = field(
        default_factory=list
    )  # between steps, while a background command of its own ran
    calls: list[str] = field(default_factory=list)  # the arguments of each
    done: bool = True  # some of its changes may be on disk
    undos: list[Snapshot] = field(default_factory=list)  # since it was last wholly there
    place: int = 0  # of the last event about it, in the trace
    time: float | None = None  # of that event
    request: int = 0  # which of the trace's requests it was for, counted from 1


class Jobs:
    """Snapshots surround each step, so the user's work between steps never counts as the agent's."""

    def __init__(self) -> None:
        self.all: list[
            RecordedJob
        ] = []  # those with a step that changed something, or left a command running
        self.first_tree = ""
        self.open: Snapshot | None = None  # the start of a step that has not ended
        self.last: SnapshotPair | None = None  # the step that ended last
        self.gap_start: Snapshot | None = None  # the end of the last step, if a command went on after it
        self._starters: dict[int, RecordedJob] = {}  # of each background command that is running
        self._name, self._is_new, self._place = "", True, 0
        self._calls: list[str] = []
        self._requests = 0

    def apply(self, event: Event) -> None:
        self._place += 1
        if isinstance(event, Added):
            message = event.message
            if message.role == "user" and not message.synthetic and message.origin != "steer":
                self._name = shorten(" ".join(message.content[:1000].split()), NAME_CHARACTERS)
                self._is_new, self._calls, self._requests = True, [], self._requests + 1
        elif isinstance(event, Reply) and event.message:
            self._calls += [call.arguments for call in event.message.calls]
        elif isinstance(event, Snapshot):
            if event.moment == "before":
                self.open, self.first_tree = event, self.first_tree or event.tree
                self._end_gap(event)
            elif event.moment in ("undo", "redo"):
                self._reverse(event)
            elif self.open:
                self._add(SnapshotPair(self.open, event))
                self.open = None

    def to_undo(self) -> list[RecordedJob]:
        """Newest first."""
        return sorted((job for job in self.all if job.done), key=lambda job: -job.place)

    def to_redo(self) -> list[RecordedJob]:
        """The one undone last comes first."""
        return sorted((job for job in self.all if job.undos), key=lambda job: -job.place)

    def _end_gap(self, end: Snapshot) -> None:
        start, self.gap_start = self.gap_start, None
        if start and start.tree != end.tree:
            for job in self._starters.values():
                job.gaps.append(SnapshotPair(start, end))

    def _add(self, step: SnapshotPair) -> None:
        before, after = self.last = step
        self.gap_start = after if after.background else None
        self._starters = {id: job for id, job in self._starters.items() if id in after.background}
        started = [id for id in after.background if id not in self._starters]
        if (before.tree, before.git) == (after.tree, after.git) and not step.error and not started:
            return
        if self._is_new:
            self.all.append(RecordedJob(len(self.all), self._name, calls=self._calls, request=self._requests))
            self._is_new = False
        job = self.all[-1]
        job.steps.append(step)
        self._starters |= dict.fromkeys(started, job)
        job.place = self._place
        job.time = before.time if after.moment == "recovered" else after.time

    def _reverse(self, event: Snapshot) -> None:
        # Format 1 did not say which job: it was always the last.
        named = self.to_undo() if event.job is None else [job for job in self.all if job.number == event.job]
        if not named:
            return
        job, self._is_new = named[0], True
        job.place, job.time = self._place, event.time
        if event.moment == "undo":
            job.done = bool(event.error)
            job.undos.append(event)
        else:
            job.done = True
            job.undos = job.undos if event.error else []


@dataclass
class Change:
    before: TreeEntry
    after: TreeEntry
    repository: str = ""  # the `.git` folder that the path is in
    first_step: int = 0
    last_step: int = 0
    only_edited: bool = False  # by edit_file, and by no command
    shared: str = ""  # why the change may not be the job's alone


def step_changes(snapshots: Snapshots, step: SnapshotPair) -> Iterator[tuple[str, Change]]:
    if step.error:
        return
    edited = step.before.edited
    for path, (old, new) in snapshots.compare(step.before.tree, step.after.tree).items():
        is_its_new_folder = edited.startswith(f"{clean(path)}/") and (old, new.kind) == (
            ABSENT,
            FileKind.FOLDER,
        )
        if not edited or clean(path) == edited or is_its_new_folder:
            yield path, Change(old, new, only_edited=bool(edited))
    if not edited and step.before.time is not None:  # format 1 stored no repositories
        yield from repository_changes(snapshots, step.before.git, step.after.git)


def lost_in_gaps(snapshots: Snapshots, job: RecordedJob) -> dict[str, TreeEntry]:
    """What was removed or overwritten between steps, by the job's background command or by the user."""
    first: dict[str, TreeEntry] = {}
    last: dict[str, TreeEntry] = {}
    for gap in job.gaps:
        if not gap.error:
            for path, (old, new) in snapshots.compare(gap.before.tree, gap.after.tree).items():
                first.setdefault(path, old)
                last[path] = new
    lost = {}
    for path, old in first.items():
        # A server's cache in a folder such as node_modules changes all the time.
        is_gone_whole = old.kind == FileKind.UNSTORED_FOLDER and last[path] == ABSENT
        if is_gone_whole or (old != ABSENT and not old.is_folder and old != last[path]):
            lost[path] = old
    return lost


def repository_changes(snapshots: Snapshots, before: str, after: str) -> Iterator[tuple[str, Change]]:
    if before == after:
        return
    old, new = snapshots.repositories(before), snapshots.repositories(after)
    for name in old.keys() | new.keys():
        for path, pair in trees.compare(snapshots.store, old.get(name, ABSENT), new.get(name, ABSENT), name):
            yield path, Change(*pair, repository=name)


def net_changes(snapshots: Snapshots, steps: list[SnapshotPair]) -> dict[str, Change]:
    """Each path as it was before the first step that changed it, and after the last."""
    net: dict[str, Change] = {}
    for number, step in enumerate(steps):
        for path, change in step_changes(snapshots, step):
            reason = step.after.left.get(clean(path))
            if reason == NOT_THE_JOBS:
                continue
            change.first_step = change.last_step = number
            change.shared = reason or ""
            if earlier := net.get(path):
                if earlier.after != change.before and not path.endswith(".git/index"):
                    change.shared = "somebody else changed it between the job's steps"
                change.before, change.first_step = earlier.before, earlier.first_step
                change.only_edited = change.only_edited and earlier.only_edited
                change.shared = change.shared or earlier.shared
            net[path] = change
    return {path: change for path, change in net.items() if change.before != change.after}
