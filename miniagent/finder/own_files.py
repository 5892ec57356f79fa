"""Which files are the project's own. It needs no git, and follows no link."""

import contextlib
import os
import re
from collections import deque
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from miniagent.errors import MiniagentError
from miniagent.finder import git
from miniagent.secrets import is_key_file
from miniagent.workspace.repository import find_repository
from miniagent.workspace.snapshots.entries import read_regular
from miniagent.workspace.snapshots.leaving_out import DEPENDENCIES

MAX_ENTRIES = 100_000
MAX_FILE_BYTES = 2**20
_NOT_ENTERED = {*DEPENDENCIES, "__pycache__", "site-packages"}
# Pictures, translations, lock files and what a build makes. A notebook's lines are not its cells' lines.
_NEVER_SOURCE = (
    *(".png", ".jpg", ".gif", ".svg", ".pdf", ".po", ".mo", ".ipynb"),
    *(".lock", "-lock.json", "-lock.yaml", ".sum", ".min.js", ".min.css", ".map"),
)


class TooLarge(MiniagentError):
    """The folder is beyond what the finder is made for. The message is the reason."""


class _Rules(NamedTuple):
    """One ignore file."""

    folder: str  # with its last slash
    spec: GitIgnoreSpec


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
    looked_at = 0
    while waiting:
        folder, rules = waiting.popleft()
        entries = _entries_in(folder)
        looked_at += len(entries)
        if looked_at > MAX_ENTRIES:
            raise TooLarge(f"it holds over {MAX_ENTRIES:,} files and folders that are not ignored")
        if any(entry.name == ".gitignore" for entry in entries):
            rules += _rules_in(Path(folder, ".gitignore"), folder)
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
        return sorted(islice(entries, MAX_ENTRIES + 1), key=lambda entry: entry.name)
    return []


def _may_be_source(entry: os.DirEntry[str]) -> bool:
    if entry.name.lower().endswith(_NEVER_SOURCE) or is_key_file(entry.name):
        return False
    return entry.is_file(follow_symlinks=False) and entry.stat().st_size <= MAX_FILE_BYTES


def _rules_above(root: Path) -> tuple[_Rules, ...]:
    repository = find_repository(root)
    if repository is None:
        return ()
    files = [(file.resolve(), repository.top) for file in git.ignore_files(root)]
    above = [folder for folder in reversed(root.parents) if folder.is_relative_to(repository.top)]
    files += [(folder / ".gitignore", folder) for folder in above]
    rules = tuple(rules for file, folder in files for rules in _rules_in(file, str(folder)))
    # A project may lie in a folder that the repository around it ignores.
    return () if above and _is_ignored(f"{root}/", rules) else rules


def _rules_in(file: Path, folder: str) -> tuple[_Rules, ...]:
    try:
        lines = read_regular(str(file), MAX_FILE_BYTES).decode("utf-8-sig", errors="replace").splitlines()
    except OSError:
        return ()
    return (_Rules(os.path.join(folder, ""), GitIgnoreSpec.from_lines(filter(_is_a_pattern, lines))),)


def _is_a_pattern(line: str) -> bool:
    """Git too passes over a line that it cannot read."""
    try:
        GitIgnoreSpec.from_lines([line])
    except (ValueError, re.error):
        return False
    return True


def _is_ignored(path: str, rules: tuple[_Rules, ...]) -> bool:
    for own in reversed(rules):
        verdict = own.spec.check_file(path.removeprefix(own.folder)).include
        if verdict is not None:
            return verdict
    return False
