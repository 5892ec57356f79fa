"""Needed facts: what a model, reading a history and the turns that followed, judged those turns to need.

needed_facts.jsonl holds positions and no text, so it is of use only with the histories that it was made
from. Each is known by a fingerprint, whatever its file is called.
"""

import hashlib
import json
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from miniagent.history.messages import Json, Message
from miniagent.lab.judge.needs import readable

KINDS = ("conclusion", "next", "change", "test", "command", "order", "source")


class Fact(NamedTuple):
    kind: str
    text: str


class LabelledRequest(NamedTuple):
    length: int  # of the history, without system prompts, at the labelled request
    held_out: bool  # never scored while a strategy was being tuned
    facts: list[Fact]


def fingerprint(history: Sequence[Message]) -> str:
    return hashlib.sha256("\0".join(map(readable, history)).encode()).hexdigest()[:16]


def spaced(text: str) -> str:
    """Facts are matched whatever the line breaks and indents."""
    return " ".join(text.split())


def boundary_of(history: Sequence[Message]) -> LabelledRequest | None:
    """The labelled boundary of a history, if it has one."""
    for label in _labels():
        length = label["boundary"]
        last_span = max(label["facts"], key=lambda span: span[3])
        # Most labels are ruled out by the shape of the history, which spares hashing it for each.
        if length >= len(history) or history[length].role != "assistant":
            continue
        if len(readable(history[last_span[1]])) < last_span[3]:
            continue
        if fingerprint(history[:length]) == label["fingerprint"]:
            facts = [
                Fact(kind, spaced(readable(history[index])[start:stop]))
                for kind, index, start, stop in label["facts"]
            ]
            return LabelledRequest(length, label["held_out"], facts)
    return None


@cache
def _labels() -> list[Json]:
    text = files(__package__).joinpath("needed_facts.jsonl").read_text("utf-8")
    return [json.loads(line) for line in text.splitlines()]
