"""Keeping the data folder from growing for ever. Traces, and what undo set aside, are never touched."""

import contextlib
import json
import os
import time
from pathlib import Path

from miniagent.paths import data_folder
from miniagent.workspace.files import remove
from miniagent.workspace.snapshots import entries, trees
from miniagent.workspace.snapshots.entries import FileKind
from miniagent.workspace.snapshots.store import Missing, Store
from miniagent.workspace.snapshots.survey import NOTES

DAY = 86_400  # seconds
KEPT_DAYS = 30
MAX_STORE_BYTES, KEPT_DAYS_WHEN_LARGE = 4 * 2**30, 2
USED = "used"  # a file in each store, written when a conversation starts and ends


def all_stores() -> Path:
    return data_folder() / "snapshots"


def task_copies() -> Path:
    return data_folder() / "work"


def prune_unused(workspace: Path) -> None:
    """Remove the stores and task copies that nothing has touched for long, but never the one in use."""
    oldest = time.time() - KEPT_DAYS * DAY
    for store in all_stores().glob("*/"):
        with contextlib.suppress(OSError):
            if not (store / USED).exists():  # of format 1: its time starts now
                (store / USED).touch()
            elif max(path.stat().st_mtime for path in store.iterdir()) < oldest:
                remove(store)
    for copy in task_copies().glob("*/"):
        with contextlib.suppress(OSError):
            if workspace.is_relative_to(copy.resolve()) or copy.stat().st_mtime >= oldest:
                continue
            if all(status.st_mtime < oldest for _, status in entries.walk(str(copy))):
                remove(copy)


def prune_snapshots(store: Store) -> None:
    """At most once a day, drop a store's old snapshots and all that only they held."""
    now = time.time()
    if not store.fact("created"):
        store.set_fact("created", now)
    if now - max(store.fact("checked"), store.fact("created")) < DAY:
        return
    size = sum(status.st_size for _, status in entries.walk(str(store.folder)) if status.st_nlink == 1)
    oldest = now - DAY * (KEPT_DAYS if size < MAX_STORE_BYTES else KEPT_DAYS_WHEN_LARGE)
    with store.transaction():
        store.set_fact("checked", now)
        store.sql("DELETE FROM steps WHERE time < ?", now - DAY)
        if store.sql("SELECT 1 FROM roots WHERE time < ?", oldest):
            store.sql("DELETE FROM roots WHERE time < ?", oldest)
            _sweep(store, _reachable(store))
            store.set_fact("swept", now)  # which tells other sessions to trust nothing that they remember
    store.sql("PRAGMA incremental_vacuum")
    if store.fact("created") < now - KEPT_DAYS * DAY:
        remove(store.format_1)


def _reachable(store: Store) -> set[str]:
    pending = [id for (id,) in store.sql("SELECT id FROM roots")]
    reached = set(pending)
    while pending:
        with contextlib.suppress(Missing):
            for name, entry in trees.read_rows(store, pending.pop()).items():
                if entry.kind in (FileKind.FOLDER, FileKind.SHARD) and entry.id not in reached:
                    pending.append(entry.id)
                elif name == NOTES:
                    with contextlib.suppress(
                        ValueError, AttributeError
                    ):  # deeper down, it is the user's file
                        reached.update(
                            id for _, _, id in json.loads(store.read(entry.id)).get("inside", {}).values()
                        )
                reached.add(entry.id)
    return reached


def _sweep(store: Store, reached: set[str]) -> None:
    for (id,) in store.sql("SELECT id FROM objects"):
        if id not in reached:
            store.sql("DELETE FROM objects WHERE id = ?", id)
    for path, id in store.sql("SELECT path, id FROM seen"):
        if id not in reached:
            store.sql("DELETE FROM seen WHERE path = ?", path)
    for name in entries.names_in(str(store.linked)):
        if name not in reached:
            os.unlink(store.linked / name)
