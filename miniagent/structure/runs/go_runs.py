"""go test: plain, with -v, or with -json."""

import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from miniagent.structure.runs.output import (
    Project,
    as_message,
    as_printed,
    ended_by,
    lines_of,
    sections,
    until,
)
from miniagent.structure.runs.results import Case, Place, Run, counted, with_later

DEPTH = 50  # of subtests, and of a package's folders

_PACKAGE = re.compile(r"(ok  |FAIL)\t(\S+)(?:\t.*| (\[(?:build|setup) failed\]))")
_MARK = re.compile(r" *(?:--- (FAIL|PASS|SKIP): (\S+) \([\d.]+s\)|=== (?:RUN|CONT|NAME|PAUSE) +(\S*))")
_ENTRY = re.compile(r" +([^\s:]+\.go):(\d{1,9}):(?: (.*))?")
_PANIC = re.compile(r"panic: |fatal error: ")
_CLOSING = re.compile(r"panic: |fatal error: |FAIL$|PASS$|exit status |coverage: ")
_RUNNING = re.compile(r"\t\t(\w+)\S* \(.*\)")
_FRAME = re.compile(r"\t(.+\.go):(\d{1,9})(?: .*)?")
_BUILD = re.compile(r"# \[?([^\s\]]+)\]?(?: \[.*\])?")
_BUILD_ERROR = re.compile(r"(?:vet: )?([^\s:]+\.go):(\d{1,9})(?::\d+)?: (.*)")
_LOG = re.compile(r"\.Logf?\(")
_TESTIFY_SIDE = re.compile(r"\s*(expected|actual) *: (.*)")
_TESTIFY_EXTRA = re.compile(r"\s*(?:Diff:$|Test: )")


def read_go(lines: Sequence[str], project: Project) -> list[Run]:
    lines = _without_json(lines)
    packages = list(ended_by(lines, _PACKAGE))
    builds = _build_errors(lines, project) if packages else {}
    runs = []
    for body, end in packages:
        if end[3]:
            # A package also fails to build when one that it imports does.
            errors = builds.get(end[2]) or next(reversed(builds.values()), [Case("", "crashed")])[:1]
            runs.append(Run("go test", (replace(with_later(errors), name=end[2], loading=True),), 0))
        else:
            runs.append(_package(end[2], body, end[1] == "FAIL", project))
    return runs


def _without_json(lines: Sequence[str]) -> list[str]:
    """The events of -json hold the text of -v, with the packages mixed."""
    plain = []
    packages: defaultdict[str, list[str]] = defaultdict(list)
    for line in lines:
        if not line.startswith(('{"Time":', '{"ImportPath":')):
            plain.append(line)
            continue
        try:
            event = json.loads(line)
        except (ValueError, RecursionError):
            continue
        packages[str(event.get("Package"))].append(str(event.get("Output", "")))
    return plain + [line for pieces in packages.values() for line in lines_of("".join(pieces))]


def _build_errors(lines: Sequence[str], project: Project) -> dict[str, list[Case]]:
    builds: dict[str, list[Case]] = {}
    for heading, rest in sections(lines, _BUILD):
        body = until(rest, _PACKAGE)
        errors = builds.setdefault(heading[1].removesuffix("_test"), [])
        for error, more in sections(body, _BUILD_ERROR):
            frames = project.places([Place(error[1], int(error[2]))])
            message = as_message([error[3], *until(more, re.compile(r"(?!\t)"))])
            case = Case("", "crashed", frames[0] if frames else None, frames, message)
            errors.append(case)
        if not errors:
            errors.append(Case("", "crashed", message=as_message(body)))
    return builds


