"""read_file: a window of a file's lines, in bounded memory whatever the file."""

import io
from collections import deque
from pathlib import Path
from typing import BinaryIO, NamedTuple

from miniagent.history.messages import Result
from miniagent.secrets import MAX_KEY_LINES
from miniagent.toolbox import notebooks
from miniagent.toolbox.access import Access
from miniagent.toolbox.near_names import find_file, offer_near
from miniagent.toolbox.tool import MAX_OUTPUT, Arguments, Filled, Output, ToolError

MAX_BYTES = 256 * 2**20
ROOM = MAX_OUTPUT - 200  # characters for the lines. The rest is for the notes after them
LINE_BYTES = 5 * ROOM  # read of one line: more than can be shown, so that a secret at the cut is seen whole


class ReadArguments(Arguments):
    """Read a text file: limit lines from line offset."""

    path: Filled
    offset: int = 1
    limit: int = 0


class _Window(NamedTuple):
    above: list[str]  # the lines just before it, which tell whether it starts inside a private key
    lines: list[str]
    total: int  # lines in the file


def check_text(path: Path, shown: str, limit: int) -> None:
    if path.is_dir():
        raise ToolError(f"{shown} is a folder: list it with bash")
    if not path.is_file():
        raise ToolError(f"{shown} is not a regular file")
    size = path.stat().st_size
    if size > limit:
        raise ToolError(f"{shown} has {size:,} bytes, over this tool's limit of {limit:,}: use bash")
    with path.open("rb") as file:
        if b"\0" in file.read(8192):
            raise ToolError(f"{shown} is binary or UTF-16 ({size:,} bytes): inspect it with bash")


def read_file(access: Access, path: str, offset: int = 1, limit: int = 0) -> Output:
    """Lines from `offset`, at most `limit` of them."""
    target = find_file(access, path, write=False)
    if not target.exists():
        raise ToolError(f"{path} does not exist.{offer_near(access, target)}")
    is_notebook = target.suffix.lower() == ".ipynb"
    check_text(target, path, notebooks.MAX_BYTES if is_notebook else MAX_BYTES)
    cells = notebooks.cells_as_text(target.read_bytes()) if is_notebook else None
    first, name = max(1, offset), access.secrets.mask(access.name_of(target))
    with target.open("rb") if cells is None else io.BytesIO(cells.encode()) as file:
        window = _read_window(file, first, limit)
    if not window.total:
        return Output("[the file is empty]", Result(path=name))
    if not window.lines:
        raise ToolError(f"{path} has only {window.total} lines")
    access.secrets.notice(target)
    masked = access.secrets.mask("\n".join([*window.above, *window.lines])).split("\n")
    lines, notes = _that_fit(masked[len(window.above) :]), []
    if len(lines[0]) > ROOM:
        lines[0] = lines[0][:ROOM]
        notes.append(f"[line {first} is cut here: see the rest with cut -c or grep -o]")
    last = first + len(lines) - 1
    if last < window.total:
        notes.append(f"[lines {first}-{last} of {window.total}; continue with offset={last + 1}]")
    elif first > 1:
        notes.append(f"[lines {first}-{last} of {window.total}]")
    elif cells is None and not notes:
        _note_if_exact(access, target, window.lines, lines)
    # A notebook's cells are not lines of its file.
    result = Result(path=name, lines=(first, last) if cells is None else None)
    return Output("\n".join(lines) + "\n" + "\n".join(notes), result)


def _note_if_exact(access: Access, target: Path, read: list[str], shown: list[str]) -> None:
    """The model may write anew only a file that it has seen as it is, but for masks, which are put back."""
    data = target.read_bytes()
    if data.decode("utf-8-sig", errors="surrogateescape").splitlines() == read:
        access.known_files.note_read(target, data, "\n".join(shown) + "\n")


def _read_window(file: BinaryIO, first: int, limit: int) -> _Window:
    above: deque[bytes] = deque(maxlen=MAX_KEY_LINES)
    lines: list[str] = []
    total = characters = 0
    while characters <= ROOM and (limit <= 0 or len(lines) < limit):
        raw = _next_line(file)
        if not raw:
            break
        total += 1
        if total < first:
            above.append(raw[:200])
        else:
            lines.append(_decoded(raw))
            characters += len(lines[-1]) + 1
    return _Window([_decoded(raw) for raw in above], lines, total + _count_lines(file))


def _that_fit(lines: list[str]) -> list[str]:
    """At least the first."""
    characters = 0
    for count, line in enumerate(lines):
        characters += len(line) + 1
        if characters > ROOM + 1:
            return lines[: max(1, count)]
    return lines


def _decoded(raw: bytes) -> str:
    return raw.decode("utf-8-sig", errors="replace").removesuffix("\n").removesuffix("\r")


def _next_line(file: BinaryIO) -> bytes:
    """The start of the next line; the rest of a longer one is passed over."""
    line = piece = file.readline(LINE_BYTES)
    while piece and not piece.endswith(b"\n"):
        piece = file.readline(2**20)
    return line


def _count_lines(file: BinaryIO) -> int:
    count, last = 0, b"\n"
    while chunk := file.read(2**20):
        count += chunk.count(b"\n")
        last = chunk[-1:]
    return count if last == b"\n" else count + 1
