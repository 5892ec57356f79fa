"""Ranking code by the lines that failing tests run and passing ones do not."""

import math
import re
from collections.abc import Iterator, Sequence

from miniagent.finder.coverage import Suspicion, Tally
from miniagent.finder.failure_files import File, Files, length, names_in
from miniagent.finder.units import Unit
from miniagent.structure.file_kinds import is_test_file
from miniagent.structure.runs import Case

MAX_FILES = 60  # that are parsed, from the most suspect
MAX_LINES = 2000  # whose constants are looked up, likewise
MAX_NAMESAKES = 3  # of more constants with one name, only those in a class that the test names count
INNERMOST_FRAME, OTHER_FRAME, NAMED_BY_THE_TEST = 0.5, 0.15, 0.15  # added to a score of at most 1
AT_IMPORT = 0.5  # the first test to import a module runs all of it, through no fault of those lines
CONSTANT = 0.9  # of the score of a line that uses it
NAMED_ROW = 0.5  # added for the part of a long table that has a key which the test names

_KEY = re.compile(r"""^\s*["'](\w+)["']\s*:""", re.MULTILINE)
_DEFINING = ("def ", "async def ", "class ", "@")

Line = tuple[str, int]


def most_suspect(files: Files, cases: Sequence[Case], test: list[Unit], suspicion: Suspicion) -> list[Unit]:
    """A part has the score of its best line, and the shorter of two equals comes first."""
    sources = [path for path in suspicion.lines if path in files.index.files and not is_test_file(path)]
    lines = _scored_lines(files, sources, suspicion)
    named = set(names_in("\n".join(map(files.text, test))))
    scores: dict[Unit, float] = {}
    for part, score in (
        *_parts_that_ran(files, lines, cases, named),
        *_constants_used(files, lines, sources, named),
    ):
        scores[part] = max(round(score, 3), scores.get(part, 0))
    ranked = sorted(scores, key=lambda part: (-scores[part], length(part), part))
    return list(dict.fromkeys(unit for part in ranked for unit in files[part.path].with_signature(part)))


def _scored_lines(files: Files, sources: list[str], suspicion: Suspicion) -> dict[Line, float]:
    """Those that a failing test runs. The best has 1."""
    by_file = {
        path: {
            at: _score(tally, suspicion.tests) for at, tally in suspicion.lines[path].items() if tally.failed
        }
        for path in sources
    }
    paths = sorted(filter(by_file.get, by_file), key=lambda path: -max(by_file[path].values()))[:MAX_FILES]
    scores = {
        (path, number): score * (AT_IMPORT if _runs_at_import(files[path], number) else 1)
        for path in paths
        for number, score in by_file[path].items()
    }
    best = max(scores.values(), default=1)
    return {line: score / best for line, score in scores.items()}


def _score(line: Tally, tests: Tally) -> float:
    """Ochiai's formula, times the share of the failures that the line could explain."""
    share = line.failed / tests.failed
    return share * math.sqrt(share * line.failed / (line.failed + line.passed))


def _runs_at_import(file: File, number: int) -> bool:
    return not file.is_in_function(number) or file.line(number).lstrip().startswith(_DEFINING)


def _parts_that_ran(
    files: Files, lines: dict[Line, float], cases: Sequence[Case], named: set[str]
) -> Iterator[tuple[Unit, float]]:
    """The parts that hold the lines."""
    frames = {frame[:2]: OTHER_FRAME for case in cases for frame in case.frames}
    frames |= {case.frames[-1][:2]: INNERMOST_FRAME for case in cases if case.frames}
    for (path, number), score in lines.items():
        if part := files[path].part_at(number):
            is_named = part.name.rpartition(".")[2] in named
            yield part, score + frames.get((path, number), 0) + NAMED_BY_THE_TEST * is_named


def _constants_used(
    files: Files, lines: dict[Line, float], sources: list[str], named: set[str]
) -> Iterator[tuple[Unit, float]]:
    """The constants that the lines use. They run at import, so coverage says nothing of them."""
    uses: dict[tuple[str, str], float] = {}
    for (path, number), score in sorted(lines.items(), key=lambda item: -item[1])[:MAX_LINES]:
        for name in names_in(files[path].line(number)):
            uses.setdefault((path, name), score * CONSTANT)
    for (path, name), score in uses.items():
        for constant in _constants(files, sources, path, name, named):
            parts = files[constant.path].parts(constant)
            rows = [part for part in parts if named.intersection(_KEY.findall(files.text(part)))]
            if len(parts) > 1 and 0 < len(rows) <= MAX_NAMESAKES:
                yield from ((part, score + NAMED_ROW) for part in rows)
            else:
                yield from ((part, score) for part in parts[:2])


def _constants(files: Files, sources: list[str], path: str, name: str, named: set[str]) -> list[Unit]:
    """Those that a name may mean in a file."""
    units = files[path].constants.get(name, [])
    if not units and name.isupper():
        others = [files[other] for other in sources if name in files[other].names]
        units = [unit for other in others for unit in other.constants.get(name, [])]
    if len(units) > MAX_NAMESAKES:
        return [unit for unit in units if unit.name.partition(".")[0] in named]
    return units
