"""pytest, from its text in any --tb style, or from its JUnit report."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from miniagent.structure.runs.output import (
    Project,
    as_message,
    as_printed,
    counts_in,
    lines_of,
    sections,
    until,
)
from miniagent.structure.runs.results import Case, Place, Run, counted, with_later
from miniagent.structure.runs.tracebacks import CHAINED, TRACEBACK, python_case, read_traceback, verdict_of

_SUMMARY = re.compile(
    r"(?:=+ )?((?:\d+ [a-z]+(?: [a-z]+)?(?:, )?)+|no tests ran) in [\d.]+(?:s| seconds)(?: \(.*\))?(?: =+)?"
)
_START = re.compile(r"=+ test session starts =+")
_PROGRESS = re.compile(r"[.FEsxX]+ +\[ *\d+%\]")
_BRIEFS = "short test summary info"
_PART = re.compile(r"=+ (\S.*) =+")
_TITLE = re.compile(r"_+ (?!_ )(.+) _+")
_CAPTURED = re.compile(r"-+ (Captured .+|generated xml file.+|coverage: .+) -+")
_STAGE = re.compile(r"ERROR (?:at (?:setup|teardown) of|collecting) ")
_BRIEF = re.compile(r"(FAILED|ERROR) ([^\s\[]+(?:\[.*?\](?= - |$))?)(?: - (.*))?")
_LOCATION = re.compile(r"((?![E>] )[^\s:][^:]*\.\w+):(\d{1,9}):(?: in (\S+)| [\w.]+)?")
_DEFINITION = re.compile(r"[ >] {3,}(?:async )?def (\w+)")
_SYNTAX_ERROR = re.compile(r' *File "([^"]+)", line (\d{1,9})')
_DOCTEST_SOURCE = re.compile(r"\d{3,9}(?: |$)")
_CONFTEST = re.compile(r"\w+ while loading conftest '(.+)'\.")
_HINTS = ("Use -v to get more diff", "Use -v to get the full diff", "...Full output truncated")


def read_pytest(lines: Sequence[str], project: Project) -> list[Run]:
    runs = [_run(body, summary, project) for body, summary in _sessions(lines)]
    for heading, body in sections(lines, _CONFTEST) if not runs else ():
        case = _failure(project.path(heading[1]) or "conftest.py", body, project)
        runs.append(Run("pytest", (replace(case, verdict="crashed", loading=True),), 0, finished=False))
    return runs


def outside_pytest(lines: Sequence[str]) -> list[str]:
    """Without what pytest's tests printed, which may be the output of another runner."""
    kept = []
    captured = False
    for line in lines:
        if _CAPTURED.fullmatch(line) or _SUMMARY.fullmatch(line):
            captured = line.startswith("-")
        if not captured:
            kept.append(line)
    return kept


def _sessions(lines: Sequence[str]) -> Iterator[tuple[list[str], str]]:
    """A session that a test has run, and whose output was captured, is left out."""
    body: list[str] = []
    captured = False
    depth = 0
    for line in lines:
        summary = _SUMMARY.fullmatch(line)
        if captured and (_START.fullmatch(line) or (not depth and _PROGRESS.fullmatch(line))):
            depth += 1
        elif depth:
            depth -= bool(summary)
        elif summary:
            yield body, summary[1]
            body, captured = [], False
        else:
            captured = captured or bool(_CAPTURED.fullmatch(line))
            body.append(line)
    if any(part[1] == _BRIEFS for part in map(_PART.fullmatch, body) if part):  # -qq prints no counts
        yield body, ""


def _run(lines: list[str], summary: str, project: Project) -> Run:
    counts = counts_in(summary)
    parts = {heading[1]: body for heading, body in sections(lines, _PART)}
    briefs = list(filter(None, map(_BRIEF.fullmatch, parts.get(_BRIEFS, []))))
    cases: list[Case] = []
    for word, part in (("ERROR", "ERRORS"), ("FAILED", "FAILURES")):
        reports = sections(parts.get(part, []), _TITLE)
        cases += _failures([brief for brief in briefs if brief[1] == word], reports, project)
    passed = counts.get("passed", 0) + counts.get("xpassed", 0)
    skipped = counts.get("skipped", 0) + counts.get("xfailed", 0)
    stopped = any(line.startswith("!!!") for line in lines[-3:])
    return Run("pytest", tuple(cases), passed if summary else None, skipped, finished=not stopped)


