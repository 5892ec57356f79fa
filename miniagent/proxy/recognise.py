"""Telling that a client's history goes on from a recorded one, although the client has retouched it.

A message that has been answered stays as the model saw it, so that the server's cache holds, when the
client has only moved its clock, or taken a reminder off it, or put one on it. What was put on goes to the
model with the newest message. Any other change is an edit, and makes another conversation.
"""

import hashlib
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from miniagent.history.messages import Message, media_in
from miniagent.wire.pieces import REMINDER_END, REMINDER_START

MAX_CLOCK_LINES = 4  # if more lines differ, their times are data, as in a log
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_CLOCK = re.compile(
    rf"""\b(?:
        \d{{4}}[-/.]\d\d?[-/.]\d\d?T? | \d\d?[-/.]\d\d?[-/.]\d{{4}}
      | (?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?\b
      | {_MONTH}\ {{1,2}}\d\d?(?:st|nd|rd|th)?\b(?:,?\ \d{{4}})?
      | \d\d?(?:st|nd|rd|th)?\ {_MONTH}(?:\ \d{{4}})?
      | 1\d{{9}}(?:\d{{3}}){{0,3}}(?:\.\d+)?\b  # since 1970
      | (?:time|date|clock|now|timestamp)(?:\ is)?[\s:=>"']{{1,3}}\d[\d:./T-]*(?:\ ?[ap]m\b)?
    ) | \d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?:\ ?[ap]m\b)?""",
    re.IGNORECASE | re.VERBOSE,
)


class Keys(NamedTuple):
    """The hashes by which a history is looked up."""

    prefixes: list[bytes]  # of its first message, its first two, and so on
    replies: list[bytes]  # of none of its replies, of the first, of the first two, and so on


class Continuation(NamedTuple):
    new: list[Message]  # what the recorded history lacks
    added: Sequence[str] = ()  # text that the client has put on messages that were already sent
    distance: int = 0  # how much was retouched: the least wins


def keys_of(wire: str, messages: Sequence[Message]) -> Keys:
    whole, replies = hashlib.sha256(wire.encode()), hashlib.sha256(wire.encode())
    keys = Keys([], [replies.digest()[:16]])
    for message in messages:
        data = _identity(message).encode()
        data = b"%d:%s" % (len(data), data)
        whole.update(data)
        keys.prefixes.append(whole.digest()[:16])
        if message.role == "assistant":
            replies.update(data)
            keys.replies.append(replies.digest()[:16])
    return keys


def _identity(message: Message) -> str:
    """Reasoning is left out, since clients stop sending it back."""
    fields = [message.role, message.call_id or "", message.content, *map(str, media_in(message))]
    for call in message.calls:
        fields += [call.id, call.name, call.arguments]
    return "\0".join(fields)


def continuation(recorded: Sequence[Message], history: Sequence[Message]) -> Continuation | None:
    """None when it is another conversation. `history` is known to begin with the same replies."""
    old_turns, turns = _between_replies(recorded), _between_replies(history)
    added: list[str] = []
    distance = 0
    for number, (old, new) in enumerate(zip(old_turns, turns, strict=False)):
        was, now = recorded[old], history[new]
        if number == len(turns) - 1:
            # Nothing has answered these, so they are the request itself and must be as they were.
            if list(map(_identity, now[: len(was)])) != list(map(_identity, was)):
                return None
            following = new.start + len(was)
            break
        if (change := _retouched(was, now, opening=number == 0)) is None:
            return None
        later = recorded[old.start :]
        added += [text for text in change[0] if not any(text in message.content for message in later)]
        distance += change[1]
        following = new.stop
    new_messages = list(history[following:])
    if added and (not new_messages or new_messages[-1].role == "assistant"):
        return None
    return Continuation(new_messages, added, distance)


def _between_replies(messages: Sequence[Message]) -> list[slice]:
    """The stretch before each reply, and the one after the last."""
    replies = [position for position, message in enumerate(messages) if message.role == "assistant"]
    starts = [0, *(position + 1 for position in replies)]
    return [slice(start, stop) for start, stop in zip(starts, [*replies, len(messages)], strict=True)]


