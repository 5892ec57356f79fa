"""What the new text may mean when its quotation is not indented as the file is.

Models lose or shift the indentation of every line, or of the first alone, and write spaces for tabs.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise, takewhile
from typing import NamedTuple

from miniagent.toolbox.edit_matching import Match

USUAL_STEP = 4

_Pair = tuple[str, str]  # a line as it was quoted, and as the file has it
_Move = Callable[[str], str | None]  # gives None for a line that would begin left of the margin


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def step_of(lines: Iterable[str]) -> int | None:
    """The columns by which these lines most often go deeper, with a tab as the usual step."""
    depths = [len(indent_of(line).expandtabs(USUAL_STEP)) for line in lines if line.strip()]
    steps = Counter(deeper - depth for depth, deeper in pairwise(depths) if deeper - depth in (2, 3, 4, 8))
    return steps.most_common(1)[0][0] if steps else None


class _Margin(NamedTuple):
    """White space that was put before each line, or taken from it."""

    added: str
    lost: str

    def apply(self, line: str) -> str | None:
        return self.lost + line.removeprefix(self.added) if line.startswith(self.added) else None


class _Columns(NamedTuple):
    """From one way to indent to another."""

    tab: int  # in columns
    scale: float
    shift: int
    writes_tabs: bool

    def apply(self, line: str) -> str | None:
        columns = int(len(indent_of(line).expandtabs(self.tab)) * self.scale) + self.shift
        tabs, spaces = divmod(columns, self.tab) if self.writes_tabs else (0, columns)
        return "\t" * tabs + " " * spaces + line.lstrip(" \t") if columns >= 0 else None


def readings(match: Match) -> list[str]:
    """The new text in the file's indentation, in each way that would explain the quotation."""
    quoted = zip(match.old.split("\n"), match.real.split("\n"), strict=True)
    pairs = [(theirs, ours) for theirs, ours in quoted if theirs.strip()]
    given = match.new.split("\n")
    if not match.new.strip():
        return [match.new]
    first = next(at for at, line in enumerate(given) if line.strip())
    found = []
    if (whole := _converted(given, pairs, match)) is not None:
        found.append(whole)
    if pairs and _is_off(pairs[0]) and (whole is None or len(pairs) == 1):
        later = _converted(given[first + 1 :], pairs[1:], match)
        if later is not None:
            found += [[*given[:first], line, *later] for line in _first_lines(given[first], pairs, match)]
            found += _with_opening_moved(given, [*given[: first + 1], *later], pairs, match)
    return list(dict.fromkeys("\n".join(lines) for lines in found))


def _is_off(pair: _Pair) -> bool:
    return indent_of(pair[0]) != indent_of(pair[1])


def _with_opening_moved(
    given: list[str], others: list[str], pairs: Sequence[_Pair], match: Match
) -> list[list[str]]:
    """The lines that follow the first at its own depth, up to the next quoted one, may be off as it is."""
    depth, later = indent_of(pairs[0][0]), dict(pairs[1:])
    opening = list(takewhile(lambda line: line.strip() and line not in later, given))
    if len(pairs) < 2 or len(opening) < 2 or depth not in map(indent_of, opening[1:]):
        return []
    moved = _converted(opening, pairs[:1], match)
    return [moved + others[len(opening) :]] if moved else []


def _first_lines(line: str, pairs: Sequence[_Pair], match: Match) -> list[str]:
    """It may be off as the quotation's first line is, or be right, or be a later line of the quotation."""
    found = _converted([line], pairs[:1], match) or []
    if indent_of(line) != indent_of(pairs[0][0]):
        found += _converted([line], pairs[1:], match) or []
    elif line != pairs[0][0]:
        found += [ours for _, ours in pairs[1:] if ours.strip() == line.strip()][:1]
    return found


def _converted(lines: Sequence[str], pairs: Sequence[_Pair], match: Match) -> list[str] | None:
    """The lines, moved as the pairs show. Those that repeat a quoted line stay exactly the file's."""
    move = _move_shown_by(pairs, match)
    if move is None:
        return None
    unchanged = dict(pairs)
    moved = [unchanged.get(line) or move(line) if line.strip() else line for line in lines]
    return None if None in moved else [line or "" for line in moved]


def _move_shown_by(pairs: Sequence[_Pair], match: Match) -> _Move | None:
    """The simplest move that takes every quoted line to the file's."""
    if pairs and not any(map(_is_off, pairs)):
        return _Margin("", "").apply
    gives_tabs = _has_tabs(f"{match.old}\n{match.new}")
    needs_tabs = _has_tabs(match.real)
    moves: list[_Margin | _Columns] = []
    theirs, ours = map(indent_of, pairs[0]) if pairs else ("", "")
    if _has_tabs(match.text) if gives_tabs else not needs_tabs:
        moves += [_Margin("", ours.removesuffix(theirs))] if ours.endswith(theirs) else []
        moves += [_Margin(theirs.removesuffix(ours), "")] if theirs.endswith(ours) else []
    if needs_tabs:
        their_step = step_of(match.old.split("\n")) or step_of(match.new.split("\n"))
        widths = [their_step or USUAL_STEP, USUAL_STEP, 8, 2]
    else:
        widths = [step_of(match.text.split("\n")) or USUAL_STEP]
    for tab in widths:
        moves.append(_Columns(tab, 1, len(ours.expandtabs(tab)) - len(theirs.expandtabs(tab)), needs_tabs))
    moves += [_Columns(widths[0], scale, 0, needs_tabs) for scale in (2, 0.5)]
    return next((move.apply for move in moves if all(_explains(move.apply, pair) for pair in pairs)), None)


def _explains(move: _Move, pair: _Pair) -> bool:
    moved = move(pair[0])
    return moved is not None and indent_of(moved).expandtabs() == indent_of(pair[1]).expandtabs()


def _has_tabs(text: str) -> bool:
    return any("\t" in indent_of(line) for line in text.split("\n"))
