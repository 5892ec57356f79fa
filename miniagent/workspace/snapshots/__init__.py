"""A workspace's states, kept in the data folder. Neither git nor a repository is needed."""

import contextlib
import hashlib
import json
import os
import shutil
import time
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from miniagent.history.messages import Json
from miniagent.paths import data_folder
from miniagent.workspace.snapshots import pruning, trees
from miniagent.workspace.snapshots.entries import ABSENT, FileKind, TreeEntry
from miniagent.workspace.snapshots.store import Store
from miniagent.workspace.snapshots.survey import NOTES, Survey
from miniagent.workspace.snapshots.trees import Pair

MAX_MARKS = 100
# Format 1 kept these in the notes. They stay, empty, so that a plain workspace has the hash that it had.
_NO_NOTES: Json = {"absent": [], "modes": {}, "skipped": []}


class Tree(NamedTuple):
    files: dict[str, TreeEntry]  # stored folders too
    skipped: list[str]  # what is not stored. A folder's name ends in a slash

    def covers(self, path: str) -> bool:
        """Whether a path's absence from `files` means that it did not exist."""
        return path in self.files or not any(
            path == name.rstrip("/") or (name.endswith("/") and path.startswith(name))
            for name in self.skipped
        )


def store_of(root: Path) -> Path:
    return pruning.all_stores() / hashlib.sha256(os.fsencode(os.path.realpath(root))).hexdigest()[:16]


def was_renamed(former_root: Path, folder: Path) -> bool:
    """Whether the folder is the workspace that had that name."""
    try:
        marks = json.loads((store_of(former_root) / pruning.USED).read_text())
        return not former_root.exists() and not set(marks).isdisjoint(_marks(folder))
    except (OSError, ValueError):
        return False


def _marks(folder: Path) -> list[str]:
    """They survive a rename. The folder's own inode is not enough, since a new folder may be given it."""
    own = folder.stat().st_ino
    with os.scandir(folder) as found:
        return [f"{own} {entry.inode()} {entry.name}" for entry in islice(found, MAX_MARKS)]


def git_folders(root: Path) -> tuple[Path, Path] | None:
    """The folder of the repository that `root` is in, and that of its worktree, which is often the same."""
    for folder in (root, *root.parents):
        marker = folder / ".git"
        if os.path.isdir(marker):
            return marker.resolve(), marker.resolve()
        with contextlib.suppress(OSError, ValueError):
            own = (folder / marker.read_text().removeprefix("gitdir:").strip()).resolve()
            if (own / "commondir").is_file():
                return (own / (own / "commondir").read_text().strip()).resolve(), own
            return (own, own) if (own / "HEAD").is_file() else None
    return None


