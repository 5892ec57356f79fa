"""Evidence kept and prefill paid, with no model. docs/measures.md defines each column."""

from collections import Counter as Tally
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from statistics import fmean
from typing import Any, Literal

from miniagent.compaction.engine import Policy, Resources, Summariser
from miniagent.compaction.registry import make_policy
from miniagent.history.messages import Json, Message
from miniagent.history.rules import paired
from miniagent.lab import needed, recurring
from miniagent.lab.judge.labels import LabelledRequest, boundary_of
from miniagent.lab.judge.needs import Needs
from miniagent.lab.simulate import ARCHIVE, Cache, Fed, FlatCounter, feed

EVIDENCE = ("task", "user", "edit", "failure", "files", "details")
COLUMNS = ("sendable", *EVIDENCE, "recurring", "prefill")
POOLED = ("sendable", "edit", "failure")
TURNS = 150
# The strategies that know this setting rely on an agent's tools to clip their output.
TUNING = {"clip_chars": 8000}


@dataclass
class Score:
    """One strategy on one history."""

    history: str
    kept: dict[str, float] = field(default_factory=dict)
    wanted: dict[str, int] = field(default_factory=dict)
    events: Tally[str] = field(default_factory=Tally)
    misses: list[Json] = field(default_factory=list)
    verdicts: list[needed.FactVerdict] = field(default_factory=list)  # on the labelled facts

    def add(self, measure: str, kept: float, wanted: int = 1) -> None:
        self.kept[measure] = self.kept.get(measure, 0) + kept
        self.wanted[measure] = self.wanted.get(measure, 0) + wanted


def first_turns(history: Iterable[Message], turns: int | None) -> list[Message]:
    """Without system prompts, which differ between agents and which most logs lack."""
    messages = [message for message in history if message.role != "system"]
    replies = [index for index, message in enumerate(messages) if message.role == "assistant"]
    return messages[: replies[turns]] if turns and turns < len(replies) else messages


