"""What a file or a class defines, in as much detail as a few tokens allow."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Literal

from miniagent.structure.code import Definition
from miniagent.tokens.estimate import cautious
from miniagent.toolbox.file_lines import ROOM
from miniagent.toolbox.source_file import SourceFile

MAX_TOKENS = 1440  # by the cautious count. With the words around it, an outline stays within 1,500
MAX_HEADER = 120  # characters. A longer signature is left out whole, since half a secret is not masked
NAMES_IN_A_ROW = 8
LEAST_GAP = 8  # lines of code between definitions, from which they are mentioned

Fits = Callable[[Sequence[str]], bool]
Lined = Literal["all", "top-level", "none"]  # the names that get a line's number

_CLOSED = "[(+N) counts members that are left out: give the name before it as symbol]"


@dataclass(eq=False)
class _Unit:
    name: str
    first: int
    last: int
    header: str = ""  # none: it only gathers methods that stand outside their type
    is_test: bool = False
    is_scope: bool = False  # a namespace or a wrapping function, whose members are as good as top-level
    members: list["_Unit"] = field(default_factory=list)

    def descendants(self) -> Iterator["_Unit"]:
        for member in self.members:
            yield member
            yield from member.descendants()


def outline(source: SourceFile, found: Sequence[Definition], *, with_gaps: bool = False) -> str:
    """`found` is some of the file's definitions, in order. `with_gaps` adds the code between them."""
    top = _tree(source, found)
    only = top
    while len(only.members) == 1:  # without its members, nothing would be left to show
        only = only.members[0]
        only.is_scope = True
    gaps = _gaps(source, found) if with_gaps else []

    def fits(rows: Sequence[str]) -> bool:
        text = "\n".join([*rows, *gaps])
        return len(text) <= ROOM - 400 and cautious(text) <= MAX_TOKENS

    rows = next(filter(fits, _forms(top, fits)), None) or _bare_names(top, fits)
    return "\n".join([*rows, *gaps])


def _forms(top: _Unit, fits: Fits) -> Iterator[list[str]]:
    """The fullest first. Members go before top-level names: the tests' first, then the largest class's."""
    closable = [unit for unit in top.descendants() if unit.members and not unit.is_scope]
    closable.sort(key=lambda unit: (not unit.is_test, -len(unit.members)))

    def names(closed: int, lined: Lined) -> list[str]:
        rows = list(_name_rows(top, "", set(closable[:closed]), lined))
        return [*rows, _CLOSED] if closed else rows

    def with_fewest_closed(lined: Lined) -> list[str]:
        if not fits(shortest := names(len(closable), lined)):
            return shortest
        return names(bisect_left(range(len(closable)), True, key=lambda n: fits(names(n, lined))), lined)

    yield list(_signature_rows(top, ""))
    yield names(0, "all")
    yield with_fewest_closed("top-level")
    yield with_fewest_closed("none")


def _bare_names(top: _Unit, fits: Fits) -> list[str]:
    """Each top-level name once, as far as they fit."""
    scopes = [top, *(unit for unit in top.descendants() if unit.is_scope)]
    units = sorted((unit for scope in scopes for unit in scope.members), key=lambda unit: unit.first)
    others = [unit for unit in units if not unit.is_test]
    drops_tests = len(units) > len(others) >= len(units) / 4
    by_name: dict[str, int] = {}
    for unit in others if drops_tests else units:
        by_name.setdefault(unit.name, unit.first)
    names, lines = list(by_name), list(by_name.values())

    def rows(count: int) -> list[str]:
        starts = range(0, count, 2 * NAMES_IN_A_ROW)
        shown = [f"{lines[at]} {', '.join(names[at : min(count, at + starts.step)])}" for at in starts]
        shown.append(f"[members{' and tests' if drops_tests else ''} are left out]")
        if count < len(names):
            shown.append(
                f"[the definitions from line {lines[count]} on are left out: find them with grep -n]"
            )
        return shown

    if fits(rows(len(names))):
        return rows(len(names))
    return rows(bisect_left(range(1, len(names)), True, key=lambda count: not fits(rows(count))))


