"""Naming what a command meant to write, where its first try was a temporary file with a random name."""

import contextlib
import os
import re

from miniagent.workspace.keeper.seccomp import Paused

# The argument that shows how a temporary file or folder is made, its bits that matter, and their value.
_TEMPORARY = {
    "open": (1, os.O_EXCL, os.O_EXCL),
    "openat": (2, os.O_EXCL, os.O_EXCL),
    "mkdir": (1, 0o777, 0o700),
    "mkdirat": (2, 0o777, 0o700),
}
_EDITS_IN_PLACE = re.compile(r"g?sed|perl[\d.]*|ruby[\d.]*")
_IN_PLACE = re.compile(r"-[A-Za-z0-9]*i.*|--in-place.*")


def change_meant(call: Paused, path: str) -> list[str]:
    """`remove`, `move` or `write`, and then the files."""
    if call.name.startswith(("unlink", "rmdir")):
        return ["remove", path]
    return ["move", path] if call.name.startswith("rename") else ["write", *_files_meant(call, path)]


def _files_meant(call: Paused, path: str) -> list[str]:
    """Real paths. One that ends in a slash is a folder, in which some file was to be made."""
    process, folder = f"/proc/{call.pid}", os.path.dirname(path)
    if call.name not in _TEMPORARY:
        return [path]
    position, bits, value = _TEMPORARY[call.name]
    if call.arguments[position] & bits != value or os.path.lexists(path):
        return [path]
    with contextlib.suppress(OSError):  # the try must be reported, even if no more can be learnt of it
        return _named_by(process, path) or [os.path.join(folder, "")]
    return [path]


def _named_by(process: str, path: str) -> list[str]:
    with open(f"{process}/cmdline", "rb") as file:
        program, *words = os.fsdecode(file.read()).split("\0")
    if os.path.basename(path) in map(os.path.basename, words):
        return [path]
    if _EDITS_IN_PLACE.fullmatch(os.path.basename(program)) and any(map(_IN_PLACE.fullmatch, words)):
        # It has the first of its files open, and the others follow that among its words.
        named = [os.path.realpath(f"{process}/cwd/{word}" if word[:1] != "/" else word) for word in words]
        files, opened = [name for name in named if os.path.isfile(name)], _newest_open_file(process)
        if opened in files:
            return files[files.index(opened) :]
    return []


def _newest_open_file(process: str) -> str:
    for number in sorted(os.listdir(f"{process}/fd"), key=int, reverse=True):
        with contextlib.suppress(OSError):
            if os.path.isfile(name := os.readlink(f"{process}/fd/{number}")):
                return name
    return ""
