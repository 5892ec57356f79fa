"""Scoring a strategy on the facts that were labelled as needed at one turn of a history."""

from collections.abc import Sequence
from typing import NamedTuple

from miniagent.compaction.engine import Policy, Resources
from miniagent.history.messages import Json, Message
from miniagent.history.rules import paired
from miniagent.lab.judge.labels import KINDS, LabelledRequest, spaced
from miniagent.lab.judge.needs import readable
from miniagent.lab.simulate import Fed, feed

MOMENTS = ("chance", "worst")


class FactVerdict(NamedTuple):
    moment: str
    held_out: bool
    kind: str
    text: str
    kept: bool


def cuts_old_turns(fed: Fed) -> bool:
    return any(compaction.layer not in ("arrival", "tidy", "attempt") for compaction in fed.compactions)


def judge(fed: Fed, boundary: LabelledRequest, moment: str, budget: int) -> list[FactVerdict]:
    """A request that could not be sent shows nothing."""
    messages = fed.context.messages
    sendable = fed.tokens is not None and fed.tokens <= budget and paired(messages)
    text = spaced("\n".join(map(readable, messages))) if sendable else ""
    return [
        FactVerdict(moment, boundary.held_out, fact.kind, fact.text, fact.text in text)
        for fact in boundary.facts
    ]


def at_worst_moment(
    history: Sequence[Message],
    earlier_stops: Sequence[int],
    boundary: LabelledRequest,
    policy: Policy,
    resources: Resources,
) -> list[FactVerdict]:
    """The strategy's last compaction is put off until the labelled turn, which so comes straight after it.

    `earlier_stops` are the history's lengths at the turns before that compaction.
    """
    *_, last = feed(history, [*earlier_stops, boundary.length], policy, resources)
    return judge(last, boundary, "worst", resources.budget)


def summary(verdicts: Sequence[FactVerdict]) -> Json | None:
    """The share of facts kept, by subset, moment and kind. None when no history was labelled."""
    if not verdicts:
        return None
    subsets = {
        "all": verdicts,
        "tuning": [verdict for verdict in verdicts if not verdict.held_out],
        "held_out": [verdict for verdict in verdicts if verdict.held_out],
    }
    return {
        name: {moment: _shares([one for one in chosen if one.moment == moment]) for moment in MOMENTS}
        for name, chosen in subsets.items()
    }


def _shares(verdicts: Sequence[FactVerdict]) -> Json:
    row: Json = {"n": len(verdicts), "facts": _share(verdicts)}
    return row | {kind: _share([verdict for verdict in verdicts if verdict.kind == kind]) for kind in KINDS}


def _share(verdicts: Sequence[FactVerdict]) -> float | None:
    return len([verdict for verdict in verdicts if verdict.kept]) / len(verdicts) if verdicts else None
