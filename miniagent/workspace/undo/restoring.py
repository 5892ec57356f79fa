"""Carrying out a plan. Nothing is deleted or overwritten: it is moved aside, or the action fails."""

import contextlib
import os
import shutil
from pathlib import Path

from miniagent.errors import MiniagentError
from miniagent.workspace import files
from miniagent.workspace.reports import Left, Report
from miniagent.workspace.snapshots import Snapshots, entries
from miniagent.workspace.snapshots.entries import ABSENT, USUAL_FOLDER_MODE, FileKind, TreeEntry
from miniagent.workspace.undo.aside import Aside
from miniagent.workspace.undo.planning import Leaving, Restoration, UndoPlan, is_behind_link

OTHER_VERSIONS = "_not_restored"  # in the folder of what was set aside


def describe(plan: UndoPlan) -> Report:
    report = Report(plan.direction, plan.job.name, doubts=list(plan.doubts))
    parents = {os.path.dirname(path) for path in plan.actions}
    restored, removed = set[str](), set[str]()
    for path, action in plan.actions.items():
        goes = action.wanted == ABSENT
        entry = action.now if goes else action.wanted
        if action.repository:
            (removed if goes and path == action.repository else restored).add(f"{action.repository}/")
        elif entry.kind != FileKind.FOLDER or path not in parents:  # else its files speak for it
            (removed if goes else restored).add(f"{path}/" if entry.is_folder else path)
    report.restored, report.removed = sorted(restored), sorted(removed)
    report.left = {_shown(path, leaving): Left(leaving.why) for path, leaving in sorted(plan.left.items())}
    return report


def _shown(path: str, leaving: Leaving) -> str:
    return f"{path}/" if leaving.is_folder else path


class Restorer:
    def __init__(self, snapshots: Snapshots, plan: UndoPlan) -> None:
        self.aside = Aside.new()
        self.error = ""  # the first failure, after which the job can be tried again
        self._snapshots, self._plan = snapshots, plan
        self._moved: dict[
            TreeEntry, list[Path]
        ] = {}  # what is not stored, and may be wanted under another name

    def run(self) -> Report:
        plan = self._plan
        actions = sorted(plan.actions.items())
        folders = [
            (path, action)
            for path, action in actions
            if FileKind.FOLDER in (action.now.kind, action.wanted.kind)
        ]
        for path, action in folders:
            if action.now.kind == FileKind.FOLDER:
                self._set_mode(path, (action.now.mode or USUAL_FOLDER_MODE) | 0o700)
        for path, action in reversed(actions):
            if action.wanted == ABSENT:
                self._try(path, action)
        for path, action in actions:
            if action.wanted != ABSENT:
                self._try(path, action)
        for path, action in reversed(folders):
            final = action.wanted if path in plan.actions else action.now
            if final.kind == FileKind.FOLDER:
                self._set_mode(path, final.mode or USUAL_FOLDER_MODE)
        report = describe(plan)
        report.doubts, report.kept_in = [], self.aside.folder if self.aside.is_used else None
        for path, leaving in plan.left.items():
            report.left[_shown(path, leaving)] = Left(leaving.why, self._copy_of(path, leaving.wanted))
        return report

    def _try(self, path: str, action: Restoration) -> None:
        try:
            if is_behind_link(self._snapshots.root, path):
                raise MiniagentError("a link stands for its folder")
            self._do(path, Path(os.path.normpath(self._snapshots.root / path)), action)
        except (OSError, MiniagentError) as error:
            cause = getattr(error, "strerror", None) or str(error)
            self.error = self.error or cause
            del self._plan.actions[path]
            self._plan.left[path] = Leaving(cause, is_folder=action.wanted.is_folder)

    def _do(self, path: str, target: Path, action: Restoration) -> None:
        wanted = action.wanted
        if wanted.kind == FileKind.FOLDER:
            if action.now.kind != FileKind.FOLDER:
                self._clear(path, target, action.now)
            target.mkdir(parents=True, exist_ok=True)
        elif wanted == ABSENT:
            self._clear(path, target, action.now)
        elif wanted.is_unstored:
            if not action.source and not self._moved.get(wanted):
                raise MiniagentError("it could not be moved back from its new name")
            self._clear(path, target, action.now)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(action.source or self._moved[wanted].pop(), target)
        elif action.in_place and action.now.kind == FileKind.FILE and target.stat().st_nlink > 1:
            self.aside.copy(target, path)
            files.write_keeping_links(target, self._snapshots.store.read(wanted.id))
        else:
            self._replace(path, target, action)

    def _replace(self, path: str, target: Path, action: Restoration) -> None:
        """The new file is whole before the old one moves, so a full disk changes nothing."""
        draft = files.draft_beside(target)
        try:
            self._snapshots.write(action.wanted, draft)
            with contextlib.suppress(OSError):
                owner = target.lstat()
                if (owner.st_uid, owner.st_gid) != (draft.lstat().st_uid, draft.lstat().st_gid):
                    os.lchown(draft, owner.st_uid, owner.st_gid)
            self._clear(path, target, action.now)
            draft.rename(target)
        finally:
            with contextlib.suppress(OSError):
                draft.unlink()

    def _clear(self, path: str, target: Path, now: TreeEntry) -> None:
        if not os.path.lexists(target):
            return
        if now.kind == FileKind.FOLDER and not target.is_symlink():
            for name in filter(entries.is_cache, os.listdir(target)):
                self.aside.move(target / name, f"{path}/{name}")
            target.rmdir()
        elif now.is_unstored:
            self._moved.setdefault(now, []).append(self.aside.move(target, path))
        else:
            self.aside.move(target, path)

    def _set_mode(self, path: str, mode: int) -> None:
        target = self._snapshots.root / path
        if not is_behind_link(self._snapshots.root, path) and target.is_dir() and not target.is_symlink():
            with contextlib.suppress(OSError):  # another user's: the actions inside it will say so
                target.chmod(mode)

    def _copy_of(self, path: str, wanted: TreeEntry) -> Path | None:
        if not wanted.id or wanted.is_unstored:
            return None
        try:
            copy = self.aside.free_place(f"{OTHER_VERSIONS}/{path}")
            if wanted.kind == FileKind.FOLDER:
                self._snapshots.write_whole(wanted, copy)
            else:
                self._snapshots.write(wanted, copy)
        except (OSError, MiniagentError):  # it is still in the snapshots
            return None
        return copy
