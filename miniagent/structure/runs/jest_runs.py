"""jest, vitest and mocha, from their text, and the first two also from the JSON report that they share."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from miniagent.structure.runs.javascript_errors import javascript_case, node_error
from miniagent.structure.runs.output import (
    Project,
    as_printed,
    counts_in,
    ended_by,
    lines_of,
    sections,
    until,
)
from miniagent.structure.runs.results import Case, Run, counted

_JEST_SUMMARY = re.compile(r"Tests: +(.*\d+ total)")
_JEST_FILE = re.compile(r" ?(?:FAIL|PASS) +(.+?)(?: \([\d.]+ m?s.{0,40}\))?")
_JEST_FAILURE = re.compile(r"  ● (.+)")
_JEST_REPEATS = re.compile(r"Summary of all failing tests$")
_UNINDENTED = re.compile(r"\S")
_JEST_UNLOADED = "Test suite failed to run"

_VITEST_SUMMARY = re.compile(r" +Tests  (no tests|\d.*\(\d+\))")
_VITEST_FAILURE = re.compile(r" FAIL  (?:\|[^|]+\| )?(.+)")
_VITEST_PRINTED = re.compile(r"std(?:out|err) \| (.+)")
_VITEST_RULE = re.compile("⎯⎯")
_BLANK = re.compile("$")

_MOCHA_SUMMARY = re.compile(r"  (\d{1,9}) passing \(\d+m?[smh]\)")
_MOCHA_UNLOADED = re.compile(r" Exception during run: (.+)")
_MOCHA_MARGIN = re.compile(r"^ {5,6}(?! *at )")
_MOCHA_FAILURE = re.compile(r"  \d+\) (.+)")


def read_jest(lines: Sequence[str], project: Project) -> list[Run]:
    return [
        _run("jest", list(_jest_failures(body, project)), summary[1])
        for body, summary in ended_by(lines, _JEST_SUMMARY)
    ]


def _jest_failures(lines: list[str], project: Project) -> Iterator[Case]:
    before = until(lines, _JEST_REPEATS)
    for heading, body in sections(lines[len(before) :] or before, _JEST_FILE):
        file = heading[1] if project.has(heading[1]) else heading[1].split()[-1]  # after a project's name
        for failure, report in sections(body, _JEST_FAILURE):
            if failure[1] == _JEST_UNLOADED:
                yield _unloaded(_jest_case(file, until(report, _UNINDENTED), project, file))
            elif failure[1] != "Console":
                name = f"{file} > {failure[1].replace(' › ', ' > ')}"
                yield _jest_case(name, until(report, _UNINDENTED), project, file)


def _jest_case(name: str, lines: list[str], project: Project, file: str) -> Case:
    """jest's source maps name the function that a line calls, and not the one that it is in."""
    if "    Details:" in lines:  # a page of general advice comes first
        lines = lines[lines.index("    Details:") + 1 :]
    case = javascript_case(name, lines, project, file)
    frames = tuple(frame._replace(function="") for frame in case.frames)
    return replace(case, place=case.place and case.place._replace(function=""), frames=frames)


def _unloaded(case: Case) -> Case:
    return replace(case, verdict="crashed", loading=True)


def _run(runner: str, cases: list[Case], summary: str) -> Run:
    counts = counts_in(summary)
    return Run(
        runner, tuple(cases), counts.get("passed", 0), counts.get("skipped", 0) + counts.get("todo", 0)
    )


def read_vitest(lines: Sequence[str], project: Project) -> list[Run]:
    return [
        _run("vitest", _vitest_failures(body, project), summary[1])
        for body, summary in ended_by(lines, _VITEST_SUMMARY)
    ]


def _vitest_failures(lines: list[str], project: Project) -> list[Case]:
    printed = {test[1]: as_printed(until(body, _BLANK)) for test, body in sections(lines, _VITEST_PRINTED)}
    cases = []
    error = Case("", "crashed")
    # Tests that fail alike are listed together, above their one error.
    for heading, body in reversed(sections(lines, _VITEST_FAILURE)):
        name, unloaded, _ = heading[1].partition(" [ ") if " > " not in heading[1] else (heading[1], "", "")
        if body:
            error = javascript_case(name, until(body, _VITEST_RULE), project, name.partition(" > ")[0])
        case = replace(error, name=name, printed=printed.get(name, ""))
        cases.append(_unloaded(case) if unloaded else case)
    return cases[::-1]


def read_mocha(lines: Sequence[str], project: Project) -> list[Run]:
    runs = []
    for summary, body in sections(lines, _MOCHA_SUMMARY):
        counts = counts_in(" ".join(body[:2]))
        cases = []
        for heading, report in sections(body, _MOCHA_FAILURE)[: counts.get("failing", 0)]:
            titles = [heading[1], *report]
            depth = next((at + 1 for at, title in enumerate(titles) if title.endswith(":")), 1)
            name = " > ".join(title.strip() for title in titles[:depth]).removesuffix(":")
            error = [_MOCHA_MARGIN.sub("", line) for line in titles[depth:]]
            cases.append(javascript_case(name, error, project))
        runs.append(Run("mocha", tuple(cases), int(summary[1]), counts.get("pending", 0)))
    for heading, body in sections(lines, _MOCHA_UNLOADED)[-1:]:
        crash = node_error([heading[1], *body], project) or javascript_case("", [heading[1], *body], project)
        runs.append(Run("mocha", (_unloaded(replace(crash, name="the script")),), 0))
    return runs


def read_json(report: str, project: Project) -> Run:
    whole = json.loads(report)
    cases = []
    for suite in whole["testResults"]:
        file = project.path(suite["name"]) or suite["name"]
        tests = suite["assertionResults"]
        for test in tests:
            name = " > ".join([file, *filter(None, test["ancestorTitles"]), test["title"]])
            if test["status"] == "failed":
                cases.append(_jest_case(name, lines_of("".join(test["failureMessages"][:1])), project, file))
            else:
                cases.append(Case(name, "passed" if test["status"] == "passed" else "skipped"))
        if suite["status"] == "failed" and not any(test["status"] == "failed" for test in tests):
            said = [line for line in lines_of(suite["message"]) if _JEST_UNLOADED not in line]
            cases.append(_unloaded(_jest_case(file, said, project, file)))
    return counted("jest" if "wasInterrupted" in whole else "vitest", cases)