def _tree(source: SourceFile, found: Sequence[Definition]) -> _Unit:
    top = _Unit("", 1, len(source.lines), is_scope=True)
    around: list[tuple[Definition, _Unit]] = []
    for each in found:
        while around and (around[-1][0].depth >= each.depth or around[-1][0].last < each.first):
            around.pop()
        outer, parent = around[-1] if around else (None, top)
        name = each.qualified.removeprefix(f"{outer.qualified}.") if outer else each.qualified
        unit = _Unit(name, each.first, each.last, each.header or name, each.is_test)
        is_wrapper = each.kind == "function" and not source.fits(each)
        unit.is_scope = (each.kind == "module" or is_wrapper) and not each.is_test
        around.append((each, unit))
        if outer and _is_local(source, each, outer):
            continue
        owner = name.removesuffix(each.name).removesuffix(".")
        if owner and each.kind == "method":
            if not parent.members or parent.members[-1].name != owner or parent.members[-1].header:
                parent.members.append(_Unit(owner, each.first, each.last))
            parent, unit.name = parent.members[-1], each.name
            parent.last = each.last
        parent.members.append(unit)
    return top


def _is_local(source: SourceFile, inner: Definition, outer: Definition) -> bool:
    """A test's helper, or what a function defines that is small enough to be read whole."""
    if outer.kind == "test":
        return inner.kind != "test"
    return outer.kind in ("function", "method") and source.fits(outer)


def _signature_rows(parent: _Unit, indent: str) -> Iterator[str]:
    for unit in parent.members:
        if unit.header:
            name = unit.name if parent.header or not parent.name else f"{parent.name}.{unit.name}"
            is_telling = len(unit.header) <= MAX_HEADER and unit.name in unit.header
            yield f"{indent}{unit.first}-{unit.last} {unit.header if is_telling else name}"
        yield from _signature_rows(unit, f"{indent}  " if unit.header else indent)


def _name_rows(parent: _Unit, indent: str, closed: set[_Unit], lined: Lined) -> Iterator[str]:
    for is_open, run in groupby(parent.members, lambda unit: bool(unit.members) and unit not in closed):
        units = list(run)
        if is_open:
            for unit in units:
                lead = f"{indent}{unit.first}-{unit.last} {unit.name}:"
                if unit.is_scope or any(each.members and each not in closed for each in unit.members):
                    yield lead
                    yield from _name_rows(unit, f"{indent}  ", closed, lined)
                else:
                    yield f"{lead} {_names(unit.members, with_lines=lined == 'all')}"
            continue
        with_lines = lined == "all" or (lined == "top-level" and parent.is_scope)
        for start in range(0, len(units), NAMES_IN_A_ROW):
            row = units[start : start + NAMES_IN_A_ROW]
            span = "" if with_lines else f"{row[0].first}-{row[-1].last} "
            yield f"{indent}{span}{_names(row, with_lines=with_lines)}"


def _names(units: Sequence[_Unit], *, with_lines: bool) -> str:
    """Overloads are named once."""
    lines: dict[str, int] = {}
    for unit in units:
        lines.setdefault(f"{unit.name} (+{len(unit.members)})" if unit.members else unit.name, unit.first)
    return ", ".join(f"{line} {name}" if with_lines else name for name, line in lines.items())


def _gaps(source: SourceFile, found: Sequence[Definition]) -> list[str]:
    """Imports, constants and a script's own statements are no definitions, and would be missed."""
    spans = [(source.with_comment(each), each.last) for each in found if each.depth == 0]
    gaps, start = [], 1
    for first, last in [*spans, (len(source.lines) + 1, 0)]:
        lines = [line.strip() for line in source.lines[start - 1 : first - 1]]
        if sum(bool(line) and not line.startswith(("# ", "//", "/*", "*")) for line in lines) >= LEAST_GAP:
            gaps.append((start, first - 1))
        start = max(start, last + 1)
    largest = sorted(sorted(gaps, key=lambda gap: gap[0] - gap[1])[:5])
    named = ", ".join(f"{first}-{last}" for first, last in largest)
    return [f"[other code is at lines {named}{' and elsewhere' if len(gaps) > 5 else ''}]"] if gaps else []