class Snapshots:
    def __init__(self, root: Path, *, apart: Sequence[Path] = (), former_root: Path | None = None) -> None:
        """Snapshots leave `apart` alone. `former_root` is the workspace's name when they were taken."""
        self.root = Path(os.path.realpath(root))
        self.folder = store_of(former_root or root)
        self.store = Store(self.folder)
        self._apart = {os.path.realpath(path) for path in (data_folder(), *apart)}
        self._survey: Survey | None = None
        self._swept = 0.0
        # Found once, so that a command cannot choose what is stored by rewriting a `.git` file.
        self.git_folders = git_folders(self.root)

    def take(self, edited: str = "") -> str:
        """Store the workspace as it is. The `edited` file is stored even in a folder that is not."""
        with self._surveying(edited) as survey:
            listing = survey.top(str(self.root)).listing
            notes = dict(_NO_NOTES)
            if edited and survey.is_left_out(edited):
                notes["inside"] = {edited: survey.file(str(self.root / edited))}
            written = json.dumps(notes, sort_keys=True).encode()
            listing.put(NOTES, TreeEntry(FileKind.FILE, 0o644, self.store.add("blob", written)))
            return self._keep(listing.save(self.store))

    def take_repositories(self) -> str:
        """Store the folders of the repositories that the last `take` met, and of the one around it."""
        with self._surveying() as survey:
            found = {*survey.repositories, *([str(self.git_folders[0])] if self.git_folders else [])}
            tops = {}
            for path in found:
                if os.path.isdir(path) and os.path.realpath(path) == path:
                    id = survey.top(path, in_git=True).listing.save(self.store)
                    tops[os.path.relpath(path, self.root)] = TreeEntry(FileKind.FOLDER, 0, id)
            return self._keep(trees.write_tree(self.store, tops)) if tops else ""

    def repositories(self, state: str) -> dict[str, TreeEntry]:
        """Each repository's folder in what `take_repositories` gave, by its path from the workspace."""
        return trees.read_rows(self.store, state) if state else {}

    def compare(self, before: str, after: str) -> dict[str, Pair]:
        if before == after:
            return {}
        old, new = self._notes(before), self._notes(after)
        if any(notes[key] for notes in (old, new) for key in _NO_NOTES):
            return _compare_whole(self.tree(before), self.tree(after))
        changes = dict(trees.compare(self.store, _top(before), _top(after)))
        changes.pop(NOTES, None)
        for path in old.get("inside", {}).keys() & new.get("inside", {}).keys():
            changes[path] = (_entry(*old["inside"][path]), _entry(*new["inside"][path]))
        return changes

    def tree(self, name: str) -> Tree:
        """Every path of a snapshot."""
        notes = self._notes(name)
        tree = Tree(dict.fromkeys(notes["absent"], ABSENT), list(notes["skipped"]))
        for path, (_, entry) in trees.compare(self.store, ABSENT, _top(name)):
            if entry.is_unstored:
                tree.skipped.append(f"{path}/" if entry.is_folder else path)
            elif path != NOTES:
                tree.files[path] = entry._replace(mode=notes["modes"].get(path, entry.mode))
        return tree

    def write(self, entry: TreeEntry, target: Path) -> None:
        """Make a stored file or link, or an empty folder, at a path where nothing is."""
        target.parent.mkdir(parents=True, exist_ok=True)
        if entry.kind == FileKind.FOLDER:
            target.mkdir(exist_ok=True)
        elif entry.kind == FileKind.LINK:
            target.symlink_to(os.fsdecode(self.store.read(entry.id)))
        elif entry.kind == FileKind.FILE:
            with self.store.open(entry.id) as source:
                target.touch(mode=0o600, exist_ok=False)
                with target.open("wb") as file:
                    shutil.copyfileobj(source, file)
            target.chmod(entry.mode)

    def write_whole(self, entry: TreeEntry, target: Path) -> None:
        """As `write`, with all that a folder holds."""
        for path, (_, inner) in sorted(trees.compare(self.store, ABSENT, entry, ".")):
            self.write(inner, target / path)

    def export(self, name: str, folder: Path) -> None:
        """Write a snapshot's files into an empty folder."""
        for path, entry in sorted(self.tree(name).files.items()):
            self.write(entry, folder / path)

    def prune(self) -> None:
        self._connect()
        pruning.prune_unused(self.root)
        pruning.prune_snapshots(self.store)

    def close(self) -> None:
        if self._survey:
            self._note_use()
        self._forget()
        self.store.close()

    def _connect(self) -> None:
        if self.store.reconnect():
            self._forget()
            self._note_use()

    def _note_use(self) -> None:
        with contextlib.suppress(OSError):
            (self.folder / pruning.USED).write_text(json.dumps(_marks(self.root)))

    def _forget(self) -> None:
        self._survey = None

    @contextlib.contextmanager
    def _surveying(self, edited: str = "") -> Iterator[Survey]:
        self._connect()
        try:
            with self.store.transaction():
                if self.store.fact("swept") != self._swept:
                    self._swept = self.store.fact("swept")
                    self._forget()
                self._survey = self._survey or Survey(str(self.root), self.store, self._apart)
                self._survey.begin(edited)
                yield self._survey
        except BaseException:
            self._forget()
            raise

    def _keep(self, id: str) -> str:
        self.store.sql("REPLACE INTO roots VALUES (?, ?)", id, time.time())
        return id

    def _notes(self, name: str) -> Json:
        rows = trees.read_rows(self.store, name)
        if NOTES not in rows:
            rows = trees.read_rows(self.store, rows[str(trees.shard_of(NOTES))].id)
        notes: Json = json.loads(self.store.read(rows[NOTES].id))
        return notes


def _top(name: str) -> TreeEntry:
    return TreeEntry(FileKind.FOLDER, 0, name)


def _entry(kind: int, mode: int, id: str) -> TreeEntry:
    return TreeEntry(FileKind(kind), mode, id)


def _compare_whole(before: Tree, after: Tree) -> dict[str, Pair]:
    changes = {}
    for path in before.files.keys() | after.files.keys():
        old, new = before.files.get(path, ABSENT), after.files.get(path, ABSENT)
        if old != new and before.covers(path) and after.covers(path):
            changes[path] = (old, new)
    return changes
