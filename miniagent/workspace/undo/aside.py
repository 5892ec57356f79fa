"""Where undo puts what it removes or overwrites: plain files, which are never pruned."""

import os
import secrets
import shutil
from datetime import datetime
from pathlib import Path

from miniagent.paths import data_folder, private_folder

SWAP_SECONDS = 5  # within which a stand-in is written, once its step has begun


class Aside:
    """One folder, made when the first thing is put in it."""

    def __init__(self, name: str) -> None:
        self.folder = data_folder() / "undone" / Path(name).name

    @classmethod
    def new(cls) -> "Aside":
        return cls(f"{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(3)}")

    @property
    def is_used(self) -> bool:
        return self.folder.exists()

    def place(self, path: str) -> Path:
        """A repository may lie above the workspace."""
        return self.folder.joinpath(*("_above" if part == ".." else part for part in path.split("/")))

    def move(self, source: Path, path: str) -> Path:
        """A rename where it can be, so that not even a write made this instant is lost."""
        target = self.free_place(path)
        shutil.move(source, target)
        return target

    def put_back(self, root: Path, moved_at: float) -> list[str]:
        """Return each file to its place. Names those that stay, because their place has a newer file."""
        left = []
        for kept in sorted(path for path in self.folder.rglob("*") if path.is_file()):
            name = kept.relative_to(self.folder)
            target = root / name
            is_stand_in = not os.path.lexists(target) or target.lstat().st_mtime < moved_at + SWAP_SECONDS
            if is_stand_in and target.parent.resolve() == target.parent and target.parent.is_dir():
                shutil.move(kept, target)
                target.touch()
            else:
                left.append(str(name))
        return left

    def copy(self, source: Path, path: str) -> None:
        shutil.copy2(source, self.free_place(path))

    def free_place(self, path: str) -> Path:
        target = self.place(path)
        private_folder(target.parent)
        while os.path.lexists(target):
            target = target.with_name(f"{target.name}~")
        return target