def _package(package: str, lines: list[str], failed: bool, project: Project) -> Run:
    before = until(lines, _PANIC) if failed else lines
    verdicts: dict[str, str] = {}
    said: defaultdict[str, list[str]] = defaultdict(list)
    for mark, body in sections(before, _MARK):
        said[mark[2] or mark[3]] += until(body, _CLOSING)
        if mark[1]:
            verdicts[mark[2]] = mark[1]
    failures = {
        test: list(_failures(said[test], package, project)) for test in verdicts if verdicts[test] == "FAIL"
    }
    panicked = len(before) < len(lines)
    if panicked:
        crash = _panic(lines[len(before) :], project)
        function = crash.place.function if crash.place else ""
        last = list(failures)[-1] if failures else ""
        # A panic in the test's own goroutine comes right after its verdict.
        is_last = "[recovered" in lines[len(before)] or last.partition("/")[0] == function
        test = last if is_last else function if function.startswith("Test") else ""
        failures.setdefault(test, []).append(crash)
        verdicts[test] = "FAIL"
    elif failed and not failures:
        verdicts[""], failures[""] = "FAIL", [Case("", "crashed", printed=as_printed(until(lines, _CLOSING)))]
    # A test with subtests only sums them up, unless it fails while none of them does.
    parents = {(parent, verdict == "FAIL") for test, verdict in verdicts.items() for parent in _parents(test)}
    cases = []
    for test, verdict in verdicts.items():
        name = f"{package}.{test}" if test else package
        if failures.get(test):
            cases.append(replace(with_later(failures[test]), name=name))
        elif (test, verdict == "FAIL") not in parents:
            cases.append(
                Case(name, "failed" if verdict == "FAIL" else "passed" if verdict == "PASS" else "skipped")
            )
    run = counted("go test", cases, finished=not panicked and "" not in verdicts)
    return run if any(line.startswith("=== RUN") for line in lines) else replace(run, passed=None)


def _parents(test: str) -> list[str]:
    names = test.split("/", DEPTH)
    return ["/".join(names[:depth]) for depth in range(1, len(names))]


def _failures(lines: list[str], package: str, project: Project) -> Iterator[Case]:
    """t.Log and t.Error print alike, and only the source tells them apart."""
    printed = until(lines, _ENTRY)
    if printed[:1] == ["got:"]:  # an example
        yield Case("", "failed", message=as_message(printed))
    for entry, rest in sections(lines, _ENTRY):
        frames = project.places([Place(_in_package(entry[1], package, project), int(entry[2]))])
        text = [entry[3] or "", *as_message(line for line in rest if line.startswith(" ")).split("\n")]
        if frames and _LOG.search(project.source(frames[0])):
            printed += text
            continue
        case = Case(
            "", "failed", frames[0] if frames else None, frames, as_message(text), printed=as_printed(printed)
        )
        yield _from_testify(case, rest) if rest and "Error Trace:" in rest[0] else case
        printed = [line for line in rest if not line.startswith(" ")]


def _from_testify(case: Case, lines: list[str]) -> Case:
    sides = {side[1]: side[2] for side in map(_TESTIFY_SIDE.fullmatch, lines) if side}
    start = next((at for at, line in enumerate(lines) if line.lstrip().startswith("Error: ")), 0)
    said = [line for line in until(lines[start:], _TESTIFY_EXTRA) if not _TESTIFY_SIDE.fullmatch(line)]
    said += [line for line in lines if line.lstrip().startswith("Messages: ")]
    message = as_message(" ".join(line.split()) for line in said)
    return replace(case, message=message, expected=sides.get("expected"), actual=sides.get("actual"))


def _in_package(file: str, package: str, project: Project) -> str:
    """Only a file's name is printed. Its folder is some end of the package's import path."""
    folders = package.split("/")[-DEPTH:]
    paths = (posixpath.join(*folders[start:], file) for start in range(len(folders)))
    return next(filter(project.has, paths), file)


def _panic(lines: list[str], project: Project) -> Case:
    said = until(lines, re.compile(r"goroutine \d+ |runtime stack:|\tpanic: |\[signal "))
    frames: tuple[Place, ...] = ()
    # After a timeout every goroutine is listed, and the message names the tests that were running.
    running = {test[1] for test in map(_RUNNING.fullmatch, said) if test}
    for _, stack in sections(lines, re.compile(r"goroutine \d+ .*")):
        frames = project.places(
            Place(frame[1], int(frame[2]), _function(call))
            for call, line in reversed(list(pairwise(stack)))
            if (frame := _FRAME.fullmatch(line))
            and frame[1].startswith("/")
            and not call.startswith("created by")
        )
        if frames and (not running or any(frame.function in running for frame in frames)):
            break
        frames = ()
    place = next((frame for frame in frames if frame.path.endswith("_test.go")), None)
    message = as_message(line.partition(" [recovered")[0] for line in said)
    return Case("", "crashed", place, frames, message)


def _function(call: str) -> str:
    """The Total of `example.com/shop.(*Cart).Total.func1(0x1)`."""
    names = call.rpartition("(")[0].rpartition("/")[2].split(".")[1:]
    return next((name for name in names if name.isidentifier()), "")
