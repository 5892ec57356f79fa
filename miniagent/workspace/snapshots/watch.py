"""Linux's inotify, which says what has changed so that nothing else need be looked at."""

import ctypes
import os
import re
import struct
import sys
import weakref
from collections.abc import Iterator
from pathlib import Path

# Modify, attrib, close_write, moved_from, moved_to, create, delete, delete_self and move_self.
_EVENTS = 0x2 | 0x4 | 0x8 | 0x40 | 0x80 | 0x100 | 0x200 | 0x400 | 0x800
_OVERFLOW = 0x4000
_HEADER = struct.Struct("iIII")
# On a network or shared mount, changes made from elsewhere raise no event.
_LOCAL = ("ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "bcachefs", "tmpfs", "overlay")


class Overflow(Exception):
    """Events were lost."""


class FolderWatcher:
    """An event is queued before the call that caused it returns, so none is ever still on its way."""

    def __init__(self, root: str) -> None:
        self.works = False
        if sys.platform != "linux" or not _is_local(root):
            return
        self._libc = ctypes.CDLL(None, use_errno=True)
        self._descriptor = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        if self._descriptor >= 0:
            self._release = weakref.finalize(self, os.close, self._descriptor)
            self.works = True

    def add(self, folder: str) -> int | None:
        """The number that the folder's events will carry."""
        if not self.works:
            return None
        number: int = self._libc.inotify_add_watch(self._descriptor, os.fsencode(folder), _EVENTS)
        if number < 0 and os.access(folder, os.R_OK):  # the system's limit: leave the rest to other programs
            self.close()
        return number if number >= 0 else None

    def events(self) -> Iterator[tuple[int, str]]:
        """Each with a folder's number and a name in it, which is "" for the folder itself."""
        while self.works:
            try:
                data = os.read(self._descriptor, 2**20)
            except BlockingIOError:
                return
            position = 0
            while position < len(data):
                number, mask, _, length = _HEADER.unpack_from(data, position)
                position += _HEADER.size + length
                if mask & _OVERFLOW:
                    raise Overflow
                yield number, os.fsdecode(data[position - length : position].rstrip(b"\0"))
            if len(data) < 2**19:  # it has caught up, and a busy writer must not keep it here
                return

    def close(self) -> None:
        if self.works:
            self.works = False
            self._release()


def _is_local(root: str) -> bool:
    """Whether the root's own file system, and each one mounted under it, is on this machine."""
    try:
        lines = os.fsdecode(Path("/proc/self/mounts").read_bytes()).splitlines()
    except OSError:
        return False
    kinds = {}
    for line in lines:
        _, place, kind, *_ = line.split(" ")
        kinds[Path(re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), place))] = kind
    own = next((kinds[folder] for folder in (Path(root), *Path(root).parents) if folder in kinds), "")
    under = [kind for place, kind in kinds.items() if place.is_relative_to(root)]
    return all(kind in _LOCAL for kind in (own, *under))
