"""What failing tests call, by name. It needs no run, so it serves for every language that is known."""

import posixpath
import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from miniagent.finder.failure_files import Files, Use, length, module_name
from miniagent.finder.failure_tests import code_of_test, helpers_of
from miniagent.finder.units import Unit
from miniagent.structure.code import language_of
from miniagent.structure.file_kinds import is_test_file
from miniagent.structure.runs import Case

MAX_TESTS = 3
MAX_FOLLOWED = 20  # units, whose own calls are looked up
MAX_MODULES = 40  # that are searched for one file's names
MAX_NAMESAKES = 3  # a name with more definitions says nothing
MAX_PARTS = 5  # of a long function
SMALL_CLASS = 40  # lines. Of a larger one, only the constructor is meant by its name

_CONSTRUCTORS = ("__init__", "__new__", "constructor", "initialize", "init", "new")


def called_by(files: Files, cases: Sequence[Case], frames: Sequence[Unit]) -> list[Unit]:
    """The frames, what they and the tests name, what that names, and so on."""
    search = _Search(files)
    tests: list[Unit] = []
    for case in cases[:MAX_TESTS]:
        test = code_of_test(files, case)
        if test and case.place and case.place.line:  # what the failing line names comes first
            tests.append(test[-1]._replace(first=case.place.line, last=case.place.line))
        tests += [*test, *helpers_of(files, test)]
    found = dict.fromkeys(frames)
    for unit in [*frames[:1], *tests, *frames[1:]]:
        found |= dict.fromkeys(search.named_in(unit))
    for place in range(MAX_FOLLOWED):
        if place < len(found):  # it grows as its units are followed
            found |= dict.fromkeys(search.named_in(list(found)[place]))
    return list(found)


class _Search:
    def __init__(self, files: Files) -> None:
        self._files = files
        self._sources = [path for path in files.index.paths if language_of(path) and not is_test_file(path)]
        self._modules: dict[str, list[str]] = {}
        for path in self._sources:
            self._modules.setdefault(module_name(path), []).append(path)
        self._known: dict[str, dict[str, list[Unit]]] = {}
        self._seen: dict[str, list[list[str]]] = {}

    def named_in(self, unit: Unit) -> list[Unit]:
        """The code that has the names which a unit uses."""
        found: list[Unit] = []
        uses, text = self._files[unit.path].uses(unit), self._files.text(unit)
        names = {use.name for use in uses}
        for use in uses:
            if not use.is_member and _is_variable(use.name, text):
                continue
            units = self._meant_by(use, unit)
            akin = [each for each in units if _owner(each) in names or _is_akin(each, unit)]
            if len(akin or units) <= MAX_NAMESAKES:
                found += [
                    part for each in akin or units for part in self._files[each.path].parts(each)[:MAX_PARTS]
                ]
        return found

    def _meant_by(self, use: Use, user: Unit) -> list[Unit]:
        """From the nearest files that define it. A bare name is no member of another class."""
        for paths in self._visible_from(user.path):
            units = [
                unit
                for path in paths
                if use.name in self._files[path].names
                for unit in self._defined_in(path).get(use.name, [])
                if use.is_member or _owner(unit) in ("", use.name, _owner(user))
            ]
            if units:
                return units
        return []

    def _visible_from(self, path: str) -> list[list[str]]:
        """The file itself, those that it imports, those that they import, and those in its folder."""
        if path not in self._seen:
            imported = self._imported_by([path])
            beside = [other for other in self._sources if posixpath.dirname(other) == posixpath.dirname(path)]
            rings = [[path], imported, self._imported_by(imported), beside]
            if len(self._sources) <= MAX_MODULES:
                rings.append(self._sources)
            self._seen[path] = [ring[:MAX_MODULES] for ring in rings]
        return self._seen[path]

    def _imported_by(self, paths: Sequence[str]) -> list[str]:
        """Every language's imports spell out a module's name. test_a.py is also taken to import a.py."""
        names = set().union(*(self._files[path].names for path in paths[:MAX_MODULES]))
        own = {re.sub(r"(?i)^test_?|[._]?(?:tests?|spec)$", "", module_name(path)) for path in paths}
        imported = [path for name in sorted(names | own) for path in self._modules.get(name, [])]

        def unnamed_folders(path: str) -> int:
            return sum(part not in names for part in PurePosixPath(path).parent.parts)

        return sorted(imported, key=lambda path: (module_name(path) not in own, unnamed_folders(path)))

    def _defined_in(self, path: str) -> dict[str, list[Unit]]:
        if path not in self._known:
            file = self._files[path]
            known = {name: list(units) for name, units in file.constants.items()}
            for found in file.definitions:
                unit, owner = file.unit_of(found), found.qualified.split(".")[-2:-1]
                if found.kind in ("function", "method", "macro") or length(unit) <= SMALL_CLASS:
                    known.setdefault(found.name, []).append(unit)
                if owner and found.name in _CONSTRUCTORS and owner[0] not in known:
                    known[owner[0]] = [unit]
            self._known[path] = {
                name: [unit for unit in units if not file.is_test(unit.first)]
                for name, units in known.items()
            }
        return self._known[path]


def _owner(unit: Unit) -> str:
    return unit.name.rpartition(".")[0]


def _is_akin(unit: Unit, user: Unit) -> bool:
    """As `Matrix.add` is to `Matrix.double`, and to `TestMatrix.test_add`."""
    return bool(_owner(unit)) and _owner(unit) in user.name


def _is_variable(name: str, text: str) -> bool:
    """Whether the code gives the name a value itself."""
    word = re.escape(name)
    return bool(
        re.search(rf"(?<![.\w]){word}(?:, ?\w+)* :?= |\bfor \(?(?:\w+,? )*{word}\b(?:,| in | of )", text)
    )
