"""What each run of a job's check means, beside the runs before it and the tests as they were."""

from collections.abc import Sequence
from dataclasses import dataclass

from miniagent.agent.check import Check
from miniagent.agent.coach import check_words
from miniagent.agent.coach.check_words import NO_OBJECTION, Objection
from miniagent.agent.coach.earlier_tests import EarlierTests
from miniagent.agent.coach.job import Job
from miniagent.agent.coach.runner import Reading, Runner
from miniagent.agent.repetition import without_noise
from miniagent.history.events import Baseline
from miniagent.structure import runs
from miniagent.structure.runs import Trend
from miniagent.text.failures import is_failure


@dataclass(frozen=True)
class Outcome:
    passed: bool
    reading: Reading
    words: str  # for a model that has heard of the run before
    as_it_stands: str = ""  # for one that has not
    trend: Trend = "unknown"
    objection: Objection = NO_OBJECTION  # what is wrong, beyond what the check printed

    @property
    def reports_error(self) -> bool:
        run, shown = self.reading.run, self.reading.shown
        return bool(shown and run and run.failures) or any(map(is_failure, shown.split("\n")))


class Checker:
    """One job's use of its check."""

    def __init__(self, check: Check, job: Job) -> None:
        self.check, self.job, self.runner = check, job, Runner(check, job)
        self.name = f"The check (`{check.command}`)" if check.command else "The check"
        self.tests = EarlierTests(job, check.command) if check.guards_tests else None
        self.baseline: Baseline | None = None
        self.last: Outcome | None = None
        self.changed_between_runs: set[str] = set()  # files, by anybody, before the last run
        self._moved: set[str] = set()  # all such files, in which line numbers cannot be compared
        self._first: Reading | None = None  # the baseline's
        self._failures: list[Reading] = []

    def take_baseline(self) -> None:
        """Run it before the job begins. A resumed job has that on record, or must do without."""
        work = self.job.work
        if work.changed_nothing:
            first = self._first = self.runner.read()
            self.last = self._outcome(first, NO_OBJECTION)
            self.baseline = Baseline(
                check=self.check.command,
                passed=first.passed,
                seconds=round(first.seconds, 3),
                failed=() if first.passed else tuple(first.failed),
                ran=first.run.ran if first.run else None,
            )
            self.job.session.record(self.baseline)
        elif work.baseline and work.baseline.check == self.check.command:
            self.baseline = work.baseline
            self.runner.note_time(work.baseline.seconds)

    def run(self) -> Outcome:
        work = self.job.work
        earlier_run, reading = work.last_check, self.runner.read()
        self.changed_between_runs = work.changed_between(earlier_run, work.last_check)
        self._moved |= self.changed_between_runs
        self.last = self._outcome(*self._held_to_the_earlier_tests(reading))
        return self.last

    def fails_alike(self) -> bool:
        """Run it once more, to tell a failure from a flaky test."""
        reading = self.runner.read()
        return not reading.passed and self._trend(reading) in ("same", "same_place")

    def go_back_to(self, outcome: Outcome) -> None:
        """The edits since that outcome are being taken back."""
        self._failures.append(outcome.reading)
        self.last = outcome

    def _held_to_the_earlier_tests(self, reading: Reading) -> tuple[Reading, Objection]:
        """The run that counts, and what is wrong with the one that was made."""
        tests, baseline = self.tests, self.baseline
        if reading.hangs:
            return reading, check_words.hung(self.name, reading.seconds, self.runner.seconds)
        if tests is None:
            return reading, NO_OBJECTION if reading.passed else check_words.put_back(self.check.put_back())
        if not reading.passed:
            first = self._first.run if self._first else None
            return reading, check_words.bent(tests.bent_where_they_failed(first) if first else ())
        versions = tests.versions(baseline, reading.run)
        # Twice, since a test may be flaky.
        if versions and _fails_as_it_was(self.runner.read(versions), reading):
            earlier = self.runner.read(versions)
            if _fails_as_it_was(earlier, reading):
                changed = [path for path in versions if versions[path]] or list(versions)
                return earlier, check_words.passes_only_as_changed(changed)
        uncured = tests.not_cured(baseline, reading.run) if baseline and reading.run else ()
        return reading, check_words.not_cured(uncured)

    def _outcome(self, reading: Reading, objection: Objection) -> Outcome:
        passed_last, shown = bool(self.last and self.last.passed), reading.shown
        objection = objection._replace(for_model=self.job.toolbox.masked(objection.for_model))
        if reading.passed and not objection.for_model:
            words = check_words.NOW_PASSES if self.last and not passed_last else "passes."
            return Outcome(True, reading, f"{self.name} {words}")
        if reading.passed or reading.hangs or objection.explains_the_failure:
            words = f"{objection.for_model}\n{shown}".strip()
            return Outcome(False, reading, words, words, objection=objection)
        trend = "unknown" if passed_last or objection.bent else self._trend(reading)
        self._failures.append(reading)
        how = check_words.BROKEN if passed_last else check_words.HOW_IT_FAILS[trend]
        subject = f"{objection.for_model} {self.name}".strip()
        if not shown:
            return Outcome(False, reading, f"{subject} fails.", f"{subject} fails.", trend, objection)
        standing = f"{subject} must pass, and now it fails:\n{shown}"
        return Outcome(False, reading, f"{subject} {how}:\n{shown}", standing, trend, objection)

    def _trend(self, now: Reading) -> Trend:
        earlier: Sequence[Reading] = self._failures
        if not earlier:
            return "unknown"
        if now.run and now.run.failures and earlier[-1].run and earlier[-1].run.failures:
            return runs.trend(now.run, [reading.run for reading in earlier if reading.run], self._moved)
        # Of an output that is not understood, all that can be said is whether it has been seen before.
        outputs = [without_noise(reading.output) for reading in earlier]
        if without_noise(now.output) == outputs[-1]:
            return "same"
        return "cured_before" if without_noise(now.output) in outputs else "changed"


def _fails_as_it_was(earlier: Reading, now: Reading) -> bool:
    """With a runner that is understood, only a test that fails counts: there may have been none at first."""
    return not earlier.passed and (now.run is None or bool(earlier.run and earlier.run.failures))
