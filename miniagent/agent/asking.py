"""Getting one usable reply: compact, request, mend what comes, and ask again while that can help."""

import threading
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from miniagent.agent.fault import Fault
from miniagent.agent.reply_faults import reply_fault, with_own_count
from miniagent.agent.server_faults import server_fault
from miniagent.agent.silent_cuts import CutWatch
from miniagent.agent.sparing import Brief, without_thinking
from miniagent.errors import Cancelled, TooLarge
from miniagent.history.events import CUT_SHORT, End, Notice, Reply
from miniagent.history.messages import Json, Message
from miniagent.model import Model
from miniagent.model.profiles import opens_thinking
from miniagent.model.repair import repair, split_thinking
from miniagent.model.written_calls import Trouble, calls_in_text
from miniagent.session.session import Session
from miniagent.text.words import plural
from miniagent.tokens.budget import ANSWER_TOKENS, reply_room
from miniagent.toolbox.standard import STANDARD_TOOLS
from miniagent.toolbox.tools import Tools
from miniagent.wire.chat import request_options
from miniagent.wire.chat_stream import OnText
from miniagent.wire.stopwatch import OnProgress, unwatched

RETRIES, CORRECTIONS = 4, 12  # in a row. A server may name one refused field at a time
FIRST_PAUSE, LONGEST_PAUSE = 0.5, 15.0  # seconds; each pause is twice the one before
THOUGHT_SO_FAR = "Your thinking so far:\n{}\n\n"


class Reminder(NamedTuple):
    """Lines that are said again under this heading, if compaction has taken one of them away."""

    heading: str
    lines: Sequence[str]


class Asking(NamedTuple):
    """How the coach wants the next reply asked for."""

    seed_shift: int = 0
    reminder: Reminder | None = None
    settled: Collection[str] = ()
    """The arguments of edits that are made. A reply that only lists them is an answer."""
    brief: Brief | None = None  # the step needs no thinking


class GaveUp(Exception):
    def __init__(self, end: End) -> None:
        self.end = end


def pause(seconds: float, cancel: threading.Event) -> None:
    if cancel.wait(seconds):
        raise Cancelled


