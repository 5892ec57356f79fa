"""edit_file: read the file, work out its new text, ask, and write it."""

import os
import re
from pathlib import Path

from miniagent.history.messages import Result
from miniagent.secrets import MaskError, ToFile, ToSearch, is_key_file
from miniagent.toolbox.access import Access
from miniagent.toolbox.edit_plan import plan_edit, plan_rewrite
from miniagent.toolbox.file_lines import PLACE_NOTE
from miniagent.toolbox.near_names import find_file, offer_near
from miniagent.toolbox.notebooks import plan_cell_edit
from miniagent.toolbox.permissions import Action
from miniagent.toolbox.read_file import check_text
from miniagent.toolbox.tool import Arguments, Filled, Output, ToolError
from miniagent.toolbox.unseen_code import with_unseen_code
from miniagent.workspace import files

MAX_BYTES = 16 * 2**20

_UNDECODED = re.compile("[\udc80-\udcff]")  # how a byte that is not UTF-8 passes through an edit
_DECODED = re.compile("[^\0-\x7f\udc80-\udcff]")
_PACKAGE_FOLDERS = {"node_modules", "site-packages"}


class EditArguments(Arguments):
    """Replace the one place where old_string occurs. An empty old_string creates a new file."""

    path: Filled
    old_string: str
    new_string: str
    overwrite: bool = False  # a model's own `write_file` becomes this

    unlisted = ("overwrite",)


def edit_file(access: Access, path: str, old_string: str, new_string: str, overwrite: bool = False) -> Output:
    target = find_file(access, path, write=True)
    name, before = access.name_of(target), _contents(target, path)
    if before is None and old_string and (near := offer_near(access, target)):
        raise ToolError(f"{path} does not exist.{near} To create it, give an empty old_string")
    text = None if before is None else before.decode(errors="surrogateescape")
    old_string, new_string = (
        _without_note(access, text or "", old_string, part) for part in (old_string, new_string)
    )
    old, new = _unmasked(access, target, text or "", old_string, new_string)
    _check_encoding(path, text or "", old, new)
    is_notebook = target.suffix.lower() == ".ipynb"
    rewrites = overwrite and not old
    if rewrites and before and not access.known_files.knows(target, before):
        refusal = ToolError(
            f"{path} exists, and you have not read the whole of it as it is now. Nothing changed."
        )
        raise refusal if is_notebook else with_unseen_code(access, target, before, old, new, refusal)
    if rewrites and text and is_key_file(target.name):
        _check_values_stay(access, path, text, new)
    try:
        cell_plan = plan_cell_edit(path, text, old, new) if text and old and is_notebook else None
        if rewrites and text:
            plan = plan_rewrite(path, text, new, is_own=access.known_files.is_own(target))
        else:
            plan = cell_plan or plan_edit(path, text, old, new)
    except ToolError as refusal:
        # A refusal quotes a few lines, which may be the middle of a key that only the whole file shows.
        access.secrets.mask(text or "")
        if not before or is_notebook:
            raise
        raise with_unseen_code(access, target, before, old, new, refusal) from None
    access.ask(
        Action("edit", files.diff(name, text or "", plan.text), path=target, before=text, after=plan.text)
    )
    with access.track(target):
        if find_file(access, path, write=True) != target or _contents(target, path) != before:
            raise ToolError(f"{path} changed while this edit waited. Nothing was written: read it again")
        after = plan.text.encode(errors="surrogateescape")
        files.write_keeping_links(target, after)
    if before:
        access.known_files.note_edit(target, before, after)
    else:
        access.known_files.note_created(target, after)
    lines = None if cell_plan else plan.lines
    return Output(plan.report, Result(path=access.secrets.mask(name), wrote=True, lines=lines))


def _contents(target: Path, path: str) -> bytes | None:
    if not target.exists():
        return None
    check_text(target, path, MAX_BYTES)
    if not os.access(target, os.W_OK):
        raise ToolError(f"{path} is read-only")
    if target.stat().st_nlink > 1 and not _PACKAGE_FOLDERS.isdisjoint(target.parts):
        raise ToolError(
            f"{path} is a hard link into a package cache, so an edit would change other projects too. "
            "Nothing changed: replace it with a copy first"
        )
    return target.read_bytes()


def _without_note(access: Access, text: str, old: str, part: str) -> str:
    """A model may take the note that ends a read for the code's last line, and copy it or make one up."""
    code, _, last = part.rstrip().rpartition("\n")
    note = last.strip()
    if not (code and PLACE_NOTE.fullmatch(note)) or note in text:
        return part
    is_unmeant = old.rstrip().endswith(note) or access.known_files.has_in_view(note)
    return code + part[len(part.rstrip()) :] if is_unmeant else part


def _unmasked(access: Access, target: Path, text: str, old: str, new: str) -> tuple[str, str]:
    access.secrets.notice(target)
    try:
        return (
            access.secrets.unmask(old, ToSearch(text)),
            access.secrets.unmask(new, ToFile(target, text)),
        )
    except MaskError as error:
        raise ToolError(str(error)) from None


def _check_values_stay(access: Access, path: str, text: str, new: str) -> None:
    """A key file is seldom in git, so it may hold the only copy of a value that the model has not seen."""
    if any(text[start:stop] not in new for start, stop in access.secrets.spans(text)):
        raise ToolError(
            f"{path} has masked values, so you have not read the whole of it, and this would lose one. "
            "Nothing changed: copy every mask into the new text, or edit only the lines that change"
        )


def _check_encoding(path: str, text: str, old: str, new: str) -> None:
    """Which encoding the file has cannot be known, so only ASCII is safe to add."""
    if (old + new).isascii() or not _UNDECODED.search(text):
        return
    if "\ufffd" in old + new or not _DECODED.search(text):
        raise ToolError(
            f"{path} is not UTF-8, so an edit may quote and add only ASCII. Nothing changed: "
            "edit around the other characters, or convert the file with iconv"
        )
