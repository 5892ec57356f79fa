"""Answering a refused edit with the code that it aimed at, when the model does not have that before it."""

import re
from collections import Counter
from pathlib import Path

from miniagent.history.messages import Result
from miniagent.structure.code import Definition
from miniagent.structure.code_trees import MAX_PARSED_CHARACTERS
from miniagent.toolbox.access import Access
from miniagent.toolbox.edit_matching import LEAST_TELLING_CHARACTERS
from miniagent.toolbox.file_lines import ROOM
from miniagent.toolbox.read_file import note_if_exact
from miniagent.toolbox.source_file import SourceFile
from miniagent.toolbox.tool import Output, ToolError
from miniagent.toolbox.units import show_definition, show_outline, stretch_of

SMALL_FILE = 2000  # characters. It is shown whole, whatever the edit aimed at
LARGEST_UNIT = ROOM // 2  # of a definition that is shown. Of a larger one, the lines around the place are
LINES_AROUND = 15
MAX_QUOTED = 20_000  # characters of an edit that are looked at
LEAST_SHARED = 0.6  # of a quotation's words that a place must have, to be taken for the one meant

_MISQUOTED = "old_string is not in the file. Nothing changed."
_WORD = re.compile(r"[\w$]+")
_DECLARED = re.compile(
    r"\b(?:def|class|fn|func|function|struct|interface)\s+(?:\([^)\n]{0,80}\)\s*)?([\w$]+)"
)


def with_unseen_code(
    access: Access, target: Path, data: bytes, old: str, new: str, refusal: ToolError
) -> ToolError:
    """The refusal, and then the code. An empty `old` means that the whole file was to be written."""
    if len(data) > MAX_PARSED_CHARACTERS:
        return refusal
    source = SourceFile(access.secrets.mask(access.name_of(target)), data)
    places = _places_of(source, old)
    may_be_made = len(new.strip()) >= LEAST_TELLING_CHARACTERS and bool(_places_of(source, new))
    is_misquoted = bool(old.strip()) and not places and not may_be_made
    if is_misquoted and (elsewhere := _read_elsewhere(access, source.name, old)):
        return elsewhere
    if access.known_files.knows(target, data):
        return refusal
    if len(places) > 1 and source.characters(1, len(source.lines)) > SMALL_FILE:
        return refusal  # it shows both places, and the code around one would decide for the model
    # The code takes the place of the nearest lines, which a misquotation's refusal has.
    cause = _MISQUOTED if is_misquoted else str(refusal)
    shown = _aimed_at(access, source, next(iter(places), None), old[:MAX_QUOTED], new[:MAX_QUOTED])
    if shown is None or len(cause) + len(shown.text) > ROOM:
        return refusal
    code = _code_of(shown)
    if access.known_files.has_in_view(code) or code.strip() in cause:
        return refusal
    if shown.result.lines == (1, len(source.lines)):
        note_if_exact(access, target, stretch_of(source, access.secrets, *shown.result.lines))
    access.known_files.note_shown(shown.text)
    lead = (
        "This is what the file has. Copy old_string from it:"
        if old and shown.result.lines
        else "The file has:"
    )
    result = Result(status="refused", path=source.name, lines=shown.result.lines)
    return ToolError(f"{cause}\n{lead}\n{shown.text}", result)


def _read_elsewhere(access: Access, name: str, old: str) -> ToolError | None:
    """With parts of several files before it, a model may quote one and name another."""
    others = [path for path in access.known_files.files_shown_with(old) if path != name]
    if not others or len(old.strip()) < LEAST_TELLING_CHARACTERS:
        return None
    return ToolError(
        f"old_string is not in {name}, so nothing changed. You read those lines in {' and '.join(others)}: "
        "give the path of the file that you mean."
    )


def _code_of(shown: Output) -> str:
    """Without the notes after it."""
    if shown.result.lines is None:
        return shown.text
    first, last = shown.result.lines
    return "\n".join(shown.text.split("\n")[: last - first + 1]) + "\n"