def _failures(
    briefs: list[re.Match[str]], reports: list[tuple[re.Match[str], list[str]]], project: Project
) -> Iterator[Case]:
    """The closing list has the full names, and the reports above it have the rest."""
    unreported: dict[str, list[re.Match[str]]] = {}
    for brief in reversed(briefs):
        unreported.setdefault(_title_of(brief[2]), []).append(brief)
    for heading, body in reports:
        title = _STAGE.sub("", heading[1]).removeprefix("[doctest] ")
        case = _failure(title, body, project)
        if heading[1].startswith("ERROR collecting"):
            case = replace(case, verdict="crashed", loading=True)
        if unreported.get(title):
            case = replace(case, name=unreported[title].pop()[2])
        elif case.place and not case.loading:
            test, bracket, parameters = title.partition("[")
            case = replace(case, name=f"{case.place.path}::{test.replace('.', '::')}{bracket}{parameters}")
        yield case
    for brief in briefs if not reports else ():
        message = brief[3] or ""
        verdict = verdict_of(message) if message or brief[1] == "ERROR" else "failed"
        yield Case(brief[2], verdict, message=message, loading="::" not in brief[2])


def _title_of(name: str) -> str:
    test, bracket, parameters = name.partition("[")
    return test.split("::", 1)[-1].replace("::", ".") + bracket + parameters


def _failure(name: str, lines: Sequence[str], project: Project) -> Case:
    report = until(lines, _CAPTURED)
    if report and report[0].endswith(TRACEBACK):  # --tb=native
        frames, message = read_traceback(report)
    else:
        frames, message = _frames_and_message(report)
    function = re.split(r"[.:]", name.partition("[")[0])[-1]
    captured = [body for heading, body in sections(lines, _CAPTURED) if heading[1].endswith(" call")]
    case = python_case(name, function, project.places(frames), message)
    if any(line.endswith(": DocTestFailure") for line in report):
        case = replace(case, verdict="failed")
    return replace(case, printed=as_printed(line for body in captured for line in body))


def _frames_and_message(report: list[str]) -> tuple[list[Place], str]:
    frames: list[Place] = []
    said: list[str] = []
    function = ""
    for line in report:
        if line.startswith(CHAINED):
            frames, said = [], []
        elif line.startswith("E  "):
            if broken := _SYNTAX_ERROR.fullmatch(line[1:]):
                frames.append(Place(broken[1], int(broken[2])))
            said.append(line[1:])
        elif location := _LOCATION.fullmatch(line):
            frames.append(Place(location[1], int(location[2]), location[3] or function))
            function = ""
        elif definition := _DEFINITION.match(line):
            function = function or definition[1]
    if said and _SYNTAX_ERROR.fullmatch(said[0]):
        said = said[-1:]
    if not said:  # as for a doctest
        said = [line for line in report if not _LOCATION.fullmatch(line) and not _DOCTEST_SOURCE.match(line)]
    return frames, as_message(line for line in said if not line.strip().startswith(_HINTS))


def read_junit(report: str, project: Project) -> Run:
    from junitparser import Error, Failure, JUnitXml, TestCase

    cases = []
    for suite in JUnitXml.fromstring(report.encode()):
        for test in suite:
            assert isinstance(test, TestCase)
            name = _junit_name(test.classname or "", test.name or "", test._elem.get("file", ""))
            faults = [result for result in test.result if isinstance(result, Failure | Error)]
            if not faults:
                cases.append(Case(name, "skipped" if test.result else "passed"))
                continue
            case = with_later([_failure(name, lines_of(fault.text or ""), project) for fault in faults])
            if faults[0].message == "collection failure":
                case = replace(case, verdict="crashed", loading=True)
            cases.append(case)
    return counted("pytest", cases)


def _junit_name(owner: str, test: str, file: str) -> str:
    """The name that pytest prints, which the report has with dots for its slashes."""
    if not owner:
        return file or test
    module = file.removesuffix(".py").replace("/", ".")
    if not f"{owner}.".startswith(f"{module}."):
        return f"{owner}::{test}"
    return "::".join([file, *owner.removeprefix(module).split(".")[1:], test])
