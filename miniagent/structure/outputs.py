"""Shortening an output by its units: whole hunks, failures, hits and definitions, with every gap marked."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from miniagent.structure.code import definitions
from miniagent.structure.runs import Case, read_run
from miniagent.text.failures import CHATTER, counting_lines, failure_lines, is_failure
from miniagent.text.shorten import clip, pointer_to, shorten, uncoloured, with_gaps
from miniagent.text.words import listed, plural

# No file is under it, so a run is read from its text alone, and replay reads it alike.
NO_PROJECT = Path("/dev/null")
MOST_CASES, MESSAGE_LINES = 60, 8
FOR_NAMES = 0.25  # of the room, at most, to name the units that are left out
HIT_WIDTH, MOST_PLACES = 200, 6
LEAST_ROOM = 120  # characters, below which no unit fits

_HUNK = re.compile(r"@@ -\d+(?:,(\d{1,9}))? \+\d+(?:,(\d{1,9}))? @@")
_FILE_HEADER = re.compile(r"diff |index |--- |\+\+\+ |(?:new|deleted) file mode |(?:old|new) mode ")
_RULE = re.compile(r"(?<!\S)(___|===)[_=]+(?!\S)")  # drawn around a heading
_HIT = re.compile(r"(?:([^\s:]{1,300}):)?([0-9]{1,7}):")
_HITS_HEADING = re.compile(r"\[(?:file: (.+)|in (.+)|top level)\]")  # miniagent's own


def cut_output(text: str, limit: int, where: str = "", *, source: str = "", is_search: bool = False) -> str:
    """At most `limit` characters. `where` has it all, and `source` names the file whose text it is."""
    if len(text) <= limit:
        return text
    lines = uncoloured(text).split("\n")
    # The last line may be the exit code, or say where to read on.
    last = [lines.pop()] if len(lines[-1]) < 120 and re.fullmatch(r"\[.*\]", lines[-1]) else []
    first = [pointer_to(where)] if where else []
    room = limit - _size([*first, *last])
    rows: list[str] = []
    if room >= LEAST_ROOM and source:
        rows = _definitions(source, lines, room)
    elif room >= LEAST_ROOM:
        rows = _hunks(lines, room) or (_hits if is_search else _failures)(lines, room)
    return "\n".join([*first, *rows, *last]) if rows and _size(rows) <= room else clip(text, limit, where)


def _size(rows: Iterable[str]) -> int:
    return sum(len(row) + 1 for row in rows)


def _fitting(rows: Sequence[str], room: float) -> int:
    """How many of the first rows fit."""
    for count, row in enumerate(rows):
        room -= len(row) + 1
        if room < 0:
            return count
    return len(rows)


def _naming(what: str, names: Sequence[str], room: float) -> str:
    count = _fitting([f"{name} " for name in names], room - len(what) - 25)
    return f"[{what}: {listed(names, count)}]" if count else f"[{what}]"


def _definitions(path: str, lines: Sequence[str], room: int) -> list[str]:
    """The start of a file's text, up to the end of a definition, and the names of the others."""
    found = [each for each in definitions(path, "\n".join(lines)) if each.depth <= 1]
    count = _fitting(lines, room * (1 - FOR_NAMES) if found else room - 30)
    parted = [each.first - 1 for each in found if count // 2 < each.first <= count < each.last]
    count = max(parted, default=count)
    names = [each.qualified for each in found if each.first > count]
    gap = _naming(f"{plural(len(lines) - count, 'line')} cut", names, room - _size(lines[:count]))
    return [*lines[:count], gap] if count else []


def _hits(lines: Sequence[str], room: int) -> list[str]:
    """The first hits as they were printed, and the places of the others."""
    rows = [shorten(line, HIT_WIDTH) for line in lines]
    if _size(rows) <= room:
        return rows
    count = _fitting(rows, room - 30)
    while True:
        places = _places(lines, count)
        if count <= 1 or _size([*rows[:count], *places]) + 2 * len(places) + 50 <= room:
            break
        if _size(rows[:count]) < room / 3:
            break
        count = count * 4 // 5
    while count and _HITS_HEADING.fullmatch(rows[count - 1]):
        count -= 1
    gap = _naming(f"{plural(len(lines) - count, 'line')} cut", places, room - _size(rows[:count]))
    return [*rows[:count], gap]


def _places(lines: Sequence[str], start: int) -> list[str]:
    """For each file, the definitions that hold its hits, or else their lines."""
    places: dict[str, dict[str, None]] = {}
    path = definition = ""
    for position, line in enumerate(lines):
        if heading := _HITS_HEADING.fullmatch(line):
            path, definition = heading[1] or path, heading[2] or ""
        elif position >= start and (hit := _HIT.match(line)) and not (hit[1] or "").isdigit():
            places.setdefault(hit[1] or path, {})[definition or hit[2]] = None
    return [f"{path} ({listed(list(found), MOST_PLACES)})".strip() for path, found in places.items()]


class _Hunk(NamedTuple):
    header: range  # the lines that name its file
    lines: range


def _hunks_in(lines: Sequence[str]) -> Iterator[_Hunk]:
    """A hunk's first line says how many lines it has, so none of them is taken for a header."""
    header, at = range(0), 0
    while at < len(lines):
        start, at = at, at + 1
        if _FILE_HEADER.match(lines[start]):
            header = range(header.start if header and header.stop == start else start, at)
        elif header and (counts := _HUNK.match(lines[start])):
            old, new = (int(count or 1) for count in counts.groups())
            while (old > 0 or new > 0) and at < len(lines) and lines[at][:1] in " +-\\":
                old -= lines[at][:1] in " -"
                new -= lines[at][:1] in " +"
                at += 1
            yield _Hunk(header, range(start, at))


def _hunks(lines: Sequence[str], room: int) -> list[str]:
    """Those that change the most come first. Nothing unless most of the output is a diff."""
    hunks = list(_hunks_in(lines))
    if 2 * len({at for hunk in hunks for at in (*hunk.header, *hunk.lines)}) <= len(lines):
        return []

    def name(hunk: _Hunk) -> str:
        paths = [lines[at][4:].split("\t")[0] for at in hunk.header if lines[at][:4] in ("--- ", "+++ ")]
        path = next((path for path in reversed(paths) if path != "/dev/null"), "")
        return shorten(f"{path.removeprefix('b/')} {lines[hunk.lines.start]}", 120)

    inside = {at for hunk in hunks for at in (*hunk.header, *hunk.lines)}
    others = [at for at in range(len(lines)) if at not in inside]  # such as a commit's message
    kept = set(others[: _fitting([f"{lines[at]}[99 lines cut]" for at in others], room / 5)])
    left = room - min(room * FOR_NAMES, _size(map(name, hunks)) + 60) - 20
    left -= _size(with_gaps({at: lines[at] for at in kept}, len(lines)))
    ranked = sorted(hunks, key=lambda hunk: -sum(lines[at][:1] in ("+", "-") for at in hunk.lines))
    shown = set()
    for hunk in ranked:
        new = [at for at in (*hunk.header, *hunk.lines) if at not in kept]
        cost = _size(lines[at] for at in new) + 40
        if cost <= left:
            kept.update(new)
            shown.add(hunk)
            left -= cost
    if not shown:  # the start of one hunk is better than none
        start = [*ranked[0].header, *ranked[0].lines]
        kept.update(start[: _fitting([lines[at] for at in start], left - 40)])
    rows = list(with_gaps({at: lines[at] for at in kept}, len(lines)))
    if names := [name(hunk) for hunk in hunks if hunk not in shown]:
        rows.append(_naming(f"{plural(len(names), 'hunk')} left out", names, room - _size(rows)))
    return rows


def _failures(lines: Sequence[str], room: int) -> list[str]:
    """Of a run of tests: its counts, every failure's name, whole failures, and what those printed."""
    run = read_run("\n".join(lines), NO_PROJECT)
    if run is None or run.runner in ("python", "node"):  # a script may print more that matters
        return []
    if 2 * sum(bool(CHATTER.match(line)) for line in lines) > len(lines):  # it is more of a log than a report
        return []
    failures, _ = failure_lines(lines)
    cases = [_lines_of(case, lines) for case in run.failures[:MOST_CASES]]
    ends = [[min(failures)], [max(failures)]] if failures else []
    units = [*ends, counting_lines(lines) or [len(lines) - 1], *(case[:1] for case in cases), *cases]
    kept: dict[int, str] = {}
    printed = {
        line for case in run.failures[:MOST_CASES] for line in case.printed.split("\n") if line.strip()
    }
    others = [*failures[:MOST_CASES], *[at for at, line in enumerate(lines) if line in printed][:MOST_CASES]]
    for unit in [*units, *([at] for at in others)]:
        more = kept | {at: shorten(_RULE.sub(r"\1", lines[at])) for at in unit}
        if _size(with_gaps(more, len(lines), lines=lines)) <= room:
            kept = more
    return list(with_gaps(kept, len(lines), lines=lines)) if kept else []


def _lines_of(case: Case, lines: Sequence[str]) -> list[int]:
    """The runner's own lines for a failure: the one that best names it, then its message and place."""
    own_name = re.escape(re.split(r"::| › | > |\.(?=\w+(?: |$))", case.name)[-1])
    word = re.compile(rf"(?<!\w){own_name}(?!\w)")
    named = [at for at, line in enumerate(lines) if word.search(line)]
    # A verbose run names a test as it goes, and again above its report, which starts the line.
    reports = [at for at in named if is_failure(lines[at])] or named
    start = next((at for at in reports if not re.search(r"(?:\.\.\.|::\S+) [A-Z]+\b", lines[at])), None)
    if start is None:
        return reports[:1]
    said = "\n".join(filter(None, [case.message, case.expected, case.actual])).split("\n")[:MESSAGE_LINES]
    places = [place for place in (case.place, *case.frames[-1:]) if place]
    wanted = [re.escape(line.strip()) + "$" for line in said if line.strip()]
    wanted += [rf'{re.escape(place.path)}(?::|", line ){place.line}\b' for place in places]
    found = [next((at for at in reports if lines[at].startswith("FAILED ")), start), start]
    for pattern in map(re.compile, wanted):
        matches = [at for at in range(start, min(len(lines), start + 400)) if pattern.search(lines[at])]
        found += ([at for at in matches[:3] if is_failure(lines[at])] or matches)[:1]
    # With them goes the statement that failed, which pytest marks and a traceback has under its place.
    marked = [at - 1 for at in found if lines[at - 1].startswith(">")]
    under = [at + 1 for at in found if lines[at].startswith('  File "') and at + 1 < len(lines)]
    return [*found, *marked, *under]
