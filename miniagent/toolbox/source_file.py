"""A file with its definitions, and finding one of them by its name or by a line."""

import difflib
import re
from functools import cached_property
from itertools import accumulate
from pathlib import PurePath

from miniagent.structure.code import Definition, definitions, language_of
from miniagent.toolbox.file_lines import ROOM

MAX_COMMENT_LINES = 15  # above a definition. A longer comment is not shown with it
MAX_NEAR = 5

_HASH_COMMENTS = ("python", "ruby", "shell")
_WRITTEN_NAME = re.compile(r"(?:\w+\s+)*([\w$.:#~?!]+)\s*(?:[(\[<].*)?", re.DOTALL)
_GO_RECEIVER = re.compile(r"^(?:func\s*)?\((?:\w+\s+)?\*?(\w+)\)[.\s]*")


class SourceFile:
    def __init__(self, name: str, data: bytes) -> None:
        self.name, self.data = name, data
        text = data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
        self.lines = text.removesuffix("\n").split("\n")
        self.definitions = definitions(name, text)

    @cached_property
    def _ends(self) -> list[int]:
        return [0, *accumulate(len(line) + 1 for line in self.lines)]

    def characters(self, first: int, last: int) -> int:
        return self._ends[min(last, len(self.lines))] - self._ends[min(first - 1, len(self.lines))]

    def fits(self, definition: Definition) -> bool:
        """Whether one result can hold it."""
        return self.characters(definition.first, definition.last) <= ROOM

    def with_comment(self, definition: Definition) -> int:
        """The first line of the comment that stands directly above a definition, or its own."""
        marks = ("#",) if language_of(self.name) in _HASH_COMMENTS else ("//", "/*", "* ", "*/")
        first = definition.first
        while first > 1 and (self.lines[first - 2].strip() + " ").startswith(marks):
            first -= 1
            if definition.first - first > MAX_COMMENT_LINES:
                return definition.first
        starts_inside_one = self.lines[first - 1].lstrip().startswith("*")
        if starts_inside_one or self.characters(first, definition.last) > ROOM:
            return definition.first
        return first

    def around(self, line: int) -> list[Definition]:
        """The definitions that hold a line, the outermost first."""
        return [each for each in self.definitions if each.first <= line <= each.last]

    def members_of(self, owner: str) -> list[Definition]:
        """Also those that stand outside it, as Go's methods do."""
        return [each for each in self.definitions if each.qualified.startswith(f"{owner}.")]

    def named(self, symbol: str) -> list[Definition]:
        """The definitions that a name fits best: in full, by its end, or in other letter case."""
        for fold in (str, str.casefold):
            for spelling in map(fold, self.spellings(symbol)):
                names = [(fold(each.qualified), each) for each in self.definitions]
                found = [each for name, each in names if name == spelling]
                if found := found or [each for name, each in names if name.endswith(f".{spelling}")]:
                    return found
        return []

    def spellings(self, symbol: str) -> list[str]:
        """As given, then as meant by `def f(x)`, `A::f`, `(*A).f` or `module.A.f`. The plainest is last."""
        written = _WRITTEN_NAME.fullmatch(_GO_RECEIVER.sub(r"\1.", symbol.strip(" `")))
        parts = [part for part in re.split(r"\.#?|::|\b#|:$", written[1] if written else symbol) if part]
        parts = [part for part in parts[:-1] if part not in ("prototype", "self", "this")] + parts[-1:]
        found = [symbol, symbol.replace(" > ", "."), ".".join(parts)]
        module = PurePath(self.name).with_suffix("").parts
        while len(parts) > 1 and parts[0] in module:
            parts = parts[1:]
            found.append(".".join(parts))
        return found

    def nearest(self, symbol: str) -> list[str]:
        """The full names that are most like one that is not defined."""
        wanted = self.spellings(symbol)[-1].rpartition(".")[2].casefold()
        by_name: dict[str, list[str]] = {}
        for each in self.definitions:
            by_name.setdefault(each.name.casefold(), []).append(each.qualified)
        close = difflib.get_close_matches(wanted, by_name, MAX_NEAR, 0.7)
        close += [name for name in by_name if len(wanted) > 2 and wanted in name]
        return list(dict.fromkeys(full for name in close for full in by_name[name]))[:MAX_NEAR]
