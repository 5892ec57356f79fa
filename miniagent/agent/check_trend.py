"""Whether a failing check is better or worse than it was. A small model does not notice that by itself."""

import re
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

from miniagent.agent.repetition import without_noise
from miniagent.text.failures import WIDTH, is_failure

Trend = Literal["unknown", "same", "same_place", "moved_on", "cured_before", "worse"]

# Where the report of one failure begins: Python, pytest, go, jest and vitest, TAP.
_REPORT = re.compile(r"Traceback \(|_{3,} \S.* _{3,}$|\s*(?:--- FAIL|● |FAIL .* > |not ok )")
_PLACE = re.compile(r'File "(.+?)", line (\d{1,9})|(?<![^\s(])([^\s():]+\.\w{1,5}):(\d{1,9})\b')
_NOT_THE_PROJECTS = re.compile(r"[/<]|\.\./|node:|.*(?:site-packages|node_modules)/")
_CRASH = re.compile(r"(?:E )?\s*(?:panic:|(?![\w.]*Assertion)[\w.]*(?:Error|Exception)(?::|$))")


class Stop(NamedTuple):
    """How far one test or program got."""

    file: str
    line: int
    crashed: bool  # it did not get as far as a wrong result


def trend_of(output: str, earlier: Sequence[str], edited: Collection[str]) -> Trend:
    """`earlier` holds the failing outputs so far. Lines move in the `edited` files, so those say nothing."""
    if not earlier:
        return "unknown"
    now, last = _failure_lines(output), _failure_lines(earlier[-1])
    stops, last_stops = _stops(output, edited), _stops(earlier[-1], edited)
    if _is_worse(stops, last_stops):
        return "worse"
    places, last_places = _places(stops), _places(last_stops)
    if now == last and places == last_places:
        return "same"
    if now != last and any(now == _failure_lines(one) for one in earlier):
        return "cured_before"
    if places and places == last_places:
        return "same_place"
    return "moved_on" if last - now or last_places - places else "unknown"


def _failure_lines(output: str) -> set[str]:
    """All the lines, of a check whose way of reporting is not known."""
    lines = [without_noise(line).strip() for line in output.split("\n")]
    return set(filter(is_failure, lines)) or set(lines)


def _stops(output: str, edited: Collection[str]) -> set[Stop]:
    reports: list[list[str]] = []
    for line in output.split("\n"):
        if _REPORT.match(line[:WIDTH]):
            reports.append([])
        elif reports:
            reports[-1].append(line[:WIDTH])
    stops = set()
    for report in reports:
        for place in filter(None, map(_PLACE.search, report)):
            file = (place[1] or place[3]).removeprefix("./")
            if file not in edited and not _NOT_THE_PROJECTS.match(file):
                stops.add(Stop(file, int(place[2] or place[4]), any(map(_CRASH.match, report))))
                break
    return stops


def _places(stops: Collection[Stop]) -> set[tuple[str, int]]:
    return {(stop.file, stop.line) for stop in stops}


def _is_worse(now: set[Stop], before: set[Stop]) -> bool:
    """Only when nothing at all has been gained."""
    if not now or not before:
        return False
    places, earlier_places = _places(now), _places(before)
    if places == earlier_places:
        return sum(stop.crashed for stop in now) > sum(stop.crashed for stop in before)
    if places > earlier_places:
        return True
    files = {stop.file for stop in now | before}
    return len(files) == 1 and max(stop.line for stop in now) < min(stop.line for stop in before)
