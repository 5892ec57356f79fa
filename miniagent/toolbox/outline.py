"""What a file or a class defines, in as much detail as a few tokens allow."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from miniagent.structure.code import Definition
from miniagent.tokens.estimate import cautious
from miniagent.toolbox.file_lines import ROOM
from miniagent.toolbox.source_file import SourceFile

MAX_TOKENS = 1350  # by the cautious count. With the words around it, an outline stays within 1,500
MAX_HEADER = 120  # characters. A longer signature is left out whole, since half a secret is not masked
NAMES_IN_A_ROW = 8
LEAST_GAP = 8  # lines of code between definitions, from which they are mentioned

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
    gaps = _gaps(source, found) if with_gaps else ""
    closable = [unit for unit in top.descendants() if unit.members and not unit.is_scope]
    closable.sort(key=lambda unit: (not unit.is_test, -len(unit.members)))

    def fits(rows: Sequence[str]) -> bool:
        text = "\n".join([*rows, gaps])
        return len(text) <= ROOM - 400 and cautious(text) <= MAX_TOKENS

    def names(closed: int, lined: str) -> list[str]:
        rows = [row for _, row in _name_rows(top, "", set(closable[:closed]), lined)]
        return [*rows, _CLOSED] if closed else rows

    def forms() -> Iterator[list[str]]:
        yield list(_signature_rows(top, ""))
        yield names(0, "all")
        for lined in ("top-level", "none"):
            yield names(_least(len(closable), lambda count: fits(names(count, lined))), lined)  # noqa: B023
        rows = list(_name_rows(top, "", set(closable), "none"))

        def less(count: int) -> list[str]:
            rest = f"[the definitions from line {rows[-count][0]} on are left out: find them with grep -n]"
            return [*(row for _, row in rows[:-count]), *([_CLOSED] if closable else []), rest]

        yield less(1 + _least(len(rows) - 1, lambda count: fits(less(count + 1))))

    for rows in forms():
        if fits(rows):
            break
    return "\n".join(filter(None, [*rows, gaps]))


def _least(most: int, is_enough: Callable[[int], bool]) -> int:
    return bisect_left(range(most), True, key=is_enough)


def _tree(source: SourceFile, found: Sequence[Definition]) -> _Unit:
    """What a function defines inside itself is left out, unless it is too large to be read whole."""
    top = _Unit("", 1, len(source.lines), is_scope=True)
    open_units: list[tuple[Definition, _Unit]] = []
    for each in found:
        while open_units and (open_units[-1][0].depth >= each.depth or open_units[-1][1].last < each.first):
            open_units.pop()
        outer, parent = open_units[-1] if open_units else (None, top)
        name = each.qualified.removeprefix(f"{outer.qualified}.") if outer else each.qualified
        is_function = each.kind in ("function", "method")
        is_scope = each.kind == "module" or (each.kind == "function" and not source.fits(each))
        unit = _Unit(name, each.first, each.last, each.header or name, each.is_test)
        unit.is_scope = is_scope and not each.is_test
        if is_function and source.fits(each):
            open_units.append((each, _Unit("", each.first, each.last)))
        else:
            open_units.append((each, unit))
        owner = name.removesuffix(each.name).removesuffix(".")
        if owner and is_function:
            if not parent.members or parent.members[-1].name != owner or parent.members[-1].header:
                parent.members.append(_Unit(owner, each.first, each.last))
            parent, unit.name = parent.members[-1], each.name
            parent.last = each.last
        parent.members.append(unit)
    return top


def _signature_rows(parent: _Unit, indent: str) -> Iterator[str]:
    for unit in parent.members:
        if unit.header:
            name = unit.name if parent.header or not parent.name else f"{parent.name}.{unit.name}"
            is_telling = len(unit.header) <= MAX_HEADER and unit.name in unit.header
            yield f"{indent}{unit.first}-{unit.last} {unit.header if is_telling else name}"
        yield from _signature_rows(unit, f"{indent}  " if unit.header else indent)


def _name_rows(parent: _Unit, indent: str, closed: set[_Unit], lined: str) -> Iterator[tuple[int, str]]:
    """Each row after its first line. `lined` says which names get a line: all, top-level or none."""
    for is_open, run in groupby(parent.members, lambda unit: bool(unit.members) and unit not in closed):
        units = list(run)
        if is_open:
            for unit in units:
                lead = f"{indent}{unit.first}-{unit.last} {unit.name}:"
                if unit.is_scope or any(each.members and each not in closed for each in unit.members):
                    yield unit.first, lead
                    yield from _name_rows(unit, f"{indent}  ", closed, lined)
                else:
                    yield unit.first, f"{lead} {_names(unit.members, with_lines=lined == 'all')}"
            continue
        with_lines = lined == "all" or (lined == "top-level" and parent.is_scope)
        for start in range(0, len(units), NAMES_IN_A_ROW):
            row = units[start : start + NAMES_IN_A_ROW]
            span = "" if with_lines else f"{row[0].first}-{row[-1].last} "
            yield row[0].first, f"{indent}{span}{_names(row, with_lines=with_lines)}"


def _names(units: Sequence[_Unit], *, with_lines: bool) -> str:
    names = []
    for unit in units:
        line = f"{unit.first} " if with_lines else ""
        names.append(f"{line}{unit.name}{f' (+{len(unit.members)})' if unit.members else ''}")
    return ", ".join(dict.fromkeys(names))


def _gaps(source: SourceFile, found: Sequence[Definition]) -> str:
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
    return f"[other code is at lines {named}{' and elsewhere' if len(gaps) > 5 else ''}]" if gaps else ""
