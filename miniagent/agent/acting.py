"""Carrying out one reply's calls."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from miniagent.agent.repetition import Repetition, not_run, repeats_in
from miniagent.agent.work import Work
from miniagent.errors import Cancelled
from miniagent.history.events import Added
from miniagent.history.messages import Call, Result
from miniagent.session.session import Session
from miniagent.toolbox.tool import Kind
from miniagent.toolbox.toolbox import Toolbox
from miniagent.workspace.undo.jobs import SnapshotPair


class Made(NamedTuple):
    """One call and what came of it."""

    call: Call
    kind: Kind | None  # None: there is no such tool
    result: Result
    text: str  # without the coach's remark
    steps: Sequence[SnapshotPair]  # in which it changed the workspace


@dataclass
class Acted:
    calls: list[Made] = field(default_factory=list)
    repeats: int = 0  # how often the most repeated of them has now given the same result

    @property
    def edits(self) -> list[Made]:
        return [made for made in self.calls if made.kind == "edit" and made.result.status == "ok"]

    @property
    def command_steps(self) -> list[SnapshotPair]:
        return [step for made in self.calls if made.kind == "run" for step in made.steps]


class Remark(NamedTuple):
    """The coach's words. They join the last result, since a user message makes templates drop reasoning."""

    words: str
    check_passed: bool | None = None  # None: they are not the whole check's


class Actor:
    def __init__(self, session: Session, toolbox: Toolbox, work: Work, cancel: threading.Event) -> None:
        self.session, self.toolbox, self.work, self.cancel = session, toolbox, work, cancel
        self._repetition = Repetition()
        session.listeners.append(self._repetition.apply)

    def act(self, calls: Sequence[Call], remark_on: Callable[[Acted], Remark | None]) -> Acted:
        session, acted, repeated = self.session, Acted(), repeats_in(calls)
        self.toolbox.begin_reply(session.context.messages)
        for position, call in enumerate(calls):
            earlier_steps = len(self.work.steps)
            if self.cancel.is_set():
                added = not_run(call, "the user interrupted")
            elif position in repeated:
                added = not_run(call, "this repeats an earlier call of the same reply")
            else:
                added = self.toolbox.run(call, len(session.context.history))
            kind, message = self.toolbox.tools.kind_of(call), added.message
            steps = self.work.steps[earlier_steps:]
            acted.calls.append(Made(call, kind, message.result or Result(), message.content, steps))
            try:
                if position == len(calls) - 1 and (remark := remark_on(acted)):
                    added = _with_remark(added, remark)
            finally:  # the call was made, whatever becomes of the check
                session.record(added)
            if position not in repeated:
                acted.repeats = max(acted.repeats, self._repetition.count(call, session.context))
        if self.cancel.is_set():
            raise Cancelled
        return acted


def _with_remark(added: Added, remark: Remark) -> Added:
    message = added.message
    result = (message.result or Result()).model_copy(update={"check_passed": remark.check_passed})
    update = {"content": f"{message.content}\n{remark.words}", "result": result}
    return added.model_copy(update={"message": message.model_copy(update=update)})
