"""Whether a failing check is better or worse than it was. A small model does not notice that by itself."""

import re
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

from miniagent.agent.repetition import without_noise
from miniagent.text.failures import WIDTH, is_failure

Trend = Literal["unknown", "same", "same_place", "changed", "moved_on", "cured_before", "worse"]

# Where the report of one failure begins: Python, pytest, go, jest and vitest, TAP.
_REPORT = re.compile(r"Traceback \(|_{3,} \S.* _{3,}$|\s*(?:--- FAIL|● |FAIL .* > |not ok )")
_FRAME = re.compile(r'File "(?P<file>.+?)", line (?P<line>\d{1,9})(?:, in (?P<function>\S+))?')
_PLACE = re.compile(r"(?<![^\s(])(?P<file>[^\s():]+\.\w{1,5}):(?P<line>\d{1,9})\b")
_NOT_THE_PROJECTS = re.compile(r"[/<]|\.\./|node:|.*(?:site-packages|node_modules)/")
_CRASH = re.compile(
    r"(?:E )?\s*(?:panic:|(?![\w.]*Assertion|NotImplemented)[\w.]*(?:Error|Exception)(?::|$))"
)
_LOADING = ("<module>", "ERROR collecting")


class Stop(NamedTuple):
    """How far one test, or one program, got."""

    lines: tuple[int, ...]  # in its own file, from the outermost call inwards
    crashed: bool  # it did not get as far as a wrong result


class Failing(NamedTuple):
    """What one failing run of the check says."""

    lines: frozenset[str]
    stops: dict[tuple[str, str], Stop]  # by the test's file and name

    @property
    def places(self) -> dict[tuple[str, str], tuple[int, ...]]:
        return {test: stop.lines for test, stop in self.stops.items()}

    @property
    def only_loading(self) -> bool:
        return all(any(mark in name for mark in _LOADING) for _, name in self.stops)


def read_failure(output: str, edited: Collection[str]) -> Failing:
    """Lines move in the `edited` files, so places in those say nothing."""
    lines = [line[:WIDTH] for line in output.split("\n")]
    # Every line counts, of a check whose way of reporting is not known.
    telling = list(filter(is_failure, lines)) or lines
    return Failing(frozenset(without_noise(line).strip() for line in telling), _stops(lines, edited))


def trend_of(now: Failing, earlier: Sequence[Failing]) -> Trend:
    if not earlier:
        return "unknown"
    last = earlier[-1]
    if now == last:
        return "same"
    comparable = bool(now.stops and last.stops)
    gained = _has_gained(now, last) if comparable else now.lines < last.lines
    if comparable and not gained and _has_lost(now, last):
        return "worse"
    if now in earlier:
        return "cured_before"
    if gained:
        return "moved_on"
    return "same_place" if comparable and now.places == last.places else "changed"


def _has_gained(now: Failing, last: Failing) -> bool:
    """Whether some test now passes, or gets further."""
    if now.only_loading and not last.only_loading:  # none has even run
        return False
    return any(test not in now.stops or now.stops[test].lines > lines for test, lines in last.places.items())


def _has_lost(now: Failing, last: Failing) -> bool:
    for test, stop in now.stops.items():
        before = last.stops.get(test)
        if before is None or (stop.crashed and not before.crashed):
            return True
        if stop.lines < before.lines[: len(stop.lines)]:
            return True
    return False


def _stops(lines: Sequence[str], edited: Collection[str]) -> dict[tuple[str, str], Stop]:
    reports: list[list[str]] = []
    for line in lines:
        if _REPORT.match(line):
            reports.append([])
        if reports:
            reports[-1].append(line)
    stops = {}
    for heading, *report in reports:
        places = [_FRAME.search(line) or _PLACE.search(line) for line in report]
        own = [place for place in places if place and _is_fixed(place["file"], edited)]
        if own:
            file, name = own[0]["file"], own[0].groupdict().get("function") or without_noise(heading)
            numbers = tuple(int(place["line"]) for place in own if place["file"] == file)
            stops[file, name] = Stop(numbers, any(map(_CRASH.match, report)))
    return stops


def _is_fixed(file: str, edited: Collection[str]) -> bool:
    return file.removeprefix("./") not in edited and not _NOT_THE_PROJECTS.match(file)
