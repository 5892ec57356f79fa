"""Running a job's check, and comparing each run with those before it."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from miniagent.agent.check import Check
from miniagent.agent.coach import check_words
from miniagent.agent.coach.earlier_tests import (
    Versions,
    changed_where_they_failed,
    earlier_tests,
    may_change_some_tests,
    runner_settings,
)
from miniagent.agent.coach.plain import Job
from miniagent.agent.repetition import without_noise
from miniagent.history.events import Baseline
from miniagent.structure import runs
from miniagent.structure.runs import Run, Trend
from miniagent.text.failures import is_failure
from miniagent.text.shorten import uncoloured
from miniagent.workspace.checking import ENDLESS, Patience
from miniagent.workspace.undo.within_a_job import standing_in

LEAST_SILENCE = 10  # seconds, before a check is taken to hang
TIMES_LONGER = 10  # than its longest run, that it may stay silent
PRINTING_LONGER = 6  # than it may stay silent, that it may go on printing
UNLOADED_SECONDS = 10  # assumed of tests that did not load, whose own time is not known


class Reading(NamedTuple):
    """One run of the check's command."""

    passed: bool
    output: str  # masked
    run: Run | None
    shown: str  # the failure as the model may have it
    seconds: float
    hung: bool

    @property
    def failed(self) -> list[str]:
        """The tests' names."""
        return [case.name for case in self.run.failures if not case.loading] if self.run else []


@dataclass(frozen=True)
class Outcome:
    passed: bool
    output: str
    words: str  # for a model that has heard of the run before
    as_it_stands: str = ""  # for one that has not
    shown: str = ""
    reports_error: bool = False
    trend: Trend = "unknown"
    bent: tuple[str, ...] = ()  # files that the model has changed, and without whose change the check fails
    cause: str = ""  # for the user, when the output does not say why it fails
    hung: bool = False
    hung_again: bool = False  # on the same files, and with more time


