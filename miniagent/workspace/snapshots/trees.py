"""Folders' listings, stored in the form of git's trees, and comparing two of them."""

import os
import re
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping

from miniagent.workspace.snapshots.entries import ABSENT, FileKind, TreeEntry
from miniagent.workspace.snapshots.store import Store

MAX_UNSHARDED = 1000  # entries. A larger folder is stored in parts, so that a change rewrites only one
SHARDS = 128

Pair = tuple[TreeEntry, TreeEntry]  # before and after

_ROW = re.compile(rb"([0-7]+) ([^\0]+)\0(.{20})", re.DOTALL)
_KIND_BITS = 0o170000


class Listing:
    """One folder's entries, which remembers what it has stored."""

    def __init__(self) -> None:
        self.entries: dict[str, TreeEntry] = {}
        self._id = ""
        self._shard_names: dict[int, set[str]] = defaultdict(set)
        self._shard_ids: dict[int, str] = {}

    def put(self, name: str, entry: TreeEntry) -> None:
        if self.entries.get(name, ABSENT) == entry:
            return
        if entry == ABSENT:
            del self.entries[name]
        else:
            self.entries[name] = entry
        self._id = ""
        if self._shard_names:
            self._place(name)

    def save(self, store: Store) -> str:
        if not self._id:
            is_small = len(self.entries) <= MAX_UNSHARDED
            self._id = write_tree(store, self.entries if is_small else self._shards(store))
        return self._id

    def _place(self, name: str) -> None:
        shard = shard_of(name)
        self._shard_ids.pop(shard, None)
        if name in self.entries:
            self._shard_names[shard].add(name)
        else:
            self._shard_names[shard].discard(name)

    def _shards(self, store: Store) -> dict[str, TreeEntry]:
        if not self._shard_names:
            for name in self.entries:
                self._place(name)
        shards = {}
        for shard, names in self._shard_names.items():
            if names:
                if shard not in self._shard_ids:
                    self._shard_ids[shard] = write_tree(store, {name: self.entries[name] for name in names})
                shards[str(shard)] = TreeEntry(FileKind.SHARD, 0, self._shard_ids[shard])
        return shards


def shard_of(name: str) -> int:
    return zlib.crc32(os.fsencode(name)) % SHARDS


def write_tree(store: Store, entries: Mapping[str, TreeEntry]) -> str:
    rows = []
    for name, entry in entries.items():
        raw = os.fsencode(name)
        order = raw + b"/" if entry.kind == FileKind.FOLDER else raw
        rows.append((order, b"%o %b\0%b" % (entry.kind | entry.mode, raw, bytes.fromhex(entry.id))))
    return store.add("tree", b"".join(row for _, row in sorted(rows)))


def read_rows(store: Store, id: str) -> dict[str, TreeEntry]:
    """A tree as it is stored, where a row may be a shard."""
    rows = {}
    for bits, name, raw_id in _ROW.findall(store.read(id)):
        mode = int(bits, 8)
        rows[os.fsdecode(name)] = TreeEntry(FileKind(mode & _KIND_BITS), mode & ~_KIND_BITS, raw_id.hex())
    return rows


def read_tree(store: Store, folder: TreeEntry) -> dict[str, TreeEntry]:
    """Empty for what is no stored folder."""
    return _unsharded(store, read_rows(store, folder.id)) if folder.kind == FileKind.FOLDER else {}


def entry_at(store: Store, top: TreeEntry, path: str) -> TreeEntry:
    """The entry at the path, or that of the unstored folder which holds it."""
    entry = top
    for name in path.split("/"):
        if entry.kind == FileKind.UNSTORED_FOLDER:
            break
        entry = read_tree(store, entry).get(name, ABSENT)
    return entry


def compare(store: Store, before: TreeEntry, after: TreeEntry, path: str = "") -> Iterator[tuple[str, Pair]]:
    """Each path that differs. A stored folder counts only when it comes, goes or changes its mode."""
    pending = [(path, before, after)]
    while pending:
        path, before, after = pending.pop()
        if before == after:
            continue
        if path and _itself(before) != _itself(after):
            yield path, (_itself(before), _itself(after))
        old, new = (
            read_rows(store, side.id) if side.kind == FileKind.FOLDER else {} for side in (before, after)
        )
        same = {name for name, entry in old.items() if new.get(name) == entry}
        old, new = (
            _unsharded(store, {name: rows[name] for name in rows.keys() - same}) for rows in (old, new)
        )
        for name in old.keys() | new.keys():
            pending.append((f"{path}/{name}" if path else name, old.get(name, ABSENT), new.get(name, ABSENT)))


def _itself(entry: TreeEntry) -> TreeEntry:
    return entry._replace(id="") if entry.kind == FileKind.FOLDER else entry


def _unsharded(store: Store, rows: dict[str, TreeEntry]) -> dict[str, TreeEntry]:
    entries: dict[str, TreeEntry] = {}
    for name, entry in rows.items():
        entries |= read_rows(store, entry.id) if entry.kind == FileKind.SHARD else {name: entry}
    return entries
