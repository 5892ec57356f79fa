"""Noticing a model that goes round in circles."""

import re
from collections import defaultdict

from miniagent.history.events import Added, Event, Snapshot
from miniagent.history.fold import Context
from miniagent.history.messages import Call

WARN_AT, STOP_AT = 3, 6
WARNING = (
    "You have made the same call {} times with the same result. Do something else, or give your final answer."
)

# What differs between two runs of one command: timings, clock times, addresses and archive names.
_NOISE = re.compile(r"\d+\.\d+|\d\d:\d\d:\d\d(?:,\d+)?|\d+ ?ms\b|0x[0-9a-f]+|out-\d+\.txt")


class Repetition:
    def __init__(self) -> None:
        self._seen: dict[tuple[str, str, int], list[int]] = defaultdict(list)
        self._trees: set[str] = set()

    def apply(self, event: Event) -> None:
        """New words from the user, or a workspace not seen before, make every call worth making again."""
        spoke = isinstance(event, Added) and event.message.role == "user" and not event.message.synthetic
        if spoke or (isinstance(event, Snapshot) and self._trees and event.tree not in self._trees):
            self._seen.clear()
        if isinstance(event, Snapshot):
            self._trees.add(event.tree)

    def count(self, call: Call, context: Context) -> int:
        """How often this call has given the newest result, among the results the model still sees."""
        result = context.history[-1].content
        places = self._seen[call.name, call.arguments, hash(_NOISE.sub("", result[:8000]))]
        places.append(len(context.history) - 1)
        visible = {
            entry.source
            for entry in context.entries
            if entry.source in places and (call.name != "read_file" or entry.message.content == result)
        }
        return len(visible)
