"""Putting files back while a job goes on: for good after a harmful edit, or for one run of the check."""

import contextlib
import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from miniagent.history.events import Notice
from miniagent.workspace.reports import Report
from miniagent.workspace.undo import Changes
from miniagent.workspace.undo.aside import Aside
from miniagent.workspace.undo.jobs import RecordedJob, SnapshotPair
from miniagent.workspace.undo.planning import UndoPlan, is_behind_link, make_plan
from miniagent.workspace.undo.restoring import Restorer

Versions = dict[str, tuple[bytes, int] | None]
"""The bytes and mode that each path had, or None when there was no such file."""


def plan_take_back(changes: Changes, steps: Sequence[SnapshotPair]) -> UndoPlan | None:
    """None unless all that the steps did can be put back."""
    plan = make_plan(changes.snapshots, RecordedJob(0, "", list(steps)), "undo")
    return plan if plan and plan.actions and not plan.left else None


def take_back(changes: Changes, plan: UndoPlan) -> Report:
    """It is a step of the job like any other, so undo and the diff see the job's net change."""
    with changes.track(None):
        return Restorer(changes.snapshots, plan).run()


@contextlib.contextmanager
def checking(changes: Changes, versions: Versions) -> Iterator[None]:
    """Surround one run of the check, during which `versions` stand in for the files of their names.

    The real files wait where undo keeps things, and `Changes.recover` brings them back after a kill.
    """
    root, aside = changes.snapshots.root, Aside.new()
    kept_in = aside.folder.name if versions else ""
    with changes.track(None, by_check=True, kept_in=kept_in), contextlib.ExitStack() as swaps:
        for path, version in versions.items():
            # Where a link or a file has taken its folder's place, the test is simply missing.
            is_blocked = any((root / folder).is_file() for folder in Path(path).parents)
            if not is_behind_link(root, path) and not is_blocked:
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
