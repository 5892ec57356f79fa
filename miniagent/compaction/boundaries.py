"""Where a context may be cut, what in it is the user's, and the note that stands for what went."""

import re
from collections.abc import Sequence
from operator import attrgetter, countOf

from miniagent.history.events import Replacement
from miniagent.history.fold import Context
from miniagent.history.messages import Entry, Message, media_in

CONTINUE = Entry(
    message=Message(role="user", content="[miniagent] Go on with the task.", synthetic=True, origin="filler")
)
# It keeps the roles in turn. A request leaves it out where its format allows.
NO_REPLY = Entry(message=Message(role="assistant", content="[no reply]", synthetic=True, origin="filler"))

_ADDED_BLOCK = re.compile(r"<(system-reminder|environment_context)>.*?(?:</\1>|\Z)", re.DOTALL)


def opening_length(history: Sequence[Message]) -> int:
    """How many messages the system prompt and the task take. Leading user messages are all the task."""
    asked = False
    for position, message in enumerate(history):
        greeting = not asked and not message.calls and position < 2
        if message.role == "tool" or (message.role == "assistant" and not greeting):
            return position
        asked = asked or message.role == "user"
    return len(history)


def task_end(context: Context) -> int:
    """How many leading entries hold the system prompt and the task."""
    limit, end = opening_length(context.history), 0
    for position, entry in enumerate(context.entries):
        if entry.source is not None and entry.source >= limit:
            break
        if entry.source is not None or entry.message.role == "system":
            end = position + 1
    # A history with no task was given a first user message when it was tidied.
    users = (position + 1 for position, entry in enumerate(context.entries) if entry.message.role == "user")
    return max(end, next(users, 0))


def turn_starts(context: Context) -> list[int]:
    """Where each turn after the task begins: a reply, with the user message before it and its results."""
    entries = context.entries
    starts: list[int] = []
    for position in range(task_end(context), len(entries)):
        entry, before = entries[position], entries[position - 1]
        answers = before.message.role == "user" and bool(starts)
        if entry.source is not None and entry.message.role != "tool" and not answers:
            starts.append(position)
    return starts


def recent(context: Context, turns: int) -> int | None:
    """Where the last `turns` turns begin, or None when no turn is older."""
    starts = [*turn_starts(context), len(context.entries)]
    return starts[-turns - 1] if len(starts) > turns + 1 else None


def own_words(message: Message) -> str:
    """A user message's text, less the blocks that other agents add to it."""
    if message.role != "user" or message.synthetic:
        return ""
    if "<" not in message.content:
        return message.content
    return _ADDED_BLOCK.sub("", message.content).strip()


def spoken_by_user(entry: Entry) -> bool:
    message = entry.message
    if message.role != "user" or message.synthetic or entry.source is None:
        return False
    return bool(own_words(message)) or bool(media_in(message))


def request_to_repeat(context: Context, stop: int) -> Entry | None:
    """The user's current request, when it is not the task and is among the entries before `stop`."""
    for position in reversed(range(task_end(context), len(context.entries))):
        if spoken_by_user(context.entries[position]):
            return context.entries[position] if position < stop else None
    return None


def replace_with_note(context: Context, stop: int, text: str) -> Replacement:
    """Put `text` in place of everything between the task and `stop`, keeping the roles in turn.

    The user's current request is never replaced: it follows the note, as the last thing that they say.
    """
    entries = [Entry(message=Message(role="assistant", content=text, synthetic=True, origin="note"))]
    user_follows = stop < len(context.entries) and context.entries[stop].message.role == "user"
    request = request_to_repeat(context, stop)
    if request:
        entries += [request, NO_REPLY] if user_follows else [request]
    elif not user_follows:
        entries.append(CONTINUE)
    return Replacement(start=task_end(context), stop=stop, entries=tuple(entries))


def first_source(context: Context, start: int) -> int:
    """The history index at which the entries from `start` on begin."""
    sources = (entry.source for entry in context.entries[start:] if entry.source is not None)
    return next(sources, len(context.history))


def first_reply(context: Context, start: int) -> int:
    """The history index of the first reply among the entries from `start` on."""
    for entry in context.entries[start:]:
        if entry.source is not None and entry.message.role == "assistant":
            return entry.source
    return len(context.history)


def turns_before(context: Context, stop: int) -> int:
    """How many of the history's replies come before the entry at `stop`."""
    return countOf(map(attrgetter("role"), context.history[: first_reply(context, stop)]), "assistant")
