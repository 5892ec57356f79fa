"""Every trigger, estimator and strategy on one history. Results are plain data, for a table or a page."""

from collections.abc import Mapping
from functools import cached_property
from itertools import pairwise
from typing import Any

from miniagent.compaction.engine import Resources, Summariser
from miniagent.compaction.registry import make_policy
from miniagent.errors import MiniagentError
from miniagent.history.fold import fold
from miniagent.history.messages import Entry, Json
from miniagent.history.rules import paired
from miniagent.lab import checklist
from miniagent.lab.curves import Point, estimates, walk
from miniagent.lab.judge import edits
from miniagent.lab.judge.needs import Needs
from miniagent.lab.sampled import SampledRuler
from miniagent.lab.simulate import ARCHIVE, FlatCounter, feed
from miniagent.lab.triggers import all_triggers
from miniagent.tokens.counter import RequestCounter
from miniagent.tokens.load import load_ruler, rebuild_ruler
from miniagent.trace.store import Trace

SHOWN = {"layer", "before", "after", "what"}  # of a compaction


def _counter(trace: Trace, tokenizer: str | None, sampled: bool) -> tuple[RequestCounter, str]:
    """The run's own ruler where it can be had again, so that a what-if agrees with the run."""
    setup = trace.setup
    try:
        ruler = load_ruler(tokenizer) if tokenizer else rebuild_ruler(setup.ruler, download=False)
    except MiniagentError:
        if tokenizer:
            raise
        ruler = load_ruler(None)
    if ruler.spec.kind == "server":  # it knows only the requests that were made
        ruler = load_ruler(None)
    if sampled:
        ruler = SampledRuler(ruler)
    if sampled or trace.header.source.startswith("import"):
        flat = FlatCounter(ruler, setup.tools)
        return flat, flat.label
    label = ruler.spec.name or "the built-in estimate"
    label += " and its chat template" if ruler.spec.exact else ""
    return RequestCounter(ruler, setup.tools, setup.profile), label


