"""TAP, as node:test, tape and others write it, and node:test's other default, the spec reporter."""

import re
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from miniagent.structure.runs.javascript_errors import CRASH_LINES, javascript_case, node_crash, stack_in
from miniagent.structure.runs.output import Project, as_message, as_printed, sections, until
from miniagent.structure.runs.results import Case, Run, counted, with_later
from miniagent.text.lines import indentation

DEPTH = 50  # of suites within suites

_VERSION = re.compile(r"TAP version \d+")
_PLAN = re.compile(r"1\.\.\d+(?: #.*)?")
_POINT = re.compile(r" *(not )?ok \d+(?: -)?(?: (.*))?")
_DIRECTIVE = re.compile(r"(?:^| )# (?:(SKIP|TODO)|time=)", re.IGNORECASE)
_KEY = re.compile(r"(\w+):(?: +(.*))?")
_COMMENT = re.compile(r"# (.*)")
_TALLY = re.compile(r"# (?:tests|pass|fail) +\d+$|1\.\.\d")
_SPEC_LINE = re.compile(r"( *)([▶✔✖﹣⚠]) (.*?)( \([\d.]+ms\))?( # .*)?")
_SPEC_TALLY = re.compile(r"ℹ tests \d+")
_SPEC_DETAILS = re.compile(r"✖ (.*?)(?: \([\d.]+ms\))?")
_SPEC_SIDE = re.compile(r"    (actual|expected): (.*),")
_UNINDENTED = re.compile(r"\S")


class _Point(NamedTuple):
    case: Case
    depth: int
    fields: dict[str, list[str]]
    before: Sequence[str]  # the lines since the last point


def read_tap(lines: Sequence[str], project: Project) -> list[Run]:
    streams = [body for _, body in sections(lines, _VERSION)]
    runs = [_tape(body, project) if _is_tape(body) else _nested(body, project) for body in streams]
    if not streams and any(map(_PLAN.fullmatch, lines)) and any(map(_POINT.fullmatch, lines)):
        runs.append(_nested(lines, project))
    return runs


def _is_tape(lines: Sequence[str]) -> bool:
    """tape's points are assertions, under a comment that names their test."""
    start = until(lines, _POINT)
    named = any(map(_COMMENT.fullmatch, start)) and not any(map(_PLAN.fullmatch, start))
    return named and not any(line.startswith("# Subtest: ") for line in lines)


def _tape(lines: Sequence[str], project: Project) -> Run:
    tests = until(lines, _TALLY)
    finished = len(tests) < len(lines)
    cases = []
    found = sections(tests, _COMMENT)
    for heading, body in found:
        name = heading[1].removeprefix("SKIP ")
        points = list(_points(body, project))
        failures = [
            replace(
                point.case,
                name=name,
                message=point.case.message or point.case.name,
                printed=as_printed(point.before),
            )
            for point in points
            if point.case.fails
        ]
        if not finished and body is found[-1][1]:
            failures.append(
                replace(node_crash(body, project) or Case("", "crashed"), name=name, loading=False)
            )
        if failures:
            cases.append(with_later(failures))
        elif points or name != heading[1]:
            passed = any(point.case.verdict == "passed" for point in points)
            cases.append(Case(name, "passed" if passed else "skipped"))
    return counted("tape", cases, finished)


def _nested(lines: Sequence[str], project: Project) -> Run:
    """A point sums up the deeper points before it, and is a case only if it has a fault of its own."""
    waiting: list[tuple[int, Case]] = []
    for point in _points(lines, project):
        case, inner = point.case, []
        while waiting and waiting[-1][0] > point.depth:
            inner.append(waiting.pop()[1])
        waiting += [(point.depth, replace(one, name=f"{case.name} > {one.name}")) for one in reversed(inner)]
        if "exitCode" in point.fields:
            case = _failed_file(case.name, [line[2:] for line in point.before], project)
        is_suite = bool(inner) or point.fields.get("type") == ["'suite'"]
        kind = point.fields.get("failureType", [])
        own_fault = kind != ["'subtestsFailed'"] if kind else not any(one.fails for one in inner)
        if not is_suite or (case.fails and own_fault):
            waiting.append((point.depth, case))
    runner = "node:test" if any(line.startswith("# duration_ms ") for line in lines) else "TAP"
    finished = any(map(_PLAN.fullmatch, lines)) and not any(line.startswith("Bail out!") for line in lines)
    return counted(runner, [case for _, case in waiting], finished)


def _failed_file(path: str, printed: Sequence[str], project: Project) -> Case:
    crash = node_crash(printed, project) or Case("", "crashed", printed=as_printed(printed[:-1]))
    return replace(crash, name=project.path(path) or path, verdict="crashed", loading=True)


