"""The coach of a very small model: after edits that leave the check failing, it starts afresh.

With its own failed reply before it, such a model says the same again, and quotes the file as it was.
So the next request holds the task, the files as they are now, a line for each edit, and the check's failure.
"""

from collections.abc import Sequence
from pathlib import PurePath

from miniagent.agent.acting import Acted, Made
from miniagent.agent.asking import Asking
from miniagent.agent.check import Check
from miniagent.agent.coach import account, wishes
from miniagent.agent.coach.check_words import FINISH
from miniagent.agent.coach.checked import Checked
from miniagent.agent.coach.checker import Outcome
from miniagent.agent.coach.earlier_tests import touches_tests
from miniagent.agent.coach.job import Job
from miniagent.agent.coach.moves import Move, Restart, TakeBack, Tell
from miniagent.agent.coach.persistent import Persistent
from miniagent.agent.coach.plain import STOP_AT
from miniagent.agent.fault import how_to_call, how_to_edit
from miniagent.agent.inbox import Letter
from miniagent.history.events import End, Notice
from miniagent.structure.runs import Case
from miniagent.toolbox.permissions import Action
from miniagent.workspace.undo.jobs import Change
from miniagent.workspace.undo.within_a_job import plan_take_back

MOST_FRUITLESS = 8  # attempts in a row
CONFIRMATIONS = 2  # further runs in which a check must fail alike, before an edit is blamed for it
SEED_STRIDE = 1000  # between turns, so that runs with neighbouring seeds share none
REPEATED_CHARACTERS = 600  # a request up to this long is said again when the check gives no hint
CURE = "Find the cause, and make the smallest change that removes it."
TESTS_STAY = "The tests must pass as they are, so change the code that they test."
GO_ON = "So some part of the request is not yet done, or is done wrongly."
REPORT = "If nothing else was asked for, tell the user in plain sentences all that you changed."


