"""Planning a rebuild: which turns stay as they are, and how much room that leaves for the note."""

from dataclasses import dataclass

from miniagent.compaction.boundaries import request_to_repeat, spoken_by_user, task_end
from miniagent.compaction.engine import Resources
from miniagent.compaction.steps.clip_messages import (
    archive_original,
    clip_to_fit,
    drop_images_to_fit,
    positions_of,
    with_clipped_calls,
)
from miniagent.compaction.steps.images import has_been_seen
from miniagent.compaction.steps.shed_reasoning import without_reasoning
from miniagent.history.fold import Context
from miniagent.history.messages import Entry

# Shares of the room that the system prompt and the task leave.
FULL = 0.9  # what a rebuild may fill
USUALLY_FULL = 0.75  # and what it fills when nothing of the user's makes the note larger
HEAVY = 0.3  # kept turns above this lose their reasoning and the bulk of their calls
LEAST_NOTE = 0.1  # what is left for the note however large the newest result
CUT_TO = 0.25  # for kept turns that cannot stay whole

FRAME_TOKENS = 100  # around a note: its title, its roles, and the messages that follow it
CALL_CHARS = 600  # of each argument, in a heavy turn


@dataclass
class NotePlan:
    stop: int  # the entries from the task up to here give way to the note
    shortened: Context  # the context with what stays cut down, if it had to be
    kept: list[Entry]  # what follows the note
    usual_tokens: int  # for the note
    most_tokens: int


def plan_rebuild(
    context: Context, resources: Resources, stop: int, note_tokens: int, user_tokens: int
) -> NotePlan:
    """`user_tokens` is what the user's earlier words will need in the note."""
    task = task_end(context)
    fixed_tokens = resources.size(context.messages[:task])
    room_tokens = resources.budget - fixed_tokens
    request = request_to_repeat(context, stop)
    staying = [
        position for position, entry in enumerate(context.entries) if position >= stop or entry is request
    ]
    kept = Context(context.history, [*context.entries[:task], *(context.entries[at] for at in staying)])
    kept.entries = without_reasoning(kept.entries, resources, spare_newest=True)
    least_note_tokens = FRAME_TOKENS + int(room_tokens * LEAST_NOTE) + min(user_tokens, room_tokens // 4)

    def kept_tokens() -> int:
        return resources.size(kept.messages) - fixed_tokens

    if kept_tokens() > room_tokens * HEAVY:
        kept.entries = _lightened(kept, resources, task)
    thinking_tokens = sum(resources.counter.text(message.reasoning) for message in kept.messages)
    if kept_tokens() > room_tokens - least_note_tokens and thinking_tokens > room_tokens * HEAVY:
        # Even signed reasoning gives way when it would crowd out the result that it asked for.
        kept.entries = without_reasoning(kept.entries, resources, spare_newest=False)
    if kept_tokens() > room_tokens - least_note_tokens:
        kept.entries = _cut_down(kept, resources, task, room_tokens, least_note_tokens)
    shortened = context.draft()
    for position, entry in zip(staying, kept.entries[task:], strict=True):
        shortened.entries[position] = entry
    if kept_tokens() > room_tokens - FRAME_TOKENS and stop < len(context.entries):
        # So many calls came at once that even their pointers do not fit. The log must do for them.
        return plan_rebuild(context, resources, len(context.entries), note_tokens, user_tokens)
    free_tokens = room_tokens - kept_tokens() - FRAME_TOKENS
    most_tokens = max(free_tokens - int(room_tokens * (1 - FULL)), min(free_tokens, note_tokens // 2))
    usual_tokens = max(free_tokens - int(room_tokens * (1 - USUALLY_FULL)), most_tokens * 3 // 4)
    return NotePlan(stop, shortened, kept.entries[task:], min(note_tokens, usual_tokens), most_tokens)


def _lightened(kept: Context, resources: Resources, task: int) -> list[Entry]:
    """The model has no need of the whole text of its own calls, which have been carried out."""
    signed = any(entry.message.native for entry in kept.entries)
    entries = without_reasoning(kept.entries, resources, spare_newest=signed)
    for position in positions_of(kept, "assistant", start=task):
        entry = entries[position]
        if any(len(call.arguments) > 2 * CALL_CHARS for call in entry.message.calls):
            message = with_clipped_calls(entry.message, CALL_CHARS, archive_original(kept, resources, entry))
            entries[position] = Entry(message=message, source=entry.source)
    return entries


def _cut_down(
    kept: Context, resources: Resources, task: int, room_tokens: int, note_tokens: int
) -> list[Entry]:
    """Older things are cut first. The newest results are cut only if they alone leave no room for a note."""
    limit = resources.budget - note_tokens
    draft = kept.draft()
    seen = [position for position in range(task, len(kept.entries)) if has_been_seen(kept, position)]
    draft.entries = drop_images_to_fit(draft, resources, seen, limit)
    newest = [position for position in positions_of(kept, "tool", start=task) if position not in seen]
    users = [
        position for position in range(task, len(kept.entries)) if spoken_by_user(kept.entries[position])
    ]
    others = [
        at for at in positions_of(kept, "tool", "assistant", "system", "user", start=task) if at not in users
    ]
    lighter = clip_to_fit(draft, resources, [at for at in others if at not in newest], limit)
    if resources.size([entry.message for entry in lighter]) <= limit:
        return lighter
    users_tokens = sum(resources.counter.message(kept.entries[position].message) for position in users)
    fixed_tokens = resources.budget - room_tokens
    if users_tokens > room_tokens - 3 * FRAME_TOKENS:
        return clip_to_fit(draft, resources, [*others, *users], fixed_tokens + room_tokens // 2)
    target = fixed_tokens + users_tokens + int((room_tokens - users_tokens) * CUT_TO)
    draft.entries = clip_to_fit(draft, resources, others, target)
    return drop_images_to_fit(
        draft, resources, range(task, len(kept.entries)), resources.budget - FRAME_TOKENS
    )
