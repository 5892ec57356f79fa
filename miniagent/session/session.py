"""One conversation: every event goes to the trace, the context and the listeners, in that order."""

import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from miniagent.compaction.engine import Instruction, Observer, Policy, Resources, Summariser, compact
from miniagent.compaction.registry import make_policy
from miniagent.history.archive import Archive
from miniagent.history.events import (
    Added,
    Compaction,
    Event,
    Measured,
    Notice,
    Observed,
    Reply,
    Request,
    Rewind,
    Setup,
    Summary,
)
from miniagent.history.fold import Context
from miniagent.history.messages import Json, Message, Origin, Result, Usage
from miniagent.history.rules import unanswered
from miniagent.tokens.counter import RequestCounter, Ruler
from miniagent.tokens.estimate import Estimate
from miniagent.tokens.llama_server import EndpointRuler
from miniagent.trace.store import Writer
from miniagent.wire import chat, formats

Listener = Callable[[Event], None]
INTERRUPTED = (
    "Error: interrupted, so the outcome of this call is unknown. "
    "Check what it did, and do not simply run it again."
)
INSTRUCTION = "instruction"  # the kind of Observed that holds the words after /compact
NOT_RUN = "Error: not run, because an earlier call was interrupted."


class Session:
    def __init__(
        self, writer: Writer | None, rulers: Callable[[Setup], Ruler], listener: Listener | None = None
    ) -> None:
        """`rulers` gives a ruler for each Setup. Without a writer nothing is stored, the archive included."""
        self.writer = writer
        self.listeners = [listener] if listener else []
        self.summarise: Summariser | None = None
        self.observer: Observer | None = None  # None: there is no workspace
        self.instruction: Instruction | None = None
        self._instructed_at = 0  # the history's length then
        self.context = Context()
        self.turn = 0
        self.served_tokens = 0  # the size of the last request whose reply was good
        self._requested_tokens = 0
        self._is_rewound = False  # since the last request
        self.setup = Setup()
        self._policy: Policy | None = None
        self.counter = RequestCounter(Estimate())
        self._rulers = rulers

    def load(self, events: Iterable[Event]) -> None:
        """Take in events that are already stored, ending in the state they left."""
        for event in events:
            if isinstance(event, Setup):
                self._configure(event)
            elif isinstance(event, Request):
                self.turn, self._is_rewound = self.turn + 1, False
                self._requested_tokens = event.tokens or 0
            elif isinstance(event, Reply) and event.kept:
                self.served_tokens = self._requested_tokens
                if event.usage and not (event.partial_usage or self.setup.ruler.exact):
                    self.counter.observe(self.context.messages, event.usage.prompt_tokens)
            elif isinstance(event, Rewind):
                self._policy = None  # what it has worked out rests on a history that only grows
                self._is_rewound = True
            elif isinstance(event, Measured) and isinstance(self.counter.ruler, EndpointRuler):
                self.counter.ruler.counts |= event.counts
            self._follow_instruction(event)
            self.context.apply(event)

    def _follow_instruction(self, event: Event) -> None:
        """The model's answer to an instruction is the summary that comes in the same pass, if one does."""
        if isinstance(event, Observed) and event.kind == INSTRUCTION:
            self.instruction = Instruction(str((event.answer or {}).get("text", "")))
            self._instructed_at = len(self.context.history)
        elif isinstance(event, Rewind) and event.length < self._instructed_at:
            self.instruction = None
        elif (
            self.instruction
            and self.instruction.answer is None
            and not isinstance(event, Measured | Observed)
        ):
            answer = event.usable if isinstance(event, Summary) else None
            self.instruction = Instruction(self.instruction.text, answer or "")

    def record(self, *events: Event) -> None:
        ruler = self.counter.ruler
        if isinstance(ruler, EndpointRuler) and ruler.unrecorded:
            events, ruler.unrecorded = (Measured(counts=ruler.unrecorded), *events), {}
        if self.writer:
            self.writer.append(events)
        for event in events:
            self.load([event])
            for listener in self.listeners:
                listener(event)

    def add(self, message: Message) -> None:
        self.record(Added(message=message))

    def tell(
        self,
        text: str,
        *,
        origin: Origin | None = None,
        paths: Sequence[str] = (),
        supersedes: tuple[int, int] | None = None,
        images: Sequence[Json] = (),
        typed: str = "",
        thought: str = "",
        rule: str = "",
        back_to: str = "",
    ) -> None:
        """Add a user message, after whatever strict templates need before one.

        It counts as the user's own words when it has no origin, or `steer`.
        `thought` is the reasoning of a reply that has just been discarded.
        """
        self.close_calls()
        messages = []
        if self.context.history[-1].role in ("user", "tool"):
            was_asked = thought or (self.context.sent == len(self.context.entries) and not self._is_rewound)
            filler: Origin = "discarded" if was_asked else "filler"
            messages.append(Message(role="assistant", reasoning=thought, synthetic=True, origin=filler))
        synthetic = origin not in (None, "steer")
        messages.append(
            Message(
                role="user",
                content=text,
                synthetic=synthetic,
                origin=origin,
                paths=tuple(paths),
                supersedes=supersedes,
                typed=typed,
            ).with_images(images)
        )
        *fillers, told = messages
        self.record(*(Added(message=one) for one in fillers), Added(message=told, rule=rule, back_to=back_to))

    def close_calls(self) -> None:
        """Give a result to each call that an interruption left without one."""
        for number, call in enumerate(unanswered(self.context.history)):
            content = NOT_RUN if number else INTERRUPTED
            result = Result(status="refused" if number else "interrupted")
            self.add(Message(role="tool", call_id=call.id, content=content, synthetic=True, result=result))

    def change(self, **settings: Any) -> None:
        self.record(self.setup.model_copy(update=settings))

    @property
    def policy(self) -> Policy:
        """Built on first use, so that a trace opens whatever has become of its strategy."""
        if self._policy is None:
            self._policy = make_policy(self.setup.strategy, self.setup.tuning)
        return self._policy

    @property
    def resources(self) -> Resources:
        setup = self.setup
        archive = Archive(Path(setup.archive), write=self.writer is not None)
        budget = setup.budget or sys.maxsize
        return Resources(
            budget,
            self.counter,
            archive,
            self.summarise,
            setup.window,
            setup.max_reply,
            self._observe if self.observer else None,
            self.instruction,
        )

    def _observe(self, kind: str, question: Json) -> Json | None:
        assert self.observer is not None
        observed = Observed(kind=kind, question=question, answer=self.observer(kind, question))
        self.record(observed)
        return observed.answer

    def compact(self, *, force: bool = False, instruction: str = "") -> Sequence[Compaction]:
        """An `instruction` says what the user wants kept. It holds for later compactions too."""
        if instruction.strip():
            self.record(Observed(kind=INSTRUCTION, answer={"text": instruction.strip()}))
        compactions = compact(self.context, self.policy, self.resources, force=force)
        self.record(*compactions)
        return compactions

    def request(self, options: Json) -> Json:
        """Record the context as the next turn, and return the body to send. Call `compact` first."""
        messages = self.context.messages
        body = formats.body(self.setup, messages, options)
        parts = self.counter.for_request(options).parts(messages)
        self.record(
            Request(digest=chat.digest(body), tokens=sum(parts.values()), parts=parts, options=options)
        )
        return body

    def check_count(self, counted: int, usage: Usage) -> str:
        """Stop calling the count exact when the server's differs. Returns what the user was told, if so."""
        ruler = self.setup.ruler
        if not ruler.exact or usage.prompt_tokens == counted:
            return ""
        text = (
            f"The server counted {usage.prompt_tokens:,} tokens, not {counted:,}: its template or "
            "tokenizer is another. Counts are estimates from here on"
        )
        self.record(Notice(text=text))
        kind = "tokenizer" if ruler.kind == "template" else "estimate"
        self.change(ruler=ruler.model_copy(update={"kind": kind}))
        return text

    def _configure(self, setup: Setup) -> None:
        # An estimate keeps what it has learned unless the way of counting changes.
        same = (setup.ruler, setup.model) == (self.setup.ruler, self.setup.model)
        ruler = self.counter.ruler if same else self._rulers(setup)
        self.counter = RequestCounter(ruler, setup.tools, setup.profile)
        if (setup.strategy, setup.tuning) != (self.setup.strategy, self.setup.tuning):
            self._policy = None
        self.setup = setup
