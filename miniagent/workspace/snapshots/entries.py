"""What a snapshot says of one path, and telling whether the disk agrees."""

import contextlib
import hashlib
import os
import stat
from collections import deque
from collections.abc import Iterator
from enum import IntEnum
from itertools import islice
from typing import NamedTuple

MAX_FILE_BYTES = 32 * 2**20  # a larger file is watched, but not stored
MAX_FOLLOWED = 50_000  # entries of an unstored folder in which a change is noticed
SAMPLE_BYTES = 2**16

_UMASK = os.umask(0o022)  # it can only be read by setting it
os.umask(_UMASK)
USUAL_FOLDER_MODE = 0o777 & ~_UMASK


class FileKind(IntEnum):
    """As the high bits of a mode, the way git's trees have them."""

    ABSENT = 0
    FOLDER = 0o040000
    FILE = 0o100000
    LINK = 0o120000
    UNSTORED_FILE = 0o150000
    UNSTORED_FOLDER = 0o160000
    SHARD = 0o170000  # part of a very large folder's listing


class TreeEntry(NamedTuple):
    kind: FileKind
    mode: int = 0  # for a folder, 0 stands for the usual one
    id: str = ""  # of the contents, or a fingerprint of what is not stored

    @property
    def is_unstored(self) -> bool:
        return self.kind in (FileKind.UNSTORED_FILE, FileKind.UNSTORED_FOLDER)

    @property
    def is_folder(self) -> bool:
        return self.kind in (FileKind.FOLDER, FileKind.UNSTORED_FOLDER)


ABSENT = TreeEntry(FileKind.ABSENT)


def object_id(kind: str, data: bytes) -> str:
    """As git makes it, which made the snapshots of format 1."""
    return hashlib.sha1(f"{kind} {len(data)}\0".encode() + data).hexdigest()


def folder_mode(status: os.stat_result) -> int:
    mode = stat.S_IMODE(status.st_mode)
    return 0 if mode == USUAL_FOLDER_MODE else mode


def read_regular(path: str, limit: int = MAX_FILE_BYTES) -> bytes:
    """Never follows a link or waits on a pipe, should one have taken the file's place."""
    with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        return file.read(min(limit, os.fstat(file.fileno()).st_size)) or b""


def sample_id(path: str, size: int, extra: int = 0) -> str:
    """A large file's fingerprint, from its size and its two ends."""
    ends = b""
    with contextlib.suppress(OSError), open(path, "rb") as file:
        ends = file.read(SAMPLE_BYTES)
        file.seek(max(0, size - SAMPLE_BYTES))
        ends += file.read(SAMPLE_BYTES)
    return object_id(f"sample {size} {extra}", ends)


def unstored_file(path: str, status: os.stat_result) -> TreeEntry:
    fingerprint = sample_id(path, status.st_size, status.st_mtime_ns)
    return TreeEntry(FileKind.UNSTORED_FILE, stat.S_IMODE(status.st_mode), fingerprint)


def unstored_folder(path: str) -> TreeEntry:
    digest = hashlib.sha1()
    for name, status in islice(walk(path), MAX_FOLLOWED):
        facts = "" if stat.S_ISDIR(status.st_mode) else f"{status.st_size} {status.st_mtime_ns}"
        digest.update(os.fsencode(f"{name[len(path) :]}\0{status.st_mode} {facts}\0"))
    return TreeEntry(FileKind.UNSTORED_FOLDER, 0, digest.hexdigest())


def walk(top: str) -> Iterator[tuple[str, os.stat_result]]:
    """Everything under a folder but its caches, nearest first and in a fixed order."""
    pending = deque([top])
    while pending:
        folder = pending.popleft()
        for name in sorted(names_in(folder)):
            path = f"{folder}/{name}"
            try:
                status = os.lstat(path)
            except OSError:
                continue
            if not is_cache(name):
                yield path, status
                if stat.S_ISDIR(status.st_mode):
                    pending.append(path)


def names_in(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def is_cache(name: str) -> bool:
    """What tools make again by themselves, and is nobody's work."""
    return name in ("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".vite-temp", ".DS_Store")


def is_on_disk(entry: TreeEntry, path: str) -> bool:
    """Whether the path is now as the entry says. Of a stored folder, only the folder itself is looked at."""
    try:
        status = os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return entry == ABSENT
    except OSError:
        return False
    try:
        return entry == _look(path, status, entry.is_unstored)
    except OSError:
        return False


def _look(path: str, status: os.stat_result, unstored: bool) -> TreeEntry | None:
    mode = stat.S_IMODE(status.st_mode)
    if stat.S_ISLNK(status.st_mode):
        return TreeEntry(FileKind.LINK, 0, object_id("blob", os.fsencode(os.readlink(path))))
    if stat.S_ISDIR(status.st_mode):
        return unstored_folder(path) if unstored else TreeEntry(FileKind.FOLDER, folder_mode(status))
    if not stat.S_ISREG(status.st_mode):
        return None
    if unstored:
        return unstored_file(path, status)
    if status.st_size > MAX_FILE_BYTES:
        return TreeEntry(FileKind.FILE, mode, sample_id(path, status.st_size))
    return TreeEntry(FileKind.FILE, mode, object_id("blob", read_regular(path)))
