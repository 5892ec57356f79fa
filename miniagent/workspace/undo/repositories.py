"""Which of a job's changes to a `.git` folder are taken back. Git's state goes back whole or not at all."""

import os
import re
import struct

from miniagent.workspace.snapshots import Snapshots
from miniagent.workspace.snapshots.entries import ABSENT, FileKind, TreeEntry
from miniagent.workspace.undo.jobs import Change

_OBJECTS = re.compile(r"(?:modules/.+/)?(?:lfs/)?objects(?:/|$)")
# What a fetch or an editor writes at any time, and what only serves the next git command.
_PASSING = re.compile(
    r"(?:.*/)?(?:FETCH_HEAD|ORIG_HEAD|COMMIT_EDITMSG|AUTO_MERGE|gc\.log|gc\.pid|info/refs|.*\.lock)"
    r"|(?:logs/)?refs/remotes/.*|fsmonitor--daemon.*"
)
_INDEX_ENTRY = struct.Struct(">24xI12x20sH")  # mode, object and flags, without what `git status` refreshes
_EXTENDED_FLAG = 0x4000


def inside(path: str, change: Change) -> str:
    return path[len(change.repository) + 1 :]


def is_object(path: str, change: Change) -> bool:
    return bool(_OBJECTS.match(inside(path, change)))


def loses_history(path: str, change: Change) -> bool:
    is_vital = is_object(path, change) or inside(path, change) == "HEAD"
    return is_vital and change.before.kind == FileKind.FILE and change.after == ABSENT


def matters(snapshots: Snapshots, path: str, change: Change) -> bool:
    """Whether a user would call it a change to the repository."""
    name, old, new = inside(path, change), change.before, change.after
    if {old.kind, new.kind} <= {FileKind.FOLDER, FileKind.ABSENT}:
        return False
    if is_object(path, change):
        return old != ABSENT and "objects/info/" not in name
    if os.path.basename(name) == "index" and not name.startswith(("refs/", "logs/")):
        return _staged(snapshots, old) != _staged(snapshots, new)
    return not _PASSING.fullmatch(name)


def why_left(snapshots: Snapshots, own: dict[str, Change], later: dict[str, Change]) -> str:
    """Why a repository's state must stay, given the changes to be reversed and those made since."""
    goes_whole = any(path == change.repository and change.before == ABSENT for path, change in own.items())
    for path, change in later.items():
        is_in_the_way = goes_whole or path in own or os.path.basename(path) in ("HEAD", "index")
        if is_in_the_way and not is_object(path, change) and matters(snapshots, path, change):
            return "git has been used there since"
    for path, change in own.items():
        if change.shared and matters(snapshots, path, change):
            return change.shared
        if _is_another_worktrees(snapshots, path, change):
            return "git was used in another worktree meanwhile"
    return ""


def _is_another_worktrees(snapshots: Snapshots, path: str, change: Change) -> bool:
    moved = change.before.kind == change.after.kind == FileKind.FILE
    log = re.fullmatch(r"(worktrees/[^/]+/)?logs/HEAD", inside(path, change))
    if not (moved and log and snapshots.git_folders):
        return False
    common, own = snapshots.git_folders
    folder = os.path.normpath(snapshots.root / change.repository)
    return folder == str(common) and common / (log[1] or "") != own


def _staged(snapshots: Snapshots, index: TreeEntry) -> object:
    """What an index stages. One of a version that is not read here stands for itself."""
    if index.kind != FileKind.FILE:
        return []
    data = snapshots.store.read(index.id)
    try:
        signature, version, count = struct.unpack_from(">4sII", data)
        if signature != b"DIRC" or version not in (2, 3):
            return data
        staged, position = [], 12
        for _ in range(count):
            mode, id, flags = _INDEX_ENTRY.unpack_from(data, position)
            start = position + _INDEX_ENTRY.size + (2 if flags & _EXTENDED_FLAG else 0)
            stop = data.index(b"\0", start)
            staged.append((mode, id, flags, data[start:stop]))
            position += (stop - position + 8) // 8 * 8  # padded with one to eight NULs
        return staged
    except (struct.error, ValueError):
        return data
