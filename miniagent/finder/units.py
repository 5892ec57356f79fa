"""A file as a row of units, each of which makes sense when it is shown alone."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from miniagent.structure.code import Definition, docstrings

LONG_FUNCTION = 80  # lines. A longer one is divided among the definitions inside it, if it has any
SHORT_STRETCH, LONG_STRETCH = 20, 40  # lines outside functions: cut at a blank one, or at any


class Unit(NamedTuple):
    """A definition, or a stretch of the code between definitions."""

    path: str  # from the project's root
    first: int  # its lines, from 1
    last: int
    name: str  # as "URL.navigate". A stretch has the name of what it stands in, so "" at the top level


class Found(NamedTuple):
    units: Sequence[Unit] = ()  # the best first
    paths: Sequence[str] = ()  # of the runners-up
    suspect: Unit | None = None  # where the lines that the failing tests run point most

    def __bool__(self) -> bool:
        return bool(self.units or self.paths)


def docstring_of(unit: Unit, lines: Sequence[str]) -> range:
    """The lines of its first docstring, if it has one. `lines` are the whole file's."""
    found = next(docstrings(unit.path, "\n".join(lines[unit.first - 1 : unit.last])), range(0))
    return range(found.start + unit.first - 1, found.stop + unit.first - 1)


def divide(path: str, lines: Sequence[str], definitions: Sequence[Definition]) -> list[Unit]:
    """In the file's order. They do not overlap, and only blank lines are in none."""
    names = [""] * (len(lines) + 1)  # of the innermost divided definition around each line
    whole: list[Unit] = []
    for number, found in enumerate(definitions):
        last = min(found.last, len(lines))
        if found.first > last or (whole and found.first <= whole[-1].last):
            continue
        has_inner = number + 1 < len(definitions) and definitions[number + 1].depth > found.depth
        is_short_function = (
            found.kind in ("function", "method", "test") and last - found.first < LONG_FUNCTION
        )
        if has_inner and not is_short_function:
            names[found.first : last + 1] = [found.qualified] * (last + 1 - found.first)
        else:
            whole.append(Unit(path, found.first, last, found.qualified))
    units: list[Unit] = []
    done = 0
    for unit in whole:
        units += [*_stretches(path, lines, names, range(done + 1, unit.first)), unit]
        done = unit.last
    return [*units, *_stretches(path, lines, names, range(done + 1, len(lines) + 1))]


def _stretches(path: str, lines: Sequence[str], names: Sequence[str], numbers: range) -> Iterator[Unit]:
    first = last = 0
    for number in numbers:
        if not lines[number - 1].strip():
            continue
        longest = SHORT_STRETCH if number > last + 1 else LONG_STRETCH
        if first and (names[number] != names[first] or number - first >= longest):
            yield Unit(path, first, last, names[first])
            first = 0
        first, last = first or number, number
    if first:
        yield Unit(path, first, last, names[first])
