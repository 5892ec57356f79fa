"""Reading an output, which may hold several runs of several runners."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from miniagent.structure.runs.output import Project, lines_of
from miniagent.structure.runs.pytest_text import read_pytest
from miniagent.structure.runs.results import Case, Run
from miniagent.structure.runs.tracebacks import last_traceback, read_script
from miniagent.structure.runs.unittest_text import read_unittest

OUTPUT_CHARACTERS = 8_000_000

_READERS = (read_pytest, read_unittest)


def read_run(output: str, root: Path, reports: Sequence[str] = ()) -> Run | None:
    """None when no runner is recognised, or the output is too long to be read."""
    if len(output) > OUTPUT_CHARACTERS:
        return None
    lines, project = lines_of(output), Project(root)
    runs = _runs_in(lines, project)
    if not any(run.failures for run in runs):
        start = last_traceback(lines)
        # A traceback that a runner's summary follows was only logged by a test.
        if start is not None and not _runs_in(lines[start:], project):
            runs += read_script(lines, start, project)
    return _joined(runs) if runs else None


def _runs_in(lines: Sequence[str], project: Project) -> list[Run]:
    return [run for read in _READERS for run in read(lines, project)]


def _joined(runs: list[Run]) -> Run:
    counts = [run.passed for run in runs if run.passed is not None]
    return Run(
        runner=" + ".join(dict.fromkeys(run.runner for run in runs)),
        cases=_named_apart([case for run in runs for case in run.cases]),
        passed=sum(counts) if len(counts) == len(runs) else None,
        skipped=sum(run.skipped for run in runs),
        finished=all(run.finished for run in runs),
    )


def _named_apart(cases: list[Case]) -> tuple[Case, ...]:
    taken = {case.name for case in cases}
    seen: Counter[str] = Counter()
    named = []
    for case in cases:
        seen[case.name] += 1
        if seen[case.name] > 1:
            while f"{case.name} ({seen[case.name]})" in taken:
                seen[case.name] += 1
            case = replace(case, name=f"{case.name} ({seen[case.name]})")
        named.append(case)
    return tuple(named)
