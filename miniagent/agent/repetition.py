"""Noticing a model that goes round in circles."""

import re
from collections import defaultdict
from collections.abc import Sequence

from miniagent.history.events import Added, Event, Snapshot
from miniagent.history.fold import Context
from miniagent.history.messages import Call, Message, Result

# What differs between two runs of one command: timings, clock times, addresses and archive names.
_NOISE = re.compile(
    r"\d+(?:\.\d+)? ?(?:ms|s|secs?|seconds)\b|\d\d:\d\d:\d\d(?:[,.]\d+)?|0x[0-9a-f]+|(?:out|check)-\d+\.txt"
)


def without_noise(output: str) -> str:
    return _NOISE.sub("", output)


class Repetition:
    def __init__(self) -> None:
        self._seen: dict[tuple[str, str, int], list[int]] = defaultdict(list)
        self._trees: set[str] = set()
        self._last: tuple[str, str, int] | None = None
        self._running = 0  # how often the last call was made in a row, whatever it changed

    def apply(self, event: Event) -> None:
        """New words from the user, or a workspace not seen before, make every call worth making again."""
        spoke = isinstance(event, Added) and event.message.role == "user" and not event.message.synthetic
        if spoke:
            self._last = None
        if spoke or (isinstance(event, Snapshot) and self._trees and event.tree not in self._trees):
            self._seen.clear()
        if isinstance(event, Snapshot):
            self._trees.add(event.tree)

    def count(self, call: Call, context: Context) -> int:
        """How often this call has given the newest result, among the results the model still sees."""
        result = context.history[-1].content
        key = (call.name, call.arguments, hash(without_noise(result[:8000])))
        self._running = self._running + 1 if key == self._last else 1
        self._last, places = key, self._seen[key]
        places.append(len(context.history) - 1)
        visible = {
            entry.source
            for entry in context.entries
            if entry.source in places and (call.name != "read_file" or entry.message.content == result)
        }
        return max(len(visible), self._running)


def repeats_in(calls: Sequence[Call]) -> set[int]:
    """Positions of the calls that one reply makes again, with nothing new in between."""
    seen: set[tuple[str, str]] = set()
    since_something_new: set[tuple[str, str]] = set()
    repeated = set()
    for position, call in enumerate(calls):
        key = (call.name, call.arguments)
        if key in since_something_new:
            repeated.add(position)
        elif key not in seen:
            since_something_new.clear()
        seen.add(key)
        since_something_new.add(key)
    return repeated


def not_run(call: Call, why: str) -> Added:
    content = f"Not run: {why}."
    return Added(
        message=Message(role="tool", call_id=call.id, content=content, result=Result(status="refused"))
    )