def _aimed_at(access: Access, source: SourceFile, line: int | None, old: str, new: str) -> Output | None:
    total = len(source.lines)
    if source.characters(1, total) <= (SMALL_FILE if old else ROOM):
        return _lines(access, source, 1, total)
    if line is None and old:
        if meant := _definition_named(source, old, new):
            if _is_small(source, meant):
                return show_definition(source, access.secrets, meant)
            line = _likeliest_line(source, old, meant.first, meant.last)
            return _near(access, source, line) if line else show_definition(source, access.secrets, meant)
        line = _likeliest_line(source, old, 1, total)
    if line is not None:
        return _near(access, source, line)
    return (
        _lines(access, source, 1, total)
        if source.characters(1, total) <= LARGEST_UNIT
        else show_outline(source)
    )


def _near(access: Access, source: SourceFile, line: int) -> Output:
    """The outermost function around a line that is small enough, or else the lines around it."""
    small = [each for each in source.around(line) if _is_small(source, each)]
    if units := [each for each in small if each.kind in ("function", "method")][:1] or small[-1:]:
        return show_definition(source, access.secrets, units[0])
    return _lines(access, source, max(1, line - LINES_AROUND), min(len(source.lines), line + LINES_AROUND))


def _lines(access: Access, source: SourceFile, first: int, last: int) -> Output:
    stretch = stretch_of(source, access.secrets, first, last)
    return Output(stretch.text + stretch.notes(stretch.total), Result(lines=(stretch.first, stretch.last)))


def _is_small(source: SourceFile, definition: Definition) -> bool:
    return source.characters(definition.first, definition.last) <= LARGEST_UNIT


def _places_of(source: SourceFile, quotation: str) -> list[int]:
    """The first two lines at which a text starts, whatever its white space."""
    wanted = "\n".join(" ".join(line.split()) for line in quotation.strip("\ufeff").strip().split("\n"))
    text = "\n".join(" ".join(line.split()) for line in source.lines)
    first = text.find(wanted) if wanted else -1
    starts = [first, text.find(wanted, first + 1)] if first >= 0 else []
    return [text.count("\n", 0, start) + 1 for start in starts if start >= 0]


def _definition_named(source: SourceFile, old: str, new: str) -> Definition | None:
    """One that the edit declares. A method is meant before its class, and of namesakes the one most alike."""
    for text in (old, new):
        declared = _DECLARED.findall(text) or re.findall(r"(?m)^[^=(\n]*?([\w$]+)\(.*\{\s*$", text[:1000])
        found = [each for each in source.definitions if each.name in declared]
        if found := [each for each in found if each.kind in ("function", "method")] or found:
            words = set(_WORD.findall(old))
            return max(found, key=lambda each: len(words & _words_of(source, each)))
    return None


def _words_of(source: SourceFile, definition: Definition) -> set[str]:
    lines = source.lines[definition.first - 1 : definition.last]
    return set(_WORD.findall(" ".join([definition.qualified, *lines])))


def _likeliest_line(source: SourceFile, old: str, first: int, last: int) -> int | None:
    """A line of the stretch that has most of the quotation's words. A rare word counts for more."""
    wanted = set(_WORD.findall(old))
    by_line = [wanted.intersection(_WORD.findall(line)) for line in source.lines[first - 1 : last]]
    counts = Counter(word for words in by_line for word in words)
    length = min(old.strip().count("\n") + 1, 2 * LINES_AROUND)
    best, best_weight = None, 0.0
    for at in (at for at, words in enumerate(by_line) if words):
        shared = set().union(*by_line[at : at + length])
        weight = len(shared) + sum(1 / counts[word] for word in shared)
        if weight > best_weight and len(shared) >= LEAST_SHARED * len(wanted):
            within = [number for number in range(at, min(at + length, len(by_line))) if by_line[number]]
            best, best_weight = first + max(within, key=lambda number: len(by_line[number])), weight
    return best
