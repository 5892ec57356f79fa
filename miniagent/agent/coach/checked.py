"""The coach of a job with a check, which decides whether it is done."""

from miniagent.agent.acting import Acted, Remark
from miniagent.agent.asking import Asking
from miniagent.agent.check import Check
from miniagent.agent.coach.checker import Checker, Outcome
from miniagent.agent.coach.moves import Move, Tell
from miniagent.agent.coach.plain import NOT_BEGUN, Job, Plain
from miniagent.agent.fault import how_to_call
from miniagent.history.events import End, Notice

QUICK_SECONDS = 10  # a check that takes no longer also runs after each reply that edits
NOTHING_CHANGED = "No file has been changed yet: only a tool call does that."
PROVES_NOTHING = (
    "No file has been changed, and the check passed before you began, so it shows nothing. "
    "Do what was asked with tool calls, or say why nothing needs to change."
)


class Checked(Plain):
    def __init__(self, job: Job, check: Check) -> None:
        super().__init__(job)
        self.check, self.checker = check, Checker(check, job)
        self._retries_left = check.retries
        self.edits: set[str] = set()  # the arguments of those that stand

    @property
    def guides_the_work(self) -> bool:
        """Whether the model hears of the check before it says that it has finished."""
        return self.check.retries > 0 and not self.check.hidden and self.checker.seconds <= QUICK_SECONDS

    def on_start(self) -> list[Move]:
        self.checker.take_baseline()
        moves = super().on_start()
        if self.checker.seconds > QUICK_SECONDS:
            text = f"The check takes {self.checker.seconds:.0f} s, so it is not run after each edit"
            moves.insert(0, Notice(text=text))
        return moves

    def opening_words(self) -> list[Move]:
        last, forms = self.checker.last, how_to_call(self.job.session.setup)
        # Output that reports no error, of a command that the model is not told, only draws it from the task.
        if (
            last
            and last.shown
            and (last.reports_error or self.check.command)
            and self.job.uses("first-failure")
        ):
            return [Tell(self.standing(last), "check")]
        if forms and self.check.retries:
            return [Tell(f"{NOT_BEGUN}{forms}")]
        return super().opening_words()

    def standing(self, outcome: Outcome) -> str:
        """A failure, for a model that has no earlier one before it."""
        return outcome.as_it_stands + how_to_call(self.job.session.setup)

    def how_to_ask(self) -> Asking:
        return Asking(settled=self.edits if self.checker.last and self.checker.last.passed else ())

    def on_result(self, acted: Acted) -> Remark | None:
        super().on_result(acted)
        self.edits.update(made.call.arguments for made in acted.edits)
        if not (self.job.uses("check-after-edits") and self.guides_the_work and self.needs_checking(acted)):
            return None
        outcome = self.checker.run()
        return Remark(outcome.words, outcome.passed)

    def needs_checking(self, acted: Acted) -> bool:
        """A command after the last edit may be the model's own test."""
        doings = [made for made in acted.calls if made in acted.edits or made.kind == "run"]
        return bool(doings) and doings[-1].kind == "edit"

    def judge(self, *, promises: bool) -> list[Move]:
        job, outcome = self.job, self.checker.run()
        may_go_on = self._retries_left > 0 and job.has_turns_left() and not outcome.hung_again
        if not outcome.passed and may_go_on:
            self._retries_left -= 1
            words = outcome.words
            if job.work.changed_nothing:
                words = f"{NOTHING_CHANGED} {words}{how_to_call(job.session.setup)}"
            return [
                Notice(text="The check fails, so the model goes on"),
                Tell(f"The job is not done. {words}", "check"),
            ]
        may_ask = may_go_on and job.uses("unchanged") and not job.is_read_only
        if self.checker.passed_before and may_ask and self.may_challenge():
            nudge = Tell(PROVES_NOTHING + how_to_call(job.session.setup))
            return [Notice(text="No file was changed, so the model goes on"), nudge]
        verdict = self._verdict(outcome)
        if verdict.status == "done" and promises:  # the check cannot say whether the promised step was needed
            return super().judge(promises=True)
        return [verdict]

    def on_end(self, end: End) -> End:
        """A job that was cut short has still succeeded, if its check failed before and passes now."""
        if end.status != "unfinished" or end.check_passed is not None:
            return end
        verdict = self._verdict(self.checker.run())
        if verdict.status == "accepted" and not self.job.work.unasked:
            return verdict.model_copy(update={"reason": f"{end.reason}, and the check passes"})
        standing = "The check passes" if verdict.check_passed else "The check fails"
        reason = f"{end.reason}. {verdict.reason or standing}"
        facts = {"check_passed": verdict.check_passed, "check_output": verdict.check_output}
        return end.model_copy(update={"reason": reason} | facts)

    def _verdict(self, outcome: Outcome) -> End:
        end = End(status="accepted", check_passed=outcome.passed, check_output=outcome.output)
        work = self.job.work
        if not outcome.passed:
            status, reason = "unfinished" if outcome.hung else "rejected", outcome.cause
        elif self.checker.passed_before and work.changed_nothing and not self.job.is_read_only:
            status, reason = "unfinished", "No file was changed, and the check passed before the job too"
        elif self.checker.passed_before:
            status, reason = (
                "done",
                "The check passed before the job too, so it shows only that it still passes",
            )
        elif work.changed_nothing and not work.ran_a_command:
            status, reason = "unfinished", "No file was changed, so the check that failed before may be flaky"
        else:
            return end
        return end.model_copy(update={"status": status, "reason": reason})
