"""The fold from events to what the model sees."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from miniagent.errors import MiniagentError
from miniagent.history.events import Added, Compaction, Event, Replacement, Reply, Request, Rewind, Setup
from miniagent.history.messages import Entry, Message, Usage


@dataclass
class Context:
    history: list[Message] = field(default_factory=list)
    """Every message, uncompacted. Only a rewind shortens it."""
    entries: list[Entry] = field(default_factory=list)
    """What the next request holds."""
    sent: int = 0
    """How many leading entries the server has already read, and so has in its cache."""
    usage: Usage | None = None
    """From the last reply, unless a compaction has followed it."""
    overflows: int = 0
    """How often the server has refused the history, as it now is, for its size."""

    @property
    def messages(self) -> list[Message]:
        return [entry.message for entry in self.entries]

    def append(self, message: Message) -> None:
        self.entries.append(Entry(message=message, source=len(self.history)))
        self.history.append(message)
        self.overflows = 0

    def replace(self, replacements: Sequence[Replacement]) -> None:
        self.entries = replaced(self.entries, replacements)
        self.sent = min([self.sent, *(replacement.start for replacement in replacements)])

    def apply(self, event: Event) -> None:
        if isinstance(event, Added):
            self.append(event.message)
        elif isinstance(event, Request):
            self.sent = len(self.entries)
        elif isinstance(event, Reply) and event.kept and event.message:
            self.append(event.message)
            self.usage = event.usage
        elif isinstance(event, Reply):
            self.overflows += event.outgrown
        elif isinstance(event, Compaction):
            self.replace(event.replacements)
            self.usage = None
        elif isinstance(event, Rewind):
            self.replace([event.replacement])
            self.history, self.usage = self.history[: event.length], None

    def draft(self) -> "Context":
        """A copy to try compactions on. It shares the history, so do not append to it."""
        return replace(self, entries=list(self.entries))


def replaced(entries: Sequence[Entry], replacements: Sequence[Replacement]) -> list[Entry]:
    result: list[Entry] = []
    position = 0
    for replacement in replacements:
        if not position <= replacement.start <= replacement.stop <= len(entries):
            raise MiniagentError("a compaction replaces messages that are not in the context")
        result += [*entries[position : replacement.start], *replacement.entries]
        position = replacement.stop
    return [*result, *entries[position:]]


def fold(events: Iterable[Event]) -> Context:
    context = Context()
    for event in events:
        context.apply(event)
    return context


@dataclass
class Turn:
    number: int
    setup: Setup
    entries: list[Entry]
    compactions: list[Compaction]  # those since the previous request
    request: Request
    reply: Reply | None = None

    @property
    def messages(self) -> list[Message]:
        return [entry.message for entry in self.entries]


def turns(events: Iterable[Event]) -> Iterator[Turn]:
    """Each request, numbered from 1, with what it held."""
    context, setup, turn = Context(), Setup(), None
    compactions: list[Compaction] = []
    for event in events:
        context.apply(event)
        if isinstance(event, Setup):
            setup = event
        elif isinstance(event, Compaction):
            compactions.append(event)
        elif isinstance(event, Reply) and turn:
            turn.reply = event
        elif isinstance(event, Request):
            if turn:
                yield turn
            turn = Turn(turn.number + 1 if turn else 1, setup, list(context.entries), compactions, event)
            compactions = []
    if turn:
        yield turn
