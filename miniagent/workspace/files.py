"""Finding files, changing one so that it is never seen half written, and showing the change."""

import contextlib
import difflib
import os
import re
import secrets
import shutil
from pathlib import Path

from miniagent.text.lines import shared_ends

DRAFT = re.compile(r"\.miniagent-[0-9a-f]{8}\.tmp")
CONTEXT_LINES = 2
LONG_LINE = 1000  # characters, beyond which a diff shows only the changed part of a line
CONTEXT_CHARACTERS = 60


def draft_beside(path: Path) -> Path:
    return path.with_name(f".miniagent-{secrets.token_hex(4)}.tmp")


def write_atomically(path: Path, data: bytes, mode: int | None = None) -> None:
    """Keeps the file's owner and, unless `mode` is given, its mode."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = draft_beside(path)
    earlier = path.stat() if path.is_file() and not path.is_symlink() else None
    if earlier and mode is None:
        mode = earlier.st_mode & 0o7777
    try:
        descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666 if mode is None else 0o600)
        with open(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if earlier:
            with contextlib.suppress(PermissionError):
                os.chown(draft, earlier.st_uid, earlier.st_gid)
        if mode is not None:
            draft.chmod(mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_keeping_links(path: Path, data: bytes) -> None:
    """A rename would part a file from its other names, so a hard-linked one is written in place."""
    if not path.is_file() or path.stat().st_nlink == 1:
        write_atomically(path, data)
        return
    size = path.stat().st_size
    try:
        with path.open("ab") as file:  # growing comes first, so that a full disk stops it before any harm
            file.write(data[size:])
    except OSError:
        os.truncate(path, size)
        raise
    with path.open("r+b") as file:
        file.write(data)
        file.truncate()
        os.fsync(file.fileno())


def remove(path: Path) -> None:
    """Delete a file, link or tree, read-only folders included."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    path.chmod(0o700)
    for parent, folders, _ in os.walk(path):
        for folder in (Path(parent, name) for name in folders):
            if not folder.is_symlink():
                folder.chmod(0o700)
    shutil.rmtree(path)


def diff(name: str, before: str, after: str) -> str:
    """A unified diff of one change. Only the changed stretch is compared, so a large file costs little."""
    old, new = _lines(before), _lines(after)
    head, tail = shared_ends(old, new)
    head, tail = max(0, head - CONTEXT_LINES), max(0, tail - CONTEXT_LINES)
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    lines = list(difflib.unified_diff(old, new, lineterm="", n=len(old)))
    return "\n".join([f"@@ {name}, line {head + 1} @@", *shorten_long_lines(lines[3:])])


def shorten_long_lines(lines: list[str]) -> list[str]:
    """A diff's lines, with what is unchanged in the long ones left out."""
    if all(len(line) <= LONG_LINE for line in lines):
        return lines
    shown: list[str] = []
    start = 0
    while start < len(lines):
        stop = start
        while stop < len(lines) and lines[stop].startswith(("-", "+")):
            stop += 1
        if stop == start:
            shown.append(_abridged(lines[start], LONG_LINE, len(lines[start])))
        shown += _changed_part(lines[start:stop])
        start = max(stop, start + 1)
    return shown


def _changed_part(run: list[str]) -> list[str]:
    """A run of removed and added lines, without the start and the end that the two sides share."""
    old = [line for line in run if line.startswith("-")]
    new = [line for line in run if line.startswith("+")]
    if old and new:
        head, tail = shared_ends("\n".join(line[1:] for line in old), "\n".join(line[1:] for line in new))
        for side in (old, new):
            if len(side[-1]) > LONG_LINE:
                kept = max(1, len(side[-1]) - tail) + CONTEXT_CHARACTERS
                side[-1] = _abridged(side[-1], kept, len(side[-1]))
            if head > LONG_LINE // 2:
                side[0] = _abridged(side[0], 1, head - CONTEXT_CHARACTERS)
    return [_abridged(line, LONG_LINE * 4, len(line) - LONG_LINE) for line in (*old, *new)]


def _abridged(line: str, start: int, stop: int) -> str:
    stop = min(stop, len(line))
    if stop - start < CONTEXT_CHARACTERS:
        return line
    return f"{line[:start]}[… {stop - start:,} characters …]{line[stop:]}"


def _lines(text: str) -> list[str]:
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []
