"""What the agent changed in a workspace, job by job, and taking it back or bringing it back."""

import contextlib
import secrets
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal

from miniagent.errors import MiniagentError
from miniagent.history.events import Event, Notice, Snapshot
from miniagent.workspace.files import DRAFT
from miniagent.workspace.reports import Direction, Left, NetChange, Report
from miniagent.workspace.snapshots import Snapshots, trees
from miniagent.workspace.snapshots.survey import TooMany
from miniagent.workspace.undo import diffs, others
from miniagent.workspace.undo.aside import Aside
from miniagent.workspace.undo.hooks import take_back_programs
from miniagent.workspace.undo.jobs import (
    Change,
    Jobs,
    RecordedJob,
    SnapshotPair,
    lost_in_gaps,
    net_changes,
    repository_changes,
)
from miniagent.workspace.undo.planning import UndoPlan, changes_that_matter, make_plan
from miniagent.workspace.undo.restoring import Restorer, describe

MAX_SIZED = 200  # changes whose lines are counted


class Changes:
    def __init__(
        self,
        root: Path,
        record: Callable[[Event], None],
        events: Iterable[Event] = (),
        *,
        apart: Sequence[Path] = (),
        former_root: Path | None = None,
    ) -> None:
        """Each recorded event must come back through `apply`. `apart` is for a trace inside the workspace."""
        self.snapshots = Snapshots(root, apart=apart, former_root=former_root)
        self.jobs = Jobs()
        self.apply = self.jobs.apply
        self.record, self._session = record, secrets.token_hex(8)
        self.background: Callable[[], Sequence[int]] = tuple  # the ids of the commands that are running
        self._has_stepped = self._pruned = False
        self._last_git = ""  # the repositories when a command last ended
        self._error = self._lasting_error = ""
        for event in events:
            self.apply(event)

    @contextlib.contextmanager
    def track(self, path: Path | None, *, by_check: bool = False, kept_in: str = "") -> Iterator[list[str]]:
        """Surround a step: an edit of `path`, or a command. Its end puts what was taken back in the list."""
        edited = str(path.relative_to(self.snapshots.root)) if path else ""
        self._rescue_repositories()
        if edited:  # its own snapshots may look at one file only
            self._close_gap()
        before = self._take("before", edited).model_copy(update={"by_check": by_check, "kept_in": kept_in})
        self.record(before)
        self._has_stepped = True
        taken_back: list[str] = []
        with others.pulse(self.snapshots, before):
            try:
                yield taken_back
            finally:
                self._end_step(before, edited, taken_back)

    def recover(self, *, tidy: bool = True) -> None:
        """Close a step that a kill left open. Without `tidy`, the workspace is not touched."""
        before = self.jobs.open
        if before is None:
            self._close_gap()
            return
        if tidy and before.kept_in:  # earlier tests were standing in
            aside = Aside(before.kept_in)
            if left := aside.put_back(self.snapshots.root, before.time or 0):
                self.record(Notice(text=f"The model's version of {', '.join(left)} is in {aside.folder}"))
        if tidy and before.edited:
            for path in (self.snapshots.root / before.edited).parent.glob(".miniagent-*"):
                if DRAFT.fullmatch(path.name):  # of an edit that never landed
                    path.unlink()
        after = self._take("recovered", before.edited)
        with contextlib.suppress(MiniagentError):  # the snapshots are gone, which undo will say
            after = _with_left(after, others.after_the_kill(self.snapshots, SnapshotPair(before, after)))
        self.record(after)

    def close(self) -> None:
        self._rescue_repositories()
        if self._has_stepped:
            with contextlib.suppress(MiniagentError):  # `recover` closes it then
                self._close_gap()
        self.snapshots.close()

    def next_job(self, direction: Direction, since: int = 0) -> RecordedJob | None:
        """The job that an undo or a redo is about: the newest that changed anything, or may have.

        Only those count that were for the trace's request number `since`, or a later one.
        """
        jobs = self.jobs.to_undo() if direction == "undo" else self.jobs.to_redo()
        for job in (job for job in jobs if job.request >= since):
            try:
                if any(step.error for step in job.steps) or changes_that_matter(self.snapshots, job):
                    return job
                if direction == "undo" and lost_in_gaps(self.snapshots, job):
                    return job
            except MiniagentError:
                return job
        return None

    def plan(self, direction: Direction, since: int = 0) -> Report | None:
        """What `carry_out` would do, or None when there is no job for it."""
        plan = self._plan(direction, since)
        return describe(plan) if isinstance(plan, UndoPlan) else plan

    def carry_out(self, direction: Direction, since: int = 0) -> Report | None:
        plan = self._plan(direction, since)
        if not isinstance(plan, UndoPlan):
            return plan
        left = {path: leaving.why for path, leaving in plan.left.items()}
        restorer = Restorer(self.snapshots, plan)
        error, self._last_git = "it was interrupted", ""
        try:
            report = restorer.run()
            error = restorer.error
        finally:  # even half of an undo must be in the trace, for redo to find what was set aside
            mark = Snapshot(
                tree=self._take(direction).tree,
                moment=direction,
                time=time.time(),
                left=left,
                error=error,
                job=plan.job.number,
                kept_in=restorer.aside.folder.name if restorer.aside.is_used else "",
            )
            try:
                self.record(mark)
            except MiniagentError as failure:
                kept = (
                    f". What was removed or overwritten is in {restorer.aside.folder}" if mark.kept_in else ""
                )
                raise MiniagentError(f"the {direction} was made, but not recorded: {failure}{kept}") from None
        return report

    def paths(self) -> list[str]:
        """The files that the agent changed, and that have not been undone."""
        with contextlib.suppress(MiniagentError):
            return sorted(self._standing())
        return []

    def diff(self, within: Sequence[Path] = (), *, stat: bool = False) -> str:
        """What the agent changed and nobody has undone: all of it, or that `within` some files or folders."""
        try:
            pairs = {
                path: (change.before, change.after)
                for path, change in sorted(self._standing().items())
                if not within or any(map((self.snapshots.root / path).is_relative_to, within))
            }
            lines = (diffs.stat_lines if stat else diffs.all_diff_lines)(self.snapshots, pairs)
        except MiniagentError as error:
            raise MiniagentError(f"cannot show the agent's changes: {error}") from None
        errors = [step.error for job in self.jobs.to_undo() for step in job.steps if step.error]
        return "\n".join([*lines, f"@@ a step was not stored: {errors[0]} @@"] if errors else lines)

    def since_start(self) -> list[NetChange] | None:
        """How the workspace differs from the conversation's first snapshot. None: that is not known."""
        if self._error:
            return None
        if not self.jobs.first_tree:
            return []
        try:
            own = {path for job in self.jobs.all for path in net_changes(self.snapshots, job.steps)}
            pairs = self.snapshots.compare(self.jobs.first_tree, self.snapshots.take())
            paths = sorted(
                (path for path in pairs if diffs.is_shown(*pairs[path])), key=lambda p: (p not in own, p)
            )
            return [
                diffs.net_change(
                    self.snapshots, path, *pairs[path], by_agent=path in own, sized=place < MAX_SIZED
                )
                for place, path in enumerate(paths)
            ]
        except (MiniagentError, OSError):
            return None

    def _standing(self) -> dict[str, Change]:
        steps = [step for job in self.jobs.all if job.done for step in job.steps]
        net = net_changes(self.snapshots, steps)
        return {
            path: change
            for path, change in net.items()
            if not change.repository and diffs.is_shown(change.before, change.after)
        }

    def _plan(self, direction: Direction, since: int) -> UndoPlan | Report | None:
        """A report, when nothing can be done for the job."""
        self._close_gap()
        job = self.next_job(direction, since)
        if job is None:
            return None
        try:
            if not self.snapshots.root.is_dir():
                raise MiniagentError(f"{self.snapshots.root} has been moved or removed")
            return make_plan(self.snapshots, job, direction)
        except MiniagentError as error:
            kept = [Aside(undo.kept_in).folder for undo in job.undos if undo.kept_in]
            return Report(direction, job.name, left={".": Left(str(error), kept[-1] if kept else None)})

    def _take(
        self, moment: Literal["before", "after", "recovered", "undo", "redo"], edited: str = ""
    ) -> Snapshot:
        now, error = time.time(), self._lasting_error
        if not error:
            try:
                self._prune_once()
                tree = self.snapshots.take(edited)
                git = "" if edited else self.snapshots.take_repositories()  # an edit cannot reach one
                self._error = ""
                return Snapshot(tree=tree, moment=moment, git=git, time=now, edited=edited)
            except (MiniagentError, OSError) as failure:
                error = str(failure)
                if isinstance(failure, TooMany):
                    self._lasting_error = error
        if not self._error:
            self.record(Notice(text=f"Undo is off: {error}"))
        self._error = error
        return Snapshot(tree="", moment=moment, time=now, edited=edited, error=error)

    def _close_gap(self) -> None:
        """Record an empty step, so that the trace shows what a background command may have done until now."""
        if self.jobs.gap_start:
            before = self._take("before")
            self.record(before)
            self.record(before.model_copy(update={"moment": "after", "background": tuple(self.background())}))

    def _prune_once(self) -> None:
        if not self._pruned:
            self._pruned = True
            with contextlib.suppress(MiniagentError, OSError):  # the next conversation tries again
                self.snapshots.prune()

    def _end_step(self, before: Snapshot, edited: str, taken_back: list[str]) -> None:
        background = tuple(self.background())  # first, since one may write and end during the snapshot
        after, notices = self._take("after", edited), []
        # A failure here must not cost the step its snapshot.
        with contextlib.suppress(MiniagentError, OSError):
            if not edited and not SnapshotPair(before, after).error:
                notices = self._guard_repositories(before.git, after.git, taken_back)
                after = self._take("after") if notices else after
            after = _with_left(
                after, others.by_other_sessions(self.snapshots, self._session, SnapshotPair(before, after))
            )
        if not edited:
            self._last_git = after.git
        self.record(after.model_copy(update={"background": background}))
        for text in notices:
            self.record(Notice(text=text))

    def _guard_repositories(self, before: str, after: str, taken_back: list[str]) -> list[str]:
        """Returns what the user must be told."""
        if before == after:
            return []
        changes, aside = dict(repository_changes(self.snapshots, before, after)), Aside.new()
        remaining = self.snapshots.repositories(after).values()
        notices = [
            f"The command removed the repository {name}. Undo brings it back"
            for name, entry in sorted(self.snapshots.repositories(before).items())
            if f"{name}/HEAD" in changes and not changes[f"{name}/HEAD"].after.id and entry not in remaining
        ]
        if taken := take_back_programs(self.snapshots, before, changes, aside):
            taken_back += taken
            notices.append(
                f"Git would later run {', '.join(taken)} unconfined, so that was taken back. "
                f"The command's version is in {aside.folder}"
            )
        return notices

    def _rescue_repositories(self) -> None:
        """One that is removed between steps, as by a background command, is no job's to undo."""
        state = self._last_git
        with contextlib.suppress(MiniagentError, OSError):
            for name, entry in self.snapshots.repositories(state).items():
                had_head = "HEAD" in trees.read_tree(self.snapshots.store, entry)
                if (
                    had_head
                    and self.snapshots.root.is_dir()
                    and not (self.snapshots.root / name / "HEAD").exists()
                ):
                    self._last_git = ""
                    copy = Aside.new().free_place(name)
                    self.snapshots.write_whole(entry, copy)
                    self.record(Notice(text=f"The repository {name} has gone. A copy of it is in {copy}"))


def _with_left(snapshot: Snapshot, left: dict[str, str]) -> Snapshot:
    """Made anew, so that names which are not UTF-8 are cleaned."""
    return Snapshot.model_validate(snapshot.model_dump() | {"left": left})
