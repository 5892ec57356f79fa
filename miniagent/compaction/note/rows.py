"""The rows that a note is made of, and choosing as many as there is room for."""

from collections.abc import Iterable
from typing import NamedTuple

MOST_MISSES = 10  # rows that did not fit, after which the rest are not tried


class Row(NamedTuple):
    place: tuple[int, ...]  # a section shows its rows in this order
    text: str


def rough_tokens(text: str) -> float:
    """Cheap, and about proportional to the real count: indents cost little, and Chinese much."""
    return (len(" ".join(text.split()).encode()) + 4 * text.count("\n") + 4) / 3.2


def tokens_of(rows: Iterable[Row]) -> float:
    return sum(rough_tokens(row.text) for row in rows)


def fitting(rows: Iterable[Row], tokens: float) -> list[Row]:
    """The rows that fit, taken in the order given."""
    kept, misses = [], 0
    for row in rows:
        cost = rough_tokens(row.text)
        if cost <= tokens:
            kept.append(row)
            tokens -= cost
            continue
        misses += 1
        if misses > MOST_MISSES:
            break
    return kept
