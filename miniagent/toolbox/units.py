"""Showing source by its units: a definition whole, or the outline of what is too large."""

import io
import re
from collections.abc import Sequence
from itertools import islice, pairwise

from miniagent.history.messages import Result
from miniagent.secrets import Secrets
from miniagent.structure.code import Definition, language_of
from miniagent.text.shorten import shorten
from miniagent.text.words import listed, plural
from miniagent.toolbox.file_lines import ROOM, Stretch, read_stretch
from miniagent.toolbox.outline import outline
from miniagent.toolbox.source_file import SourceFile
from miniagent.toolbox.tool import QUOTED_WIDTH, Output, ToolError

MAX_SHOWN, MAX_SHOWN_CHARACTERS = 4, ROOM // 2  # of several definitions with one name
MAX_LISTED, MAX_METHODS = 30, 100
MAX_MENTIONS = 5
MAX_NAME = 80
MINIFIED_WIDTH = 500  # characters in the average line
LEAST_DEFINED = 1 / 4  # of the lines. With less, they are data or a script, of which an outline says little

_HOW_TO_READ = "Read a definition with symbol, or lines with offset and limit"


def show_outline(source: SourceFile) -> Output | None:
    """None for a file that is better read as text."""
    total = len(source.lines)
    defined = sum(each.last - each.first + 1 for each in source.definitions if each.depth == 0)
    commented = sum(line.lstrip().startswith(("# ", "//", "/*", "*")) for line in source.lines)
    if len(source.definitions) < 2 or len(source.data) > MINIFIED_WIDTH * total:
        return None
    if defined < LEAST_DEFINED * (total - commented):
        return None
    heading = f"[only an outline: the file has {plural(total, 'line')}. {_HOW_TO_READ}]"
    return _places(source, f"{heading}\n{outline(source, source.definitions, with_gaps=True)}")


def _places(source: SourceFile, text: str) -> Output:
    return Output(text, Result(path=source.name, lists_places=True))


def show_symbol(source: SourceFile, secrets: Secrets, symbol: str, offset: int = 0, limit: int = 0) -> Output:
    """An `offset` inside a definition of that name chooses it, and starts there."""
    found = source.named(symbol)
    if not found:
        if members := source.members_of(source.spellings(symbol)[-1]):
            heading = f"[the file only adds members to it. {_HOW_TO_READ}]"
            return _places(source, f"{heading}\n{outline(source, members)}")
        raise ToolError(_not_defined(source, secrets, symbol))
    chosen = [each for each in found if offset > 1 and each.first <= offset <= each.last][-1:]
    if chosen and offset > chosen[0].first:
        return _show_lines(source, secrets, chosen[0], offset, limit)
    found = _joined(source, chosen or found)
    if len(found) == 1:
        return show_definition(source, secrets, found[0], limit)
    size = sum(source.characters(source.with_comment(each), each.last) for each in found)
    if len(found) <= MAX_SHOWN and size <= MAX_SHOWN_CHARACTERS:
        shown = [show_definition(source, secrets, each, limit).text for each in found]
        return Output("\n\n".join(shown), Result(path=source.name))
    return _places(source, _choices(source, found))


def show_definition(source: SourceFile, secrets: Secrets, found: Definition, limit: int = 0) -> Output:
    """A class that is too large gives its outline, and a function its first lines."""
    inside = [each for each in source.members_of(found.qualified) if found.first <= each.first <= found.last]
    defined = sum(each.last - each.first + 1 for each in inside if each.depth == found.depth + 1)
    length = found.last - found.first + 1
    if source.fits(found) or limit > 0 or not inside:
        return _show_lines(source, secrets, found, source.with_comment(found), limit)
    if found.kind in ("function", "method") and defined < length / 2:
        return _show_lines(source, secrets, found, found.first, limit)
    name = shorten(secrets.mask(found.qualified), MAX_NAME)
    heading = f"[only an outline: {name} has {plural(length, 'line')}. {_HOW_TO_READ}]"
    return _places(source, f"{heading}\n{outline(source, [found, *inside])}")


def stretch_of(source: SourceFile, secrets: Secrets, first: int, last: int) -> Stretch:
    return read_stretch(io.BytesIO(source.data), secrets, first, last - first + 1)


def _show_lines(source: SourceFile, secrets: Secrets, found: Definition, first: int, limit: int) -> Output:
    last = min(found.last, first + limit - 1) if limit > 0 else found.last
    stretch = stretch_of(source, secrets, first, last)
    text = stretch.text + stretch.notes(found.last, shorten(secrets.mask(found.qualified), MAX_NAME))
    outside = [
        each.name
        for each in source.members_of(found.qualified)
        if found.kind in ("class", "type") and each.depth == found.depth
    ]
    if outside and len(text) < ROOM // 2:
        text += f"\n[its methods in this file: {listed(outside, MAX_METHODS)}]"
    return Output(text, Result(path=source.name, lines=(stretch.first, stretch.last)))


def _joined(source: SourceFile, found: Sequence[Definition]) -> list[Definition]:
    """Overloads, or a getter and its setter, are one unit when they stand together and fit."""
    joined = [found[0]]
    for before, each in pairwise(found):
        between = source.lines[before.last : source.with_comment(each) - 1]
        both = joined[-1]._replace(last=max(each.last, joined[-1].last))
        if each.qualified == before.qualified and not "".join(between).strip() and source.fits(both):
            joined[-1] = both
        else:
            joined.append(each)
    return joined


def _choices(source: SourceFile, found: Sequence[Definition]) -> str:
    rows = []
    are_alike = len({each.qualified for each in found}) < len(found)
    for each in found[:MAX_LISTED]:
        header = f": {each.header}" if are_alike and len(each.header) <= 2 * MAX_NAME else ""
        rows.append(f"{each.first}-{each.last} {each.qualified}{header}")
    if len(found) > MAX_LISTED:
        rows.append(f"[{len(found) - MAX_LISTED} more, from line {found[MAX_LISTED].first} on]")
    how = "Add the first line of one as offset" if are_alike else "Give the full name of one as symbol"
    return "\n".join([f"[{len(found)} definitions have this name. {how}]", *rows])


def _not_defined(source: SourceFile, secrets: Secrets, symbol: str) -> str:
    """The lines that mention a name show where a constant is set, or where a function is imported from."""
    if language_of(source.name):
        text = f"{source.name} has no function or class {shorten(symbol, MAX_NAME)}."
    else:
        text = f"the definitions in a file like {source.name} are not known, so read it with offset."
    if near := source.nearest(symbol):
        text += f" The nearest names are {', '.join(near)}."
    word = re.compile(rf"(?<!\w){re.escape(source.spellings(symbol)[-1].rpartition('.')[2] or symbol)}(?!\w)")
    numbers = [number for number, line in enumerate(source.lines, 1) if word.search(line)]
    rows = []
    for number in islice(numbers, MAX_MENTIONS):
        line = "".join(stretch_of(source, secrets, number, number).lines)
        rows.append(f"{number}:{shorten(line, QUOTED_WIDTH)}")
    if len(numbers) > MAX_MENTIONS:
        rows.append(f"[and {plural(len(numbers) - MAX_MENTIONS, 'more line')}]")
    if rows:
        return "\n".join([f"{text} These lines mention it:", *rows])
    return f"{text} The file does not mention it: look for it with grep -rn"
