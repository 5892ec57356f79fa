"""Messages go as soon as a later one says that it stands for them, as that of a fresh attempt does."""

from miniagent.compaction.boundaries import CONTINUE, NO_REPLY
from miniagent.compaction.engine import Cut, Layer, Resources
from miniagent.history.events import Replacement
from miniagent.history.fold import Context


def _superseded(context: Context) -> list[int]:
    spans = [entry.message.supersedes for entry in context.entries if entry.message.supersedes]
    if not spans:
        return []
    start, stop = spans[-1]
    return [
        position
        for position, entry in enumerate(context.entries)
        if entry.source is not None and start <= entry.source < stop
    ]


def _drop(context: Context, resources: Resources) -> Cut:
    positions = _superseded(context)
    start, stop = positions[0], positions[-1] + 1
    roles = {context.entries[start - 1].message.role, context.entries[stop].message.role}
    between = (CONTINUE,) if roles == {"assistant"} else (NO_REPLY,) if roles == {"user"} else ()
    change = Replacement(start=start, stop=stop, entries=between)
    return Cut([change], "the last attempt, apart from its edits; the files are shown as they are now")


SUPERSEDED = Layer("attempt", lambda context, resources: bool(_superseded(context)), _drop, forceable=False)
