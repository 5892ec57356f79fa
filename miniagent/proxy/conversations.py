"""Finding a history's conversation: in memory, after a restart, or after its client edited it."""

import contextlib
import threading
from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from miniagent.errors import MiniagentError
from miniagent.history.archive import Archive
from miniagent.history.events import Event, Reply, Request, Setup
from miniagent.history.fold import fold
from miniagent.history.messages import Message
from miniagent.proxy.budget import Sizes
from miniagent.proxy.index import Index, Known
from miniagent.proxy.recognise import Continuation, Keys, continuation
from miniagent.session.session import Session
from miniagent.tokens.counter import Ruler
from miniagent.trace.catalog import own_traces, trace_name
from miniagent.trace.store import Writer, new_header, read_trace

# Beyond these, the conversations used longest ago are closed. Their traces bring them back.
MAX_OPEN, MAX_OPEN_BYTES = 64, 64 * 2**20
MAX_READ = 2  # closed traces that are read to see whether one request continues them


@dataclass
class ClientConversation:
    session: Session
    writer: Writer
    archive: str
    size: int = 0  # bytes in its last request
    sizes: Sizes | None = None
    sized_for: object = None  # they are worked out anew when this changes
    failed: bool = False  # its last request got no whole reply
    refused: object = None  # the last request's history as it came, if the server called that request bad

    @property
    def end(self) -> Known:
        return Known(self.writer.path.name, self.session.turn, len(self.session.context.history))


class Match(NamedTuple):
    known: Known
    rest: Continuation


class Conversations:
    """A conversation is with one request at a time: from `take` until `give_back`, `drop` or `discard`."""

    def __init__(self, rulers: Callable[[Setup], Ruler]) -> None:
        self.rulers = rulers
        self._idle: OrderedDict[str, ClientConversation] = OrderedDict()
        self._lock = threading.Lock()
        self._index = Index()

    def take(self, keys: Keys, history: list[Message]) -> tuple[ClientConversation, Continuation]:
        """The conversation that the history continues, or a new one, and what it lacks."""
        if match := self._match(keys, history):
            known = match.known
            self._close_if_deleted(known.trace)
            with self._lock:
                found = self._idle.pop(known.trace, None)
            if found := found or self._reopen(known):
                if found.end == known:
                    return found, match.rest
                self.give_back(found)
            # It has gone on another way, or is busy. A copy from that turn keeps the server's cache valid.
            if events := _events_until(known):
                return self.begin(events, branch_of=known.trace, turn=known.turn), match.rest
        return self.begin(), Continuation(history)

    def copy(self, keys: Keys, history: list[Message]) -> tuple[Session, Continuation]:
        """As `take`, but a session that stores nothing."""
        session, match = Session(None, self.rulers), self._match(keys, history)
        if match and (events := _events_until(match.known)):
            session.load(events)
            return session, match.rest
        return session, Continuation(history)

    def begin(self, events: Sequence[Event] = (), **notes: Any) -> ClientConversation:
        path = own_traces() / trace_name("proxy", 4)
        writer = Writer.create(path, [new_header("proxy", notes=notes), *events])
        session = Session(writer, self.rulers)
        session.load(events)
        # A branch has an archive of its own, or both would write the same names.
        return ClientConversation(session, writer, str(Archive().folder))

    def remember(self, conversation: ClientConversation, keys: Keys) -> None:
        self._index.remember(keys, conversation.end)

    def give_back(self, conversation: ClientConversation) -> None:
        with self._lock:
            self._idle[conversation.writer.path.name] = conversation
            while len(self._idle) > MAX_OPEN or self._idle_bytes() > MAX_OPEN_BYTES:
                _, oldest = self._idle.popitem(last=False)
                oldest.writer.close()

    def drop(self, conversation: ClientConversation) -> None:
        if conversation.session.turn:
            conversation.writer.close()
        else:  # its only request was refused
            self.discard(conversation)

    def discard(self, conversation: ClientConversation) -> None:
        conversation.writer.close()
        conversation.writer.path.unlink(missing_ok=True)
        self._index.forget(conversation.writer.path.name)

    def _idle_bytes(self) -> int:
        return sum(conversation.size for conversation in self._idle.values())

    def _match(self, keys: Keys, history: list[Message]) -> Match | None:
        known, count = self._index.longest(keys.prefixes)
        if known and count == len(history):
            # A second run of one conversation goes on by itself, or it would branch at every turn.
            earlier, earlier_count = self._index.longest(keys.prefixes[:-1])
            if earlier and self._open_at(earlier):
                known, count = earlier, earlier_count
        exact = Match(known, Continuation(history[count:])) if known else None
        if known and self._index.is_end(known):
            return exact
        # A history that was retouched may have come further than its longest exact prefix.
        answered = sum(message.role == "assistant" for message in history[:count])
        for replies in reversed(keys.replies[answered:]):
            ends = self._index.ending_with(replies)
            if replies == keys.replies[-1]:
                # With no reply since, any difference makes a new question, unless the last one failed.
                ends = [end for end in ends if self._has_failed(end) and len(keys.replies) > 1]
            if match := self._nearest(ends, history):
                return match
        return exact

    def _has_failed(self, known: Known) -> bool:
        conversation = self._open_at(known)
        return conversation is not None and conversation.failed

    def _nearest(self, ends: list[Known], history: list[Message]) -> Match | None:
        matches, reads_left = [], MAX_READ
        for known in ends:
            if conversation := self._open_at(known):
                recorded = conversation.session.context.history[: known.length]
            elif reads_left:
                reads_left -= 1
                recorded = fold(_events_until(known)).history
            else:
                continue
            if recorded and (rest := continuation(recorded, history)):
                matches.append(Match(known, rest))
        return min(matches, key=lambda match: match.rest.distance, default=None)

    def _open_at(self, known: Known) -> ClientConversation | None:
        """The idle conversation whose last request this was."""
        with self._lock:
            conversation = self._idle.get(known.trace)
            return conversation if conversation and conversation.end == known else None

    def _close_if_deleted(self, trace: str) -> None:
        with self._lock:
            if trace in self._idle and not (own_traces() / trace).exists():
                self._idle.pop(trace).writer.close()

    def _reopen(self, known: Known) -> ClientConversation | None:
        try:
            writer, trace = Writer.reopen(own_traces() / known.trace)
        except MiniagentError:  # held by another request, or gone
            return None
        session = Session(writer, self.rulers)
        session.load(trace.events)
        return ClientConversation(session, writer, trace.setup.archive, trace.size)


def _events_until(known: Known) -> list[Event]:
    """A trace's events after its header, up to this request's reply. There are none if it is gone."""
    with contextlib.suppress(MiniagentError):
        events = read_trace(own_traces() / known.trace).events
        requests = [position for position, event in enumerate(events) if isinstance(event, Request)]
        if len(requests) >= known.turn:
            stop = requests[known.turn - 1] + 1
            answered = stop < len(events) and isinstance(events[stop], Reply)
            return events[1 : stop + 1 if answered else stop]
    return []
