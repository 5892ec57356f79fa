"""Feeding a recorded history to a strategy one turn at a time, and what its requests would cost."""

import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

from miniagent.compaction.engine import Policy, Resources, Summariser, compact
from miniagent.errors import MiniagentError
from miniagent.history.archive import Archive
from miniagent.history.events import Compaction
from miniagent.history.fold import Context
from miniagent.history.messages import Json, Message
from miniagent.tokens.counter import RequestCounter, Ruler
from miniagent.tokens.load import load_ruler

REFERENCE = "HuggingFaceTB/SmolLM2-135M-Instruct"
PER_MESSAGE = 4
STAND_IN = 200  # tokens
# Nothing is written there. A fixed path makes the figures the same on every machine.
ARCHIVE = Archive(Path("/home/user/.local/share/miniagent/cut/0a1b2c3d"), write=False)


class FlatCounter(RequestCounter):
    """Text plus 4 a message. Many templates drop other agents' calls, which would make those free."""

    def __init__(self, ruler: Ruler, tools: Sequence[Json] = ()) -> None:
        super().__init__(ruler, tools)
        self._tools = ruler.text(json.dumps(list(tools), ensure_ascii=False)) if tools else 0
        self.text = lru_cache(maxsize=50_000)(ruler.text)
        self._last: tuple[list[Message], int] = ([], 0)
        self.label = f"{ruler.spec.name or 'the built-in estimate'} on text, plus {PER_MESSAGE} a message"

    def count(self, messages: Sequence[Message], *, tools: bool = True) -> int:
        known, size = self._last
        if list(messages[: len(known)]) != known:  # most requests extend the one before
            known, size = [], 0
        size += sum(map(self.message, messages[len(known) :]))
        self._last = (list(messages), size)
        return size + PER_MESSAGE * len(messages) + (self._tools if tools else 0)


def flat_counter(tokenizer: str | None) -> FlatCounter:
    """By default the tokenizer of the published figures; where that cannot be had, the estimate."""
    try:
        return FlatCounter(load_ruler(tokenizer or REFERENCE))
    except MiniagentError:
        if tokenizer:
            raise
        return FlatCounter(load_ruler(None))


def stand_in(counter: RequestCounter) -> Summariser:
    """A summary that takes a summary's room and holds no evidence."""
    label = "[stand-in summary: no model was given]"
    word = counter.text(" blank" * 100) / 100

    def write(prompt: Sequence[Message], limit: int) -> str:
        return label + " blank" * int((min(limit, STAND_IN) - counter.text(label)) / word)

    return write


@dataclass
class Fed:
    """One turn's request."""

    turn: int
    context: Context  # it moves on with the next turn
    tokens: int | None = None
    compactions: list[Compaction] = field(default_factory=list)
    summaries: list[Sequence[Message]] = field(default_factory=list)  # the prompts sent to get them
    refusal: str = ""  # why the strategy would not send it


def feed(
    history: Sequence[Message],
    stops: Sequence[int],
    policy: Policy,
    resources: Resources,
    *,
    hurry: bool = False,
) -> Iterator[Fed]:
    """The request for each turn, given the history's length at each.

    `hurry` passes over turns, though never the last, while the context is overflowing or holds over
    1,000 messages. A strategy that never shrinks it would otherwise take quadratic time.
    """
    context, asked = Context(), list[Sequence[Message]]()
    write = resources.summarise or stand_in(resources.counter)

    def summarise(prompt: Sequence[Message], limit: int) -> str | None:
        asked.append(prompt)
        return write(prompt, limit)

    resources, resume = replace(resources, summarise=summarise), 0
    for turn, stop in enumerate(stops, 1):
        for message in history[len(context.history) : stop]:
            context.append(message)
        if turn < min(resume, len(stops)):
            continue
        fed = Fed(turn, context)
        try:
            fed.compactions = compact(context, policy, resources)
            for compaction in fed.compactions:
                context.apply(compaction)
            fed.tokens, context.sent = resources.counter.count(context.messages), len(context.entries)
        except MiniagentError as error:  # too large, or refused by the chat template
            fed.refusal = str(error)
        fed.summaries = asked.copy()
        asked.clear()
        yield fed
        if hurry:
            fits = fed.tokens is not None and fed.tokens <= resources.budget
            resume = turn + len(context.entries) // (500 if fits else 25)


class Cache:
    """A server that keeps the last request, and reads what follows the part that the next one shares."""

    def __init__(self, counter: RequestCounter, *, trimmable: bool = True) -> None:
        """One that is not `trimmable` can go on only from the end of that request, or else from nothing."""
        self.counter, self.trimmable, self.read = counter, trimmable, 0
        self._held: Sequence[Message] = ()

    def send(self, messages: Sequence[Message]) -> None:
        shared, shared_text = 0, ""  # whole messages, and then the start of the next
        for old, new in zip(self._held, messages, strict=False):
            if old is not new and (old.role, old.content, old.calls) != (new.role, new.content, new.calls):
                if old.role == new.role:
                    shared_text = os.path.commonprefix([old.content, new.content])  # noqa: RUF071
                break
            shared += 1
        if not self.trimmable and shared < len(self._held):
            shared, shared_text = 0, ""
        self.read += self.counter.count(messages[shared:]) - self.counter.text(shared_text)
        self._held = messages
