"""Compact-Bench's Recurring-Detail Retention, and its mechanical baseline."""

from collections.abc import Collection, Sequence

from miniagent.history.messages import Message
from miniagent.lab.judge.needs import readable
from miniagent.lab.judge.patterns import Detail, details

FEWEST_PAIRS = 3
FEWEST_LATER, MOST_LATER = 3, 8  # requests after the boundary
ANCHOR_CHARACTERS, ANCHOR_VALUES = 400_000, 40


def text_of(messages: Sequence[Message]) -> str:
    return "\n".join(map(readable, messages))


def anchor_index(history: Sequence[Message]) -> str:
    """A summary written by no model: the first 40 values of each type in the first 400,000 characters."""
    values: dict[str, list[str]] = {}
    for kind, value in dict.fromkeys(details(text_of(history)[:ANCHOR_CHARACTERS])):
        values.setdefault(kind, []).append(value)
    return "\n".join(f"{kind}: {', '.join(found[:ANCHOR_VALUES])}" for kind, found in values.items())


def held(reference: Collection[Detail], summary: str) -> float:
    return sum(value in summary for _, value in reference) / len(reference)


def recurring(history: Sequence[Message], compacted: Sequence[Message]) -> float | None:
    """The share of the history's recurring details in a request; None when there are too few.

    A detail recurs when the next requests hold it too. Uncompacted, they resend the whole history,
    so the intersection is every detail of the history.
    """
    reference = set(details(text_of(history)))
    return held(reference, text_of(compacted)) if len(reference) >= FEWEST_PAIRS else None


def boundary(first: int, turns: int) -> int | None:
    """The turn to score: the last with 8 requests from it on, or else `first` when it has 3."""
    turn = max(first, turns - MOST_LATER + 1)
    return turn if turns - turn + 1 >= FEWEST_LATER else None
