"""The loop: ask the model, carry out its calls, and follow the coach, until the job has ended."""

import threading
from collections.abc import Callable, Iterable, Sequence

from miniagent.agent.acting import Actor
from miniagent.agent.asking import Asker, GaveUp
from miniagent.agent.check import Check
from miniagent.agent.coach.choose import choose_coach
from miniagent.agent.coach.job import Job
from miniagent.agent.coach.moves import MoreTurns, Move, Restart, ShowFound, ShowNamedFiles, TakeBack, Tell
from miniagent.agent.coach.plain import Plain
from miniagent.agent.found import show_found
from miniagent.agent.images import count_as_estimates
from miniagent.agent.inbox import Inbox
from miniagent.agent.mentioned import show_named_files, show_skills
from miniagent.agent.own_words.skills import Skill
from miniagent.agent.restarting import restart
from miniagent.agent.work import Work
from miniagent.errors import Cancelled, MiniagentError
from miniagent.finder import Index
from miniagent.history.events import End, Event, Notice
from miniagent.session.session import Session
from miniagent.toolbox.toolbox import Toolbox
from miniagent.workspace.undo import Changes
from miniagent.workspace.undo.within_a_job import take_back

MAX_TURNS = 100
MAX_LISTED = 100  # of the changed files, in the event that ends a job
REVISION = 7
"""Of the prompt and the loop. Raise it when a model would work differently, so no study mixes the two."""


class Agent:
    """Only the thread that calls `run` records events. Others use `inbox` and `cancel`."""

    def __init__(
        self,
        session: Session,
        asker: Asker,
        toolbox: Toolbox,
        changes: Changes,
        events: Iterable[Event] = (),
        index: Index | None = None,
    ) -> None:
        """`events` are those that the session began with."""
        self.session, self.asker, self.toolbox, self.changes = session, asker, toolbox, changes
        self.inbox, self.index = Inbox(), index or Index(toolbox.access.sandbox.root)
        self.skills: Callable[[], list[Skill]] = list
        self.cancel: threading.Event = asker.cancel
        self.work = Work(changes, toolbox.tools, events)
        session.listeners.append(self.work.apply)
        self._actor = Actor(session, toolbox, self.work, self.cancel)
        self._take_on(MAX_TURNS, None)

    def run(self, max_turns: int = MAX_TURNS, check: Check | None = None) -> End:
        """Work on what the user last asked, then record how it ended."""
        try:
            self._take_on(max_turns, check)
            end = self._work()
        except (KeyboardInterrupt, Cancelled):
            end = End(status="interrupted")
        except MiniagentError as error:
            end = End(status="error", reason=str(error))
        self.cancel.clear()
        self.session.close_calls()
        end = self._with_facts(end)
        self.session.record(end)
        return end

    def _work(self) -> End:
        count_as_estimates(self.session)
        end = self.follow(self.coach.on_start())
        while True:
            while end is None:
                end = self.step()
            if end := self.follow(self.coach.on_end(end)):
                return end

    def step(self) -> End | None:
        """One reply and what follows from it. Returns the job's end, when it has come."""
        for letter in self.inbox.drain():
            self.session.tell(letter.text, origin=letter.origin, images=letter.images)
            count_as_estimates(self.session)
            self.follow(self.coach.on_letter(letter))
        try:
            reply = self.asker.ask(self.coach.how_to_ask())
        except GaveUp as stop:
            return stop.end
        if reply.calls:
            return self.follow(self.coach.on_results(self._actor.act(reply.calls, self.coach.remark_on)))
        if self.inbox:  # more has been said meanwhile
            return None
        return self.follow(self.coach.on_answer(reply))

    def follow(self, moves: Sequence[Move]) -> End | None:
        """Do what the coach has decided."""
        session = self.session
        for move in moves:
            match move:
                case End():
                    return move
                case Notice():
                    session.record(move)
                case Tell():
                    session.tell(f"[miniagent] {move.text}", origin=move.origin, rule=move.rule)
                case ShowNamedFiles():
                    request = session.context.history[-1].content
                    show_named_files(session, self.toolbox)
                    show_skills(session, self.toolbox, self.skills(), request)
                case ShowFound():
                    show_found(session, self.toolbox, move.found, name_others=move.runners_up)
                case MoreTurns():
                    self.asker.allow_turns(self.asker.max_turns)
                case Restart():
                    restart(session, self.toolbox, move)
                case TakeBack():
                    names = [self.toolbox.masked(name) for name in take_back(self.changes, move.plan).paths]
                    text = f"These edits {move.why}, and were taken back: {', '.join(names)}"
                    session.record(Notice(text=text))
                    tree = move.plan.job.steps[0].before.tree
                    session.tell(
                        f"[miniagent] {text}",
                        origin="taken_back",
                        paths=names,
                        rule="take-back",
                        back_to=tree,
                    )
        return None

    def _take_on(self, max_turns: int, check: Check | None) -> None:
        access = self.toolbox.access
        access.approved.clear()
        access.protected.clear()
        access.protected.update(access.sandbox.root / name for name in (check.protected if check else ()))
        self.asker.allow_turns(max_turns)
        job = Job(
            self.session,
            self.toolbox,
            self.work,
            self.index,
            lambda: self.asker.turns_left > 0,
            lambda: self.asker.longest_reply,
        )
        self.coach: Plain = choose_coach(job, check)

    def _with_facts(self, end: End) -> End:
        files = self.work.files()
        changed = (
            None if files is None else [self.toolbox.masked(name) for name in sorted(files)[:MAX_LISTED]]
        )
        return End.model_validate(
            dict(end) | {"changed": changed, "taken_back": sorted(self.work.taken_back)}
        )
