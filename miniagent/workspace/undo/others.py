"""Telling a step's changes from those that somebody else made while it was open."""

import contextlib
import os
import subprocess
import threading
from collections.abc import Iterator
from pathlib import Path

from miniagent.history.events import Snapshot
from miniagent.workspace.snapshots import Snapshots
from miniagent.workspace.snapshots.entries import FileKind
from miniagent.workspace.undo.jobs import NOT_THE_JOBS, SnapshotPair, step_changes

PULSE_SECONDS = 0.1


def by_other_sessions(snapshots: Snapshots, session: str, step: SnapshotPair) -> dict[str, str]:
    """A change that two sessions' steps both saw belongs to the one that ended first. Logs this step too."""
    store, (before, after) = snapshots.store, step
    if (before.tree, before.git) == (after.tree, after.git):
        return {}
    rows = store.sql("SELECT before, after FROM steps WHERE session != ? AND time > ?", session, before.time)
    own_row = (session, after.time, before.model_dump_json(), after.model_dump_json())
    store.sql("INSERT INTO steps VALUES (?, ?, ?, ?)", *own_row)
    if not rows or before.edited:
        return {}
    own, left = dict(step_changes(snapshots, step)), {}
    for row in rows:
        for path, theirs in step_changes(snapshots, SnapshotPair(*map(Snapshot.model_validate_json, row))):
            if path in own:
                left[path] = (
                    NOT_THE_JOBS if own[path].after == theirs.after else "another session changed it too"
                )
    return left


@contextlib.contextmanager
def pulse(snapshots: Snapshots, before: Snapshot) -> Iterator[None]:
    """Keep a file's time at the last moment when miniagent lived, for as long as a step is open."""
    path, done = _pulse_file(snapshots, before), threading.Event()

    def beat() -> None:
        with contextlib.suppress(OSError):
            while not done.wait(PULSE_SECONDS):
                os.utime(path)

    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):  # with no pulse, all of a killed step's changes are left
            path.touch()
            stack.callback(path.unlink, missing_ok=True)
            # This shell marks the very moment of a kill, when its input closes. The beat is for a power cut.
            witness = subprocess.Popen(
                ["/bin/sh", "-c", 'read _; echo >> "$0"', path],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
            stack.enter_context(witness)
            stack.callback(witness.kill)
            threading.Thread(target=beat, daemon=True).start()
            stack.callback(done.set)
        yield


def after_the_kill(snapshots: Snapshots, step: SnapshotPair) -> dict[str, str]:
    """The paths that changed later than the pulse. A removal has no time, so it counts as the job's."""
    try:
        killed_ns = _pulse_file(snapshots, step.before).stat().st_mtime_ns
    except OSError:
        killed_ns = 0
    left = {}
    for path, change in step_changes(snapshots, step):
        with contextlib.suppress(OSError):
            if (snapshots.root / path).lstat().st_ctime_ns >= killed_ns:
                is_folder = change.after.kind == FileKind.FOLDER
                left[path] = NOT_THE_JOBS if is_folder else "it changed after the job was killed"
    return left


def _pulse_file(snapshots: Snapshots, before: Snapshot) -> Path:
    return snapshots.folder / ("pulse" if before.time is None else f"pulse-{before.time}")
