"""Going on with a job that has stalled or failed: from its best state, or from the start."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from miniagent.agent.acting import Acted, Made
from miniagent.agent.briefing import named_files
from miniagent.agent.check import Check
from miniagent.agent.coach import account
from miniagent.agent.coach.checked import Checked
from miniagent.agent.coach.checker import Outcome
from miniagent.agent.coach.earlier_tests import touches_tests
from miniagent.agent.coach.finding import together
from miniagent.agent.coach.job import Job
from miniagent.agent.coach.moves import MoreTurns, Move, Restart, RestartRule, TakeBack, Tell
from miniagent.agent.inbox import Letter
from miniagent.finder import Found
from miniagent.history.events import End, Notice
from miniagent.toolbox.permissions import Action
from miniagent.workspace.undo.within_a_job import plan_take_back

STALLED_AT = 3  # replies in a row that were refused, taken back, or answers that the check rejects
MOST_TRIED = 8  # edits that are recalled, the newest


class State(NamedTuple):
    """The workspace after some of the job's steps."""

    steps: int  # how many
    outcome: Outcome | None  # None: the check has not run on it

    @property
    def faults(self) -> float:
        """The fewer the better. What is not understood cannot be called better than anything."""
        run = self.outcome.reading.run if self.outcome and not self.outcome.objection.for_model else None
        if not (run and run.failures) or any(case.loading for case in run.failures):
            return math.inf
        return len(run.failures)


