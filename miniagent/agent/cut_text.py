"""Pruning a conversation's cut text, and writing it again from the trace when the conversation goes on."""

import contextlib
import time
from collections.abc import Sequence

from miniagent.compaction.note import history_file
from miniagent.history.archive import Archive, all_archives
from miniagent.history.events import Added, Event
from miniagent.history.fold import Context
from miniagent.history.messages import as_text
from miniagent.workspace.snapshots.pruning import DAY, KEPT_DAYS

CLOSED = ".closed"  # a file in the archive of a conversation that is not open
# A long check's output and piped input are not in the trace, so their files stay.
IN_THE_TRACE = ("out-*.txt", "msg-*.txt", history_file.NAME)


def open_archive(archive: Archive, events: Sequence[Event]) -> None:
    """Make every pointer in a conversation true again."""
    (archive.folder / CLOSED).unlink(missing_ok=True)
    context, texts = Context(), {}
    for event in events:
        if isinstance(event, Added) and event.output:
            texts[f"out-{len(context.history)}.txt"] = event.output
        context.apply(event)
    shown = "\n".join(map(as_text, context.messages))
    for number, message in enumerate(context.history):
        if f"msg-{number}.txt" in shown:
            texts[f"msg-{number}.txt"] = as_text(message)
    for name, text in texts.items():
        if not (archive.folder / name).exists():
            archive.keep(name, text)
    if history_file.NAME in shown and not (archive.folder / history_file.NAME).exists():
        history_file.HistoryFile().save(context.history, archive)


def close_archive(archive: Archive) -> None:
    """Also prunes the archives that have long been closed."""
    if archive.folder.parent != all_archives():  # a study packs the folder that it gave
        return
    with contextlib.suppress(OSError):
        if any(archive.folder.iterdir()):
            (archive.folder / CLOSED).touch()
        else:
            archive.folder.rmdir()
    oldest = time.time() - KEPT_DAYS * DAY
    for marker in list(all_archives().glob(f"*/{CLOSED}")):
        with contextlib.suppress(OSError):  # such as a folder that is not empty
            if marker.stat().st_mtime < oldest:
                for path in [path for pattern in IN_THE_TRACE for path in marker.parent.glob(pattern)]:
                    path.unlink()
                marker.unlink()
                marker.parent.rmdir()