def _retouched(
    was: Sequence[Message], now: Sequence[Message], *, opening: bool
) -> tuple[list[str], int] | None:
    """The text that was added, and the size of the change. Whole messages may be reminders too."""
    added: list[str] = []
    distance, position = 0, 0
    for message in now:
        changes = ((at, _change(was[at], message, opening=opening)) for at in range(position, len(was)))
        at, change = next(((at, change) for at, change in changes if change), (0, None))
        if change is None:
            core, reminders = _without_reminders(_text(message))
            if core or not reminders or message.role == "tool" or media_in(message):
                return None
            added += reminders
            continue
        skipped = was[position:at]
        if any(_without_reminders(gone.content)[0] for gone in skipped):
            return None  # an untagged reminder comes last, so this was a part of the conversation
        added += change[0]
        distance, position = distance + change[1], at + 1
    gone_at_end = was[position:]
    if (was and not position) or any(gone.role == "tool" for gone in gone_at_end):
        return None
    return added, distance + sum(len(gone.content) for gone in gone_at_end)


def _change(was: Message, now: Message, *, opening: bool) -> tuple[list[str], int] | None:
    if (was.role, was.call_id) != (now.role, now.call_id):
        return None
    media = media_in(was)
    if any(part not in media for part in media_in(now)):
        return None
    if was.content == now.content:
        return [], 0
    old, new = _text(was), _text(now)
    distance = 1 + abs(len(old) - len(new))
    old, old_reminders = _without_reminders(old)
    new, reminders = _without_reminders(new)
    opening = opening and _changed_lines(old, new) <= MAX_CLOCK_LINES
    if opening:
        known = set(map(_stopped, old_reminders))
        reminders = [text for text in reminders if _stopped(text) not in known]
        if _stopped(old) == _stopped(new):
            return reminders, 1 + len(reminders)
    if "".join(old.split()) == "".join(new.split()):  # blocks were joined into a string
        return reminders, distance
    if opening and _surplus(_stopped(old), _stopped(new), seams=" \n<"):
        return reminders, distance
    if _surplus(old, new, seams=" \n<"):
        return reminders, distance
    # A system prompt that has grown is a new one, and belongs at the start.
    if was.role != "system" and (extra := _surplus(new, old, seams="\n")):
        return [extra, *reminders], distance
    return None


def _changed_lines(old: str, new: str) -> int:
    return len(set(new.split("\n")) - set(old.split("\n")))


def _surplus(longer: str, shorter: str, *, seams: str) -> str:
    """What one text has before or after the other, if one of `seams` sets it apart."""
    if not shorter or len(longer) <= len(shorter):
        return ""
    if longer.startswith(shorter) and longer[len(shorter)] in seams:
        return longer[len(shorter) :].strip()
    if longer.endswith(shorter) and longer[-len(shorter) - 1] == "\n":
        return longer[: -len(shorter)].strip()
    return ""


def _text(message: Message) -> str:
    """Chat joins a message's parts with nothing, which would hide where a reminder begins."""
    parts = message.raw.get("content") if message.raw else None
    if not isinstance(parts, list):
        return message.content
    return "\n".join(part["text"] for part in parts if part.get("text"))


def _without_reminders(text: str) -> tuple[str, list[str]]:
    core, *tagged = text.split(REMINDER_START)
    kept, reminders = [core], []
    for piece in tagged:
        inside, closed, after = piece.partition(REMINDER_END)
        if closed:
            reminders.append(f"{REMINDER_START}{inside}{REMINDER_END}")
        kept.append(after if closed else REMINDER_START + piece)
    return "".join(kept).strip(), reminders


def _stopped(text: str) -> str:
    """The text with its clocks stopped."""
    return "\n".join(map(_stopped_line, text.split("\n")))


@lru_cache(maxsize=4096)
def _stopped_line(line: str) -> str:
    """Only a line or two of a long prompt change between requests, so the rest are searched once."""
    return _CLOCK.sub("\0", line)
