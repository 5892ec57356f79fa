"""A trace as the page's data: what happened in each turn, and what became of each message."""

import json
from collections import Counter
from collections.abc import Sequence
from typing import Any

from miniagent.history.events import (
    REPEATED,
    Added,
    Baseline,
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
from miniagent.history.messages import Entry, Json, Message
from miniagent.lab.simulate import PER_MESSAGE
from miniagent.report.actions import action_in, baseline_action
from miniagent.report.received import as_received
from miniagent.report.sent import SentRequests
from miniagent.report.stored import Stored
from miniagent.report.taken_back import taken_back
from miniagent.report.times import seconds_by_turn
from miniagent.tokens.counter import PARTS, RequestCounter
from miniagent.wire import chat

_CUT_SHORT = {"length": "The reply reached its limit.", REPEATED: "The reply was ended for repeating itself."}
_OF_A_REPLY = {"usage", "counted_tokens", "first_token_seconds"}
_FROM_OUTSIDE = ("steer", "undo", "shell", "background")  # origins that are no consequence of a reply


class Timeline:
    """A turn's items are what led to its request, its reply, and all that followed from that reply."""

    def __init__(self, events: Sequence[Event], counter: RequestCounter, *, redacted: bool = False) -> None:
        self.counter, self.stored = counter, Stored(counter)
        self.messages, self.history = self.stored.messages, self.stored.history
        self.steps: list[int | Json] = []
        """What happened to the context, in order: a message joined it, or a compaction changed it."""
        self.turns: list[Json] = []
        self.compactions: list[Json] = []
        self.actions: list[Json] = []
        self.sidechains: list[Json] = []
        self.toolsets: list[str] = []
        self.pending: list[Json] = []  # transcript items that will open the next turn, or follow the last
        self._context = Context()
        self._numbers: list[int] = []  # of the context's entries
        self._is_over = True  # the last turn's items are complete
        self._unsent: Json | None = None  # a reply that a proxy passed on, until its client sends it back
        self._sums = dict.fromkeys(PARTS, 0)  # of the messages in the context
        self._tools = self._tool_tokens = 0
        self._held_count = 0  # of the last request's entries
        self._held: list[int] | None = None  # their numbers, once a compaction has changed the context
        self._configure(Setup())
        for event in events:
            self._take(event)
            self._context.apply(event)
        self._add_what_the_whole_trace_shows(events, redacted)

    def data(self) -> Json:
        names = "messages history steps turns compactions actions sidechains toolsets pending pieces"
        return {name: getattr(self, name) for name in names.split()}

    def _add_what_the_whole_trace_shows(self, events: Sequence[Event], redacted: bool) -> None:
        for source, turn in taken_back(events).items():
            self.messages[self.history[source]]["taken_back"] = turn
        for shown, times in zip(self.turns, seconds_by_turn(events), strict=True):
            shown["times"] = times
        requests = SentRequests(self.stored, redacted=redacted)
        if any(isinstance(event, Request) and event.digest for event in events):
            for shown, body in zip(self.turns, requests.of(events), strict=True):
                shown["body"] = body
        self.pieces = requests.pieces

    def _take(self, event: Event) -> None:
        match event:
            case Setup():
                self._configure(event)
            case Added() if self._unsent and event.message.role == "assistant":
                self._unsent["message"], self._unsent = self._join(event.message), None
            case Added():
                self._added(event)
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
            case Baseline():
                action = self._note_action(baseline_action(event))
                self._items().append({"note": f"{action['action']}. {action['detail']}."})
            case Sidechain():
                peak = max((usage.prompt_tokens for usage in event.usage), default=None)
                self._items().append({"sidechain": len(self.sidechains)})
                numbers = [self.stored.add(message) for message in event.messages]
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
                self._items().append({"note": event.text})
            case End():
                self._end(event)

    def _items(self) -> list[Json]:
        """Those of the last turn, unless the next turn's have begun."""
        items: list[Json] = self.pending if self._is_over or self.pending else self.turns[-1]["items"]
        return items

    def _added(self, added: Added) -> None:
        message = added.message
        is_own_words = message.role != "tool" and not (message.synthetic or message.origin)
        self._is_over |= is_own_words or message.origin in _FROM_OUTSIDE
        more = self.stored.whole_output(added)
        number = self._join(message, seconds=added.seconds, rule=added.rule, **more)
        if "hidden" not in self.messages[number]:
            self._items().append({"message": number})
        if action := action_in(added, self.messages[number].get("about", "")):
            self._note_action(action | {"message": number})

    def _is_sent(self, message: Message) -> bool:
        return chat.is_sent(message, self._setup.tools, self._setup.profile)

    def _note_action(self, action: Json) -> Json:
        is_ahead = self._items() is self.pending
        self.actions.append(action | {"turn": len(self.turns) + is_ahead, "before": is_ahead})
        return action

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
        self._items().append(item)
        self._is_over = True

    def _configure(self, setup: Setup) -> None:
        text = json.dumps(setup.tools, indent=2, ensure_ascii=False) if setup.tools else ""
        if text not in self.toolsets:
            self.toolsets.append(text)
        self._setup, self._tools = setup, self.toolsets.index(text)
        self._tool_tokens = self.counter.text(json.dumps(setup.tools, ensure_ascii=False)) if text else 0

    def _join(self, message: Message, **more: Any) -> int:
        number = self.stored.add(message, hidden=not self._is_sent(message), **more)
        self.history.append(number)
        self.steps.append(number)
        self._numbers.append(number)
        self._count([number], 1)
        return number

    def _count(self, numbers: Sequence[int], sign: int) -> None:
        for stored in map(self.messages.__getitem__, numbers):
            self._sums["results" if stored["role"] == "tool" else stored["role"]] += sign * stored["tokens"]
            self._sums["template"] += sign * PER_MESSAGE

    def _size(self) -> int:
        return sum(self._sums.values()) + self._tool_tokens

    def _request(self, request: Request) -> None:
        parts = request.parts or self._sums | {"tools": self._tool_tokens}
        sizes = [parts.get(name, 0) for name in PARTS]
        turn = {"step": len(self.steps), "parts": sizes, "local": sum(sizes), "tools": self._tools}
        self.turns.append(turn | self._since_the_last_request() | {"items": self.pending})
        self.pending, self._unsent, self._is_over = [], None, False
        self._held, self._held_count = None, len(self._context.entries)

    def _since_the_last_request(self) -> Json:
        """The messages that this request is the first to hold, and the tokens that older ones have lost."""
        gone, added, freed = Counter(self._held), [], 0
        for number in self._numbers[self._held_count if self._held is None else 0 :]:
            message = self.messages[number]
            original = self.messages[message.get("original", number)]
            if gone[number]:
                gone[number] -= 1
            elif original is not message and "sent" in original:
                freed -= message["tokens"]
            elif "hidden" not in message:
                original.setdefault("sent", {"turn": len(self.turns) + 1, "as": number})
                added.append(number)
        freed += sum(
            self.messages[at]["tokens"] for at in gone.elements() if "hidden" not in self.messages[at]
        )
        return {"added": added, "freed": freed}

    def _reply(self, reply: Reply) -> None:
        items = self._items()
        if self.turns:
            self.turns[-1] |= reply.model_dump(include=_OF_A_REPLY, exclude_none=True)
        if reply.message:
            more = as_received(reply, self._setup)
            keep = self._join if reply.kept else self.stored.add
            items.append({"message": keep(reply.message, reply=True, dropped=not reply.kept, **more)})
        elif reply.received:
            self._unsent = {"message": self.stored.add(reply.received, reply=True)}
            items.append(self._unsent)
        if reply.finish in _CUT_SHORT:
            items.append({"note": _CUT_SHORT[reply.finish]})
        if reply.error:
            items.append({"note": f"The request failed: {reply.error}"})

    def _number(self, entry: Entry) -> int:
        original = self.stored.original(entry.source)
        if original is not None and self._context.history[entry.source or 0] == entry.message:
            return original
        number = self.stored.rewritten(entry.message, entry.source)
        if not self._is_sent(entry.message):
            self.messages[number]["hidden"] = True
        return number

    def _compaction(self, made: Compaction) -> None:
        entries, index, before = self._context.entries, len(self.compactions), self._size()
        if self._held is None:
            self._held = self._numbers[: self._held_count]
        old = [entry for change in made.replacements for entry in entries[change.start : change.stop]]
        new = {entry.source: self._number(entry) for change in made.replacements for entry in change.entries}
        for entry in old:
            original = self.stored.original(entry.source)
            if original is not None and new.get(entry.source) != self._number(entry):
                cut = {"compaction": index, "to": new.get(entry.source)}
                self.messages[original].setdefault("cuts", []).append(cut)
        changes: list[Json] = []
        for change in reversed(made.replacements):
            numbers = list(map(self._number, change.entries))
            changes.insert(0, {"start": change.start, "stop": change.stop, "messages": numbers})
            self._count(self._numbers[change.start : change.stop], -1)
            self._count(numbers, 1)
            self._numbers[change.start : change.stop] = numbers
        self.pending.append({"compaction": index})
        shown = made.model_dump(include={"layer", "before", "after", "what"})
        if made.before is None and made.after is None:  # the log gives no sizes
            shown |= {"before": before, "after": self._size(), "estimated": True}
        place = {"turn": len(self.turns) + 1, "step": len(self.steps), "instead": self._instead_of(old)}
        self.compactions.append(shown | place)
        self.steps.append({"changes": changes})

    def _instead_of(self, old: Sequence[Entry]) -> list[int]:
        """The messages of a fresh start, which joined the context before those that they replace left."""
        sources = [entry.source for entry in old if entry.source is not None]
        entries = self._context.entries
        for last in reversed(entries):
            start, stop = last.message.supersedes or (0, 0)
            if sources and start <= min(sources) <= max(sources) < stop:
                fresh = [entry for entry in entries if stop <= (entry.source or 0) <= (last.source or 0)]
                return list(map(self._number, fresh))
        return []


def outcome(end: End) -> str:
    """With the check's result, where the status does not give it: a run may pass it and run out of turns."""
    if end.check_passed is None or end.status in ("accepted", "rejected"):
        return end.status
    return f"{end.status}, check {'passed' if end.check_passed else 'failed'}"
