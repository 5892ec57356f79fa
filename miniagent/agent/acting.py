"""Carrying out one reply's calls, and running the job's check after them."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from miniagent.agent.check import Checker
from miniagent.agent.repetition import Repetition, not_run, repeats_in
from miniagent.agent.tally import Tally
from miniagent.errors import Cancelled
from miniagent.history.events import Added
from miniagent.history.messages import Call, Result
from miniagent.session.session import Session
from miniagent.toolbox.toolbox import Toolbox


class Made(NamedTuple):
    """One call and what came of it."""

    call: Call
    result: Result
    text: str  # without the check's words


@dataclass
class Acted:
    calls: list[Made] = field(default_factory=list)
    repeats: int = 0  # how often the most repeated of them has now given the same result
    command_changed_files: bool = False

    @property
    def edits(self) -> list[Made]:
        return [made for made in self.calls if made.result.wrote]


class Actor:
    def __init__(self, session: Session, toolbox: Toolbox, tally: Tally, cancel: threading.Event) -> None:
        self.session, self.toolbox, self.tally, self.cancel = session, toolbox, tally, cancel
        self._repetition = Repetition()
        session.listeners.append(self._repetition.apply)

    def act(self, calls: Sequence[Call], checker: Checker | None) -> Acted:
        session, acted, repeated = self.session, Acted(), repeats_in(calls)
        self.toolbox.begin_reply(session.context.messages)
        for position, call in enumerate(calls):
            changing_steps = self.tally.changing_steps
            if self.cancel.is_set():
                added = not_run(call, "the user interrupted")
            elif position in repeated:
                added = not_run(call, "this repeats an earlier call of the same reply")
            else:
                added = self.toolbox.run(call, len(session.context.history))
            acted.calls.append(Made(call, added.message.result or Result(), added.message.content))
            if call.name == "bash" and self.tally.changing_steps > changing_steps:
                acted.command_changed_files = True
            try:
                if checker and position == len(calls) - 1:
                    added = self._with_check(added, acted, checker)
            finally:  # the call was made, whatever becomes of the check
                session.record(added)
            if position not in repeated:
                acted.repeats = max(acted.repeats, self._repetition.count(call, session.context))
        if self.cancel.is_set():
            raise Cancelled
        return acted

    def _with_check(self, added: Added, acted: Acted, checker: Checker) -> Added:
        """The check's words join the result, since a user message would make templates drop reasoning."""
        checker.edited.update(made.result.path for made in acted.edits)
        message = added.message
        if not (message.result and checker.guides_the_work and self._is_unchecked(acted)):
            return added
        checked = checker.run(len(self.session.context.history))
        result = message.result.model_copy(update={"check_passed": checked.passed})
        update = {"content": f"{message.content}\n{checked.words}", "result": result}
        return added.model_copy(update={"message": message.model_copy(update=update)})

    def _is_unchecked(self, acted: Acted) -> bool:
        """A command after the last edit may be the model's own test. A small model's is not relied on."""
        if self.session.setup.profile.fresh_attempts:
            return bool(acted.edits) or acted.command_changed_files
        steps = [made for made in acted.calls if made.result.wrote or made.call.name == "bash"]
        return bool(steps) and steps[-1].result.wrote
