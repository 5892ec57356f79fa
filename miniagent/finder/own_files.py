"""Which files are the project's own. It needs no git, and follows no link."""

import contextlib
import os
from collections import deque
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from miniagent.secrets import is_key_file
from miniagent.workspace.repository import find_repository
from miniagent.workspace.snapshots.leaving_out import DEPENDENCIES, IgnoreFile, rules_in

MAX_FILE_BYTES = 2**20
_NOT_ENTERED = {*DEPENDENCIES, "__pycache__", "site-packages"}


class Stamp(NamedTuple):
    """While these stay the same, so does a file."""

    size: int
    modified_ns: int
    changed_ns: int


def stamp_of(status: os.stat_result) -> Stamp:
    return Stamp(status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def own_files(root: Path, hidden: Collection[str]) -> Iterator[tuple[str, Stamp]]:
    """Paths from the root, those nearest the top first."""
    waiting = deque([(str(root), _rules_above(root))])
    start = len(os.path.join(root, ""))
    while waiting:
        folder, rules = waiting.popleft()
        entries = _entries_in(folder)
        if any(entry.name == ".gitignore" for entry in entries):
            rules += rules_in(folder)
        for entry in entries:
            if entry.name.startswith(".") or not entry.name.isprintable() or entry.path in hidden:
                continue
            with contextlib.suppress(OSError):  # it has gone since it was listed
                if entry.is_dir(follow_symlinks=False):
                    if entry.name not in _NOT_ENTERED and not _is_ignored(f"{entry.path}/", rules):
                        waiting.append((entry.path, rules))
                elif _may_be_source(entry) and not _is_ignored(entry.path, rules):
                    yield entry.path[start:], stamp_of(entry.stat())


def _entries_in(folder: str) -> list[os.DirEntry[str]]:
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        return sorted(entries, key=lambda entry: entry.name)
    return []


def _may_be_source(entry: os.DirEntry[str]) -> bool:
    is_plain = entry.is_file(follow_symlinks=False) and not is_key_file(entry.name)
    return is_plain and entry.stat().st_size <= MAX_FILE_BYTES


def _rules_above(root: Path) -> tuple[IgnoreFile, ...]:
    repository = find_repository(root)
    above = [folder for folder in root.parents if repository and folder.is_relative_to(repository.top)]
    return tuple(rules for folder in reversed(above) for rules in rules_in(str(folder)))


def _is_ignored(path: str, rules: tuple[IgnoreFile, ...]) -> bool:
    for own in reversed(rules):
        verdict = own.spec.check_file(path[len(own.folder) + 1 :]).include
        if verdict is not None:
            return verdict
    return False
