"""Python's unittest, which has no report but its text."""

import re
from collections.abc import Sequence
from dataclasses import replace

from miniagent.structure.runs.output import Project, as_printed, sections, until
from miniagent.structure.runs.results import Case, Run, with_later
from miniagent.structure.runs.tracebacks import python_case, read_traceback

_THICK, _THIN = "=" * 70, "-" * 70
_RAN = re.compile(r"Ran (\d{1,9}) tests? in [\d.]+s")
_TALLY = re.compile(r"(?:\(|, )([a-z ]+)=(\d{1,9})")
_TEST = re.compile(r"([\w.]+) \(([\w.]+)\)")
_FAILURE = re.compile(r"(FAIL|ERROR|UNEXPECTED SUCCESS): (.+)")
_STARTED = re.compile(r"([\w.]+ \([\w.]+\))(?: \.\.\. ?(.*))?")
_ENDED = re.compile(r"(?:FAIL|ERROR)$|  \w+ \([\w.]+\) .* \.\.\. ")
_FIXTURES = (".setUpClass", ".setUpModule", ".tearDownClass", ".tearDownModule")  # not counted as tests
_BUFFERED = re.compile(r"Std(?:out|err):$")


def read_unittest(lines: Sequence[str], project: Project) -> list[Run]:
    runs = []
    start = 0
    for at, line in enumerate(lines):
        if (ran := _RAN.fullmatch(line)) and at and lines[at - 1].endswith(_THIN):
            outcome = "".join(lines[at + 1 : at + 3])
            runs.append(_run(lines[start : at - 1], int(ran[1]), outcome, project))
            start = at
    return runs


def _run(lines: Sequence[str], total: int, outcome: str, project: Project) -> Run:
    progress, *reports = ("\n" + "\n".join(lines)).split(f"\n{_THICK}\n")
    printed = _printed_by_test(progress.split("\n"))
    failures: dict[str, list[Case]] = {}  # several for a test with subtests
    for report in reports if outcome.startswith("FAILED") else ():
        heading, *body = report.split("\n")
        if failure := _FAILURE.fullmatch(heading):
            case = _failure(failure[1], failure[2], body, printed, project)
            failures.setdefault(case.name, []).append(case)
    failing = [name for name in failures if not name.endswith(_FIXTURES)]
    tally = {word: int(number) for word, number in _TALLY.findall(outcome)}
    skipped = tally.get("skipped", 0) + tally.get("expected failures", 0)
    return Run(
        "unittest", tuple(map(with_later, failures.values())), max(0, total - skipped - len(failing)), skipped
    )


def _failure(word: str, title: str, body: list[str], printed: dict[str, str], project: Project) -> Case:
    report = body[body.index(_THIN) + 1 :] if _THIN in body else []
    traceback = until(report, _BUFFERED)
    frames, message = read_traceback(traceback)
    test = _TEST.match(title)
    function, owner = test.groups() if test else ("", "")
    if owner.startswith("unittest.loader."):
        return replace(python_case(function, "", project.places(frames), message), loading=True)
    # Before Python 3.11 the brackets hold only the class.
    name = f"{owner.removesuffix(f'.{function}')}.{function}" if test else title
    if test and (subtest := title[test.end() :]):
        message = f"in the subtest{subtest}\n{message}"
    buffered = [line for line in report[len(traceback) :] if not _BUFFERED.match(line)]
    return replace(
        python_case(name, function, project.places(frames), message or word.lower()),
        verdict="crashed" if word == "ERROR" else "failed",
        printed=as_printed(buffered) or printed.get(title, ""),
    )


def _printed_by_test(progress: list[str]) -> dict[str, str]:
    """Only with -v is it known which test printed a line."""
    printed = {}
    for started, rest in sections(progress, _STARTED):
        if started[2] is None:  # the first line of its docstring comes next
            rest = [line.partition(" ... ")[2] for line in rest[:1]] + rest[1:]
        else:
            rest = [started[2], *rest]
        printed[started[1]] = as_printed(until(rest, _ENDED))
    return printed
