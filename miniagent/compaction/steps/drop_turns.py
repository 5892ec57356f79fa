"""Dropping the oldest whole turns, and no more of them than the budget demands."""

from bisect import bisect_left

from miniagent.compaction.boundaries import replace_with_note, turn_starts, turns_before
from miniagent.compaction.engine import Cut, Resources
from miniagent.history.events import Replacement
from miniagent.history.fold import Context, replaced
from miniagent.text.words import plural


def dropped(context: Context, stop: int) -> Replacement:
    turns = plural(turns_before(context, stop), "earlier turn")
    return replace_with_note(context, stop, f"[miniagent dropped {turns} to save room]")


def truncate(context: Context, resources: Resources) -> Cut | None:
    """Under the budget, which only /compact asks for, all but the last turn go."""
    if not (stops := turn_starts(context)[1:]):
        return None

    def fits(index: int) -> bool:
        entries = replaced(context.entries, [dropped(context, stops[index])])
        return resources.size([entry.message for entry in entries]) <= resources.budget

    chosen = len(stops) - 1
    if resources.size(context.messages) > resources.budget:
        chosen = bisect_left(range(chosen), True, key=fits)
    return Cut([dropped(context, stops[chosen])], f"the oldest {plural(chosen + 1, 'turn')}")
