"""An error as JavaScript's runners print it, and a Node.js program that ends in one."""

import re
from collections.abc import Sequence
from dataclasses import replace

from miniagent.structure.runs.output import LINE_CHARACTERS, Project, as_message, until
from miniagent.structure.runs.results import Case, Place, Run

CRASH_LINES = 200  # how far above Node's last line its error may begin

_STACK = re.compile(r" +(?:at (?:.*(?::\d+|[)>])(?: \{)?)|❯ .*:\d+)$")
_POSITION = re.compile(r"(.+?):(\d{1,9})(?::(\d{1,9}))?")
_CODE = re.compile(r" *(?:> *)?(?:\d+ ?)?\|(?: |$)")
_WRONG_RESULT = re.compile(
    r"(?:Error: )?(?:expect[(.]|assert[(.])|\w*Assertion(?:Error)?\b|(?:Error: )?Snapshot `"
)
_SIDES = re.compile(
    r"Expected(?: value)?: +(.*)\nReceived(?: value)?: +(.*)|- Expected\n\+ Received\n- (.*)\n\+ (.*)"
)
_DIFF = re.compile(r"- (?:Expected|Snapshot)\b")
_BABEL = re.compile(r" *(SyntaxError): ([^:]+): (.*) \((\d{1,9}):\d+\)")
_TITLE = re.compile(r"""\((['"`])(.{1,300}?)\1,""")
_NODE = re.compile(r"Node\.js v\d[\d.]*")
_CARET = re.compile(r"\s*\^+")
_LOADER = re.compile(
    r" at (?:wrapSafe|compileSourceText|Module\.require|\S*moduleStrategy)|Cannot find (?:module|package)"
)


def javascript_case(name: str, lines: Sequence[str], project: Project, file: str = "") -> Case:
    """`lines` are an error's message and stack, and `file` holds the test."""
    said = [line for line in until(lines, _STACK) if not _CODE.match(line)]
    frames = stack_in(lines, project)
    if broken := next(filter(None, map(_BABEL.fullmatch, said)), None):
        said = [f"{broken[1]}: {broken[3]}"]
        frames += project.places([Place(broken[2], int(broken[4]))])
    place = next((frame for frame in frames if frame.path == file), frames[0] if frames else None)
    message = as_message(_without_unchanged(said))
    case = Case(name, "failed" if _WRONG_RESULT.match(message) else "crashed", place, frames, message)
    last = message.split("\n")
    for count in (2, 4):
        if sides := _SIDES.fullmatch("\n".join(last[-count:])):
            expected, actual = (side for side in sides.groups() if side is not None)
            return replace(case, message="\n".join(last[:-count]), expected=expected, actual=actual)
    return case


def _without_unchanged(lines: list[str]) -> list[str]:
    """Of a diff, the changed lines stay, each with the line above it."""
    start = next((at for at, line in enumerate(lines) if _DIFF.match(line.lstrip())), None)
    if start is None:
        return lines
    margin = lines[start].index("-")
    changed = [line[margin : margin + 1] in ("-", "+") for line in [*lines, ""]]
    return [line for at, line in enumerate(lines) if at < start or changed[at] or changed[at + 1]]


def stack_in(lines: Sequence[str], project: Project) -> tuple[Place, ...]:
    """The first stack. Another after it is that of the error's cause."""
    frames = []
    for line in lines:
        if _STACK.match(line):
            frames.append(_frame(line.strip().removesuffix(" {"), project))
        elif frames and line and not _CODE.match(line):
            break
    return tuple(frame for frame in reversed(frames) if frame)


def _frame(line: str, project: Project) -> Place | None:
    mark, _, rest = line.partition(" ")
    if mark == "❯":
        function, _, where = rest.rpartition(" ")
    elif rest.endswith(")"):
        function, _, where = rest[:-1].partition(" (")
    else:
        function, where = "", rest.removeprefix("async ")
    position = _POSITION.fullmatch(where)
    if not position or where.startswith("eval at ") or not (path := project.path(position[1])):
        return None
    place = Place(path, int(position[2]), function if function.isidentifier() else "")
    project.check_position(place, int(position[3] or 0))
    return place


def node_crash(lines: Sequence[str], project: Project) -> Case | None:
    """An error that nothing caught, after which Node prints its version."""
    end = next((at for at in reversed(range(len(lines))) if _NODE.fullmatch(lines[at])), 0)
    return node_error(lines[max(0, end - CRASH_LINES) : end], project)


def node_error(lines: Sequence[str], project: Project) -> Case | None:
    """Node prints the place, that line and a caret above the error."""
    for at in reversed(range(len(lines) - 2)):
        if _CARET.fullmatch(lines[at + 2]) and (thrown := _POSITION.fullmatch(lines[at])):
            error = lines[at + 3 :]
            case = javascript_case("the script", error, project)
            frames = case.frames
            for place in project.places([Place(thrown[1], int(thrown[2]))]):
                if "." in place.path and place[:2] not in [frame[:2] for frame in frames]:
                    frames += (place,)
            loading = any(map(_LOADER.search, error)) and case.verdict == "crashed"
            return replace(case, place=frames[0] if frames else None, frames=frames, loading=loading)
    return None


def without_false_lines(run: Run, project: Project) -> Run:
    """nyc, or a compiler without source maps, moves every line. The test is then found by its title."""
    cases = []
    titles = {path: _titles_in(project.lines(path)) for path in project.misnumbered}
    for case in run.cases:
        later = tuple(_renumbered(one, titles) for one in case.later)
        cases.append(replace(_renumbered(case, titles), later=later))
    return replace(run, cases=tuple(cases))


def _titles_in(lines: list[str]) -> dict[str, int]:
    """The line of each string that begins a call's arguments, or 0 if there are several."""
    titles: dict[str, int] = {}
    for number, line in enumerate(lines, 1):
        if title := _TITLE.search(line[:LINE_CHARACTERS]):
            titles[title[2]] = 0 if title[2] in titles else number
    return titles


def _renumbered(case: Case, titles: dict[str, dict[str, int]]) -> Case:
    frames = tuple(frame._replace(line=0) if frame.path in titles else frame for frame in case.frames)
    if not case.place or case.place.path not in titles:
        return replace(case, frames=frames)
    file = case.place.path
    place = Place(file, titles[file].get(case.name.rpartition(" > ")[2], 0))
    return replace(case, place=place, frames=(place, *(frame for frame in frames if frame.path != file)))


def read_node_script(lines: Sequence[str], project: Project) -> list[Run]:
    crash = node_crash(lines, project)
    return [Run("node", (crash,))] if crash else []