def _points(lines: Sequence[str], project: Project) -> Iterator[_Point]:
    before: Sequence[str] = until(lines, _POINT)
    at = len(before)
    while at < len(lines):
        line, end = lines[at], at + 1
        block: Sequence[str] = ()
        if end < len(lines) and lines[end].strip() == "---":
            closing = lines[end].replace("-", ".")
            while end < len(lines) and lines[end] != closing:
                end += 1
            block, end = lines[at + 2 : end], end + 1
        at = end
        while at < len(lines) and not _POINT.fullmatch(lines[at]):
            at += 1
        fields = _fields(block)
        if point := _POINT.fullmatch(line):
            case = _case(point, fields, lines[end:at], project)
            yield _Point(case, min(indentation(line) // 4, DEPTH), fields, before)
        before = lines[end:at]


def _fields(block: Sequence[str]) -> dict[str, list[str]]:
    """The keys at the top of a block. It is only nearly YAML, as tape writes it."""
    margin = indentation(block[0]) if block else 0
    fields = {}
    for key, rest in sections((line[margin:] for line in block), _KEY):
        if key[2] in ("|-", "|", ">-", ">"):
            fields[key[1]] = [line[2:] for line in rest]
        elif key[2]:  # else it is a mapping, which reads worse than the diff in the message
            fields[key[1]] = [key[2]]
    return fields


def _case(point: re.Match[str], fields: dict[str, list[str]], after: Sequence[str], project: Project) -> Case:
    title, *directive = _DIRECTIVE.split(point[2] or "", maxsplit=1)
    name = title.replace("\\#", "#") or "unnamed"
    if directive and directive[0]:
        return Case(name, "skipped")
    if not point[1]:
        return Case(name, "passed")
    stack = fields.get("stack", fields.get("at", [])[:1])
    is_node = "failureType" in fields
    frames = stack_in(
        [f" at {line.strip()}" if is_node or len(stack) == 1 else line for line in stack], project
    )
    kind = _text(fields, "name")
    message = _text(fields, "error") or _text(fields, "message")
    if not fields:
        notes = until(after, re.compile(r"(?!#|  )|# (?:Subtest: |tests \d)"))
        message = as_message(line.removeprefix("#") for line in notes)
    crashed = (is_node and "Assertion" not in kind) or fields.get("operator") == ["error"]
    expected, actual = (as_message(fields[key]) if key in fields else None for key in ("expected", "actual"))
    if crashed or (is_node and None in (expected, actual)):
        expected = actual = None
    message = f"{kind}: {message}" if kind else message
    return Case(
        name,
        "crashed" if crashed else "failed",
        frames[0] if frames else None,
        frames,
        message,
        expected,
        actual,
    )


def _text(fields: dict[str, list[str]], key: str) -> str:
    lines = fields.get(key, [])
    quoted = len(lines) == 1 and lines[0].startswith(("'", '"', "`")) and lines[0].endswith(lines[0][0])
    return lines[0][1:-1] if quoted else as_message(lines)


def read_spec(lines: Sequence[str], project: Project) -> list[Run]:
    runs = []
    tree = until(lines, _SPEC_TALLY)
    for _, after in sections(lines, _SPEC_TALLY):
        # The closing list of failures ends where the next run's tree begins.
        start = after.index("✖ failing tests:") + 1 if "✖ failing tests:" in after else 0
        end = start + len(until(after[start:], re.compile(r"(?!test at |✖ | |$)")))
        runs.append(counted("node:test", list(_spec_cases(tree, after[start:end], project))))
        tree = after[end:]
    return runs


def _spec_cases(tree: Sequence[str], closing: Sequence[str], project: Project) -> Iterator[Case]:
    errors: defaultdict[str, deque[list[str]]] = defaultdict(deque)
    for heading, body in sections(closing, _SPEC_DETAILS):
        errors[heading[1]].append(until(body, _UNINDENTED))
    suites: list[str] = []
    for at, line in enumerate(tree):
        if not (match := _SPEC_LINE.fullmatch(line)):
            continue
        margin, mark, title, timed, directive = match.groups()
        depth = min(len(margin) // 2, DEPTH)
        ends_suite = suites[depth : depth + 1] == [title]
        del suites[depth:]
        name = " > ".join([*suites, title])
        if mark == "▶" and not timed:
            suites.append(title)
        elif mark in "✖▶" and not directive and errors[title]:
            error = errors[title].popleft()
            if as_message(error) == "'test failed'":
                yield _failed_file(title, tree[max(0, at - CRASH_LINES) : at + 1], project)
            else:
                sides = {side[1]: side[2] for side in map(_SPEC_SIDE.fullmatch, error) if side}
                case = javascript_case(name, error, project)
                yield replace(case, expected=sides.get("expected"), actual=sides.get("actual"))
        elif not ends_suite:
            yield Case(
                name, "skipped" if directive or mark in "﹣⚠" else "passed" if mark == "✔" else "failed"
            )
