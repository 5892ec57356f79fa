"""What a run of tests says."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

Verdict = Literal["passed", "failed", "crashed", "skipped"]


class Place(NamedTuple):
    path: str  # relative to the root; "<stdin>" or "<string>" for a script that is no file
    line: int  # 0 where the runner's number is known to be false
    function: str = ""


@dataclass(frozen=True)
class Case:
    name: str  # unique in its run, and the same in the next
    verdict: Verdict  # "failed" is a wrong result, and "crashed" an exception or a panic
    place: Place | None = None  # in the test
    frames: tuple[Place, ...] = ()  # the project's own, outermost first
    message: str = ""
    expected: str | None = None  # None where the runner does not say which side is which
    actual: str | None = None
    printed: str = ""  # the last lines that the test printed or logged
    loading: bool = False  # it stands for a file that did not import or compile, and is no test
    later: tuple["Case", ...] = ()  # its other failures, where a test goes on after one

    @property
    def fails(self) -> bool:
        return self.verdict in ("failed", "crashed")


@dataclass(frozen=True)
class Run:
    runner: str  # several are joined by " + "
    cases: tuple[Case, ...]  # every failure, and such other tests as the runner names
    passed: int | None = None  # None if the runner does not count them
    skipped: int = 0
    finished: bool = True  # false if it is known to have ended before its last test

    @property
    def failures(self) -> tuple[Case, ...]:
        return tuple(case for case in self.cases if case.fails)

    @property
    def ran(self) -> int | None:
        """How many tests passed or failed."""
        if self.passed is None:
            return None
        return self.passed + sum(not case.loading for case in self.failures)


def with_later(failures: list[Case]) -> Case:
    """One test's failures, or one build's errors, as one case."""
    crashed = any(failure.verdict == "crashed" for failure in failures)
    first = next(failure for failure in failures if failure.verdict == "crashed" or not crashed)
    return replace(first, later=tuple(failure for failure in failures if failure is not first))


def counted(runner: str, cases: list[Case], finished: bool = True) -> Run:
    """The run of a runner that names every test."""
    verdicts = [case.verdict for case in cases]
    return Run(runner, tuple(cases), verdicts.count("passed"), verdicts.count("skipped"), finished)
