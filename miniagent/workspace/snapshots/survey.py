"""Bringing the stored picture of a folder up to date, looking at as little as possible."""

import contextlib
import os
import stat
import time
from collections.abc import Collection
from dataclasses import dataclass, field
from operator import attrgetter

from miniagent.errors import MiniagentError
from miniagent.workspace.files import DRAFT
from miniagent.workspace.snapshots import entries, leaving_out
from miniagent.workspace.snapshots.entries import ABSENT, MAX_FILE_BYTES, FileKind, TreeEntry
from miniagent.workspace.snapshots.store import Store
from miniagent.workspace.snapshots.trees import Listing

MAX_ENTRIES = 200_000  # looked at for one snapshot
MAX_DEPTH = 100  # a folder deeper than this is not stored
MAX_NEW_BYTES = 2**30  # stored by one snapshot. Past it, only small files are
SMALL_BYTES = 2**18
NOTES = ".miniagent-snapshot"  # a name at the top of each tree, for what the tree itself cannot say
# A file's times move in ticks, so one written in the last tick may change again and look the same.
_TICK_NS, _COARSE_TICK_NS = 20 * 10**6, 2 * 10**9
_STAMP = attrgetter("st_ino", "st_size", "st_mtime_ns", "st_ctime_ns", "st_mode")


class TooMany(MiniagentError):
    """The workspace is beyond what snapshots are made for."""


@dataclass(eq=False)
class SurveyedFolder:
    path: str
    inode: int
    parent: "SurveyedFolder | None" = None
    in_git: bool = False  # it is, or is inside, a repository's own folder
    ignored: bool = False  # it, or one above it
    depth: int = 0
    rules: tuple[leaving_out.IgnoreFile, ...] = ()
    listing: Listing = field(default_factory=Listing)
    children: dict[str, "SurveyedFolder"] = field(default_factory=dict)
    settled: dict[str, tuple[int, ...]] = field(default_factory=dict)  # each stored file's stamp, for scans
    unread: bool = True  # every name in it must be looked at
    stale: set[str] = field(default_factory=set)  # or only these

    def mark(self, name: str) -> None:
        folder: SurveyedFolder | None = self
        while folder:
            folder.stale.add(name)
            name, folder = os.path.basename(folder.path), folder.parent


def _is_settled(status: os.stat_result) -> bool:
    tick = _TICK_NS if status.st_ctime_ns % 10**9 else _COARSE_TICK_NS
    return status.st_ctime_ns + tick < time.time_ns()


def _unchanged(folder: SurveyedFolder) -> set[str]:
    """Nearly all of a scan's time is spent here, so it makes one short system call for each file."""
    if not folder.settled:
        return set()
    with contextlib.suppress(OSError):  # something went meanwhile, so each name gets the closer look
        descriptor = os.open(folder.path, os.O_RDONLY | os.O_DIRECTORY)
        try:
            return {
                name
                for name, stamp in folder.settled.items()
                if _STAMP(os.lstat(name, dir_fd=descriptor)) == stamp
            }
        finally:
            os.close(descriptor)
    return set()