class Checker:
    """One job's use of its check."""

    def __init__(self, check: Check, job: Job) -> None:
        self.check, self.job = check, job
        self.name = f"The check (`{check.command}`)" if check.command else "The check"
        self.last: Outcome | None = None
        self.seconds = 0.0  # of its last whole run
        self._longest: float | None = None
        self._failures: list[Reading] = []
        self._hung_after: int | None = None  # how many steps the model had made, when it last hung
        self._baseline: Baseline | None = None
        self.changed_between_runs: set[str] = set()  # files, by anybody, before the last run
        self._moved: set[str] = set()  # all such files, in which line numbers cannot be compared

    @property
    def passed_before(self) -> bool:
        return bool(self._baseline and self._baseline.passed)

    def take_baseline(self) -> None:
        """Run it before the job begins. A resumed job has that on record, or must do without."""
        work = self.job.work
        if work.baseline and work.baseline.check == self.check.command and not work.changed_nothing:
            self._baseline = work.baseline
            self.seconds = self._longest = work.baseline.seconds
        elif work.changed_nothing:
            reading = self._read()
            self.last = self._outcome(reading, ())
            self._baseline = Baseline(
                check=self.check.command,
                passed=reading.passed,
                seconds=round(reading.seconds, 3),
                failed=tuple(reading.failed),
                ran=reading.run.ran if reading.run else None,
            )
            self.job.session.record(self._baseline)

    def run(self) -> Outcome:
        hung_here = self._hung_after == len(self.job.work.steps)
        earlier_run = self.job.work.last_check
        reading = self._read()
        self.changed_between_runs = self.job.work.changed_between(earlier_run, self.job.work.last_check)
        self._moved |= self.changed_between_runs
        reading, bent = self._read_with_earlier_tests(reading)
        outcome = self._outcome(reading, bent or tuple(self.check.put_back()))
        self.last = replace(outcome, hung_again=hung_here and reading.hung)
        return self.last

    def fails_alike(self) -> bool:
        """Run it once more, to tell a failure from a flaky test."""
        reading, _ = self._read_with_earlier_tests(self._read())
        return not reading.passed and self._trend(reading) in ("same", "same_place")

    def go_back_to(self, outcome: Outcome) -> None:
        """The edits since that outcome are being taken back."""
        self._failures.pop()
        self.last = outcome

    def _read(self, versions: Versions | None = None) -> Reading:
        job, start = self.job, time.monotonic()
        changes, root = job.work.changes, job.toolbox.access.sandbox.root
        with changes.track(None, by_check=True), standing_in(changes, versions or {}):
            passed, raw, reports, hung = self.check.run(self._patience())
            seconds, output = time.monotonic() - start, job.toolbox.masked(uncoloured(raw))
            run = None if hung else runs.read_run(output, root, list(map(job.toolbox.masked, reports)))
            may_show = not (passed or self.check.hidden) and self.check.retries > 0
            shown = check_words.failure_for_model(output, run, job, self.check) if may_show else ""
        self._hung_after = len(job.work.steps) if hung else None
        if not hung:
            unloaded = run is not None and any(case.loading for case in run.failures)
            self.seconds = seconds
            self._longest = max(self._longest or 0, seconds, UNLOADED_SECONDS if unloaded else 0)
        return Reading(passed, output, run, shown, seconds, hung)

    def _patience(self) -> Patience:
        if self._longest is None or not self.job.uses("hang-limit"):
            return ENDLESS
        silent = max(LEAST_SILENCE, TIMES_LONGER * self._longest)
        if self._hung_after == len(
            self.job.work.steps
        ):  # the model stands by its work, so it may only be slow
            return Patience(3 * silent, 10 * PRINTING_LONGER * silent)
        return Patience(silent, PRINTING_LONGER * silent)

    def _read_with_earlier_tests(self, reading: Reading) -> tuple[Reading, tuple[str, ...]]:
        """The run that counts, and the files that the model bent for a better one."""
        if not self.check.guards_tests or reading.hung:
            return reading, ()
        versions = earlier_tests(self.job, self.check.command)
        if reading.passed and self._ran_fewer(reading):
            versions |= runner_settings(self.job)
        if not versions:
            return reading, ()
        earlier = self._read(versions)
        # With a runner that is understood, only a test that fails counts: there may have been none at first.
        really_fails = bool(earlier.run and earlier.run.failures) if reading.run else not earlier.passed
        hides_a_failure = set(earlier.failed) - set(reading.failed) or (
            earlier.run and changed_where_they_failed(self.job, versions, earlier.run)
        )
        if really_fails and (reading.passed or hides_a_failure):
            return earlier, tuple(sorted(path for path in versions if versions[path]) or sorted(versions))
        return reading, ()

    def _ran_fewer(self, reading: Reading) -> bool:
        before = self._baseline.ran if self._baseline else None
        return bool(before) and (reading.run is None or (reading.run.ran or 0) < (before or 0))

    def _left_out(self, reading: Reading) -> list[str]:
        """Tests that failed before the job, and have now neither passed nor failed."""
        run, baseline = reading.run, self._baseline
        if not (run and run.ran is not None and baseline and self._ran_fewer(reading)):
            return []
        if not self.check.guards_tests or may_change_some_tests(self.job):
            return []
        passed = {case.name for case in run.cases if case.verdict == "passed"}
        return [name for name in baseline.failed if name not in passed]

    def _outcome(self, reading: Reading, bent: Sequence[str]) -> Outcome:
        name, passed_last = self.name, bool(self.last and self.last.passed)
        if reading.hung:
            words, cause = check_words.hung(name, reading.seconds, self.seconds, reading.shown)
            return Outcome(False, reading.output, words, words, cause=cause, hung=True)
        if reading.passed and (left_out := self._left_out(reading)):
            words, cause = check_words.left_out(name, left_out)
            return Outcome(False, reading.output, words, words, reports_error=True, cause=cause)
        if reading.passed:
            words = check_words.NOW_PASSES if self.last and not passed_last else "passes."
            return Outcome(True, reading.output, f"{name} {words}")
        trend = "unknown" if passed_last else self._trend(reading)
        self._failures.append(reading)
        cause = ""
        if bent:
            bent = [self.job.toolbox.masked(path) for path in bent]
            name, cause = check_words.bent(bent, own_check=self.check.guards_tests)
        how = check_words.BROKEN if passed_last else check_words.HOW_IT_FAILS[trend]
        shown = reading.shown
        return Outcome(
            False,
            reading.output,
            f"{name} {how}:\n{shown}" if shown else f"{name} fails.",
            f"{name} must pass, and now it fails:\n{shown}" if shown else f"{name} fails.",
            shown,
            bool(reading.run and reading.run.failures) or any(map(is_failure, shown.split("\n"))),
            trend,
            tuple(bent),
            cause,
        )

    def _trend(self, now: Reading) -> Trend:
        if not self._failures:
            return "unknown"
        last = self._failures[-1]
        if now.run and now.run.failures and last.run and last.run.failures:
            earlier = [reading.run for reading in self._failures if reading.run]
            return runs.trend(now.run, earlier, self._moved)
        # Of an output that is not understood, all that can be said is whether it has been seen before.
        outputs = [without_noise(reading.output) for reading in self._failures]
        if without_noise(now.output) == outputs[-1]:
            return "same"
        return "cured_before" if without_noise(now.output) in outputs else "changed"
