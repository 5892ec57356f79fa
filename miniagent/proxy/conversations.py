"""Recognising a conversation by its prefix: in memory, after a restart, or after its client edited it."""

import contextlib
import hashlib
import json
import sqlite3
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from miniagent.errors import MiniagentError
from miniagent.history.archive import Archive
from miniagent.history.events import Event, Request, Setup
from miniagent.paths import data_folder, private_folder
from miniagent.session.session import Session
from miniagent.tokens.counter import Ruler
from miniagent.trace.catalog import own_traces, trace_name
from miniagent.trace.store import Writer, new_header, read_trace

# Beyond these, the conversations used longest ago are closed. Their traces bring them back.
MAX_OPEN, MAX_OPEN_BYTES = 64, 64 * 2**20


@dataclass
class Conversation:
    session: Session
    writer: Writer
    archive: str
    size: int = 0  # bytes in its last request


class Known(NamedTuple):
    """A request that was forwarded before."""

    trace: str
    turn: int
    length: int  # of its history

    def is_end_of(self, conversation: Conversation | None) -> bool:
        session = conversation.session if conversation else None
        return session is not None and (session.turn, len(session.context.history)) == (
            self.turn,
            self.length,
        )


def prefixes(messages: Sequence[Any]) -> list[bytes]:
    """A hash for each prefix of the history."""
    running, found = hashlib.sha256(), []
    for message in messages:
        running.update(json.dumps(message, sort_keys=True).encode())
        found.append(running.digest()[:16])
    return found


class Conversations:
    """A conversation is with one request at a time: from `take` until `give_back` or `drop`."""

    def __init__(self, rulers: Callable[[Setup], Ruler]) -> None:
        self._rulers = rulers
        self._idle: OrderedDict[str, Conversation] = OrderedDict()
        self._lock = threading.Lock()
        self._path = private_folder(data_folder()) / "proxy.sqlite"
        self._path.touch(mode=0o600)
        with self._index_errors():
            self._index = sqlite3.connect(self._path, isolation_level=None, check_same_thread=False)
            self._index.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; CREATE TABLE IF NOT EXISTS requests "
                "(prefix BLOB PRIMARY KEY, trace TEXT, turn INTEGER, length INTEGER) WITHOUT ROWID"
            )

    def take(self, hashes: Sequence[bytes]) -> Conversation:
        """The conversation whose history is the longest known prefix of this one."""
        if (known := self._longest(hashes)) is None:
            return self._begin()
        earlier = self._longest(hashes[:-1]) if known.length == len(hashes) else None
        with self._lock:
            # A second run of one conversation goes on by itself, or it would branch at every turn.
            if earlier and earlier.is_end_of(self._idle.get(earlier.trace)):
                known = earlier
            found = self._idle.pop(known.trace, None)
        if found := found or self._reopen(known):
            if known.is_end_of(found):
                return found
            self.give_back(found)
        # It has gone on another way, or is busy. A copy from that turn keeps the server's cache valid.
        with contextlib.suppress(MiniagentError):  # the user may have deleted the trace
            events = read_trace(own_traces() / known.trace).events
            requests = [at for at, event in enumerate(events) if isinstance(event, Request)]
            if len(requests) >= known.turn:
                stop = requests[known.turn - 1] + 1
                stop += [event.type for event in events[stop : stop + 1]] == ["reply"]
                return self._begin(events[1:stop], branch_of=known.trace, turn=known.turn)
        return self._begin()

    def remember(self, conversation: Conversation, prefix: bytes) -> None:
        session = conversation.session
        row = (prefix, conversation.writer.path.name, session.turn, len(session.context.history))
        with self._lock, self._index_errors():
            self._index.execute("INSERT OR REPLACE INTO requests VALUES (?, ?, ?, ?)", row)

    def give_back(self, conversation: Conversation) -> None:
        with self._lock:
            self._idle[conversation.writer.path.name] = conversation
            while (
                len(self._idle) > MAX_OPEN or sum(kept.size for kept in self._idle.values()) > MAX_OPEN_BYTES
            ):
                self._idle.popitem(last=False)[1].writer.close()

    def drop(self, conversation: Conversation) -> None:
        conversation.writer.close()
        if not conversation.session.turn:  # its only request was refused
            conversation.writer.path.unlink(missing_ok=True)

    def _longest(self, hashes: Sequence[bytes]) -> Known | None:
        with self._lock, self._index_errors():
            query = "SELECT trace, turn, length FROM requests WHERE prefix = ?"
            rows = (self._index.execute(query, (prefix,)).fetchone() for prefix in reversed(hashes))
            row = next(filter(None, rows), None)
            if row and row[0] in self._idle and not (own_traces() / row[0]).exists():
                self._idle.pop(row[0]).writer.close()
            return Known(*row) if row else None

    def _reopen(self, known: Known) -> Conversation | None:
        try:
            writer, trace = Writer.reopen(own_traces() / known.trace)
        except MiniagentError:  # held by another request, or gone
            return None
        session = Session(writer, self._rulers)
        session.load(trace.events)
        return Conversation(session, writer, trace.setup.archive, trace.size)

    def _begin(self, events: Sequence[Event] = (), **notes: Any) -> Conversation:
        path: Path = own_traces() / trace_name("proxy", 4)
        writer = Writer.create(path, [new_header("proxy", notes=notes), *events])
        session = Session(writer, self._rulers)
        session.load(events)
        return Conversation(
            session, writer, str(Archive().folder)
        )  # its own, or two branches would share names

    @contextlib.contextmanager
    def _index_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise MiniagentError(
                f"cannot use {self._path}: {error}. It is only an index, and may be deleted"
            ) from None
