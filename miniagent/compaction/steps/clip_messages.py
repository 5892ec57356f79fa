"""The last resort: clipping single messages that are too large, each with a pointer to its whole text."""

from collections.abc import Sequence

from pydantic import Field

from miniagent.compaction.boundaries import task_end
from miniagent.compaction.engine import Cut, Layer, Resources, differences, past
from miniagent.compaction.record.outcome import outcome_of
from miniagent.compaction.steps.images import has_been_seen, with_text, without_oldest_images
from miniagent.compaction.steps.shed_reasoning import without_reasoning
from miniagent.history.fold import Context
from miniagent.history.messages import Entry, Frozen, as_text, media_in
from miniagent.structure.outputs import cut_output
from miniagent.text.shorten import clip
from miniagent.text.words import for_shell, plural

SMALLEST = 200  # characters: a pointer and a failure line
SIGNED_SHARE = 0.1  # of the budget: less signed reasoning is worth more than the text that it would save


class Clipping(Frozen):
    clip_chars: int | None = Field(None, ge=500)  # for agents whose tools do not clip their own output


def archive_original(context: Context, resources: Resources, entry: Entry) -> str:
    """The path, quoted for a shell, of a file that holds the message from which `entry` was cut."""
    assert entry.source is not None
    return for_shell(
        resources.archive.keep(f"msg-{entry.source}.txt", as_text(context.history[entry.source]))
    )


def cut_result(context: Context, resources: Resources, entry: Entry, limit: int, text: str = "") -> str:
    """An entry's text, or a cleaner form of it, in at most `limit` characters of whole units."""
    assert entry.source is not None
    text, where = text or entry.message.content, archive_original(context, resources, entry)
    message = context.history[entry.source]
    earlier = (call for at in reversed(range(entry.source)) for call in context.history[at].calls)
    call = next((call for call in earlier if call.id == message.call_id), None) if message.call_id else None
    if call is None:
        return clip(text, limit, where)
    outcome = outcome_of(call, message)
    source = outcome.only_reads[0].path if outcome.only_reads else ""
    return cut_output(text, limit, where, source=source, is_search=outcome.only_searches)


def clip_to_fit(context: Context, resources: Resources, positions: Sequence[int], target: int) -> list[Entry]:
    """The entries, with the longest of those at `positions` cut to one length so that all fit `target`."""
    entries, size = list(context.entries), resources.size(context.messages)
    lengths = {position: len(entries[position].message.content) for position in positions}
    limit = max(lengths.values(), default=0)
    floor = SMALLEST + len(str(resources.archive.folder))
    while size > target and lengths:
        # Aim a little low, since tokens are not spread evenly through a text.
        own = sum(resources.counter.message(entries[position].message) for position in positions)
        share = max(0.0, 1 - (size - target) / max(1, own)) * 0.97
        now = [min(length, limit) for length in lengths.values()]
        limit = max(floor, _level(now, int(sum(now) * share)))
        for position, length in lengths.items():
            entry = context.entries[position]
            if length > limit:
                message = with_text(entry.message, cut_result(context, resources, entry, limit))
                entries[position] = Entry(message=message, source=entry.source)
        size = resources.size([entry.message for entry in entries])
        if limit == floor:
            break
    return entries


def _level(lengths: Sequence[int], total: int) -> int:
    """The greatest cap under which the lengths sum to at most `total`."""
    for done, length in enumerate(sorted(lengths)):
        if length * (len(lengths) - done) > total:
            return total // (len(lengths) - done)
        total -= length
    return max(lengths) - 1


def positions_of(context: Context, *roles: str, start: int = 0) -> list[int]:
    """Positions of the history's messages in these roles. A stray result counts as a result."""
    return [
        position
        for position, entry in enumerate(context.entries[start:], start)
        if entry.source is not None
        and entry.message.role != "system"
        and context.history[entry.source].role in roles
    ]


def _task_too_long(context: Context, resources: Resources) -> bool:
    messages, task = context.messages, task_end(context)
    return (
        resources.size(messages) > resources.budget
        and resources.size(messages[:task]) > resources.budget - 100
    )


def _clip_task(context: Context, resources: Resources) -> Cut | None:
    """A task that cannot fit gets half of the room, so that the work has the other half."""
    task = Context(context.history, context.entries[: task_end(context)])
    positions = positions_of(task, "user")
    fixed = resources.size(task.messages) - sum(
        resources.counter.message(task.entries[p].message) for p in positions
    )
    changes = differences(
        task.entries, clip_to_fit(task, resources, positions, (fixed + resources.budget) // 2)
    )
    return Cut(changes, "the middle of the task") if changes else None


LONG_TASK = Layer("clip", _task_too_long, _clip_task, forceable=False)


def drop_images_to_fit(
    context: Context, resources: Resources, positions: Sequence[int], target: int
) -> list[Entry]:
    """The entries less as many of the images at `positions` as `target` demands, the oldest first."""
    entries = list(context.entries)
    for position in positions:
        entry = context.entries[position]
        for count in range(1, len(media_in(entry.message)) + 1):
            if resources.size([kept.message for kept in entries]) <= target:
                return entries
            entries[position] = Entry(
                message=without_oldest_images(entry.message, count), source=entry.source
            )
    return entries


def fit_by_clipping(context: Context, resources: Resources, *, anything: bool) -> list[Entry]:
    """The entries within the budget, if they can be. What matters least is cut first.

    That is reasoning, images that the model has seen, and the middle of results. With `anything`, the
    user's later messages and the task follow. An image that was never sent goes only when all else fails.
    A reply is never cut, since the model would see itself write the marks, and might copy them.
    """
    draft, task = context.draft(), task_end(context)
    signed = sum(resources.counter.text(message.reasoning) for message in draft.messages if message.native)
    spare = 0 < signed <= resources.budget * SIGNED_SHARE
    draft.entries = without_reasoning(draft.entries, resources, spare_newest=spare)
    pictured = [position for position, entry in enumerate(draft.entries) if media_in(entry.message)]
    seen = [position for position in pictured if position >= task and has_been_seen(draft, position)]
    draft.entries = drop_images_to_fit(draft, resources, seen, resources.budget)
    groups = [positions_of(draft, "tool", start=task)]
    if anything:
        groups = [
            positions_of(draft, "tool", "system", start=task),
            positions_of(draft, "tool", "system", "user", start=task),
            positions_of(draft, "tool", "system", "user"),
        ]
    shortest = draft.draft()
    for group in groups:
        shortest.entries = clip_to_fit(draft, resources, group, resources.budget)
        if resources.size(shortest.messages) <= resources.budget:
            return shortest.entries
    return drop_images_to_fit(shortest, resources, pictured, resources.budget)


def last_resort(*, anything: bool) -> Layer:
    def step(context: Context, resources: Resources) -> Cut | None:
        changes = differences(context.entries, fit_by_clipping(context, resources, anything=anything))
        return Cut(changes, f"part of {plural(len(changes), 'long message')}") if changes else None

    return Layer("clip", past(1), step, forceable=False)
