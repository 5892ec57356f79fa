"""Whether a failing run is better or worse than the last. A small model does not notice that by itself."""

import re
from collections.abc import Collection, Sequence
from typing import Literal

from miniagent.structure.runs.results import Case, Place, Run

Trend = Literal["unknown", "same", "same_place", "changed", "moved_on", "cured_before", "worse"]

_NOISE = re.compile(
    r"0x[0-9a-fA-F]{6,}"  # an address
    r"|\bid='\d+'|\bgoroutine \d+|\bpid[ =:]+\d+|\b(?:localhost|127\.0\.0\.1):\d+"
    r"|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b"
    r"|\b\d\d:\d\d:\d\d[.,]\d+"  # the time of day, from a clock
    r"|(?<![\d.])\d+(?:\.\d+ ?(?:s|secs?|seconds)|(?:\.\d+)? ?[mµn]s)\b"
    r"|(?:/tmp|/var/folders)/[^\s'\"]*|\btmp[\w-]{6,}|\bpytest-\d+"
    r"|(?<=\w\.)[a-z]{1,3}:\d+(?::\d+)?|\bline \d+"  # a place, which an edit above it moves
)
_BRACES = re.compile(r"\{([^{}]*)\}")


def trend(now: Run, earlier: Sequence[Run], moved: Collection[str]) -> Trend:
    """`moved` holds every file that the job has changed. Line numbers in those say nothing."""
    if not earlier:
        return "unknown"
    last = earlier[-1]
    shifted = _tails(moved)
    failing = _failing(now, shifted)
    if failing == _failing(last, shifted):
        # With no failure on either side, it is something other than the tests that fails.
        return "same" if failing else "unknown"
    gained = _has_gained(now, last, shifted)
    if not gained and not _may_have_gained(now, last) and _has_lost(now, last, shifted):
        return "worse"
    if failing and any(failing == _failing(run, shifted) for run in earlier[:-1]):
        return "cured_before"
    if gained:
        return "moved_on"
    stops = _stops(now, shifted)
    return "same_place" if stops == _stops(last, shifted) and all(stops.values()) else "changed"


def _tails(paths: Collection[str]) -> set[str]:
    """A runner that was started in a subfolder prints only the end of a path."""
    return {path.split("/", depth)[-1] for path in paths for depth in range(path.count("/") + 1)}


def _failing(run: Run, moved: set[str]) -> dict[str, object]:
    return {
        case.name: [(one.verdict, _stop(one, moved), _words(one)) for one in (case, *case.later)]
        for case in run.failures
    }


def _stops(run: Run, moved: set[str]) -> dict[str, tuple[Place, ...]]:
    return {case.name: _stop(case, moved) for case in run.failures}


def _stop(case: Case, moved: set[str]) -> tuple[Place, ...]:
    """How far the test got in its own file, from the outermost call inwards."""
    if not case.place or not case.place.line or case.place.path in moved:
        return ()
    return tuple(frame for frame in case.frames if frame.path == case.place.path) or (case.place,)


def _words(case: Case) -> str:
    text = _NOISE.sub("", f"{case.message}\n{case.expected}\n{case.actual}")
    # The order within a set differs from one process to the next.
    return _BRACES.sub(lambda braces: str(sorted(braces[1].split(", "))), text)


def _has_gained(now: Run, last: Run, moved: set[str]) -> bool:
    """Whether some test now passes or gets further, or some file now loads."""
    cases = {case.name: case for case in now.cases}
    unnamed_pass = _unnamed_tests_pass(now, last)
    for before in last.failures:
        case = cases.get(before.name)
        if case is None:
            if unnamed_pass or (before.loading and not _newly_unloaded(now, last)):
                return True
        elif case.verdict == "passed" or (case.fails and _progress(case, before, moved) > 0):
            return True
    return False


def _unnamed_tests_pass(now: Run, last: Run) -> bool:
    """A test that is no longer named as a failure may also be one that was never reached."""
    if now.passed is not None and last.passed is not None and now.passed > last.passed:
        return True
    fewer = now.ran is not None and last.ran is not None and now.ran < last.ran
    return (now.finished or _end_alike(now, last)) and not fewer and not _newly_unloaded(now, last)


def _end_alike(now: Run, last: Run) -> bool:
    """Whether the same test cut both runs short, so that the same tests ran in each."""
    ends = [[case.name for case in run.failures[-1:]] for run in (now, last)]
    return not now.finished and not last.finished and ends[0] == ends[1]


def _may_have_gained(now: Run, last: Run) -> bool:
    """Without counts, a failure that is gone from a run that was cut short may have been cured."""
    if now.passed is not None or now.finished or not now.failures:
        return False
    named, end = {case.name for case in now.cases}, now.failures[-1].place
    gone = [case.place for case in last.failures if case.name not in named]
    return not all(place and end and place.path == end.path and place.line > end.line for place in gone)


def _newly_unloaded(now: Run, last: Run) -> bool:
    unloaded = {case.name for case in last.failures if case.loading}
    return any(case.loading and case.name not in unloaded for case in now.failures)


def _has_lost(now: Run, last: Run, moved: set[str]) -> bool:
    cases = {case.name: case for case in last.cases}
    for case in now.failures:
        before = cases.get(case.name)
        if before is None:
            if _used_to_pass(case, now, last, moved):
                return True
        elif before.verdict == "passed" or (before.fails and _has_fallen_back(case, before, moved)):
            return True
    return False


def _used_to_pass(case: Case, now: Run, last: Run, moved: set[str]) -> bool:
    """A failure that is new may also be a new test, or one that was not reached before."""
    if case.loading:
        return any(not before.loading for before in last.failures) or bool(last.passed)
    if now.passed is not None and last.passed is not None:
        return now.passed < last.passed
    reached = last.finished or _end_alike(now, last)
    return reached and not any(before.loading for before in last.failures) and bool(_stop(case, moved))


def _has_fallen_back(case: Case, before: Case, moved: set[str]) -> bool:
    crashes = case.verdict == "crashed" and before.verdict == "failed"
    return crashes or _progress(case, before, moved) < 0


def _progress(case: Case, before: Case, moved: set[str]) -> int:
    """Above 0 if the test does better than before, below 0 if it does worse, and 0 if that is unsure."""
    if case.loading or before.loading:  # a compiler may find more errors once the first is cured
        return int(before.loading) - int(case.loading)
    if case.later or before.later:
        if case.verdict == "crashed" and before.verdict == "failed":  # it may not have reached the rest
            return 0
        stops = {_stop(one, moved) for one in (case, *case.later)}
        if any(_stop(one, moved) not in stops for one in (before, *before.later)):
            return 1
        return len(before.later) - len(case.later) if case.verdict == before.verdict else 0
    for frame, was in zip(_stop(case, moved), _stop(before, moved), strict=False):
        if (frame.path, frame.function) != (was.path, was.function):
            return 0
        if frame.line != was.line:
            return frame.line - was.line
    return 0
