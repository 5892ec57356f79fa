"""A room is the folder in which a cell runs. It has one path on every machine, and one cell at a time."""

import contextlib
import io
import os
import stat
import tarfile
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock

from miniagent.errors import MiniagentError
from miniagent.task.prepare import remove
from miniagent.wire.chat import digest

WORK, CUT, TASK = "work", "cut", "task"
MAX_PACKED = 2**30


def room_for(*names: str) -> Path:
    # Not the system's temporary folder, which differs from one machine and shell to the next.
    return Path(f"/tmp/miniagent-{os.getuid()}") / digest(names)[:8]


@contextlib.contextmanager
def occupied(room: Path) -> Iterator[None]:
    """An empty room, which nothing of an earlier cell is left in and nothing of this one outlasts."""
    room.parent.mkdir(mode=0o700, exist_ok=True)
    status = room.parent.lstat()
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid() or status.st_mode & 0o022:
        raise MiniagentError(f"{room.parent} is not a private folder of this user: remove it")
    with FileLock(room.with_suffix(".lock")):
        remove(room)
        (room / CUT).mkdir(parents=True)
        try:
            yield
        finally:
            remove(room)


def pack(**folders: Path) -> bytes:
    data = io.BytesIO()

    def bounded(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
        if data.tell() > MAX_PACKED or member.size > 4 * MAX_PACKED:
            raise MiniagentError(f"the workspace is over the limit of {MAX_PACKED >> 30} GB, compressed")
        return None if member.isdev() else member

    with tarfile.open(fileobj=data, mode="w:gz", compresslevel=1) as archive:
        for name, folder in folders.items():
            archive.add(folder, name, filter=bounded)
    return data.getvalue()


def unpack(data: bytes, room: Path) -> None:
    with tarfile.open(fileobj=io.BytesIO(data)) as archive:
        # Not "data", which refuses a virtual environment's link to its interpreter.
        archive.extractall(room, filter="tar")
