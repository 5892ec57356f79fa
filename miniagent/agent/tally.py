"""What the agent has really done since the user last spoke, to hold its answer against."""

from collections.abc import Iterable

from miniagent.history.events import Added, Event, Reply, Snapshot
from miniagent.history.messages import Message


class Tally:
    def __init__(self, history: Iterable[Message]) -> None:
        self.changed = False  # in this job
        self.changing_steps = 0
        self.edit_refused = False
        self.unasked = False  # a step needed approval, and there was nobody to ask
        self.ever_changed = False  # in the conversation, git's own state included
        self._edits: set[str | None] = set()  # the ids of the last reply's edits
        self._before: Snapshot | None = None
        for message in history:
            self._count(message)
            # Earlier snapshots are not at hand, so any earlier command may have changed something.
            if message.role == "tool" and (message.result is None or message.result.exit_code is not None):
                self.changed = self.ever_changed = True
        self.unasked = False  # a resumed job may have been given --yes since

    def apply(self, event: Event) -> None:
        if isinstance(event, Snapshot):
            self._compare(event)
        elif isinstance(event, Added | Reply) and event.message:
            self._count(event.message)

    def _compare(self, snapshot: Snapshot) -> None:
        if snapshot.moment == "before":
            self._before = snapshot
        elif snapshot.moment == "after" and self._before:
            # A tree that could not be stored is "", and says nothing against the model.
            if snapshot.tree != self._before.tree or not snapshot.tree:
                self.changing_steps += 1
                self.changed = self.ever_changed = True
            elif snapshot.git != self._before.git:
                self.ever_changed = True

    def _count(self, message: Message) -> None:
        result = message.result
        if message.role == "user" and not message.synthetic and message.origin != "steer":
            self.changed = self.edit_refused = self.unasked = False
        elif message.calls:
            self._edits = {call.id for call in message.calls if call.name == "edit_file"}
        elif result and result.wrote:
            self.changed = self.ever_changed = True
        elif result and result.status == "unasked":
            self.unasked = True
        elif result and result.status == "refused" and message.call_id in self._edits:
            self.edit_refused = True
