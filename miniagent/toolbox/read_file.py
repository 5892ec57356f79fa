"""read_file: a window of a file's lines, in bounded memory whatever the file."""

from pathlib import Path
from typing import BinaryIO

from miniagent.history.messages import Result
from miniagent.toolbox.access import Access
from miniagent.toolbox.schema import MAX_OUTPUT, Output, ToolError

MAX_BYTES = 256 * 2**20


def check_text(path: Path, shown: str, limit: int) -> None:
    if not path.is_file():
        what = "is a folder: list it with bash" if path.is_dir() else "is not a regular file"
        raise ToolError(f"{shown} {what if path.exists() else 'does not exist'}")
    if (size := path.stat().st_size) > limit:
        raise ToolError(f"{shown} has {size:,} bytes, over this tool's limit of {limit:,}: use bash")
    with path.open("rb") as file:
        if b"\0" in file.read(8192):
            raise ToolError(f"{shown} is binary or UTF-16 ({size:,} bytes): inspect it with bash")


def read_file(access: Access, path: str, offset: int = 1, limit: int = 0) -> Output:
    """Lines from `offset`, at most `limit` of them."""
    target, room = access.resolve(path, write=False), MAX_OUTPUT - 200
    check_text(target, path, MAX_BYTES)
    first, lines, total, note = max(1, offset), list[str](), 0, ""
    with target.open("rb") as file:
        while (limit <= 0 or len(lines) < limit) and not note and (raw := _line(file, 4 * room)):
            total += 1
            if total < first:
                continue
            line = raw.decode("utf-8-sig", errors="replace").removesuffix("\n").removesuffix("\r")
            if len(line) > room and lines:
                break
            if len(line) > room:
                line, note = line[:room], f"[line {total} is cut here: see the rest with cut -c or grep -o]\n"
            lines.append(line)
            room = max(1, room - len(line) - 1)
        ended = True
        while chunk := file.read(2**20):
            total, ended = total + chunk.count(b"\n"), chunk.endswith(b"\n")
        total += not ended
    if not lines:
        if total:
            raise ToolError(f"{path} has only {total} lines")
        return Output("[the file is empty]", Result(path=access.name_of(target)))
    last = first + len(lines) - 1
    if first > 1 or last < total:
        note += (
            f"[lines {first}-{last} of {total}{f'; continue with offset={last + 1}' if last < total else ''}]"
        )
    result = Result(path=access.name_of(target), lines=(first, last))
    return Output("\n".join([*lines, note.rstrip()]), result)


def _line(file: BinaryIO, limit: int) -> bytes:
    """The start of the next line; the rest of a longer one is passed over."""
    line = piece = file.readline(max(limit, 64))
    while piece and not piece.endswith(b"\n"):
        piece = file.readline(2**20)
    return line
