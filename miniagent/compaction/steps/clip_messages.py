"""The last resort: clipping single messages that are too large, each with a pointer to its whole text."""

import json
from collections.abc import Callable, Sequence

from pydantic import Field

from miniagent.compaction.boundaries import task_end
from miniagent.compaction.engine import Cut, Layer, Resources, past
from miniagent.history.events import Replacement
from miniagent.history.fold import Context
from miniagent.history.messages import Call, Entry, Frozen, Message, arguments_of, as_text
from miniagent.text.shorten import clip
from miniagent.text.words import plural
from miniagent.wire import chat

SMALLEST = 200  # characters: a pointer and a failure line


class Clipping(Frozen):
    clip_chars: int | None = Field(None, ge=500)  # for agents whose tools do not clip their own output


def archive_original(context: Context, resources: Resources, entry: Entry) -> str:
    """The path of a file that holds the message from which `entry` was cut."""
    assert entry.source is not None
    return resources.archive.keep(f"msg-{entry.source}.txt", as_text(context.history[entry.source]))


def clipped(message: Message, limit: int, where: str) -> Message:
    """The message with its text, and each argument of its calls, cut to about `limit` characters."""
    calls = tuple(_clipped_call(call, limit, where) for call in message.calls)
    content = clip(message.content, limit, where)
    if message.raw is None:
        return message.model_copy(update={"content": content, "calls": calls})
    # Images and reasoning that is sent back take room too, and go with the rest.
    bulky = ("reasoning_content", "reasoning", "thinking")
    raw = {key: value for key, value in message.raw.items() if key not in bulky}
    if isinstance(parts := raw.get("content"), list) and any("text" not in part for part in parts):
        content += "\n[image cut]"
    plain = message.model_copy(update={"content": content, "calls": calls, "raw": None})
    fresh = chat.to_wire(plain)
    if calls == message.calls:
        fresh.pop("tool_calls", None)
    return plain.model_copy(update={"raw": raw | fresh})


def _clipped_call(call: Call, limit: int, where: str) -> Call:
    if len(call.arguments) <= limit:
        return call
    fields = {}
    for name, value in arguments_of(call).items():
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        fields[name] = value if len(text) <= limit else clip(text, limit, where)
    text = json.dumps(fields, ensure_ascii=False)
    if len(text) > 4 * limit:
        text = json.dumps({"input": clip(call.arguments, limit, where)}, ensure_ascii=False)
    return call.model_copy(update={"arguments": text})


def clip_to_fit(context: Context, resources: Resources, positions: Sequence[int], target: int) -> list[Entry]:
    """The entries, with the longest of those at `positions` cut to one length so that all fit `target`."""
    entries, size = list(context.entries), resources.size(context.messages)
    lengths = {position: len(as_text(entries[position].message)) for position in positions}
    limit = max(lengths.values(), default=0)
    paths: dict[int, str] = {}
    floor = SMALLEST + len(str(resources.archive.folder))
    while size > target and lengths:
        # Aim a little low, since tokens are not spread evenly through a text.
        own = sum(resources.counter.message(entries[position].message) for position in positions)
        share = max(0.0, 1 - (size - target) / max(1, own)) * 0.97
        now = [min(length, limit) for length in lengths.values()]
        limit = max(floor, _level(now, int(sum(now) * share)))
        for position, length in lengths.items():
            entry = context.entries[position]
            if length > limit or (limit == floor and entry.message.raw is not None):
                paths[position] = paths.get(position) or archive_original(context, resources, entry)
                message = clipped(entry.message, limit, paths[position])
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


def differences(old: Sequence[Entry], new: Sequence[Entry]) -> list[Replacement]:
    return [
        Replacement(start=position, stop=position + 1, entries=(after,))
        for position, (before, after) in enumerate(zip(old, new, strict=True))
        if before is not after and before != after
    ]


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


def last_resort(*, anything: bool) -> Layer:
    """Clips results; with `anything`, then replies, later user messages and, last of all, the task."""

    def step(context: Context, resources: Resources) -> Cut | None:
        draft, task = context.draft(), task_end(context)
        groups: list[Callable[[], list[int]]] = [lambda: positions_of(context, "tool", start=task)]
        if anything:
            groups = [
                lambda: positions_of(context, "tool", "assistant", "system", start=task),
                lambda: positions_of(context, "tool", "assistant", "system", "user", start=task),
                lambda: positions_of(context, "tool", "assistant", "system", "user"),
            ]
        for group in groups:
            draft.entries = clip_to_fit(context, resources, group(), resources.budget)
            if resources.size(draft.messages) <= resources.budget:
                break
        changes = differences(context.entries, draft.entries)
        return Cut(changes, f"the middle of {plural(len(changes), 'long message')}") if changes else None

    return Layer("clip", past(1), step, forceable=False)
