"""What the agent has really done since the user last spoke, to hold its answer against."""

from collections.abc import Iterable

from miniagent.history.events import Added, Event, Snapshot
from miniagent.history.messages import Message


class Tally:
    def __init__(self, history: Iterable[Message]) -> None:
        self.changed = False  # a file is known to have changed
        self.unasked = False  # a step needed approval, and there was nobody to ask
        # In the whole conversation. A command may change what no snapshot holds, such as git's history.
        self.could_be_true = False
        self._tree_before = ""
        for message in history:
            self._count(message)
        # A resumed job has no snapshots at hand, and may have been given --yes since.
        self.changed, self.unasked = self.could_be_true, False

    def apply(self, event: Event) -> None:
        if isinstance(event, Added):
            self._count(event.message)
        elif isinstance(event, Snapshot) and event.moment == "before":
            self._tree_before = event.tree
        elif isinstance(event, Snapshot) and event.moment == "after":
            self.changed = self.changed or event.tree != self._tree_before

    def _count(self, message: Message) -> None:
        if message.role == "user" and not message.synthetic and message.origin != "steer":
            self.changed = self.unasked = False
        if message.role != "tool" or message.origin == "briefing":
            return
        result = message.result
        if result is None or result.exit_code is not None or result.status == "timed_out":
            self.could_be_true = True
        elif result.wrote:
            self.changed = self.could_be_true = True
        elif result.status == "unasked":
            self.unasked = True
