"""What each peer's ruler and estimator reads along a recorded run, in one pass over its events."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from miniagent.compaction.peers.estimators import ESTIMATORS, text_of
from miniagent.compaction.peers.triggers import Trigger, gap
from miniagent.history.events import Compaction, Event, Reply, Request, Rewind, Setup
from miniagent.history.fold import Context
from miniagent.history.messages import Entry, Json, Message, Usage
from miniagent.lab.simulate import PER_MESSAGE
from miniagent.tokens import estimate
from miniagent.tokens.counter import RequestCounter
from miniagent.wire.chat import to_wire


class Running:
    """A sum over a context that only adds what is new. A compaction makes a new list, and so a new sum."""

    def __init__(self, size: Callable[[Message], int]) -> None:
        self._size = size
        self._known: dict[int, tuple[Message, int]] = {}
        self._entries: list[Entry] = []
        self._counted = self._total = 0

    def size(self, message: Message) -> int:
        if id(message) not in self._known:
            self._known[id(message)] = message, self._size(message)
        return self._known[id(message)][1]

    def __call__(self, context: Context) -> int:
        if context.entries is not self._entries:
            self._entries, self._counted, self._total = context.entries, 0, 0
        self._total += sum(self.size(entry.message) for entry in context.entries[self._counted :])
        self._counted = len(context.entries)
        return self._total


@dataclass
class Point:
    """One turn."""

    stop: int  # the history's length
    local: int  # the request, as recorded or else by the lab's counter
    readings: list[int | None]  # by trigger, before any compaction that the run made here
    prompted: bool
    compactions: list[Compaction] = field(default_factory=list)
    usage: Usage | None = None


def _own(request: Json) -> int:
    return sum(estimate.cautious(text) + framing for text, framing in estimate.pieces(request))


def _tools(tools: Sequence[Json]) -> dict[str, int]:
    text = json.dumps(list(tools), ensure_ascii=False) if tools else ""
    own = estimate.PER_REQUEST + _own({"messages": [], "tools": list(tools)})
    return {name: estimator(text) for name, estimator in ESTIMATORS.items()} | {"miniagent": own}


def estimates(events: Sequence[Event]) -> list[dict[str, int]]:
    """Each estimator's figure for each request."""
    estimators = {name: Running(partial(text_of, estimator)) for name, estimator in ESTIMATORS.items()}
    estimators["miniagent"] = Running(lambda message: _own({"messages": [to_wire(message)]}))
    context, tools, found = Context(), _tools(()), []
    for event in events:
        if isinstance(event, Setup):
            tools = _tools(event.tools)
        elif isinstance(event, Request):
            found.append({name: total(context) + tools[name] for name, total in estimators.items()})
        context.apply(event)
    return found


def _outside_system(trigger: Trigger, message: Message) -> int:
    return 0 if message.role == "system" else trigger.estimate(message)


def walk(
    events: Sequence[Event], triggers: Sequence[Trigger], counter: RequestCounter
) -> tuple[list[Point], Point]:
    """Each turn, and the moment after the last reply."""
    context, points, compactions = Context(), list[Point](), list[Compaction]()
    wholes = [Running(partial(_outside_system, trigger)) for trigger in triggers]
    local = Running(lambda message: counter.message(message) + PER_MESSAGE)
    fixed = counter.parts([Message(role="user", content=".")])["tools"]
    # What the last count held beyond the messages: a template's own words, or a prompt that was not logged.
    unseen = fixed

    def unreported(stop: int) -> int:
        return unseen + local(context) - sum(local.size(entry.message) for entry in context.entries[stop:])

    def read() -> list[int | None]:
        now = gap(context, unreported)
        return [
            trigger.read(now, partial(whole, context)) if trigger.started(now) else None
            for trigger, whole in zip(triggers, wholes, strict=True)
        ]

    readings = None
    for event in events:
        if isinstance(event, Compaction):
            readings = readings or read()
            compactions.append(event)
        elif isinstance(event, Reply) and points:
            points[-1].usage = event.usage
            unseen = event.usage.prompt_tokens - local(context) if event.usage else unseen
        elif isinstance(event, Rewind):  # a what-if knows only the history that stays
            last = max((point.stop for point in points if point.stop <= event.length), default=event.length)
            for point in points:
                point.stop = min(point.stop, last)
        elif isinstance(event, Request):
            new = context.history[points[-1].stop :] if points else []
            prompted = any(message.role == "user" and not message.synthetic for message in new)
            size = event.tokens or fixed + local(context)
            points.append(Point(len(context.history), size, readings or read(), prompted, compactions))
            readings, compactions = None, []
            unseen = event.tokens - local(context) if event.tokens else unseen
        context.apply(event)
    return points, Point(len(context.history), fixed + local(context), readings or read(), True, compactions)
