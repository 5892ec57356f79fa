"""The code of a failing test, and what explains it."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from miniagent.finder.failure_files import File, Files, length, names_in
from miniagent.finder.units import Unit
from miniagent.structure.code import Definition
from miniagent.structure.runs import Case

TEST_LINES = 40  # of a longer test, only the start and the lines before the failure are shown
LINES_BEFORE, LINES_AFTER = 15, 3
HELPER_LINES, ALL_HELPER_LINES = 15, 25

_SET_UP = {"setUp", "setUpClass", "setup", "setup_method", "setup_class"}


def code_of_test(files: Files, case: Case) -> list[Unit]:
    """Empty when the run does not say where the test is."""
    path, line = _place(files, case)
    file = files[path]
    if not 0 < line <= len(file.lines):
        return []
    test = _test_around(file, line)
    whole = file.unit_of(test) if test else Unit(path, 1, len(file.lines), "")
    if length(whole) <= TEST_LINES:
        return [whole]
    start = _signature_line(file, test) if test else line
    if whole.last - start < TEST_LINES and test:  # a long list of parameters, of which the run shows its own
        return [whole._replace(first=start)]
    first = max(min(start, line) if test else 1, line - LINES_BEFORE)
    last = min(whole.last, line + LINES_AFTER)
    heading = [whole._replace(first=start, last=start)] if start < first else []
    return [*heading, whole._replace(first=first, last=last)]


def _place(files: Files, case: Case) -> tuple[str, int]:
    if case.place and case.place.line:
        return case.place.path, case.place.line
    path = case.place.path if case.place else case.name.partition("::")[0]
    title = case.name.partition("[")[0]
    named = [found for found in files[path].definitions if found.is_test and title.endswith(found.name)]
    return path, max(named, key=lambda found: len(found.name)).first if named else 0


def _test_around(file: File, line: int) -> Definition | None:
    """The innermost titled block, as in JavaScript, or else the outermost function."""
    around = [found for found in file.definitions if found.first <= line <= found.last]
    titled = [found for found in around if found.kind == "test"]
    functions = [found for found in around if found.kind in ("function", "method")]
    return titled[-1] if titled else next(iter(functions), None)


def _signature_line(file: File, test: Definition) -> int:
    """The first after its decorators."""
    signature = re.compile(rf"\b{re.escape(test.name)}\(")
    return next((at for at in range(test.first, test.last) if signature.search(file.line(at))), test.first)


def helpers_of(files: Files, test: list[Unit]) -> list[Unit]:
    """The fixtures, helpers and constants that are kept with the test, and that it names."""
    return list(dict.fromkeys(_helpers(files, test[-1], "\n".join(map(files.text, test))))) if test else []


def _helpers(files: Files, test: Unit, text: str) -> Iterator[Unit]:
    folders = PurePosixPath(test.path).parents
    nearby = [files[test.path], *(files[str(folder / "conftest.py")] for folder in folders)]
    owner = test.name.rpartition(".")[0]
    for name in [*names_in(text), *sorted(_SET_UP)]:
        defined = [
            unit
            for file in nearby
            for unit in [*map(file.unit_of, file.definitions), *file.constants.get(name, [])]
            if unit.name in (f"{owner}.{name}", name) and file.is_test(unit.first)
        ]
        if not defined:
            continue
        nearest = defined[0]
        holds_the_test = nearest.path == test.path and nearest.first <= test.last <= nearest.last
        if not holds_the_test:
            yield nearest


def small_ones(helpers: list[Unit]) -> list[Unit]:
    kept: list[Unit] = []
    for helper in helpers:
        if length(helper) <= min(HELPER_LINES, ALL_HELPER_LINES - sum(map(length, kept))):
            kept.append(helper)
    return kept
