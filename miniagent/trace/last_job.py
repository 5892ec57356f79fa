"""Finding the conversation that `undo`, `redo` or `diff` is about, among all that worked in a folder."""

import contextlib
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from miniagent.errors import MiniagentError
from miniagent.history.events import Event, Header
from miniagent.trace import catalog
from miniagent.trace.store import read_trace
from miniagent.workspace.reports import Direction
from miniagent.workspace.snapshots import was_renamed
from miniagent.workspace.undo import Changes


class Found(NamedTuple):
    trace: Path
    root: Path  # the workspace as it is named now
    former_root: Path
    time: float


class NotFound(MiniagentError):
    """No job can be named. The message says why."""


def find_last(here: Path, direction: Direction, *, mention_lost: bool = True) -> Found:
    """Jobs are ordered by their own times, since a trace is also written to by a later undo or question."""
    best = None
    for path, header in catalog.known():
        if best and path.stat().st_mtime < best.time:
            break
        root = _root_of(header, here)
        if root is None:
            continue
        found = Found(path, root, Path(header.workspace), 0.0)
        with reading(found) as changes:
            job = changes.next_job(direction)
        if job:
            found = found._replace(time=job.time or _created(header))
            best = found if best is None or found.time > best.time else best
    if direction == "undo" and mention_lost:
        _refuse_past_lost_trace(here, best)
    if best is None:
        raise NotFound(f"There is nothing to {direction} in {here}.{_moved_hint()}")
    return best


@contextlib.contextmanager
def reading(found: Found) -> Iterator[Changes]:
    """A trace's changes, with a step that is still open closed for now. The trace is not written to."""

    def record(event: Event) -> None:
        changes.apply(event)

    events = read_trace(found.trace).events
    changes = Changes(found.root, record, events, apart=[found.trace], former_root=found.former_root)
    with contextlib.closing(changes):
        changes.recover(tidy=False)
        yield changes


def _root_of(header: Header, here: Path) -> Path | None:
    """The run's workspace, if `here` is in it."""
    if header.task or not header.workspace:
        return None
    workspace = Path(header.workspace)
    if here.is_relative_to(workspace):
        return workspace
    if workspace.exists():
        return None
    return next((folder for folder in (here, *here.parents) if was_renamed(workspace, folder)), None)


def _created(header: Header) -> float:
    """Format 1 gave its jobs no times."""
    try:
        return datetime.fromisoformat(header.created).timestamp()
    except ValueError:
        return 0.0


def _refuse_past_lost_trace(here: Path, best: Found | None) -> None:
    """A trace kept in the workspace may have been removed by its own job. It is said once."""
    for link in catalog.own_traces().glob("*.link"):
        target = link.readlink()
        is_newer = best is None or link.lstat().st_mtime > best.time
        if is_newer and not target.exists() and target.is_relative_to(best.root if best else here):
            link.unlink()
            raise NotFound(f"The last job here cannot be undone, since its trace {target} is gone.")


def _moved_hint() -> str:
    for _, header in catalog.known():
        if header.workspace and not header.task:
            if Path(header.workspace).exists():
                break
            return f" The last job was in {header.workspace}, which is gone: if it was moved, move it back."
    return ""
