"""The coach of a job with a check, which decides whether it is done."""

from miniagent.agent.acting import Acted, Remark
from miniagent.agent.asking import Asking
from miniagent.agent.check import Check
from miniagent.agent.coach.affected_tests import AffectedTests
from miniagent.agent.coach.brief_steps import brief_step
from miniagent.agent.coach.checker import Checker, Outcome
from miniagent.agent.coach.finding import together
from miniagent.agent.coach.job import Job
from miniagent.agent.coach.moves import Move, ShowFound, Tell
from miniagent.agent.coach.plain import NOT_BEGUN, Plain
from miniagent.agent.fault import how_to_call
from miniagent.finder import Found
from miniagent.history.events import End, Notice
from miniagent.text.words import listed

QUICK_SECONDS = (
    10  # a check that takes no longer than this, or than a reply, runs after each reply that edits
)
NOTHING_CHANGED = "No file has been changed yet: only a tool call does that."
PROVES_NOTHING = (
    "No file has been changed, and the check passed before you began, so it shows nothing. "
    "Do what was asked with tool calls, or say why nothing needs to change."
)


class Checked(Plain):
    def __init__(self, job: Job, check: Check) -> None:
        super().__init__(job)
        self.check, self.checker = check, Checker(check, job)
        self.affected_tests = AffectedTests(job, check.line)
        self.retries_left = check.retries
        self.edits: set[str] = set()  # the arguments of those that stand

    @property
    def guides_the_work(self) -> bool:
        """Whether the model hears of the check before it says that it has finished."""
        is_quick = self.checker.runner.seconds <= max(QUICK_SECONDS, self.job.longest_reply())
        return self.check.retries > 0 and not self.check.hidden and is_quick

    def on_start(self) -> list[Move]:
        self.checker.take_baseline()
        moves = super().on_start()
        if self.checker.runner.seconds > QUICK_SECONDS:
            text = (
                f"The check takes {self.checker.runner.seconds:.0f} s, so it is run whole after each edit "
                "only if the model's replies take longer"
            )
            moves.insert(0, Notice(text=text))
        return moves

    def found_at_first(self) -> Found:
        last = self.checker.last
        return self.found_for(last) if last and self.job.uses("first-failure") else super().found_at_first()

    def found_for(self, outcome: Outcome) -> Found:
        reading = outcome.reading
        run = reading.run if reading.shown else None  # of hidden tests, not even the place may be told
        by_failure = self.finding.for_failure(run, self.check.line, reading.seconds)
        return together(by_failure, self.finding.for_request())

    def after_failures(self, acted: Acted) -> list[Move]:
        last = self.checker.last
        if last and last.trend == "moved_on" and self.finding.is_new(last.reading.run):
            return [ShowFound(self.found_for(last), runners_up=False)]
        fails_in_view = last and not last.passed and not self.check.hidden
        return [] if fails_in_view else super().after_failures(acted)

    def opening_words(self, shows_code: bool) -> list[Move]:
        last, forms = self.checker.last, how_to_call(self.job.session.setup)
        # Output that reports no error, of a command that the model is not told, only draws it from the task.
        is_telling = last and (last.reports_error or (last.reading.shown and self.check.command))
        if last and is_telling and self.job.uses("first-failure"):
            return [Tell(self.standing(last), "check", "first-failure")]
        if forms and self.check.retries:
            return [Tell(f"{NOT_BEGUN}{forms}")]
        return super().opening_words(shows_code)

    def standing(self, outcome: Outcome) -> str:
        """A failure, for a model that has no earlier one before it."""
        return outcome.as_it_stands + how_to_call(self.job.session.setup)

    def how_to_ask(self) -> Asking:
        last, baseline = self.checker.last, self.checker.baseline
        if not (last and last.passed):
            return super().how_to_ask()
        is_cured = bool(baseline and not baseline.passed) and last.reading.steps == len(self.job.work.steps)
        brief = brief_step(self.job, self.asked_at, check_is_cured=is_cured)
        return super().how_to_ask()._replace(settled=self.edits, brief=brief)

    def remark_on_edits(self, acted: Acted) -> Remark | None:
        self.edits.update(made.call.arguments for made in acted.edits)
        if not (self.job.uses("check-after-edits") and self.needs_checking(acted)):
            return None
        if self.guides_the_work:
            outcome = self.checker.run()
            return Remark(outcome.words, outcome.passed)
        last_run = self.checker.last.reading.run if self.checker.last else None
        if not (last_run and self.check.command and self.check.retries and self.job.uses("affected-tests")):
            return None
        words = self.affected_tests.after_edits([made.result.path for made in acted.edits], last_run)
        return Remark(words) if words else None

    def needs_checking(self, acted: Acted) -> bool:
        """A command after the last edit may be the model's own test."""
        doings = [made for made in acted.calls if made in acted.edits or made.kind == "run"]
        return bool(doings) and doings[-1].kind == "edit"

    def judge(self) -> list[Move]:
        job, outcome = self.job, self.checker.run()
        can_help = not job.is_read_only and outcome.reading.hangs < 2
        may_go_on = can_help and self.retries_left > 0 and job.has_turns_left()
        if not outcome.passed and may_go_on:
            self.retries_left -= 1
            words = outcome.words
            if job.work.changed_nothing:
                words = f"{NOTHING_CHANGED} {words}{how_to_call(job.session.setup)}"
            return [
                Notice(text="The check fails, so the model goes on"),
                Tell(f"The job is not done. {words}", "check"),
            ]
        passed_before = self.checker.baseline and self.checker.baseline.passed
        if passed_before and may_go_on and job.uses("unchanged") and self.may_challenge():
            nudge = Tell(PROVES_NOTHING + how_to_call(job.session.setup), rule="unchanged")
            return [Notice(text="No file was changed, so the model goes on"), nudge]
        return [self._verdict(outcome)]

    def on_end(self, end: End) -> list[Move]:
        """A job that was cut short has still succeeded, if its check failed before and passes now."""
        if end.status != "unfinished" or end.check_passed is not None:
            return [end]
        verdict = self._verdict(self.checker.run())
        if verdict.status == "accepted" and not self.job.work.lacked_approval:
            return [verdict.model_copy(update={"reason": f"{end.reason}, and the check passes"})]
        standing = "The check passes" if verdict.check_passed else "The check fails"
        reason = f"{end.reason}. {verdict.reason or standing}"
        facts = {"check_passed": verdict.check_passed, "check_output": verdict.check_output}
        return [end.model_copy(update={"reason": reason} | facts)]

    def _verdict(self, outcome: Outcome) -> End:
        job, baseline, tests = self.job, self.checker.baseline, self.checker.tests
        status, reason = "accepted", ""
        if not outcome.passed:
            status, reason = "unfinished" if outcome.reading.hangs else "rejected", outcome.objection.for_user
        elif baseline and baseline.passed and job.work.changed_nothing and not job.is_read_only:
            status, reason = "unfinished", "No file was changed, and the check passed before the job too"
        elif baseline and baseline.passed:
            status, reason = (
                "done",
                "The check passed before the job too, so it shows only that it still passes",
            )
        elif job.work.changed_nothing:  # a command may have started a server, or installed something
            status = "done" if job.work.ran_a_command else "unfinished"
            reason = "No file was changed, so the check that failed before may be flaky"
        elif baseline is None and self.check.command:  # a task's check is written to fail at first
            status, reason = "done", "The check passes, but it was not run before the job"
        elif tests and (changed := tests.allowed_changes()):
            reason = f"The check passes with tests that were changed, as you allowed: {listed(changed)}"
        facts = {"check_passed": outcome.passed, "check_output": outcome.reading.output}
        return End.model_validate({"status": status, "reason": job.toolbox.masked(reason)} | facts)
