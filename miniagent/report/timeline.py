"""A trace as the page's data. Each message is stored once, and everything else refers to it by number."""

import json
from collections.abc import Iterable
from typing import Any

from miniagent.compaction.steps.images import images_in
from miniagent.history.events import (
    Added,
    Compaction,
    End,
    Event,
    Notice,
    Observed,
    Reply,
    Request,
    Rewind,
    Setup,
    Sidechain,
    Summary,
)
from miniagent.history.fold import Context
from miniagent.history.messages import Call, Entry, Json, Message, arguments_of
from miniagent.lab.sampled import SampledRuler
from miniagent.lab.simulate import PER_MESSAGE
from miniagent.tokens.counter import PARTS, RequestCounter

ABOUT_CHARACTERS = 160
OUTPUTS_COUNTED_WHOLE = 500_000  # characters of the outputs that were clipped. Later ones are sampled


class Timeline:
    def __init__(self, events: Iterable[Event], counter: RequestCounter) -> None:
        self.counter = counter
        self.messages: list[Json] = []
        self.history: list[int] = []
        self.steps: list[int | Json] = []
        """What happened to the context, in order: a message joined it, or a compaction changed it."""
        self.turns: list[Json] = []
        self.compactions: list[Json] = []
        self.sidechains: list[Json] = []
        self.toolsets: list[str] = []
        self.pending: list[Json] = []  # transcript items that will open the next turn, or follow the last
        self._context = Context()
        self._unsent: Json | None = None  # a reply that a proxy passed on, until its client sends it back
        self._calls: dict[str | None, Call] = {}
        self._rewritten: dict[tuple[Any, ...], int] = {}
        self._sums = dict.fromkeys(PARTS, 0)  # of the messages in the context
        self._tools = self._tool_tokens = self._outputs_counted = 0
        ruler = counter.ruler
        self._sampled = ruler if isinstance(ruler, SampledRuler) else SampledRuler(ruler)
        self._configure(Setup())
        for event in events:
            self._take(event)
            self._context.apply(event)

    def data(self) -> Json:
        names = ("messages", "history", "steps", "turns", "compactions", "sidechains", "toolsets", "pending")
        return {name: getattr(self, name) for name in names}

    def rewritten(self, message: Message, source: int | None) -> int:
        """The number of a message that a compaction wrote, or cut from the history's message `source`."""
        key = (
            message.role,
            message.content,
            message.calls,
            message.reasoning,
            len(images_in(message)),
            source,
        )
        if key not in self._rewritten:
            origins: Json = {}
            if source is not None and 0 <= source < len(self.history):
                original = self.history[source]
                origins = {"original": original, "about": self.messages[original].get("about")}
            self._rewritten[key] = self._store(message, **origins)
        return self._rewritten[key]

    def _take(self, event: Event) -> None:
        match event:
            case Setup():
                self._configure(event)
            case Added() if self._unsent and event.message.role == "assistant":
                self._unsent["message"], self._unsent = self._join(event.message), None
            case Added():
                items = self._current_items() if event.message.role == "tool" else self.pending
                items.append(
                    {"message": self._join(event.message, seconds=event.seconds, **self._whole(event))}
                )
            case Request():
                self._request(event)
            case Reply():
                self._reply(event)
            case Compaction():
                self._compaction(event)
            case Rewind():
                what, changes = "the user took back a request", (event.replacement,)
                self._compaction(
                    Compaction(layer="rewind", before=None, after=None, what=what, replacements=changes)
                )
                del self.history[event.length :]
            case Sidechain():
                peak = max((usage.prompt_tokens for usage in event.usage), default=None)
                self.pending.append({"sidechain": len(self.sidechains)})
                numbers = [self._store(message) for message in event.messages]
                self.sidechains.append({"name": event.name, "messages": numbers, "peak": peak})
            case Summary() if event.error:
                self.pending.append({"note": f"The summariser failed: {event.error}"})
            case Summary() if event.text:
                self.pending.append(
                    {"note": "A model was asked for a summary.", "more": ["What it wrote", event.text]}
                )
            case Observed():
                self._observed(event)
            case Notice():
                self.pending.append({"note": event.text})
            case End():
                self._end(event)

    def _current_items(self) -> list[Json]:
        """Those of the last turn, unless the next turn's have begun."""
        items: list[Json] = self.turns[-1]["items"] if self.turns and not self.pending else self.pending
        return items

    def _whole(self, added: Added) -> Json:
        if added.output is None:
            return {}
        self._outputs_counted += len(added.output)
        if self._outputs_counted <= OUTPUTS_COUNTED_WHOLE:
            return {"output": added.output, "output_tokens": self.counter.text(added.output)}
        tokens = self._sampled.text(added.output)
        return {"output": added.output, "output_tokens": tokens, "output_sampled": True}

    def _observed(self, event: Observed) -> None:
        """Those of one compaction share a line."""
        if not (self.pending and "observed" in self.pending[-1]):
            self.pending.append({"observed": []})
        self.pending[-1]["observed"].append(event.model_dump(include={"kind", "question", "answer"}))

    def _end(self, end: End) -> None:
        words = outcome(end).capitalize()
        item: Json = {"note": f"{words}: {end.reason}" if end.reason else words}
        if end.check_output:
            item["more"] = ["The check's output", end.check_output]
        self._current_items().append(item)

    def _configure(self, setup: Setup) -> None:
        text = json.dumps(setup.tools, indent=2, ensure_ascii=False) if setup.tools else ""
        if text not in self.toolsets:
            self.toolsets.append(text)
        self._sends_reasoning = bool(setup.profile.reasoning_field)
        self._tools = self.toolsets.index(text)
        self._tool_tokens = self.counter.text(json.dumps(setup.tools, ensure_ascii=False)) if text else 0

    def _store(self, message: Message, **more: Any) -> int:
        for call in message.calls:
            self._calls[call.id] = call
        answered = self._calls.get(message.call_id)
        fields = {
            "calls": [{"name": call.name, "arguments": call.arguments} for call in message.calls],
            "about": answered and _about(answered),
            "reasoning": message.reasoning,
            "synthetic": message.synthetic,
            "origin": message.origin,
            "result": message.result
            and message.result.model_dump(include={"status", "exit_code", "check_passed"}),
            "images": len(images_in(message)),
        }
        stored = {"role": message.role, "text": message.content, "tokens": self.counter.message(message)}
        stored |= {name: value for name, value in fields.items() if value}
        stored |= {name: value for name, value in more.items() if value is not None}
        self.messages.append(stored)
        return len(self.messages) - 1

    def _join(self, message: Message, **more: Any) -> int:
        number = self._store(message, **more)
        self.history.append(number)
        self.steps.append(number)
        self._count(number, 1)
        return number

    def _count(self, number: int, sign: int) -> None:
        stored = self.messages[number]
        self._sums["results" if stored["role"] == "tool" else stored["role"]] += sign * stored["tokens"]
        self._sums["template"] += sign * PER_MESSAGE

    def _size(self) -> int:
        return sum(self._sums.values()) + self._tool_tokens

    def _request(self, request: Request) -> None:
        parts = request.parts or self._sums | {"tools": self._tool_tokens}
        sizes = [parts.get(name, 0) for name in PARTS]
        turn = {"step": len(self.steps), "parts": sizes, "local": sum(sizes), "tools": self._tools}
        if self._sends_reasoning:
            turn["sends_reasoning"] = True
        self.turns.append(turn | {"items": self.pending})
        self.pending, self._unsent = [], None

    def _reply(self, reply: Reply) -> None:
        items = self._current_items()
        if self.turns:
            self.turns[-1] |= reply.model_dump(
                include={"usage", "seconds", "first_token_seconds"}, exclude_none=True
            )
        if reply.message:
            number = self._join(reply.message) if reply.kept else self._store(reply.message, dropped=True)
            items.append({"message": number})
        elif reply.received:
            self._unsent = {"message": self._store(reply.received)}
            items.append(self._unsent)
        if reply.error:
            items.append({"note": f"The request failed: {reply.error}"})

    def _number(self, entry: Entry) -> int:
        source, history = entry.source, self._context.history
        if source is not None and 0 <= source < len(history) and history[source] == entry.message:
            return self.history[source]
        return self.rewritten(entry.message, source)

    def _compaction(self, made: Compaction) -> None:
        changes, before = [], self._size()
        for change in made.replacements:
            numbers = [self._number(entry) for entry in change.entries]
            changes.append({"start": change.start, "stop": change.stop, "messages": numbers})
            for entry in self._context.entries[change.start : change.stop]:
                self._count(self._number(entry), -1)
            for number in numbers:
                self._count(number, 1)
        self.pending.append({"compaction": len(self.compactions)})
        place = {"turn": len(self.turns) + 1, "step": len(self.steps)}
        shown = made.model_dump(include={"layer", "before", "after", "what"})
        if made.before is None and made.after is None:  # the log gives no sizes
            shown |= {"before": before, "after": self._size(), "estimated": True}
        self.compactions.append(shown | place)
        self.steps.append({"changes": changes})


def outcome(end: End) -> str:
    """With the check's result, where the status does not give it: a run may pass it and run out of turns."""
    if end.check_passed is None or end.status in ("accepted", "rejected"):
        return end.status
    return f"{end.status}, check {'passed' if end.check_passed else 'failed'}"


def _about(call: Call) -> str:
    """A call in a few words, to head its result."""
    first = next((value for value in arguments_of(call).values() if isinstance(value, str)), "")
    return " ".join([call.name, *first[:ABOUT_CHARACTERS].split()])
