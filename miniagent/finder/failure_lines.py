"""Ranking code by the lines that failing tests run and passing ones do not."""

import math
from collections.abc import Iterator, Sequence

from miniagent.finder.coverage import Suspicion, Tally
from miniagent.finder.failure_files import File, Files, length, names_in
from miniagent.finder.units import Unit
from miniagent.structure.file_kinds import is_test_file
from miniagent.structure.runs import Case

MAX_FILES = 60  # that are parsed, from the most suspect
MAX_LINES = 300  # whose constants are looked up, likewise
MAX_NAMESAKES = 3  # of more constants with one name, only those in a class that the test names count
INNERMOST_FRAME, OTHER_FRAME, NAMED_BY_THE_TEST = 0.5, 0.15, 0.15  # added to a score of at most 1
AT_IMPORT = 0.5  # the first test to import a module runs all of it, through no fault of those lines
CONSTANT = 0.9  # of the score of a line that uses it

_DEFINING = ("def ", "async def ", "class ", "@")

Line = tuple[str, int]


def most_suspect(files: Files, cases: Sequence[Case], test: list[Unit], suspicion: Suspicion) -> list[Unit]:
    """A part has the score of its best line, and the shorter of two equals comes first."""
    sources = [path for path in suspicion.lines if path in files.index.files and not is_test_file(path)]
    lines = _scored_lines(files, sources, suspicion)
    named = set(names_in("\n".join(map(files.text, test))))
    scores: dict[Unit, float] = {}
    for part, score in (*_run(files, lines, cases, named), *_used(files, lines, sources, named)):
        scores[part] = max(round(score, 3), scores.get(part, 0))
    ranked = sorted(scores, key=lambda part: (-scores[part], length(part), part))
    return list(dict.fromkeys(unit for part in ranked for unit in files[part.path].with_signature(part)))


def _scored_lines(files: Files, sources: list[str], suspicion: Suspicion) -> dict[Line, float]:
    """Those that a failing test runs. The best has 1."""
    by_file = {
        path: {
            at: _ochiai(tally, suspicion.tests) for at, tally in suspicion.lines[path].items() if tally.failed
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


def _ochiai(line: Tally, tests: Tally) -> float:
    return line.failed / math.sqrt(tests.failed * (line.failed + line.passed))


def _runs_at_import(file: File, number: int) -> bool:
    return not file.is_in_function(number) or file.line(number).lstrip().startswith(_DEFINING)


def _run(
    files: Files, lines: dict[Line, float], cases: Sequence[Case], named: set[str]
) -> Iterator[tuple[Unit, float]]:
    """The parts that hold the lines."""
    frames = {frame[:2]: OTHER_FRAME for case in cases for frame in case.frames}
    frames |= {case.frames[-1][:2]: INNERMOST_FRAME for case in cases if case.frames}
    for (path, number), score in lines.items():
        if part := files[path].part_at(number):
            is_named = part.name.rpartition(".")[2] in named
            yield part, score + frames.get((path, number), 0) + NAMED_BY_THE_TEST * is_named


def _used(
    files: Files, lines: dict[Line, float], sources: list[str], named: set[str]
) -> Iterator[tuple[Unit, float]]:
    """The constants that the lines use. They run at import, so coverage says nothing of them."""
    for (path, number), score in sorted(lines.items(), key=lambda item: -item[1])[:MAX_LINES]:
        for name in names_in(files[path].line(number)):
            units = files[path].constants.get(name, [])
            if not units and name.isupper():
                others = [files[other] for other in sources if name in files[other].names]
                units = [unit for other in others for unit in other.constants.get(name, [])]
            if len(units) > MAX_NAMESAKES:
                units = [unit for unit in units if unit.name.partition(".")[0] in named]
            for unit in units:
                yield from ((part, score * CONSTANT) for part in files[unit.path].parts(unit)[:2])
