"""The parts of a long unit that are worth their room."""

from collections.abc import Collection, Mapping, Sequence

from miniagent.finder.terms import count_terms
from miniagent.finder.units import Unit, docstring_of

MAX_CHARACTERS = 4500  # of one unit
LONG_DOCSTRING = 13  # lines. A longer one is left out
HEAD = 3  # lines that are kept of a long unit's start


def excerpts(
    unit: Unit, lines: Sequence[str], weights: Mapping[int, float], pointed_at: Collection[int]
) -> list[Unit]:
    """Most units come whole. Of the others, the code that matters comes first, and then the heading."""
    first, head_ends = unit.first, unit.first + HEAD - 1
    docstring = docstring_of(unit, lines)
    if len(docstring) > LONG_DOCSTRING and docstring.stop <= unit.last:
        first, head_ends = docstring.stop, docstring.start + 1
    first, last = _best_window(lines, range(first, unit.last + 1), weights, pointed_at)
    if first <= head_ends + 1:
        return [unit._replace(last=last)]
    return [unit._replace(first=first, last=last), unit._replace(last=head_ends)]


def _best_window(
    lines: Sequence[str], numbers: range, weights: Mapping[int, float], pointed_at: Collection[int]
) -> tuple[int, int]:
    size = sum(len(lines[number - 1]) + 1 for number in numbers)
    if size <= MAX_CHARACTERS:
        return numbers[0], numbers[-1]
    length = max(1, len(numbers) * MAX_CHARACTERS // size)
    starts = [*range(numbers[0], numbers[-1] - length + 1, max(1, length // 4)), numbers[-1] - length + 1]

    def worth(start: int) -> tuple[bool, float]:
        terms = count_terms("\n".join(lines[start - 1 : start - 1 + length]))
        has_the_line = any(start <= number < start + length for number in pointed_at)
        return has_the_line, sum(weights.get(term, 0) for term in terms)

    start = max(starts, key=worth)
    return start, start + length - 1
