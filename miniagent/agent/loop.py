"""The loop: ask, run the calls, and go on until the model's answer stands."""

import threading
from dataclasses import dataclass, field

from miniagent.agent.acting import Acted, Actor
from miniagent.agent.asking import Asker, GaveUp
from miniagent.agent.attempts import Attempts
from miniagent.agent.briefing import say_how_to_begin, show_named_files
from miniagent.agent.check import Check, Checked, Checker
from miniagent.agent.claims import CHALLENGE, EDITS_FAILED, claim_in
from miniagent.agent.fault import how_to_call
from miniagent.agent.inbox import Inbox
from miniagent.agent.repetition import STOP_AT, WARN_AT, WARNING
from miniagent.agent.tally import Tally
from miniagent.errors import Cancelled, MiniagentError
from miniagent.history.events import End, Notice
from miniagent.history.messages import Message
from miniagent.session.session import Session
from miniagent.toolbox.access import NO_TERMINAL
from miniagent.toolbox.toolbox import Toolbox
from miniagent.workspace.undo import Changes

MAX_TURNS = 100
FALSE_CLAIM = "The model claims changes, and has made none"
NOTHING_CHANGED = "No file has been changed yet: only a tool call does that."
REVISION = 3
"""Of the prompt and the loop. Raise it when a model would work differently, so no study mixes the two."""


@dataclass
class Job:
    """One thing that the user asked for."""

    last_turn: int  # the session's turn after which it must stop
    max_turns: int
    checker: Checker | None = None
    attempts: Attempts | None = None
    edits: set[str] = field(default_factory=set)  # the arguments of those that were made, and did no harm
    challenged: bool = False


class Agent:
    """Only the thread that calls `run` records events. Others use `inbox` and `cancel`."""

    def __init__(self, session: Session, asker: Asker, toolbox: Toolbox, changes: Changes) -> None:
        self.session, self.asker, self.toolbox, self.changes = session, asker, toolbox, changes
        self.inbox = Inbox()
        self.cancel: threading.Event = asker.cancel
        self.job = Job(session.turn + MAX_TURNS, MAX_TURNS)
        self._tally = Tally(session.context.history)
        self._actor = Actor(session, toolbox, self._tally, self.cancel)
        session.listeners.append(self._tally.apply)

    def run(self, max_turns: int = MAX_TURNS, check: Check | None = None) -> End:
        """Work on what the user last asked, then record how it ended."""
        checker = Checker(check, self.toolbox) if check else None
        self.job = Job(self.session.turn + max_turns, max_turns, checker)
        try:
            # Only miniagent's own strategies drop what a fresh attempt stands for.
            if checker and self.session.setup.profile.fresh_attempts and self.session.policy.guarded:
                self.job.attempts = Attempts(self.session, self.toolbox, checker)
            end = self._begin()
            while end is None:
                end = self.step()
            if checker and end.status == "unfinished":
                end = self._with_last_check(end, checker)
        except (KeyboardInterrupt, Cancelled):
            end = End(status="interrupted")
        except MiniagentError as error:
            end = End(status="error", reason=str(error))
        self.cancel.clear()
        self.session.close_calls()
        self.session.record(end)
        return end

    def step(self) -> End | None:
        """One reply and what follows from it. Returns the job's end, when it has come."""
        for letter in self.inbox.drain():
            self.session.tell(letter.text, origin=letter.origin)
            if letter.origin == "steer":
                show_named_files(self.session, self.toolbox)
            if self.job.attempts:
                self.job.attempts.keep_history()
        job = self.job
        before = job.checker.last if job.checker else None
        settled = job.edits if before and before.passed else set()
        try:
            reply = self.asker.ask(job.last_turn, job.max_turns, settled)
        except GaveUp as stop:
            return stop.end
        if not reply.calls:
            return self._judge(reply)
        return self._after_calls(self._actor.act(reply.calls, job.checker), before)

    def _begin(self) -> End | None:
        """Show the model what it would otherwise spend its first turns on."""
        last = self.session.context.history[-1]
        if last.role == "assistant":  # resumed after its final answer
            return self._judge(last)
        if last.role == "user" and not last.synthetic:
            show_named_files(self.session, self.toolbox)
            say_how_to_begin(self.session, self.job.checker)
        return None

    def _after_calls(self, acted: Acted, before: Checked | None) -> End | None:
        """`before` is how the check stood before the calls."""
        job = self.job
        if job.checker and job.checker.last and job.checker.last.trend != "worse":
            job.edits.update(made.call.arguments for made in acted.edits)
        if acted.repeats >= STOP_AT:
            reason = (
                f"The model is in a loop: it made the same call {acted.repeats} times with the same result"
            )
            return End(status="unfinished", reason=reason)
        if job.attempts:
            if before and job.attempts.has_failed(acted, before):
                return job.attempts.start_afresh(acted)
            job.attempts.keep_history()
            if acted.repeats > 1 and job.attempts.checker.guides_the_work:
                job.attempts.redirect()
                return None
            job.attempts.recall_edits()
        if acted.repeats >= WARN_AT:
            self.asker.nudge("The model is repeating itself", WARNING.format(acted.repeats))
        return None

    def _judge(self, answer: Message) -> End | None:
        """The model takes the job for done. Returns None when it has been told why it is not."""
        if self.inbox:
            return None
        if self._tally.unasked:
            return End(status="unfinished", reason=f"A step was refused: {NO_TERMINAL}")
        if self.job.checker:
            return self._judge_by_check(self.job.checker, answer)
        if self._challenged(answer):
            return None
        if claim_in(answer.content) == "own" and not self._tally.ever_changed:
            return End(status="unfinished", reason=FALSE_CLAIM)
        return End(status="done")

    def _challenged(self, answer: Message) -> bool:
        """Once in a job, tell the model that its answer does not square with what it did."""
        if self._tally.changed or self.job.challenged:
            return False
        if claim_in(answer.content):
            self.asker.nudge(FALSE_CLAIM, CHALLENGE + how_to_call(self.session.setup))
        elif self._tally.edit_refused:
            self.asker.nudge("The model has stopped, though none of its edits was made", EDITS_FAILED)
        else:
            return False
        self.job.challenged = True
        return True

    def _judge_by_check(self, checker: Checker, answer: Message) -> End | None:
        checked = checker.run(len(self.session.context.history))
        may_retry = checker.retries_left > 0 and self.session.turn < self.job.last_turn
        if checked.passed and may_retry and self._challenged(answer):
            return None
        if checked.passed or not may_retry:
            return End(
                status="accepted" if checked.passed else "rejected",
                check_passed=checked.passed,
                check_output=checked.output,
            )
        checker.retries_left -= 1
        words = checked.words
        if not self._tally.changed:
            words = f"{NOTHING_CHANGED} {words}{how_to_call(self.session.setup)}"
        self.session.record(Notice(text="The check fails, so the model goes on"))
        self.session.tell(f"[miniagent] The job is not done. {words}", origin="check")
        return None

    def _with_last_check(self, end: End, checker: Checker) -> End:
        checked = checker.run(len(self.session.context.history))
        reason = f"{end.reason}. The check {'passes' if checked.passed else 'fails'}"
        return end.model_copy(
            update={"reason": reason, "check_passed": checked.passed, "check_output": checked.output}
        )
