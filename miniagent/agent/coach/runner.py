"""One run of a job's check: between snapshots, with a limit on its time, and read as a test run."""

import time
from typing import NamedTuple

from miniagent.agent.check import Check
from miniagent.agent.coach.check_words import failure_for_model
from miniagent.agent.coach.job import Job
from miniagent.structure.runs import Run, read_run
from miniagent.text.shorten import uncoloured
from miniagent.workspace.checking import ENDLESS, Patience
from miniagent.workspace.undo.within_a_job import Versions, checking

LEAST_SILENCE = 10  # seconds, before a check is taken to hang
SILENCE_FACTOR = 10  # a check may stay silent for this many times its longest run
TOTAL_FACTOR = 6  # one that keeps printing may run for this many times the limit on silence
RETRY_FACTOR = 6  # both limits grow by this when it is run again on the files on which it hung
UNLOADED_SECONDS = 10  # assumed of tests that did not load, whose own time is not known


class Reading(NamedTuple):
    passed: bool
    output: str  # masked
    run: Run | None
    shown: str  # the failure as the model may have it
    seconds: float
    steps: int  # how many the job had made when it ran
    hangs: int  # how often in a row it has been ended on these files

    @property
    def failed(self) -> list[str]:
        """The tests' names."""
        return [case.name for case in self.run.failures if not case.loading] if self.run else []


class Runner:
    def __init__(self, check: Check, job: Job) -> None:
        self.check, self.job = check, job
        self.seconds = 0.0  # of its last whole run
        self._longest: float | None = None
        self._has_passed = False
        self._hangs: dict[int, int] = {}  # by the number of steps that the model had made

    def note_time(self, seconds: float) -> None:
        self.seconds, self._longest = seconds, max(self._longest or 0, seconds)

    def read(self, versions: Versions | None = None) -> Reading:
        """`versions` stand in for the files of their names."""
        steps = len(self.job.work.steps)
        reading = self._read(versions or {}, self._patience(self._hangs.get(steps, 0)))
        run = reading.run
        # The tests have passed, so this is a later stage of the check, which no run has yet reached.
        if reading.hangs and run and run.finished and not run.failures and not self._has_passed:
            reading = self._read(versions or {}, ENDLESS)
        if reading.hangs:
            self._hangs[steps] = self._hangs.get(steps, 0) + 1
            return reading._replace(run=None, hangs=self._hangs[steps])
        if run and any(case.loading for case in run.failures):
            self.note_time(UNLOADED_SECONDS)
        self.note_time(reading.seconds)
        self._has_passed |= reading.passed
        return reading

    def read_within(self, patience: Patience) -> Reading:
        return self._read({}, patience)

    def _read(self, versions: Versions, patience: Patience) -> Reading:
        job, check = self.job, self.check
        with checking(job.work.changes, versions):
            start = time.monotonic()
            passed, raw, reports, hung = check.run(patience)
            seconds, output = time.monotonic() - start, job.toolbox.masked(uncoloured(raw))
            run = read_run(output, job.toolbox.access.sandbox.root, list(map(job.toolbox.masked, reports)))
            may_show = not (passed or check.hidden) and check.retries > 0
            shown = failure_for_model(output, None if hung else run, job, check) if may_show else ""
        return Reading(passed, output, run, shown, seconds, len(job.work.steps), int(hung))

    def _patience(self, hangs: int) -> Patience:
        if self._longest is None or not self.job.uses("hang-limit"):
            return ENDLESS
        silent = max(LEAST_SILENCE, SILENCE_FACTOR * self._longest) * (RETRY_FACTOR if hangs else 1)
        return Patience(silent, TOTAL_FACTOR * silent)
