"""Reading an output, which may hold several runs of several runners.

To add a runner:

1. Add a small project and its command to `tools/run_projects.py`, and record it with
   `python -m tools.record_runs NODE_MODULES NAME`. Never write a runner's output by hand.
2. Write a function from lines to a list of `Run`, and add it to `_READERS`.
3. Add its row to `WRONG_AND_CRASHED` in `tests/structure/test_runs.py`. The tests of trends take it up.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from miniagent.structure.runs.cargo_runs import read_cargo
from miniagent.structure.runs.go_runs import read_go
from miniagent.structure.runs.javascript_errors import read_node_script, without_false_lines
from miniagent.structure.runs.jest_runs import read_jest, read_json, read_mocha, read_vitest
from miniagent.structure.runs.output import Project, lines_of
from miniagent.structure.runs.pytest_runs import outside_pytest, read_junit, read_pytest
from miniagent.structure.runs.results import Case, Run
from miniagent.structure.runs.tap_runs import read_spec, read_tap
from miniagent.structure.runs.tracebacks import last_traceback, read_script
from miniagent.structure.runs.unittest_runs import read_unittest

OUTPUT_CHARACTERS = 16_000_000

_READERS = (read_unittest, read_jest, read_vitest, read_mocha, read_tap, read_spec, read_go, read_cargo)


def read_run(output: str, root: Path, reports: Sequence[str] = ()) -> Run | None:
    """None when no runner is recognised, or the output is too long to be read."""
    if len(output) > OUTPUT_CHARACTERS:
        return None
    lines, project = lines_of(output), Project(root)
    runs = _with_reports(_runs_in(lines, project), [_reported(report, project) for report in reports])
    if not any(run.failures for run in runs):
        runs += _script_in(lines, project)
    return _joined([without_false_lines(run, project) for run in runs]) if runs else None


def _runs_in(lines: Sequence[str], project: Project) -> list[Run]:
    others = outside_pytest(lines)
    return read_pytest(lines, project) + [run for read in _READERS for run in read(others, project)]


def _script_in(lines: Sequence[str], project: Project) -> list[Run]:
    """An error that a runner's summary follows was only logged by a test."""
    start = last_traceback(lines)
    if start is not None and not _runs_in(lines[start:], project):
        return read_script(lines, start, project)
    return [] if _runs_in(lines, project) else read_node_script(lines, project)


def _reported(report: str, project: Project) -> Run | None:
    if "<!ENTITY" in report:  # no runner writes one, and it could expand without bound
        return None
    try:
        return read_json(report, project) if report.startswith("{") else read_junit(report, project)
    except Exception:  # it may be cut off, or of any shape, and the text is there to fall back on
        return None


def _with_reports(printed: list[Run], reported: list[Run | None]) -> list[Run]:
    """A report says which tests there are and which fail. The text often says more about each failure."""
    for runner in dict.fromkeys(run.runner for run in reported if run):
        reports = [run for run in reported if run and run.runner == runner]
        texts = [run for run in printed if run.runner == runner]
        if len(reports) < len(texts):  # some run left no report
            continue
        told = {case.name: case for case in _named_apart([case for run in texts for case in run.failures])}
        run = _joined(reports)
        cases = tuple(_fuller(case, told.get(case.name)) for case in run.cases)
        printed = [other for other in printed if other.runner != runner]
        printed.append(replace(run, cases=cases, finished=all(text.finished for text in texts)))
    return printed


def _fuller(reported: Case, printed: Case | None) -> Case:
    return printed if reported.fails and printed and printed.frames else reported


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
