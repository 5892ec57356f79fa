"""cargo test, which has no stable report but its text."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from miniagent.structure.runs.output import (
    Project,
    as_message,
    as_printed,
    counts_in,
    ended_by,
    sections,
    until,
)
from miniagent.structure.runs.results import Case, Place, Run, with_later

_SUMMARY = re.compile(
    r"test result: (?:ok|FAILED)\. (.*)|  process didn't exit successfully: .*\((signal: .*)\)"
)
_BINARY = re.compile(r" +(?:Running .*[/\\](\w+)-[0-9a-f]{16}\)?|(Doc-tests) \S+)")
_STARTED = re.compile(r"test (.+?)(?: - should panic| - compile(?: fail)?)? \.\.\.(?: (.*))?")
_CAPTURED = re.compile(r"---- (.+) stdout ----")
_DOC_LINE = re.compile(r" \(line \d+\)")
_PANIC = re.compile(
    r"thread '([^']*)'(?: \(\d+\))? (?:panicked at (.+):(\d{1,9}):\d+:|(has overflowed its stack))"
)
_AFTER_MESSAGE = re.compile(
    r"note: run with `RUST_BACKTRACE|stack backtrace:$|failures:$|FAILED$|test .* \.\.\. "
)
_FRAME = re.compile(r" +at (.+):(\d{1,9}):\d+")
_DIAGNOSTIC = re.compile(r"(error|warning)(?:\[\w+\])?: (.*)")
_ARROW = re.compile(r" *--> (.+):(\d{1,9}):\d+")
_LABEL = re.compile(r" +\|[ |_-]*\^+[ -]+(\w.*)| += ((?:note|help): .*)|(help: .*)")


def read_cargo(lines: Sequence[str], project: Project) -> list[Run]:
    runs = [_binary(body, summary, project) for body, summary in ended_by(lines, _SUMMARY)]
    if any(line.startswith("error: could not compile `") for line in lines):
        errors = list(dict.fromkeys(_compiler_errors(lines, project))) or [Case("", "crashed")]
        runs.append(Run("cargo test", (replace(with_later(errors), name="the build", loading=True),), 0))
    return runs


def _binary(lines: list[str], summary: re.Match[str], project: Project) -> Run:
    binaries = list(filter(None, map(_BINARY.fullmatch, lines)))
    prefix = f"{binaries[-1][1]}::" if binaries and binaries[-1][1] else ""
    progress = until(lines, re.compile("failures:$"))
    cases: dict[str, Case] = {}
    output: dict[str, list[str]] = {}
    for started, rest in sections(progress, _STARTED):
        output[started[1]] = [started[2] or "", *rest]
        if started[2] == "ok" or (started[2] or "").startswith("ignored"):
            cases[started[1]] = Case("", "passed" if started[2] == "ok" else "skipped")
    # With --nocapture the tests' output is mixed, and only a panic says whose it is.
    panics = {panic[1]: [panic[0], *rest] for panic, rest in sections(progress, _PANIC)}
    output |= panics
    output |= {
        heading[1]: until(body, re.compile("failures:$")) for heading, body in sections(lines, _CAPTURED)
    }
    for test in dict.fromkeys(_listed_as_failed(lines)) if summary[1] else panics:
        cases[test] = _failure(test, output.get(test, []), project)
    if summary[2] and not panics:
        cases["the tests"] = Case("", "crashed", message=summary[2])
    named = tuple(replace(case, name=prefix + _DOC_LINE.sub("", test)) for test, case in cases.items())
    counts = counts_in(summary[1] or "")
    return Run("cargo test", named, counts.get("passed"), counts.get("ignored", 0), finished=not summary[2])


def _listed_as_failed(lines: list[str]) -> list[str]:
    lists = sections(lines, re.compile("failures:"))
    return [line.strip() for line in lists[-1][1] if line.startswith("    ")] if lists else []


def _failure(test: str, lines: list[str], project: Project) -> Case:
    panics = sections(lines, _PANIC)
    if not panics:
        # It returned an error, or did not panic as it should, or is an example that does not compile.
        errors = list(_compiler_errors(lines, project))
        return with_later(errors) if errors else Case("", "failed", message=as_message(lines[-40:]))
    panic, rest = panics[-1]
    if panic[4]:
        return Case("", "crashed", message=panic[4])
    message = as_message(until(rest, _AFTER_MESSAGE))
    frames = _backtrace(rest, project) or project.places([Place(panic[2], int(panic[3]))])
    asserts = message.startswith("assertion") or any(
        "assert" in project.source(frame) for frame in frames[-1:]
    )
    place = next((frame for frame in frames if frame.function == test.rpartition("::")[2]), None)
    place = place or (frames[0] if frames and asserts else None)
    printed = as_printed(line for line in until(lines, _PANIC) if " (line " not in test)
    return Case("", "failed" if asserts else "crashed", place, frames, message, printed=printed)


def _backtrace(lines: list[str], project: Project) -> tuple[Place, ...]:
    frames = project.places(
        Place(frame[1], int(frame[2]), call.rpartition("::")[2])
        for call, line in reversed(list(pairwise(lines)))
        if (frame := _FRAME.fullmatch(line))
    )
    # The outermost is the closure that #[test] puts around the test.
    return frames[1:] if frames and "closure" in frames[0].function else frames


def _compiler_errors(lines: Sequence[str], project: Project) -> Iterator[Case]:
    for heading, body in sections(lines, _DIAGNOSTIC):
        if heading[1] == "error" and body and (arrow := _ARROW.fullmatch(body[0])):
            frames = project.places([Place(arrow[1], int(arrow[2]))])
            labels = [label[1] or label[2] or label[3] for label in map(_LABEL.fullmatch, body) if label]
            yield Case(
                "", "crashed", frames[0] if frames else None, frames, as_message([heading[0], *labels])
            )
