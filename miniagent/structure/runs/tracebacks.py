"""Python's tracebacks, and a script of asserts that ends in one."""

import re
from collections.abc import Sequence
from dataclasses import replace

from miniagent.structure.runs.output import Project, as_message, as_printed, until
from miniagent.structure.runs.results import Case, Place, Run, Verdict

TRACEBACK = "Traceback (most recent call last):"
TRAILING_LINES = 40  # a traceback that is followed by more was only logged

_FRAME = re.compile(r'  File "([^"]+)", line (\d{1,9})(?:, in (.+))?')
_GROUP = "  + Exception Group " + TRACEBACK
_GROUP_MARGIN = re.compile(r" +[|+] ?")
CHAINED = ("During handling of the above exception", "The above exception was the direct cause")
_WRONG_RESULT = re.compile(r"(?:[\w.]*AssertionError|Failed|assert)\b")
_NOT_LOADED = ("SyntaxError", "IndentationError", "TabError", "ImportError", "ModuleNotFoundError")
_BUILD_TOOL = re.compile(r"g?make(?:\[\d+\])?: |npm (?:ERR!|error) ")


def verdict_of(message: str) -> Verdict:
    return "failed" if _WRONG_RESULT.match(message) else "crashed"


def python_case(name: str, function: str, frames: tuple[Place, ...], message: str) -> Case:
    """The test's own `function` may lie under the project's decorators."""
    place = next((frame for frame in frames if frame.function == function), frames[0] if frames else None)
    return Case(name, verdict_of(message), place, frames, message)


def read_traceback(lines: Sequence[str]) -> tuple[list[Place], str]:
    """All frames, and the message. Of chained exceptions, the last is the one that ended the test."""
    if _GROUP in lines:
        inside = lines[lines.index(_GROUP) :]
        lines = [line[margin.end() :] for line in inside if (margin := _GROUP_MARGIN.match(line))]
    frames: list[Place] = []
    message: list[str] = []
    chained = False
    for line in lines:
        if line.startswith(CHAINED):
            chained = True
        elif line == TRACEBACK and (chained or not frames):
            frames, message, chained = [], [], False
        elif message:
            message.append(line)
        elif frame := _FRAME.fullmatch(line):
            frames.append(Place(frame[1], int(frame[2]), frame[3] or ""))
        elif line and not line.startswith(" "):
            message.append(line)
    return frames, as_message(message)


def last_traceback(lines: Sequence[str]) -> int | None:
    """Where it begins. A script with a syntax error of its own has a frame and no heading."""
    for at in reversed(range(len(lines))):
        if lines[at] in (TRACEBACK, _GROUP):
            return at
    return next((at for at, line in enumerate(lines) if _FRAME.fullmatch(line) and ", in " not in line), None)


def read_script(lines: Sequence[str], start: int, project: Project) -> list[Run]:
    rest = until(lines[start:], _BUILD_TOOL)
    frames, message = read_traceback(rest)
    if not frames or not message or sum(not line.startswith(" ") for line in rest) > TRAILING_LINES:
        return []
    own = project.places(frames)
    case = python_case(own[0].path if own else "the script", "", own, message)
    if frames[0].path in ("<stdin>", "<string>"):
        case = replace(case, name="the script", place=frames[0])
    importing = any(frame.function == "<module>" for frame in own if frame != case.place)
    loading = message.startswith(_NOT_LOADED) or (importing and case.verdict == "crashed")
    before = [line for line in lines[:start] if line]
    printed = "" if before and before[-1].startswith(CHAINED) else as_printed(before)
    return [Run("python", (replace(case, loading=loading, printed=printed),))]
