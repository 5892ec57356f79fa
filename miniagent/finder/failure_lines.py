"""Ranking code by the lines that failing tests run and passing ones do not."""

import math
from collections.abc import Sequence

from miniagent.finder.coverage import Suspicion, Tally
from miniagent.finder.failure_files import File, Files, length, names_in
from miniagent.finder.units import Unit
from miniagent.structure.file_kinds import is_test_file
from miniagent.structure.runs import Case

MAX_FILES = 60  # that are parsed, from the most suspect
MAX_NAMESAKES = 3
INNERMOST_FRAME, OTHER_FRAME, NAMED_BY_THE_TEST = 0.5, 0.15, 0.15  # added to a score of at most 1
AT_IMPORT = 0.5
CONSTANT = 0.9

_DEFINING = ("def ", "async def ", "class ", "@")


def most_suspect(files: Files, cases: Sequence[Case], test: list[Unit], suspicion: Suspicion) -> list[Unit]:
    lines = _scored_lines(files, suspicion)
    scores: dict[Unit, float] = {}
    headings: dict[Unit, Unit] = {}
    named = set(names_in("\n".join(map(files.text, test))))
    frames: dict[tuple[str, int], float] = {}
    for case in cases:
        for frame in case.frames:
            bonus = INNERMOST_FRAME if frame == case.frames[-1] else OTHER_FRAME
            frames[frame[:2]] = max(bonus, frames.get(frame[:2], 0))
    parts: dict[Unit, list[Unit]] = {}
    for (path, number), score in lines.items():
        file = files[path]
        if not (unit := file.unit_at(number)):
            continue
        if unit not in parts:
            parts[unit] = file.parts(unit)
        score += frames.get((path, number), 0)
        score += NAMED_BY_THE_TEST * (unit.name.rpartition(".")[2] in named)
        for part in parts[unit]:
            if part.first <= number <= part.last:
                scores[part] = max(score, scores.get(part, 0))
                if len(parts[unit]) == 2:
                    headings[part] = parts[unit][0]
    sources = [path for path in suspicion.lines if path in files.index.files and not is_test_file(path)]
    for (path, number), score in sorted(lines.items(), key=lambda item: -item[1])[:300]:
        for name in names_in(files[path].line(number)):
            for unit in _constants(files, sources, path, name, named):
                for part in files[unit.path].parts(unit)[:2]:
                    scores[part] = max(score * CONSTANT, scores.get(part, 0))
    ranked = sorted(scores, key=lambda unit: (-round(scores[unit], 3), length(unit), unit))
    return list(dict.fromkeys(part for unit in ranked for part in (headings.get(unit, unit), unit)))


def _constants(files: Files, sources: list[str], path: str, name: str, named: set[str]) -> list[Unit]:
    units = files[path].constants.get(name, [])
    if not units and name.isupper():
        units = [
            u for other in sources if name in files[other].names for u in files[other].constants.get(name, [])
        ]
    if len(units) > MAX_NAMESAKES:
        units = [unit for unit in units if unit.name.partition(".")[0] in named]
    return units


def _ochiai(line: Tally, tests: Tally) -> float:
    return line.failed / math.sqrt(tests.failed * (line.failed + line.passed)) if line.failed else 0


def _scored_lines(files: Files, suspicion: Suspicion) -> dict[tuple[str, int], float]:
    by_file = {
        path: {number: _ochiai(tally, suspicion.tests) for number, tally in tallies.items() if tally.failed}
        for path, tallies in suspicion.lines.items()
        if path in files.index.files and not is_test_file(path)
    }
    paths = sorted(filter(by_file.get, by_file), key=lambda path: -max(by_file[path].values()))[:MAX_FILES]
    scores = {
        (path, number): score * (AT_IMPORT if _runs_at_import(files[path], number) else 1)
        for path in paths
        for number, score in by_file[path].items()
    }
    best = max(scores.values(), default=1)
    return {line: score / best for line, score in scores.items()}


def _runs_at_import(file: File, number: int) -> bool:
    return not file.is_in_function(number) or file.line(number).lstrip().startswith(_DEFINING)
