"""Where to look for a history's conversation. It is only an index: the traces hold everything."""

import contextlib
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from miniagent.errors import MiniagentError
from miniagent.paths import data_folder, private_folder
from miniagent.proxy.recognise import Keys

MAX_ALIKE = 64  # conversations with the same replies that are compared with a history

_TABLES = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS requests
    (prefix BLOB PRIMARY KEY, trace TEXT, turn INTEGER, length INTEGER) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS ends
    (trace TEXT PRIMARY KEY, turn INTEGER, length INTEGER, replies BLOB, time REAL) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS ends_by_replies ON ends (replies, time);
"""


class Known(NamedTuple):
    """A request that was forwarded before."""

    trace: str
    turn: int
    length: int  # of its history, as recorded


class Index:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._path = private_folder(data_folder()) / "proxy.sqlite"
        self._path.touch(mode=0o600)
        with self._guarded():
            self._database = sqlite3.connect(self._path, isolation_level=None, check_same_thread=False)
            self._database.executescript(_TABLES)

    def remember(self, keys: Keys, known: Known) -> None:
        self._run("INSERT OR REPLACE INTO requests VALUES (?, ?, ?, ?)", keys.prefixes[-1], *known)
        self._run("INSERT OR REPLACE INTO ends VALUES (?, ?, ?, ?, ?)", *known, keys.replies[-1], time.time())

    def forget(self, trace: str) -> None:
        self._run("DELETE FROM ends WHERE trace = ?", trace)

    def longest(self, prefixes: Sequence[bytes]) -> tuple[Known | None, int]:
        """The request whose history is the longest of these prefixes, and how many messages that has."""
        for count in range(len(prefixes), 0, -1):
            rows = self._run("SELECT trace, turn, length FROM requests WHERE prefix = ?", prefixes[count - 1])
            if rows:
                return Known(*rows[0]), count
        return None, 0

    def is_end(self, known: Known) -> bool:
        """Whether it was the last request of its conversation."""
        return bool(self._run("SELECT 1 FROM ends WHERE trace = ? AND turn = ? AND length = ?", *known))

    def ending_with(self, replies: bytes) -> list[Known]:
        """The last request of each conversation that has had exactly these replies, the newest first."""
        query = "SELECT trace, turn, length FROM ends WHERE replies = ? ORDER BY time DESC LIMIT ?"
        return [Known(*row) for row in self._run(query, replies, MAX_ALIKE)]

    def _run(self, statement: str, *values: Any) -> list[Any]:
        with self._guarded():
            return self._database.execute(statement, values).fetchall()

    @contextlib.contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except sqlite3.Error as error:
            raise MiniagentError(
                f"cannot use {self._path}: {error}. It is only an index, and may be deleted"
            ) from None
