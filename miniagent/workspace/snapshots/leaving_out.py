"""Which folders are too costly to store: those that are both ignored and large."""

import contextlib
import re
import stat
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from miniagent.workspace.snapshots.entries import MAX_FILE_BYTES, read_regular, walk

MAX_ENTRIES, MAX_BYTES = 2000, 64 * 2**20  # of an ignored folder that is stored all the same
MAX_RULES_BYTES = 2**18
DEPENDENCIES = ("node_modules", ".venv", "venv", ".tox", ".nox")


class IgnoreFile(NamedTuple):
    """One .gitignore."""

    folder: str
    spec: GitIgnoreSpec


def rules_in(folder: str) -> tuple[IgnoreFile, ...]:
    with contextlib.suppress(OSError, ValueError, re.error):  # with no rules, more is stored
        text = read_regular(f"{folder}/.gitignore", MAX_RULES_BYTES).decode("utf-8-sig", errors="replace")
        return (IgnoreFile(folder, GitIgnoreSpec.from_lines(text.splitlines())),)
    return ()


def is_ignored(folder: str, rules: tuple[IgnoreFile, ...]) -> bool:
    if folder.rpartition("/")[2] in DEPENDENCIES:
        return True
    for own in reversed(rules):
        verdict = own.spec.check_file(f"{folder[len(own.folder) + 1 :]}/").include
        if verdict is not None:
            return verdict
    return False


def is_large(folder: str) -> bool:
    size = 0
    for count, (_, status) in enumerate(walk(folder), 1):
        if stat.S_ISREG(status.st_mode) and status.st_size <= MAX_FILE_BYTES:
            size += status.st_size
        if count > MAX_ENTRIES or size > MAX_BYTES:
            return True
    return False
