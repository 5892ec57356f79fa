"""The git repository around a folder, found without running git."""

import os
from pathlib import Path
from typing import NamedTuple

from miniagent.paths import data_folder

MAX_POINTER_BYTES = 4096


class Repository(NamedTuple):
    top: Path
    git_folders: tuple[Path, ...]  # where git writes: for a linked worktree, its own and the common one

    def controls(self) -> list[Path]:
        """What chooses the programs that git runs the next time the user, unconfined, types a command."""
        folders = [*self.git_folders]
        folders += [module for folder in self.git_folders for module in folder.glob("modules/*")]
        paths = [folder / name for folder in folders for name in ("hooks", "config", "config.worktree")]
        if (self.top / ".git").is_file():
            paths.append(self.top / ".git")
        return [path.resolve() for path in paths if path.exists()]


def find_repository(folder: Path) -> Repository | None:
    """Neither a home folder that is kept in git nor one around a task's copy is the project."""
    ceilings = {Path.home().resolve(), data_folder().resolve()}
    for top in (folder, *folder.parents):
        if top != folder and top in ceilings:
            return None
        if os.path.isfile(top / ".git" / "HEAD"):
            return Repository(top, ((top / ".git").resolve(),))
        if os.path.isfile(top / ".git"):
            return Repository(top, _linked_folders(top))
    return None


def _linked_folders(top: Path) -> tuple[Path, ...]:
    """A `.git` file can name any repository, so it counts only for a worktree or a submodule of that one."""
    own = _pointed_at(top / ".git")
    if own is None or not os.path.isfile(own / "HEAD"):
        return ()
    common = _pointed_at(own / "commondir")
    if common and own.is_relative_to(common) and _pointed_at(own / "gitdir") == top / ".git":
        return (common, own)
    outer = find_repository(top.parent)
    if outer and any(own.is_relative_to(folder) for folder in outer.git_folders):
        return (own,)
    return ()


def _pointed_at(file: Path) -> Path | None:
    if not os.path.isfile(file):
        return None
    with file.open("rb") as opened:
        text = os.fsdecode(opened.read(MAX_POINTER_BYTES)).removeprefix("gitdir:").strip()
    return None if "\0" in text else Path(os.path.realpath(file.parent / text))