class Asker:
    def __init__(
        self,
        session: Session,
        model: Model,
        on_text: OnText,
        cancel: threading.Event,
        mask: Callable[[str], str] = str,
        tools: Tools = STANDARD_TOOLS,
    ) -> None:
        """`mask` takes the secrets out of a server's error."""
        self.mask, self.tools = mask, tools
        self.session, self.model, self.on_text, self.cancel = session, model, on_text, cancel
        self.has_answered = False
        self.longest_reply = 0.0  # seconds
        self._cuts = CutWatch(session)
        self.on_progress: OnProgress = unwatched
        self.turns_left = self.max_turns = 0

    def allow_turns(self, turns: int) -> None:
        """A job begins. A request that fails by the server's fault is none of its turns."""
        self.turns_left = self.max_turns = turns

    def ask(self, asking: Asking) -> Message:
        """A reply with calls or an answer, already in the history."""
        tries = waits = corrections = 0
        waited = 0.0
        while True:
            if self.cancel.is_set():
                raise Cancelled
            if self.turns_left <= 0:
                reason = f"The limit of {plural(self.max_turns, 'turn')} was reached"
                raise GaveUp(End(status="unfinished", reason=reason))
            reply, fault = self._request(tries, asking)
            if fault is None or not fault.server:
                self.turns_left -= 1
            if fault is None:
                assert reply.message
                return reply.message
            seconds = 0.0
            if fault.wait:
                seconds = fault.retry_after or min(LONGEST_PAUSE, FIRST_PAUSE * 2 ** (tries + waits))
            if fault.patience:
                waits += 1
                waited += seconds
            elif fault.corrects and corrections < CORRECTIONS:
                corrections += 1
            else:
                tries += 1
            if fault.final or tries > RETRIES or waited > fault.patience > 0:
                self._give_up(fault, tries + waits)
            self._mend(fault, seconds, tries)
            if fault.nudge:
                asking = asking._replace(brief=fault.brief or ("act" if fault.thought else None))

    def _request(self, tries: int, asking: Asking) -> tuple[Reply, Fault | None]:
        session = self.session
        try:
            session.compact()
            if asking.reminder and not tries:
                self._remind(asking.reminder)
        except TooLarge as error:
            raise GaveUp(End(status="unfinished", reason=str(error))) from None
        sparing = self._sparing(asking.brief)
        tokens = session.counter.for_request(sparing).count(session.context.messages)
        room = reply_room(session.setup, tokens)
        profile = session.setup.profile
        is_nudged = tries and session.context.messages[-1].origin in ("nudge", "wrap_up")
        if profile.thinking_limit and not profile.thinking_limit_field and not is_nudged:
            # Here only the reply limit ends the thinking, and a second request then brings the answer.
            room = min(room, profile.thinking_limit + ANSWER_TOKENS)
        options = request_options(session.setup, room, first=not self.has_answered) | sparing
        if "seed" in options:
            options["seed"] += asking.seed_shift
        body = session.request(options)
        reply = self.model.complete(body, self.on_text, self.cancel, self.on_progress)
        reply = with_own_count(reply, session)
        if reply.failure:
            reply = reply.model_copy(update={"error": self.mask(reply.error)})
            refusal = server_fault(reply, session, tokens, tries)
            session.record(reply.model_copy(update={"kept": False, "outgrown": refusal.outgrown}))
            return reply, refusal
        self.has_answered = True
        self.longest_reply = max(self.longest_reply, reply.seconds or 0)
        reply, trouble = self._repaired(reply, asking.settled, options)
        reading = self._cuts.read(reply.usage, tokens)
        fault = reading.fault or reply_fault(reply, trouble, session, tokens, tries)
        kept = fault is None or fault.keep
        facts = {"kept": kept, "partial_usage": reading.partial, "unread_call": trouble is not None}
        session.record(reply.model_copy(update=facts | {"outgrown": bool(fault and fault.outgrown)}))
        if reply.usage and not (reading.fault or reading.partial):
            session.check_count(tokens, reply.usage)
        return reply, fault

    def _remind(self, reminder: Reminder) -> None:
        session = self.session
        in_view = "\n".join(message.content for message in session.context.messages)
        if any(line not in in_view for line in reminder.lines):
            text = "\n".join([f"[miniagent] {reminder.heading}", *reminder.lines])
            session.tell(text, origin="nudge", rule="plan")
            session.compact()

    def _sparing(self, brief: Brief | None) -> Json:
        """Switching thinking off adds a few tokens to the prompt, which the budget may not have."""
        session = self.session
        messages = session.context.messages
        if brief is None or messages[-1].origin == "wrap_up":  # that has the switch already
            return {}
        fields = without_thinking(session.setup.profile, brief)
        return (
            fields if session.counter.for_request(fields).count(messages) <= session.resources.budget else {}
        )

    def _repaired(
        self, reply: Reply, settled: Collection[str], options: Json
    ) -> tuple[Reply, Trouble | None]:
        assert reply.message
        session = self.session
        plain, sent = session.setup.profile.calls == "plain", session.context.messages
        # The user's messages hold the files that were named or piped in.
        seen = "\n".join(
            earlier.content
            for earlier in sent
            if earlier.role == "tool" or (earlier.role == "user" and not earlier.synthetic)
        )
        opened = opens_thinking(session.setup.profile, options) and sent[-1].origin != "wrap_up"
        message, trouble, shown = repair(
            self._refiled(reply), self.tools.schemas, session.turn, plain=plain, seen=seen, opened=opened
        )
        message = message.model_copy(update={"calls": tuple(map(self.tools.normalise, message.calls))})
        written_out = plain and message.calls and not reply.message.calls and reply.message.content.strip()
        if written_out and all(call.arguments in settled for call in message.calls):
            # Asked what it changed, a model lists its edits in the form in which it made them.
            answer = split_thinking(reply.message.content, opened=opened)[1].strip()
            message = message.model_copy(update={"content": answer, "calls": ()})
        if shown and all(self.tools.normalise(call).arguments in settled for call in shown):
            trouble = None
        received = reply.received or (reply.message if message != reply.message else None)
        return reply.model_copy(update={"message": message, "received": received}), trouble

    def _refiled(self, reply: Reply) -> Message:
        """After a result that leaves a `<think>` open, mlx_lm.server files a whole answer as reasoning."""
        message = reply.message
        assert message
        if message.content.strip() or message.calls or reply.finish in CUT_SHORT:
            return message
        sent = self.session.context.messages
        text = "".join(earlier.content for earlier in sent if earlier.role != "assistant")
        plain = self.session.setup.profile.calls == "plain"
        # It may be thinking after all, and a call in thinking never runs.
        has_calls = calls_in_text(message.reasoning.strip(), self.tools.schemas, plain=plain).calls
        if text.rfind("<think>") > text.rfind("</think>") and not has_calls:
            return message.model_copy(update={"content": message.reasoning, "reasoning": ""})
        return message

    def _mend(self, fault: Fault, seconds: float, tries: int) -> None:
        session = self.session
        waiting = f". Waiting {seconds:.0f} s" if fault.patience and seconds >= 1 else ""
        session.record(Notice(text=fault.cause + waiting))
        if fault.settings:
            session.change(**fault.settings)
        if fault.compact:
            session.compact(force=True)
        if fault.nudge:
            self._nudge(fault, tries)
        pause(seconds, self.cancel)

    def _nudge(self, fault: Fault, tries: int) -> None:
        profile = self.session.setup.profile
        # A `wrap_up` switches thinking off. Where that rewrites the prompt's start, it is the last resort.
        hurries = fault.thought and not fault.brief and (tries > 1 or not profile.switch_at_start)
        # In the place where the model wrote it, the server has the thought in its cache.
        in_place = profile.fillers == "empty_turn" and profile.reasoning_field
        quoted = THOUGHT_SO_FAR.format(fault.thought) if fault.thought and not in_place else ""
        self.session.tell(
            f"[miniagent] {quoted}{fault.nudge}",
            origin="wrap_up" if hurries else "nudge",
            thought=fault.thought if in_place else "",
        )

    def _give_up(self, fault: Fault, tries: int) -> None:
        if fault.keep:  # or a resumed run would take half an answer for the end
            self.session.tell(f"[miniagent] {fault.nudge}", origin="nudge")
        reason = fault.cause if fault.final else f"{fault.cause} ({plural(tries, 'attempt')})"
        if fault.retry_after:
            reason += (
                f". The server asks for a wait of {fault.retry_after:.0f} s, and `miniagent resume` goes on"
            )
        raise GaveUp(
            End(status="error" if fault.server else "unfinished", reason=reason, outgrown=fault.outgrown)
        )