class Persistent(Checked):
    def __init__(self, job: Job, check: Check) -> None:
        super().__init__(job, check)
        self._first = len(job.session.context.history)  # what comes before it is never dropped
        self._start = self._best = State(len(job.work.steps), None)
        self._tried: list[Made] = []  # the edits since the best state
        self._all_tried: list[Made] = []
        self._wasted_replies = 0
        self._has_restarted = False
        self._failed_attempts: list[State] = []

    def on_start(self) -> list[Move]:
        moves = super().on_start()
        self._start = self._best = State(len(self.job.work.steps), self.checker.last)
        return moves

    def on_letter(self, letter: Letter) -> list[Move]:
        self._first, self._wasted_replies = len(self.job.session.context.history), 0
        return super().on_letter(letter)

    def on_results(self, acted: Acted) -> list[Move]:
        self.note_progress(acted, stands=True)
        return self.restart_if_stalled(self.checker.last) or super().on_results(acted)

    def judge(self) -> list[Move]:
        moves = super().judge()
        outcome = self.checker.last
        if not (outcome and not outcome.passed and isinstance(moves[-1], Tell)):
            return moves
        if self._best.steps == outcome.reading.steps:
            self._best = self._best._replace(outcome=outcome)
        self._wasted_replies += 1
        return self.restart_if_stalled(outcome) or moves

    def note_progress(self, acted: Acted, *, stands: bool, insisted: bool = False) -> None:
        """`stands`: the reply's edits are not being taken back."""
        work, last = self.job.work, self.checker.last
        now = State(len(work.steps), last if last and last.reading.steps == len(work.steps) else None)
        if any(made.result.user_words for made in acted.calls):
            self._first = len(self.job.session.context.history)
        self._tried += acted.edits
        self._all_tried += acted.edits
        changed = work.files_changed_by([step for made in acted.edits for step in made.steps])
        if changed and stands:
            self._wasted_replies = 0
        elif any(made.kind == "edit" for made in acted.calls):
            self._wasted_replies += 1
        gained = now.outcome and changed and (now.outcome.passed or now.outcome.trend == "moved_on")
        # New tests, and what commands did, must not be lost by going back.
        must_stay = insisted or touches_tests(self.job, changed) or work.changed_by(acted.command_steps)
        if stands and (must_stay or (gained and now.faults <= self._best.faults)):
            self._best, self._tried, self._has_restarted = now, [], False

    def goes_back_from(self, outcome: Outcome) -> bool:
        """A larger model's edits may be good work that the check does not see, so only worse ones go."""
        return State(0, outcome).faults > self._best.faults

    def restart_if_stalled(self, outcome: Outcome | None) -> list[Move]:
        """Once for each best state."""
        is_stalled = self._wasted_replies >= STALLED_AT and not self._has_restarted and self.job.uses("stall")
        if not (is_stalled and outcome and not outcome.passed and self.guides_the_work):
            return []
        self._has_restarted, self._wasted_replies = True, 0
        moves: list[Move] = [Notice(text="The job has stalled, so the model starts afresh")]
        fate = "They stand, and have not cured the failure"
        asks = self.job.toolbox.access.permissions.would_ask(Action("edit", ""))
        if self._best.outcome and self.goes_back_from(outcome) and self.job.uses("take-back") and not asks:
            back = self._take_back_to(self._best, "did not help")
            if back or not self.job.work.changed_by(self.job.work.steps[self._best.steps :]):
                moves += back
                outcome, fate = self._best.outcome, "They did not help and are gone, so try something else"
                self.forget(self._tried)
                self.checker.go_back_to(outcome)
        kept = [
            made for made in self._all_tried if made not in self._tried and made.call.arguments in self.edits
        ]
        words = _recalled("These edits stand", kept) + _recalled(f"These were tried. {fate}", self._tried)
        return [*moves, self.restart(self._first, words, outcome, kept, "stall")]

    def forget(self, edits: Sequence[Made]) -> None:
        """They have been taken back."""
        self.edits -= {made.call.arguments for made in edits}

    def on_end(self, end: End) -> list[Move]:
        """With several attempts, the first that passes stays, or else the one with the fewest failures."""
        (verdict,) = super().on_end(end)
        assert isinstance(verdict, End)
        work, first = self.job.work, self._start.outcome
        if (
            self.check.attempts == 1
            or verdict.check_passed
            or work.lacked_approval
            or self.job.is_read_only
            or not first
        ):
            return [verdict]
        self._failed_attempts.append(State(len(work.steps), self.checker.last))
        number = len(self._failed_attempts)
        back = self._take_back_to(self._start, f"were attempt {number} of {self.check.attempts}")
        if number == self.check.attempts or not (back or work.changed_nothing):
            return self._keep_the_best(verdict)
        words = _recalled("An earlier attempt failed with these edits. They are gone", self._all_tried)
        self.forget(self._all_tried)
        self.checker.go_back_to(first)
        self.begin_again()
        notice = Notice(text=f"Attempt {number} has failed, so the model starts again")
        return [notice, *back, MoreTurns(), self.restart(self._first, words, first, (), "attempts")]

    def begin_again(self) -> None:
        self.retries_left = self.check.retries
        self._best, self._tried, self._all_tried = self._start, [], []
        self._wasted_replies, self._has_restarted = 0, False

    def restart(
        self, since: int, words: str, outcome: Outcome, edits: Sequence[Made], rule: RestartRule
    ) -> Restart:
        """The history after `since` gives way to the code as it is now, and to `words`."""
        job, history = self.job, self.job.session.context.history
        start = next(
            (at for at in range(since, len(history)) if history[at].role == "assistant"), len(history)
        )
        found = self.found_for(outcome)
        near = {made.result.path: made.result.lines[0] for made in edits if made.result.lines}
        edited = [unit for path, line in near.items() for unit in self.finding.at(path, line)]
        covered = {unit.path for unit in found.units}
        root = job.toolbox.access.sandbox.root
        named = named_files(history[: self.asked_at], root) if job.uses("named-files") else []
        aimed_at = [path for path in map(account.path_of, edits) if path not in covered]
        found = together(Found([unit for unit in edited if unit.path in covered]), found)
        paths = list(dict.fromkeys([*aimed_at, *named]))
        return Restart(start, paths, near, found, words + self.standing(outcome), rule)

    def _keep_the_best(self, verdict: End) -> list[Move]:
        attempts = self._failed_attempts
        best = min(reversed(attempts), key=lambda state: state.faults)
        back = self._take_back_to(best, "gave way to a better attempt") if best is not attempts[-1] else []
        kept = attempts.index(best) + 1 if back else len(attempts)
        reason = f"None of {len(attempts)} attempts passed the check. The changes of attempt {kept} are kept"
        output = best.outcome.reading.output if back and best.outcome else verdict.check_output
        return [*back, verdict.model_copy(update={"reason": reason, "check_output": output})]

    def _take_back_to(self, state: State, why: str) -> list[Move]:
        plan = plan_take_back(self.job.work.changes, self.job.work.steps[state.steps :])
        return [TakeBack(plan, why)] if plan else []


def _recalled(heading: str, edits: Sequence[Made]) -> str:
    lines = dict.fromkeys(map(account.in_full, edits[-MOST_TRIED:]))
    return "".join([f"{heading}:\n", *(f"- {line}\n" for line in lines), "\n"]) if lines else ""