class Lab:
    def __init__(
        self,
        trace: Trace,
        tokenizer: str | None = None,
        tuning: Mapping[str, Any] | None = None,
        summarise: Summariser | None = None,
        *,
        sampled: bool = False,
    ) -> None:
        """`sampled` counts long texts from samples of them, for a history too long to count whole."""
        self.trace, self.tuning, self.summarise = trace, tuning or {}, summarise
        self._triggers = all_triggers(self.tuning)
        self.counter, self.ruler = _counter(trace, tokenizer, sampled)
        self._points, self._end = walk(trace.events, self._triggers, self.counter)
        self.turns = len(self._points)
        self._wanted: dict[int, Any] = {}

    @cached_property
    def _facts(self) -> Needs:
        return Needs(fold(self.trace.events).history)

    def _turn(self, turn: int | None) -> int:
        if not self.turns:
            raise MiniagentError("this history has no turns: it holds no reply of a model")
        if turn is not None and not 1 <= turn <= self.turns:
            raise MiniagentError(f"there is no turn {turn}: this history has turns 1 to {self.turns}")
        return turn or self.turns

    def overview(self) -> Json:
        """The largest request and result, and the compactions that the run itself made."""
        self._turn(None)
        facts = self._facts
        sizes = [point.usage.prompt_tokens if point.usage else point.local for point in self._points]
        peak = sizes.index(max(sizes))
        source = "server usage" if self._points[peak].usage else "local count"
        result = None
        if facts.calls:
            at = max(facts.calls, key=lambda at: self.counter.message(facts.history[at]))
            result = {
                "turn": sum(point.stop <= at for point in self._points),
                "tokens": self.counter.message(facts.history[at]),
                "call": edits.command_of(facts.calls[at]) or " ".join(edits.strings(facts.calls[at])),
            }
        return {
            "turns": self.turns,
            "ruler": self.ruler,
            "scripted": self.trace.setup.scripted,
            "window": self.trace.setup.window,
            "largest_request": {"turn": peak + 1, "tokens": sizes[peak], "source": source},
            "largest_result": result,
            "compactions": [
                {"turn": turn} | made.model_dump(include=SHOWN)
                for turn, point in enumerate([*self._points, self._end], 1)
                for made in point.compactions
            ],
        }

    @cached_property
    def curves(self) -> list[Json]:
        """Each ruler's reading before each turn, and whether the peer looks at it then."""
        return [
            {
                "name": trigger.name,
                "ruler": trigger.ruler,
                "moment": trigger.moment,
                "readings": [point.readings[number] for point in self._points],
                "checked": [trigger.moment == "every request" or point.prompted for point in self._points],
            }
            for number, trigger in enumerate(self._triggers)
        ]

    def triggers(self, window: int) -> list[Json]:
        """When each would first fire on the recorded curve, were `window` its window."""
        rows, output = [], self.trace.setup.max_reply
        for trigger, curve, last in zip(self._triggers, self.curves, self._end.readings, strict=True):
            lines = trigger.lines(window, output)
            line = next(iter(lines.values()))
            past = [turn for turn, seen in enumerate(curve["readings"], 1) if trigger.past(seen, line)]
            fires = next((turn for turn in past if curve["checked"][turn - 1]), None)
            if fires:
                why = f"reads {curve['readings'][fires - 1]:,} before turn {fires}"
                if past[0] < fires:
                    why += f"; past the line since turn {past[0]}, but looks only when a run ends"
            elif past:
                why = f"past the line from turn {past[0]}, but looks only after the run's last turn"
            elif trigger.past(last, line):
                why = f"passes the line only after the last turn, at {last:,}"
            else:
                why = f"reads at most {max(filter(None, [*curve['readings'], last]), default=0):,}"
            rows.append(
                {"name": trigger.name, "ruler": trigger.ruler, "moment": trigger.moment, "rule": trigger.rule}
                | {"line": line, "lines": lines, "crosses": past[0] if past else None, "fires": fires}
                | {"why": why, "warnings": trigger.warnings(window, output)}
            )
        return rows

    def _real(self, point: Point) -> tuple[int | None, str]:
        if point.usage:
            return point.usage.prompt_tokens, "server usage"
        counted = self.trace.setup.ruler.exact or self.counter.ruler.spec.kind != "estimate"
        return (point.local, "local count") if counted and point.local else (None, "none")

    def estimators(self, turn: int | None = None) -> Json:
        """Each estimator on the whole text of one request, and on the growth between requests up to it.

        Growth leaves out whatever every request carries and the log lacks, such as the system prompt.
        """
        points = self._points[: self._turn(turn)]
        guesses = estimates(self.trace.events)
        real, source = self._real(points[-1])
        steps = []
        for at, (earlier, later) in enumerate(pairwise(points)):
            (start, one), (end, other) = self._real(earlier), self._real(later)
            if start and end and end > start and one == other and not later.compactions:
                steps.append((guesses[at], guesses[at + 1], end - start))
        grown = sum(growth for _, _, growth in steps)
        rows = []
        for name, tokens in guesses[len(points) - 1].items():
            guessed = sum(after[name] - before[name] for before, after, _ in steps)
            error, growth_error = tokens / real - 1 if real else None, guessed / grown - 1 if grown else None
            rows.append({"name": name, "tokens": tokens, "error": error, "growth_error": growth_error})
        return {"turn": len(points), "real": real, "source": source, "rows": rows}

    def what_if(self, strategy: str, budget: int, turn: int | None = None) -> Json:
        """The request that a strategy would have sent, had the agent done the same things all along."""
        turn, facts, setup = self._turn(turn), self._facts, self.trace.setup
        stops = [point.stop for point in self._points[:turn]]
        policy = make_policy(strategy, self.tuning)
        resources = Resources(budget, self.counter, ARCHIVE, self.summarise, max_reply=setup.max_reply)
        sizes: list[int | None] = [None] * turn
        compacted, summaries = [], 0
        for fed in feed(facts.history, stops, policy, resources, hurry=True):
            sizes[fed.turn - 1] = fed.tokens
            compacted += [{"turn": fed.turn} | made.model_dump(include=SHOWN) for made in fed.compactions]
            summaries += len(fed.summaries)
        if turn not in self._wanted:
            self._wanted[turn] = (
                checklist.wanted(facts, stops[-1]),
                self.counter.count(facts.history[: stops[-1]]),
            )
        wanted, before = self._wanted[turn]
        entries = [] if fed.refusal else fed.context.entries
        messages = [entry.message for entry in entries]
        return {
            "strategy": policy.name,
            "budget": budget,
            "turn": turn,
            "before": before,
            "tokens": fed.tokens,
            "fits": fed.tokens is not None and fed.tokens <= budget and paired(messages),
            "parts": self.counter.parts(messages) if messages else {},
            "sizes": sizes,
            "compactions": len(compacted),
            "first_compaction": compacted[0]["turn"] if compacted else None,
            "events": compacted,
            "summaries": summaries,
            "stand_in": bool(summaries) and self.summarise is None,
            "refusal": fed.refusal,
            "warnings": policy.warnings(resources),
            "checklist": checklist.check(wanted, facts.read(messages)),
            "entries": [self._entry(entry) for entry in entries],
        }

    def _entry(self, entry: Entry) -> Json:
        message, source = entry.message, entry.source
        same = source is not None and message == self._facts.history[source]
        text = None if same else self._facts.read.one(message)
        return {"source": source, "role": message.role, "tokens": self.counter.message(message), "text": text}