class Survey:
    """Any failure leaves it out of step with the store, and it must then be thrown away."""

    def __init__(self, root: str, store: Store, apart: Collection[str]) -> None:
        """`apart` are paths that snapshots leave alone."""
        self.repositories: set[str] = set()  # every `.git` folder that has been met
        self._store, self._apart = store, {*apart, f"{root}/{NOTES}"}
        self._tops: dict[str, SurveyedFolder] = {}
        self._seen = {
            os.fsdecode(path): (signature, TreeEntry(FileKind(kind), mode, id))
            for path, signature, kind, mode, id in store.sql("SELECT * FROM seen")
        }
        self._root, self._scanning = root, True
        self._looked_at = self._new_bytes = 0

    def begin(self, edited: str) -> None:
        """Start a snapshot. Around an edit, only the `edited` file is worth looking at."""
        self._looked_at = self._new_bytes = 0
        self._scanning = not edited
        if edited and self._root in self._tops:
            folder, name = self._nearest(edited)
            folder.mark(name)

    def top(self, path: str, *, in_git: bool = False) -> SurveyedFolder:
        """A workspace or a repository's folder, up to date."""
        inode = os.stat(path).st_ino
        if path not in self._tops or self._tops[path].inode != inode:
            self._tops[path] = SurveyedFolder(path, inode, in_git=in_git)
        self._refresh(self._tops[path])
        return self._tops[path]

    def is_left_out(self, path: str) -> bool:
        """Whether a path from the root leads into a folder that is not stored."""
        folder, name = self._nearest(path)
        return (
            entries.is_cache(name)
            or folder.listing.entries.get(name, ABSENT).kind == FileKind.UNSTORED_FOLDER
        )

    def file(self, path: str) -> TreeEntry:
        """One file, wherever it is."""
        if not os.path.isfile(path):
            return ABSENT
        return self._file(path, os.lstat(path), in_git=False)

    def _nearest(self, path: str) -> tuple[SurveyedFolder, str]:
        """The deepest known folder on the way to a path, and the name in it that leads on."""
        folder, names = self._tops[self._root], path.split("/")
        while len(names) > 1 and names[0] in folder.children:
            folder = folder.children[names.pop(0)]
        return folder, names[0]

    def _refresh(self, folder: SurveyedFolder) -> None:
        names, folder.stale = folder.stale, set()
        if folder.unread or self._scanning:
            folder.unread = False
            names = set(entries.names_in(folder.path))
            # Not by asking for each: on a Mac, a name that has only changed its case still answers.
            for name in folder.listing.entries.keys() - names:
                folder.listing.put(name, ABSENT)
                folder.children.pop(name, None)
                folder.settled.pop(name, None)
            folder.rules = folder.parent.rules if folder.parent else ()
            if ".gitignore" in names and not folder.ignored:
                folder.rules += leaving_out.rules_in(folder.path)
            unchanged = _unchanged(folder)
            self._looked_at += len(unchanged)
            names -= unchanged
        elif ".gitignore" in names:
            folder.rules = (folder.parent.rules if folder.parent else ()) + leaving_out.rules_in(folder.path)
        self._looked_at += len(names)
        if self._looked_at > MAX_ENTRIES:
            raise TooMany(f"the folder holds over {MAX_ENTRIES:,} files that are not ignored")
        for name in names:
            folder.settled.pop(name, None)
            entry = self._examine(folder, name)
            folder.listing.put(name, entry)
            if entry.kind != FileKind.FOLDER:
                folder.children.pop(name, None)

    def _examine(self, folder: SurveyedFolder, name: str) -> TreeEntry:
        path = f"{folder.path}/{name}"
        if path in self._apart or entries.is_cache(name) or (name[0] == "." and DRAFT.fullmatch(name)):
            return ABSENT
        try:
            status = os.lstat(path)
            link = os.readlink(path) if stat.S_ISLNK(status.st_mode) else None
        except OSError:  # gone since it was listed
            return ABSENT
        if link is not None:
            return TreeEntry(FileKind.LINK, 0, self._store.add("blob", os.fsencode(link)))
        if stat.S_ISREG(status.st_mode):
            if status.st_nlink > 1 and not folder.in_git:
                folder.mark(name)  # an edit of its other name changes it too
            is_settled = _is_settled(status)  # asked before the file is read
            entry = self._file(path, status, in_git=folder.in_git)
            if is_settled and entry.kind == FileKind.FILE and status.st_nlink == 1:
                folder.settled[name] = _STAMP(status)
            return entry
        if not stat.S_ISDIR(status.st_mode):
            return ABSENT
        if name == ".git" and not folder.in_git:
            self.repositories.add(path)
            return ABSENT
        return self._subfolder(folder, name, status)

    def _subfolder(self, parent: SurveyedFolder, name: str, status: os.stat_result) -> TreeEntry:
        path, child = f"{parent.path}/{name}", parent.children.get(name)
        if child is None or child.inode != status.st_ino:
            # Decided once, so that a job cannot unprotect a folder by ignoring it.
            ignored = parent.ignored or (not parent.in_git and leaving_out.is_ignored(path, parent.rules))
            child = SurveyedFolder(path, status.st_ino, parent, parent.in_git, ignored, parent.depth + 1)
        was_unstored = parent.listing.entries.get(name, ABSENT).kind == FileKind.UNSTORED_FOLDER
        may_be_left_out = child.ignored and not parent.ignored
        if (
            (may_be_left_out and (was_unstored or leaving_out.is_large(path)))
            or child.depth > MAX_DEPTH
            or not os.access(path, os.R_OK | os.X_OK)
        ):
            return entries.unstored_folder(path)
        parent.children[name] = child
        self._refresh(child)
        return TreeEntry(FileKind.FOLDER, entries.folder_mode(status), child.listing.save(self._store))

    def _file(self, path: str, status: os.stat_result, *, in_git: bool) -> TreeEntry:
        signature = (
            f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_mode}"
        )
        known = self._seen.get(path)
        if known and known[0] == signature:
            return known[1]
        settled = _is_settled(status)
        entry = self._read(path, status, in_git=in_git)
        if settled and entry != ABSENT:
            self._seen[path] = (signature, entry)
            row = (os.fsencode(path), signature, int(entry.kind), entry.mode, entry.id)
            self._store.sql("REPLACE INTO seen VALUES (?, ?, ?, ?, ?)", *row)
        return entry

    def _read(self, path: str, status: os.stat_result, *, in_git: bool) -> TreeEntry:
        mode, size = stat.S_IMODE(status.st_mode), status.st_size
        limit = MAX_FILE_BYTES if self._new_bytes < MAX_NEW_BYTES else SMALL_BYTES
        if size > limit and not in_git:
            return entries.unstored_file(path, status)
        try:
            if size > MAX_FILE_BYTES:
                return TreeEntry(FileKind.FILE, mode, self._store.link(path, size))
            data = entries.read_regular(path)
        except (FileNotFoundError, IsADirectoryError):
            return ABSENT
        except PermissionError:
            return entries.unstored_file(path, status)
        self._new_bytes += size
        return TreeEntry(FileKind.FILE, mode, self._store.add("blob", data, compress=not in_git))