@dataclass
class Retention:
    """Give it histories with `add`, then ask for the `report`."""

    strategies: Sequence[str]
    budget: int
    counter: FlatCounter
    tuning: Mapping[str, Any] = field(default_factory=dict)
    turns: int | None = TURNS
    list_misses: Sequence[str] = ()  # of these measures
    summarise: Summariser | None = None
    build: Callable[[str, Mapping[str, Any]], Policy] = make_policy
    part: Literal["all", "tuning", "held-out"] = "all"

    def __post_init__(self) -> None:
        self.resources = Resources(self.budget, self.counter, ARCHIVE, self.summarise)
        self.policies = {name: self.build(name, {**TUNING, **self.tuning}) for name in self.strategies}
        self.scores: dict[str, list[Score]] = {name: [] for name in self.strategies}
        self.anchors: list[tuple[float, int]] = []
        self.histories = self.outgrown = self._unlabelled = 0

    def _is_held_out(self, history: Sequence[Message]) -> bool:
        """A labelled history's label says so. Of the others it is every third, in the order given."""
        if labelled := boundary_of(history):
            return labelled.held_out
        self._unlabelled += 1
        return self._unlabelled % 3 == 0

    def add(self, name: str, history: Iterable[Message]) -> None:
        history = first_turns(history, None)
        if self.part != "all" and self._is_held_out(history) != (self.part == "held-out"):
            return
        facts = Needs(first_turns(history, self.turns))
        sizes = [0, *accumulate(self.counter.count([message]) for message in facts.history)]
        over = [turn for turn, index in enumerate(facts.replies, 1) if sizes[index] > self.budget]
        self.histories += 1
        if not over:
            return
        self.outgrown += 1
        boundary = recurring.boundary(over[0], over[-1])
        before = facts.replies[boundary - 1] if boundary else 0
        reference = {detail for found in facts.details[:before] for detail in found}
        if len(reference) >= recurring.FEWEST_PAIRS:
            index = recurring.anchor_index(facts.history[:before])
            self.anchors.append((recurring.held(reference, index), self.counter.text(index)))
        else:
            boundary = None
        for strategy, policy in self.policies.items():
            score = Score(name)
            fresh = self.build(strategy, policy.tuning)
            shown = self._run(score, facts, fresh, over[0], boundary, sizes[facts.replies[-1]])
            if boundary:
                score.add("recurring", recurring.held(reference, shown))
            self.scores[strategy].append(score)

    def _run(
        self, score: Score, facts: Needs, policy: Policy, first: int, boundary: int | None, whole: int
    ) -> str:
        """Score every turn, and return the text of the request at the boundary."""
        caches = {
            "prefill": Cache(self.counter),
            "prefill_untrimmed": Cache(self.counter, trimmable=False),
            "prefill_without_summaries": Cache(self.counter),
        }
        labelled, at_boundary, last_cut = boundary_of(facts.history), "", 0
        for fed in feed(facts.history, facts.replies, policy, self.resources):
            messages = fed.context.messages
            for prompt in fed.summaries:
                caches["prefill"].send(prompt)
                caches["prefill_untrimmed"].send(prompt)
            if not fed.refusal:
                for cache in caches.values():
                    cache.send(messages)
            if needed.cuts_old_turns(fed):
                last_cut = fed.turn
                score.add("left_full", fed.tokens or self.budget, self.budget)
            if labelled and fed.turn >= first and len(fed.context.history) == labelled.length:
                self._score_labels(score, facts, fed, labelled, policy, last_cut or fed.turn)
            score.events.update(compactions=len(fed.compactions), summaries=len(fed.summaries))
            if fed.turn < first:
                continue
            fault = fed.refusal or self._fault(messages)
            text = "" if fault else facts.read(messages)
            at_boundary = text if fed.turn == boundary else at_boundary
            score.add("sendable", not fault)
            if fault and "sendable" in self.list_misses:
                score.misses.append({"turn": fed.turn, "measure": "sendable", "about": fault, "missing": []})
            for need in facts.needs[fed.turn - 1]:
                if need.measure == "task" and self.counter.text(need.texts[0]) > self.budget / 3:
                    continue
                missing = [wanted for wanted in need.texts if wanted not in text]
                score.add(need.measure, not missing)
                if missing and need.measure in self.list_misses:
                    score.misses.append(
                        {"turn": fed.turn, "measure": need.measure, "about": need.about, "missing": missing}
                        | {"of": len(need.texts), "last_seen": need.seen, "sendable": not fault}
                    )
        for name, cache in caches.items():
            score.add(name, cache.read, whole)
        return at_boundary

    def _score_labels(
        self, score: Score, facts: Needs, fed: Fed, labelled: LabelledRequest, policy: Policy, last_cut: int
    ) -> None:
        """`last_cut` is the turn of the strategy's latest compaction."""
        score.verdicts = needed.judge(fed, labelled, "chance", self.budget)
        if last_cut == fed.turn:
            score.verdicts += needed.judge(fed, labelled, "worst", self.budget)
        else:
            fresh, stops = self.build(policy.name, policy.tuning), facts.replies[: last_cut - 1]
            score.verdicts += needed.at_worst_moment(facts.history, stops, labelled, fresh, self.resources)
        if "needed" in self.list_misses:
            for verdict in score.verdicts:
                if not verdict.kept:
                    about = f"{verdict.kind}, at its {verdict.moment} moment"
                    miss = {"turn": fed.turn, "measure": "needed", "about": about, "missing": [verdict.text]}
                    score.misses.append(miss | {"of": 1, "last_seen": None, "sendable": not fed.refusal})

    def _fault(self, messages: Sequence[Message]) -> str:
        if (size := self.counter.count(messages)) > self.budget:
            return f"{size:,} tokens"
        return "" if paired(messages) else "a call is parted from its result"

    def report(self) -> Json:
        anchors = self.anchors
        return {
            "budget": self.budget,
            "ruler": self.counter.label,
            "turns": self.turns,
            "part": self.part,
            "histories": self.histories,
            "outgrown": self.outgrown,
            "summaries": "model" if self.summarise else "stand-in",
            "strategies": {name: self._row(name) for name in self.strategies},
            "anchor_index": {
                "recurring": fmean(share for share, _ in anchors) if anchors else None,
                "tokens": round(fmean(size for _, size in anchors)) if anchors else None,
                "n": len(anchors),
            },
        }

    def _row(self, strategy: str) -> Json:
        scores, policy = self.scores[strategy], self.policies[strategy]
        row = _columns(scores) | {
            "n": {name: sum(score.wanted.get(name, 0) for score in scores) for name in COLUMNS[:-1]},
            "worst_prefill": max((_columns([score])["prefill"] for score in scores), default=None),
            "needed": needed.summary([verdict for score in scores for verdict in score.verdicts]),
            "compactions": sum(score.events["compactions"] for score in scores),
            "summaries": sum(score.events["summaries"] for score in scores),
            "tuning": policy.tuning,
            "warnings": policy.warnings(self.resources),
            "by_history": {score.history: _columns([score]) for score in scores},
        }
        if self.list_misses:
            row["misses"] = [{"history": score.history} | miss for score in scores for miss in score.misses]
        return row


def _columns(scores: Sequence[Score]) -> Json:
    """None where nothing could be scored."""
    row: Json = {}
    for name in (*COLUMNS, "prefill_untrimmed", "prefill_without_summaries", "left_full"):
        parts = [(score.kept[name], score.wanted[name]) for score in scores if name in score.wanted]
        if not parts:
            row[name] = None
        elif name in POOLED:
            row[name] = sum(kept for kept, _ in parts) / sum(wanted for _, wanted in parts)
        else:
            row[name] = fmean(kept / wanted for kept, wanted in parts)
    return row
