"""Planning a rebuild: which turns stay as they are, and how much room that leaves for the note."""

import math
from dataclasses import dataclass

from miniagent.compaction.boundaries import request_to_repeat, spoken_by_user, task_end
from miniagent.compaction.engine import Resources
from miniagent.compaction.steps.clip_messages import clip_to_fit, drop_images_to_fit, positions_of
from miniagent.compaction.steps.images import has_been_seen
from miniagent.compaction.steps.shed_reasoning import without_reasoning
from miniagent.history.fold import Context
from miniagent.history.messages import Entry, media_in

CEILING = 0.55  # of the budget: what a request may hold after a rebuild, with everything counted

# Shares of the room that the system prompt and the task leave.
HEAVY = 0.2  # kept turns above this lose their reasoning, and a reply above it goes to the note
LEAST_NOTE = 0.15  # what is left for the note however large the newest result
CUT_TO = 0.25  # for kept turns that cannot stay whole

PAST_THE_CEILING = 0.1  # of what is free, for the note when the task and the request leave it nothing
FRAME_TOKENS = 50  # around a note: its roles, and the messages that follow it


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

    def tokens_of(role: str) -> int:
        return sum(
            resources.counter.message(kept.entries[at].message) for at in positions_of(kept, role, start=task)
        )

    if kept_tokens() > room_tokens * HEAVY:
        signed = any(entry.message.native for entry in kept.entries)
        kept.entries = without_reasoning(kept.entries, resources, spare_newest=signed)
    last = context.entries[-1].message
    is_told_by_the_log = last.role == "tool" and not media_in(last) and tokens_of("tool") < note_tokens / 4
    if stop < len(context.entries) and is_told_by_the_log and tokens_of("assistant") > room_tokens * HEAVY:
        # A call that has been carried out is not needed whole, and the model must never see it edited.
        return plan_rebuild(context, resources, len(context.entries), note_tokens, user_tokens)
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
        # The calls alone do not fit. The log must do for them.
        return plan_rebuild(context, resources, len(context.entries), note_tokens, user_tokens)
    free_tokens = room_tokens - kept_tokens() - FRAME_TOKENS
    under_tokens = free_tokens - math.ceil(resources.budget * (1 - CEILING))
    # A result that the model has just asked for is not cut for the ceiling's sake, and nor is the least note.
    least_tokens = min(under_tokens + tokens_of("tool"), least_note_tokens)
    # Nor are the user's last short messages, while the rebuild still takes as much out of the request.
    excess_tokens = resources.size(context.messages) - resources.budget
    least_tokens = max(least_tokens, min(user_tokens + 3 * FRAME_TOKENS, under_tokens + excess_tokens))
    most_tokens = min(free_tokens, max(under_tokens, least_tokens, int(free_tokens * PAST_THE_CEILING)))
    return NotePlan(stop, shortened, kept.entries[task:], min(note_tokens, most_tokens), most_tokens)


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
    others = [at for at in positions_of(kept, "tool", "system", "user", start=task) if at not in users]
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
