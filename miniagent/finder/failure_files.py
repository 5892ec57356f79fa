"""The project's files as one search from a failure reads them: each is parsed once."""

import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import PurePosixPath
from typing import NamedTuple

from tree_sitter import Node

from miniagent.finder.index import Index
from miniagent.finder.units import Unit, docstring_of
from miniagent.structure.code import Definition
from miniagent.structure.code_trees import first_line, last_line, text_of, tree_of
from miniagent.structure.file_kinds import is_test_file
from miniagent.text.lines import indentation

WHOLE_LINES = 60  # a function with more, less its docstring, is shown in parts
PART_LINES = 30
DOCSTRING_LINES = 8  # a longer one is left out

_NAME = re.compile(r"[^\W\d]\w*")
_NAME_NODES = ("identifier", "constant", "word", "variable_name")
_ASSIGNMENT = re.compile(
    r"\s*(?:#\s*define\s+(\w+)|(?:[\w<>\[\]()]+\s+){0,5}?(\w+)(?:\[[^=]{0,80}\])?\s*(?::[^=]{0,200})?=(?!=))"
)


class Use(NamedTuple):
    name: str
    is_member: bool  # as in `a.name`


def names_in(text: str) -> list[str]:
    return list(dict.fromkeys(_NAME.findall(text)))


def length(unit: Unit) -> int:
    return unit.last - unit.first + 1


class File:
    """One that is not in the index has no lines."""

    def __init__(self, index: Index, path: str) -> None:
        self._index, self.path, self.lines = index, path, index.lines(path)
        self._parts: dict[Unit, list[Unit]] = {}

    @cached_property
    def definitions(self) -> list[Definition]:
        return self._index.definitions(self.path)

    @cached_property
    def names(self) -> set[str]:
        return set(_NAME.findall("\n".join(self.lines)))

    @cached_property
    def _units(self) -> dict[int, Unit]:
        units = self._index.units(self.path)
        return {number: unit for unit in units for number in range(unit.first, unit.last + 1)}

    @cached_property
    def _innermost(self) -> dict[int, Definition]:
        return {number: found for found in self.definitions for number in range(found.first, found.last + 1)}

    @cached_property
    def _tree(self) -> Node | None:
        return tree_of(self.path, "\n".join(self.lines))

    def uses(self, unit: Unit) -> list[Use]:
        """The names in its code, in order, and none from a string or a comment."""
        found, waiting = [], [self._tree] if self._tree else []
        while waiting:
            node = waiting.pop()
            if first_line(node) > unit.last or last_line(node) < unit.first:
                continue
            if node.child_count:
                waiting += reversed(node.children)
            elif node.type.endswith(_NAME_NODES):
                before = self.line(first_line(node)).encode()[: node.start_point[1]]
                found.append(Use(text_of(node), before.endswith((b".", b"::", b"->"))))
        return list(dict.fromkeys(found))

    def text(self, unit: Unit) -> str:
        return "\n".join(self.lines[unit.first - 1 : unit.last])

    def line(self, number: int) -> str:
        return "".join(self.lines[number - 1 : number])

    def _parts_around(self, number: int) -> list[Unit]:
        unit = self._units.get(number)
        if unit and unit not in self._parts:
            self._parts[unit] = self.parts(unit)
        return self._parts[unit] if unit else []

    def part_at(self, number: int) -> Unit | None:
        return next((part for part in self._parts_around(number) if part.first <= number <= part.last), None)

    def with_signature(self, part: Unit) -> list[Unit]:
        """If a docstring has parted the two. A default value there may be the fault."""
        parts = self._parts_around(part.first)
        return [parts[0], part] if part in parts[1:] and parts[0].last + 1 < parts[1].first else [part]

    def unit_of(self, found: Definition) -> Unit:
        return Unit(self.path, found.first, found.last, found.qualified)

    def is_in_function(self, number: int) -> bool:
        found = self._innermost.get(number)
        return found is not None and found.kind in ("function", "method", "test")

    def is_test(self, number: int) -> bool:
        """Rust keeps its tests beside the code."""
        found = self._innermost.get(number)
        return is_test_file(self.path) or bool(self.path.endswith(".rs") and found and found.is_test)

    def parts(self, unit: Unit) -> list[Unit]:
        """The unit itself, or if it is long, its signature and then its body in parts."""
        heading, body = [], unit
        docstring = docstring_of(unit, self.lines)
        if len(docstring) > DOCSTRING_LINES:
            heading, body = [unit._replace(last=docstring.start - 1)], unit._replace(first=docstring.stop)
        if length(body) <= WHOLE_LINES:
            return [*heading, body] if length(body) > 0 else heading
        return [*heading, *self._divided(body)]

    def _divided(self, unit: Unit) -> Iterator[Unit]:
        """Each part ends before a line that is least indented."""
        while length(unit) > PART_LINES:
            starts = range(unit.first + PART_LINES, unit.first + PART_LINES // 2, -1)
            start = min(starts, key=lambda at: indentation(self.line(at)) if self._begins(at) else 1000)
            yield unit._replace(last=start - 1)
            unit = unit._replace(first=start)
        yield unit

    def _begins(self, number: int) -> bool:
        """Whether a line may begin a statement."""
        line = self.line(number).strip()
        return bool(line) and not line.startswith((")", "]", "}"))

    @cached_property
    def constants(self) -> dict[str, list[Unit]]:
        """The statements outside functions that give a name its value."""
        found: dict[str, list[Unit]] = {}
        last = 0
        for first, line in enumerate(self.lines, 1):
            if first <= last or self.is_in_function(first) or not (match := _ASSIGNMENT.match(line[:400])):
                continue
            last = self._end_of_statement(first)
            name, owner = match[1] or match[2], self._innermost.get(first)
            qualified = f"{owner.qualified}.{name}" if owner else name
            found.setdefault(name, []).append(Unit(self.path, first, last, qualified))
        return found

    def _end_of_statement(self, first: int) -> int:
        last, margin = first, indentation(self.line(first))
        for number in range(first + 1, len(self.lines) + 1):
            line = self.line(number)
            if self._begins(number) and indentation(line) <= margin:
                break
            if line.strip() and indentation(line) < margin:
                break
            last = number if line.strip() else last
        return last


class Files(dict[str, File]):
    def __init__(self, index: Index) -> None:
        self.index = index

    def __missing__(self, path: str) -> File:
        self[path] = File(self.index, path)
        return self[path]

    def text(self, unit: Unit) -> str:
        return self[unit.path].text(unit)


def module_name(path: str) -> str:
    """What an import calls the file."""
    file = PurePosixPath(path)
    return file.parent.name if file.stem in ("__init__", "index", "mod", "lib") else file.stem
