"""Putting files back while a job goes on: for good after a harmful edit, or for one run of the check."""

import contextlib
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from miniagent.history.events import Notice
from miniagent.workspace.reports import Report
from miniagent.workspace.undo import Changes
from miniagent.workspace.undo.aside import Aside
from miniagent.workspace.undo.jobs import RecordedJob, SnapshotPair
from miniagent.workspace.undo.planning import UndoPlan, is_behind_link, make_plan
from miniagent.workspace.undo.restoring import Restorer


def plan_take_back(changes: Changes, steps: Sequence[SnapshotPair]) -> UndoPlan | None:
    """None unless all that the steps did can be put back."""
    plan = make_plan(changes.snapshots, RecordedJob(0, "", list(steps)), "undo")
    return plan if plan and plan.actions and not plan.left else None


def take_back(changes: Changes, plan: UndoPlan) -> Report:
    """It is a step of the job like any other, so undo and the diff see the job's net change."""
    with changes.track(None):
        return Restorer(changes.snapshots, plan).run()


@contextlib.contextmanager
def standing_in(changes: Changes, versions: Mapping[str, tuple[bytes, int] | None]) -> Iterator[None]:
    """For a while, each path holds other bytes with a mode, or nothing.

    The real files wait where undo keeps things, so not even a kill loses one.
    """
    root, aside = changes.snapshots.root, Aside.new()
    with contextlib.ExitStack() as swaps:
        for path, version in versions.items():
            if not is_behind_link(root, path):
                swaps.enter_context(_swapped(root, path, version, aside))
        yield
    if any(not path.is_dir() for path in aside.folder.rglob("*")):
        text = (
            f"A test was written to while its earlier version stood in for it. That text is in {aside.folder}"
        )
        changes.record(Notice(text=text))
    else:
        shutil.rmtree(aside.folder, ignore_errors=True)


@contextlib.contextmanager
def _swapped(root: Path, path: str, version: tuple[bytes, int] | None, aside: Aside) -> Iterator[None]:
    target = root / path
    missing_folders = [folder for folder in target.parents if not folder.exists()]
    real = aside.move(target, path) if os.path.lexists(target) else None
    try:
        if version:
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(version[0])
            target.chmod(version[1])
        yield
    finally:
        if version and target.is_file() and target.read_bytes() == version[0]:
            target.unlink()
        elif os.path.lexists(target):
            aside.move(target, path)
        if real:
            shutil.move(real, target)
            os.utime(target, follow_symlinks=False)  # or a build tool would keep what it made of the stand-in
        for folder in missing_folders:
            with contextlib.suppress(OSError):
                folder.rmdir()
