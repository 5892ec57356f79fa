"""The rules that the messages of every request keep."""

from collections.abc import Sequence
from itertools import pairwise

from miniagent.history.messages import Call, Message


def unanswered(messages: Sequence[Message]) -> list[Call]:
    """The last reply's calls that have no result yet."""
    answered = set()
    for message in reversed(messages):
        if message.role != "tool":
            return [call for call in message.calls if call.id not in answered]
        answered.add(message.call_id)
    return []


def paired(messages: Sequence[Message]) -> bool:
    """Whether every call is followed by its result, and every result follows its call."""
    waiting: list[str | None] = []
    for message in messages:
        if message.role != "tool":
            if waiting:
                return False
            waiting = [call.id for call in message.calls]
        elif message.call_id in waiting:
            waiting.remove(message.call_id)
        else:
            return False
    return not waiting


def well_ordered(messages: Sequence[Message]) -> bool:
    """What strict templates demand: a system message only first, then a user, never two users running."""
    roles = [message.role for message in messages]
    if roles[:1] == ["system"]:
        roles = roles[1:]
    return roles[:1] == ["user"] and "system" not in roles and ("user", "user") not in pairwise(roles)
