"""read_file: a file's lines, one of its definitions, or its outline."""

import io
from pathlib import Path

from miniagent.history.messages import Result
from miniagent.structure.code_trees import MAX_PARSED_CHARACTERS
from miniagent.toolbox import notebooks
from miniagent.toolbox.access import Access
from miniagent.toolbox.file_lines import Stretch, read_stretch
from miniagent.toolbox.near_names import find_file, offer_near
from miniagent.toolbox.source_file import SourceFile
from miniagent.toolbox.tool import Arguments, Filled, Output, ToolError
from miniagent.toolbox.units import show_outline, show_symbol

MAX_BYTES = 256 * 2**20


class ReadArguments(Arguments):
    """Read a text file: limit lines from line offset, or the function or class that symbol names."""

    path: Filled
    offset: int = 0
    limit: int = 0
    symbol: str = ""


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


def read_file(
    access: Access, path: str, offset: int | None = None, limit: int = 0, symbol: str = ""
) -> Output:
    """With only a path, source that is too large for one result gives its outline, and no `Result.lines`."""
    target = find_file(access, path, write=False)
    if not target.exists():
        offer = offer_near(access, target)
        raise ToolError(f"{path} does not exist.{offer}", Result(status="refused", lists_places=bool(offer)))
    is_notebook = target.suffix.lower() == ".ipynb"
    check_text(target, path, notebooks.MAX_BYTES if is_notebook else MAX_BYTES)
    access.secrets.notice(target)
    name = access.secrets.mask(access.name_of(target))
    can_be_parsed = not is_notebook and target.stat().st_size <= MAX_PARSED_CHARACTERS
    if symbol.strip():
        if not can_be_parsed:
            cause = "is a notebook" if is_notebook else f"has over {MAX_PARSED_CHARACTERS:,} bytes"
            raise ToolError(f"{path} {cause}, so symbol does not work: use grep -n, or offset")
        source = SourceFile(name, target.read_bytes())
        shown = show_symbol(source, access.secrets, symbol.strip(), offset or 0, limit)
        access.known_files.note_shown(shown.text)
        return shown
    cells = notebooks.cells_as_text(target.read_bytes()) if is_notebook else None
    with target.open("rb") if cells is None else io.BytesIO(cells.encode()) as file:
        stretch = read_stretch(file, access.secrets, max(1, offset or 1), limit)
    if not stretch.total:
        return Output("[the file is empty]", Result(path=name))
    if not stretch.lines:
        raise ToolError(f"{path} has only {stretch.total} lines")
    notes = stretch.notes(stretch.total)
    wants_outline = notes and offset is None and limit <= 0 and can_be_parsed
    if wants_outline and (outline := show_outline(SourceFile(name, target.read_bytes()))):
        return outline
    if cells is None and not notes:
        note_if_exact(access, target, stretch)
    access.known_files.note_shown(stretch.text)
    # A notebook's cells are not lines of its file.
    lines = (stretch.first, stretch.last) if cells is None else None
    return Output(stretch.text + notes, Result(path=name, lines=lines))


def note_if_exact(access: Access, target: Path, shown: Stretch) -> None:
    """The model may write anew only a file that it has seen as it is, but for masks, which are put back."""
    data = target.read_bytes()
    if data.decode("utf-8-sig", errors="surrogateescape").splitlines() == shown.unmasked:
        access.known_files.note_read(target, data, shown.text)
