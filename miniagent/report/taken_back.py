"""Which calls' changes no longer stand, by a trace's snapshots: a take-back or an undo put the files back."""

from collections.abc import Iterable

from miniagent.history.events import Added, Event, Request, Rewind, Snapshot
from miniagent.history.fold import Context


def taken_back(events: Iterable[Event]) -> dict[int, int]:
    """From the history index of each such call's result, to the turn after which its changes went."""
    context, turn = Context(), 0
    standing: tuple[int, ...] = ()  # the results whose changes do
    stood_at: dict[str, tuple[int, ...]] = {}  # by tree
    before_reply = standing
    gone: dict[int, int] = {}
    before = Snapshot(tree="", moment="before")
    changed_to = ""  # the tree that a step has made since the last message

    def go_back(to: tuple[int, ...]) -> tuple[int, ...]:
        gone.update((at, turn) for at in set(standing) - set(to))
        return to

    for event in events:
        if isinstance(event, Request):
            turn += 1
            before_reply, changed_to = standing, ""
        elif isinstance(event, Snapshot) and event.moment == "before":
            before = event
            if event.tree and not changed_to:
                stood_at[event.tree] = standing
        elif isinstance(event, Snapshot) and event.moment in ("undo", "redo"):
            standing = go_back(stood_at.get(event.tree, standing))
        elif isinstance(event, Snapshot) and event.tree != before.tree and not before.by_check:
            changed_to = event.tree
        elif isinstance(event, Added) and event.message.role == "tool" and changed_to:
            standing += (len(context.history),)
            stood_at[changed_to], changed_to = standing, ""
        elif isinstance(event, Added) and event.message.origin == "taken_back":
            # Format 2 does not say how far back it went, and it only ever took back the last reply.
            standing, changed_to = go_back(stood_at.get(event.back_to, before_reply)), ""
        elif isinstance(event, Rewind):  # later messages will take the same indexes
            standing = _below(event.length, standing)
            gone = {at: gone[at] for at in _below(event.length, gone)}
            stood_at = {tree: _below(event.length, stood) for tree, stood in stood_at.items()}
        context.apply(event)
    return {at: when for at, when in gone.items() if at not in standing}


def _below(length: int, indexes: Iterable[int]) -> tuple[int, ...]:
    return tuple(at for at in indexes if at < length)
