"""Old reasoning is the first thing to go, where the profile sends it back to the model."""

from collections.abc import Sequence

from miniagent.compaction.engine import Cut, Due, Layer, Resources, differences
from miniagent.history.fold import Context
from miniagent.history.messages import Entry, Message
from miniagent.text.words import plural

_FIELDS = ("reasoning_content", "reasoning", "thinking")  # in which other agents send it back


def sends_reasoning(message: Message, resources: Resources) -> bool:
    if message.raw is not None:
        return any(message.raw.get(name) for name in _FIELDS)
    return bool(message.reasoning and resources.counter.profile.reasoning_field)


def without_reasoning(entries: Sequence[Entry], resources: Resources, *, spare_newest: bool) -> list[Entry]:
    """`spare_newest` leaves the last reply its reasoning, from which the model carries on.

    It also spares replies in another wire format, whose servers refuse a call without its signed reasoning.
    """
    entries = list(entries)
    replies = [position for position, entry in enumerate(entries) if entry.message.role == "assistant"]
    for position in replies[:-1] if spare_newest else replies:
        message = entries[position].message
        if sends_reasoning(message, resources) and not (spare_newest and message.native):
            raw = message.raw and {key: value for key, value in message.raw.items() if key not in _FIELDS}
            bare = message.model_copy(update={"reasoning": "", "raw": raw})
            entries[position] = Entry(message=bare, source=entries[position].source)
    return entries


def shed_reasoning(due: Due, *, down_to: float | None = None) -> Layer:
    """With `down_to`, a share of the budget, it acts only when that is reached with nothing else cut."""

    def has_work(context: Context, resources: Resources) -> bool:
        sent_back = any(sends_reasoning(entry.message, resources) for entry in context.entries)
        return sent_back and due(context, resources)

    def step(context: Context, resources: Resources) -> Cut | None:
        entries = without_reasoning(context.entries, resources, spare_newest=True)
        changes = differences(context.entries, entries)
        if not changes:
            return None
        if down_to and resources.size([entry.message for entry in entries]) > down_to * resources.budget:
            return None
        return Cut(changes, f"the reasoning of {plural(len(changes), 'old turn')}")

    return Layer("reasoning", has_work, step, forceable=down_to is None)
