"""The loop: compact, ask, run the calls, and go on until the model answers without one."""

import time
from collections.abc import Callable, Sequence

from miniagent.agent import repetition
from miniagent.agent.faults import Fault, diagnose
from miniagent.agent.summariser import ask_for_summary
from miniagent.errors import MiniagentError, TooLarge
from miniagent.history.events import End, Notice, Reply, Setup
from miniagent.history.messages import Message, Usage
from miniagent.model import Model
from miniagent.model.repair import repair
from miniagent.session.session import Session
from miniagent.text.words import plural
from miniagent.tokens.budget import reply_room
from miniagent.toolbox.aliases import normalise
from miniagent.toolbox.schema import SCHEMAS
from miniagent.toolbox.toolbox import Toolbox
from miniagent.wire.chat import request_options
from miniagent.wire.chat_stream import OnText
from miniagent.workspace.undo import Changes

MAX_TURNS = 100
RETRIES = 4  # in a row; a good reply starts the count again
PAUSE = 0.5  # seconds before the first retry, doubled each time

Check = Callable[[], tuple[bool, str]]


class Agent:
    def __init__(self, session: Session, model: Model, toolbox: Toolbox, changes: Changes) -> None:
        self.session, self.model, self.toolbox, self.changes = session, model, toolbox, changes
        self.on_text: OnText = lambda text, thinking: None
        self._repetition = repetition.Repetition()
        self._previous: tuple[Usage, int] | None = None
        toolbox.track = changes.track
        session.listeners += [changes.apply, self._repetition.apply]
        self.summarise_with(model, session.setup)

    def run(self, max_turns: int = MAX_TURNS, check: Check | None = None) -> End:
        """Work on what the user last asked, then record how it ended. `check` is a task's acceptance."""
        try:
            end = self._loop(max_turns)
            if check and end.status != "error":
                end = _judged(end, *check())
        except KeyboardInterrupt:
            end = End(status="interrupted")
        except MiniagentError as error:
            end = End(status="error", reason=str(error))
        self.session.close_calls()
        self.session.record(end)
        return end

    def _loop(self, max_turns: int) -> End:
        session, tries = self.session, 0
        if session.context.history[-1].role == "assistant":  # resumed after its final answer
            return End(status="done")
        for _ in range(max_turns):
            try:
                if session.compact():
                    self._previous = None
            except TooLarge as error:
                return End(status="unfinished", reason=str(error))
            reply, fault = self._ask(tries)
            tries = tries + 1 if fault else 0
            if fault and (fault.final or tries > RETRIES):
                if fault.keep:  # or a resumed run would take half an answer for the end
                    session.tell(f"[miniagent] {fault.nudge}")
                reason = fault.cause if fault.final else f"{fault.cause} ({tries} tries)"
                return End(status="error" if fault.server else "unfinished", reason=reason)
            if fault:
                self._mend(fault, tries)
            elif not (reply.message and reply.message.calls):
                return End(status="done")
            elif stop := self._act(reply.message):
                return End(status="unfinished", reason=stop)
        return End(status="unfinished", reason=f"The limit of {plural(max_turns, 'turn')} was reached")

    def _ask(self, tries: int) -> tuple[Reply, Fault | None]:
        session = self.session
        tokens, length = session.counter.count(session.context.messages), len(session.context.entries)
        body = session.request(request_options(session.setup, reply_room(session.setup, tokens)))
        reply, broken = self._repaired(self.model.complete(body, self.on_text))
        fault = diagnose(reply, broken, session, self._previous, tries)
        session.record(reply.model_copy(update={"kept": fault is None or fault.keep}))
        if reply.usage and (fault is None or fault.nudge):
            self._previous = (reply.usage, length)
            if session.check_count(tokens, reply.usage):
                self._previous = None
        return reply, fault

    def _repaired(self, reply: Reply) -> tuple[Reply, bool]:
        if reply.message is None or reply.error:
            return reply, False
        message, broken = repair(reply.message, SCHEMAS, self.session.turn)
        message = message.model_copy(update={"calls": tuple(map(normalise, message.calls))})
        received = reply.message if message != reply.message else None
        return reply.model_copy(update={"message": message, "received": received}), broken

    def _act(self, message: Message) -> str | None:
        """Run each call. Returns the reason to stop, if there is one."""
        session, repeats = self.session, 0
        for call in message.calls:
            session.record(self.toolbox.run(call, len(session.context.history)))
            repeats = max(repeats, self._repetition.count(call, session.context))
        if repeats >= repetition.STOP_AT:
            return f"The model is in a loop: it made the same call {repeats} times with the same result"
        if repeats >= repetition.WARN_AT:
            self._mend(Fault("The model is repeating itself", repetition.WARNING.format(repeats)), 0)
        return None

    def _mend(self, fault: Fault, tries: int) -> None:
        self.session.record(Notice(text=fault.cause))
        if fault.settings:
            self.session.change(**fault.settings)
            self._previous = None
        if fault.nudge:
            self.session.tell(f"[miniagent] {fault.nudge}")
        if fault.wait:
            time.sleep(PAUSE * 2 ** (tries - 1))

    def summarise_with(self, model: Model, setup: Setup) -> None:
        def write(messages: Sequence[Message], max_tokens: int) -> str | None:
            own = model is self.model  # whose settings may have been corrected since
            summary = ask_for_summary(model, self.session.setup if own else setup, messages, max_tokens)
            self.session.record(summary)
            return summary.usable

        self.session.summarise = None if setup.scripted else write


def _judged(end: End, passed: bool, output: str) -> End:
    if end.status == "done":
        return End(status="accepted" if passed else "rejected", check_passed=passed, check_output=output)
    reason = f"{end.reason}. The check {'passes' if passed else 'fails'}"
    return End(status=end.status, reason=reason, check_passed=passed, check_output=output)