class FreshAttempts(Persistent):
    def __init__(self, job: Job, check: Check) -> None:
        super().__init__(job, check)
        self._since = len(job.session.context.history)  # from here on there has been nothing but attempts
        self._account: list[str] = []  # of their edits. It quotes none, or the model would copy them
        self._unreported: list[Made] = []  # the edits that stand, for the model's last answer
        self._before: Outcome | None = None  # how the check stood before the last reply
        self._fruitless = 0
        self._worked_on: set[str] = set()  # files
        self._taken_back: set[frozenset[tuple[str, str]]] = set()  # the files that such edits had made

    def standing(self, outcome: Outcome) -> str:
        """It ends with what to do, since such a model does what it has read last."""
        setup = self.job.session.setup
        if outcome.reports_error:
            return f"{outcome.as_it_stands}\n\n{self._where_to_look(outcome)}{CURE}{how_to_edit(setup)}"
        request = self.job.work.request[-1] if self.job.work.request else ""
        again = f" It was:\n{request}" if 0 < len(request) <= REPEATED_CHARACTERS else ""
        return f"{outcome.as_it_stands}\n\n{GO_ON}{again}{how_to_call(setup)}"

    def _where_to_look(self, outcome: Outcome) -> str:
        """Left to choose among all that it is shown, such a model edits the test, or the wrong file."""
        run = outcome.reading.run
        if not (run and run.failures and self._must_stay(run.failures[0])):
            return ""
        if not (suspect := self.finding.suspect):
            return f"{TESTS_STAY} "
        place = f"`{suspect.name}` in {suspect.path}" if suspect.name else suspect.path
        return f"{TESTS_STAY} The likeliest place of the fault is {self.job.toolbox.masked(place)}. "

    def _must_stay(self, failure: Case) -> bool:
        """A test that the model has written or changed may itself be wrong."""
        if not failure.place or failure.place.path in (self.job.work.files() or {}):
            return False
        path = failure.place.path
        is_guarded = self.check.guards_tests and not wishes.asks_to_change(self.job.work.request, path)
        return is_guarded or any(map(PurePath(path).is_relative_to, self.check.protected))

    def on_letter(self, letter: Letter) -> list[Move]:
        self._keep_history()
        return super().on_letter(letter)

    def how_to_ask(self) -> Asking:
        """One seed would make each attempt like the last."""
        self._before = self.checker.last
        shift = self.job.session.turn * SEED_STRIDE if self.job.uses("new-seeds") else 0
        return super().how_to_ask()._replace(seed_shift=shift)

    def needs_checking(self, acted: Acted) -> bool:
        """This model's own tests are not relied on."""
        return bool(acted.edits or self.job.work.changed_by(acted.command_steps))

    def on_results(self, acted: Acted) -> list[Move]:
        before, now = self._before, self.checker.last
        if acted.repeats >= STOP_AT and self.job.uses("repetition"):
            return super().on_results(acted)
        if before and now and not (before.passed or now.passed) and self._is_attempt(acted):
            return self._after_failed_attempt(acted, before, now)
        self._keep_history()
        if acted.repeats > 1 and self.guides_the_work and self.job.uses("repetition"):
            self.note_progress(acted, stands=True)
            return self._redirect()
        return [*self._recall_edits(), *super().on_results(acted)]

    def _is_attempt(self, acted: Acted) -> bool:
        """Edits, and perhaps commands that try them. Dropping it, or taking it back, must lose nothing."""
        is_checked = self.guides_the_work and self.job.uses("check-after-edits")
        if not is_checked or acted.calls[0].kind != "edit" or self.job.work.changed_by(acted.command_steps):
            return False
        return all(
            made.kind != "read"
            and made.result.status in ("ok", "failed", "refused")
            and not made.result.user_words
            for made in acted.calls
        )

    def _after_failed_attempt(self, acted: Acted, before: Outcome, now: Outcome) -> list[Move]:
        # An edit that is made again after a take-back stands, since it may be the first of several.
        insisted = self._files_made_by(acted) in self._taken_back
        take_back = None if insisted else self._take_back(acted, before, now)
        self.note_progress(acted, stands=take_back is None, insisted=insisted)
        if take_back:
            # Its error is not quoted: told of one that is gone, the model sets about curing that.
            self.checker.go_back_to(before)
            self.forget(acted.edits)
            self._account += [account.taken_back(made, take_back.why) for made in acted.edits]
        else:
            self._account += [account.stays(made, now) for made in acted.edits]
            self._unreported += acted.edits
        # A job that needs many files may fail its check in one way until the last is written.
        new_ground = {made.result.path for made in acted.edits} - self._worked_on
        self._worked_on |= new_ground
        gained = bool(acted.edits) and now.trend == "moved_on"
        self._fruitless = 0 if gained or new_ground else self._fruitless + 1
        moves: list[Move] = [take_back] if take_back else []
        if not self.job.uses("restart"):
            self._unreported = []
            return [*moves, *Checked.on_results(self, acted)]
        if self._fruitless >= MOST_FRUITLESS:
            reason = f"{self._fruitless} attempts in a row brought no progress"
            return [*moves, End(status="unfinished", reason=reason)]
        if not take_back and (stalled := self.restart_if_stalled(now)):
            self._account = []
            return stalled
        return [*moves, self._next_attempt(acted, before if take_back else now)]

    def goes_back_from(self, outcome: Outcome) -> bool:
        """This model builds on its own useless edits."""
        return True

    def forget(self, edits: Sequence[Made]) -> None:
        super().forget(edits)
        self._unreported = [made for made in self._unreported if made not in edits]

    def begin_again(self) -> None:
        super().begin_again()
        self._account, self._fruitless, self._taken_back = [], 0, set()

    def _files_made_by(self, acted: Acted) -> frozenset[tuple[str, str]]:
        changed = self.job.work.files_changed_by([step for made in acted.edits for step in made.steps])
        return frozenset((path, change.after.id) for path, change in changed.items())

    def _take_back(self, acted: Acted, before: Outcome, now: Outcome) -> TakeBack | None:
        job, steps = self.job, [step for made in acted.edits for step in made.steps]
        if not job.uses("take-back") or job.toolbox.access.permissions.would_ask(Action("edit", "")):
            return None
        changed = job.work.files_changed_by(steps)
        if not changed:
            return None
        if self._only_bends(changed, before, now):
            why = "changed tests that must pass as they were"
        elif now.trend == "worse" and self._is_to_blame(changed):
            why = "made the check worse"
        else:
            return None
        plan = plan_take_back(job.work.changes, steps)
        if plan is None:
            return None
        self._taken_back.add(self._files_made_by(acted))
        return TakeBack(plan, why)

    def _only_bends(self, changed: dict[str, Change], before: Outcome, now: Outcome) -> bool:
        """A file that has grown may have a new test too. After a green start, the job may need the change."""
        baseline, text = self.checker.baseline, self.job.work.text
        grew = any(
            text(change.after).count("\n") > text(change.before).count("\n") for change in changed.values()
        )
        newly_bent = set(now.objection.bent) - set(before.objection.bent)
        return set(changed) <= newly_bent and not grew and bool(baseline and not baseline.passed)

    def _is_to_blame(self, changed: dict[str, Change]) -> bool:
        """Not when somebody else changed a file too, a new test fails as it should, or a test is flaky."""
        if not self.checker.changed_between_runs <= set(changed) or touches_tests(self.job, changed):
            return False
        return all(self.checker.fails_alike() for _ in range(CONFIRMATIONS))

    def _next_attempt(self, acted: Acted, outcome: Outcome) -> Restart:
        # Refusals and outputs are passed on once, since they are soon out of date.
        latest = [account.outcome(made) for made in acted.calls if made not in acted.edits]
        lines = "".join(f"- {line}\n" for line in dict.fromkeys([*self._account, *latest]))
        aimed_at = [made for made in acted.calls if made.kind == "edit"]
        words = f"So far:\n{lines}\n" if lines else ""
        return self.restart(self._since, words, outcome, [*self._unreported, *aimed_at], "restart")

    def _keep_history(self) -> None:
        """Something has been said or found out that no later attempt may drop."""
        self._since, self._account = len(self.job.session.context.history), []

    def _recall_edits(self) -> list[Move]:
        """Once the check passes, the model must know what it changed in the attempts that were dropped."""
        if not (self._unreported and self.checker.last and self.checker.last.passed):
            return []
        files, unreported, self._unreported = self.job.work.files() or {}, self._unreported, []
        edited = {made.result.path for made in unreported} & files.keys()
        texts = {path: self.job.toolbox.masked(self.job.work.text(files[path].after)) for path in edited}
        standing = [made for made in unreported if account.still_stands(made, texts.get(made.result.path))]
        edits = "".join(f"- {account.in_full(made)}\n" for made in standing)
        return [Tell(f"These earlier changes of yours stand too:\n{edits}{REPORT}")] if edits else []

    def _redirect(self) -> list[Move]:
        """A model that makes the same call again has lost sight of what is left, which the check knows."""
        outcome = self.checker.run()
        next_step = f"{self.checker.name} passes. {FINISH}" if outcome.passed else self.standing(outcome)
        text = f"You already had that result, so do not make that call again. {next_step}"
        return [
            Notice(text="The model is repeating itself"),
            Tell(text, "nudge" if outcome.passed else "check", "repetition"),
        ]
