"""From a failing run of tests to the code that it is about. docs/finder.md has the rules."""

from miniagent.finder.coverage import Suspicion
from miniagent.finder.failure_calls import called_by
from miniagent.finder.failure_files import Files
from miniagent.finder.failure_lines import most_suspect
from miniagent.finder.failure_tests import code_of_test, helpers_of, small_ones
from miniagent.finder.index import Index
from miniagent.finder.units import Found, Unit
from miniagent.structure.runs import Case, Run

MAX_FAILURES = 20  # that are read
MAX_UNITS = 40
MAX_FRAMES = 4  # of one failure, from the innermost


def from_failure(index: Index, run: Run, suspicion: Suspicion | None = None) -> Found:
    """The first failing test, and then the code under test, with the likeliest first."""
    cases = run.failures[:MAX_FAILURES]
    if not cases:
        return Found()
    index.refresh()
    files = Files(index)
    test = code_of_test(files, cases[0])
    helpers = helpers_of(files, test)
    code = most_suspect(files, cases, test, suspicion) if suspicion else []
    suspect = code[0] if code else None
    if not code:  # as when the test runs the program in another process
        frames = [unit for case in cases for unit in _frames(files, case)]
        code = called_by(files, cases, list(dict.fromkeys(frames))[: 2 * MAX_FRAMES])
    units = list(dict.fromkeys([*test, *small_ones(helpers), *code]))[:MAX_UNITS]
    return Found(units, list(dict.fromkeys(unit.path for unit in code)), suspect)


def _frames(files: Files, case: Case) -> list[Unit]:
    found: list[Unit] = []
    for frame in reversed(case.frames):
        file = files[frame.path]
        if (part := file.part_at(frame.line)) and not file.is_test(frame.line):
            found.append(part)
    return list(dict.fromkeys(found))[:MAX_FRAMES]
