"""Contents by their hash. Most are rows of one SQLite file, so that 30,000 files are one write."""

import contextlib
import io
import os
import shutil
import sqlite3
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from miniagent.errors import MiniagentError
from miniagent.paths import private_folder
from miniagent.workspace.files import draft_beside
from miniagent.workspace.snapshots.entries import object_id, sample_id

WAIT_SECONDS = 120  # for another session's snapshot

_TABLES = """
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
PRAGMA journal_size_limit = 4000000;
CREATE TABLE IF NOT EXISTS objects (id TEXT PRIMARY KEY, data BLOB);
CREATE TABLE IF NOT EXISTS roots (id TEXT PRIMARY KEY, time REAL);
CREATE TABLE IF NOT EXISTS seen (path BLOB PRIMARY KEY, signature TEXT, kind INT, mode INT, id TEXT);
CREATE TABLE IF NOT EXISTS steps (session TEXT, time REAL, before TEXT, after TEXT);
CREATE TABLE IF NOT EXISTS facts (name TEXT PRIMARY KEY, value REAL);
"""


class Missing(MiniagentError):
    """Part of a snapshot is no longer there."""


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.linked = folder / "linked"  # git's large packs, which never change
        self.format_1 = folder / "objects"  # loose git objects, only ever read
        self._file = folder / "store.db"
        self._connection: sqlite3.Connection | None = None
        self._inode = 0

    def reconnect(self) -> bool:
        """Make sure of a connection. Returns whether it is new, as it is when the folder was deleted."""
        if self._connection and self._file.exists() and self._file.stat().st_ino == self._inode:
            return False
        self.close()
        private_folder(self.folder)
        with self._explained():
            self._connection = sqlite3.connect(
                self._file, timeout=WAIT_SECONDS, isolation_level=None, check_same_thread=False
            )
            self._connection.executescript(_TABLES)
        self._inode = self._file.stat().st_ino
        return True

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def sql(self, statement: str, *values: Any) -> list[Any]:
        if not self._connection:
            self.reconnect()
        assert self._connection
        with self._explained():
            return self._connection.execute(statement, values).fetchall()

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        self.sql("BEGIN IMMEDIATE")
        try:
            yield
            self.sql("COMMIT")
        except BaseException:
            with contextlib.suppress(MiniagentError):  # a full disk has rolled it back already
                self.sql("ROLLBACK")
            raise

    def fact(self, name: str) -> float:
        rows = self.sql("SELECT value FROM facts WHERE name = ?", name)
        return float(rows[0][0]) if rows else 0.0

    def set_fact(self, name: str, value: float) -> None:
        self.sql("REPLACE INTO facts VALUES (?, ?)", name, value)

    def add(self, kind: str, data: bytes, *, compress: bool = True) -> str:
        id = object_id(kind, data)
        if not self.sql("SELECT 1 FROM objects WHERE id = ?", id):
            self.sql("INSERT INTO objects VALUES (?, ?)", id, zlib.compress(data, 1 if compress else 0))
        return id

    def link(self, path: str, size: int) -> str:
        """Keep a large file that is never changed in place, without copying it where that can be done.

        A hard link outlives the file's deletion, but not an overwrite in place.
        """
        id = sample_id(path, size)
        kept = private_folder(self.linked) / id
        if not kept.exists():
            draft = draft_beside(kept)
            try:
                try:
                    os.link(path, draft)
                except OSError:
                    shutil.copyfile(path, draft)
                draft.rename(kept)
            finally:
                draft.unlink(missing_ok=True)
        return id

    def read(self, id: str) -> bytes:
        with self.open(id) as file:
            return file.read()

    def open(self, id: str) -> BinaryIO:
        rows = self.sql("SELECT data FROM objects WHERE id = ?", id)
        if rows:
            return io.BytesIO(zlib.decompress(rows[0][0]))
        if id.isalnum():  # it may come from a stranger's trace
            with contextlib.suppress(FileNotFoundError):
                return (self.linked / id).open("rb")
            with contextlib.suppress(FileNotFoundError):
                loose = zlib.decompress((self.format_1 / id[:2] / id[2:]).read_bytes())
                return io.BytesIO(loose.partition(b"\0")[2])
        raise Missing(f"its snapshots are no longer in {self.folder}: they were deleted, or pruned as old")

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise MiniagentError(f"cannot use {self._file}: {error}") from None
