"""The page's data on what else could have happened: other agents' triggers, and other strategies."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from miniagent.compaction.engine import Resources
from miniagent.compaction.registry import make_policy, strategies
from miniagent.errors import MiniagentError
from miniagent.history.events import Added, Reply, Request
from miniagent.history.fold import turns
from miniagent.history.messages import Json, Message
from miniagent.lab.compare import Lab
from miniagent.lab.simulate import ARCHIVE
from miniagent.report.facts import counts_as_recorded, request_size
from miniagent.report.timeline import Timeline
from miniagent.trace.store import Trace

WINDOWS = (1000, 1800, 2400, 4000, 6000, 8000, 12_000, 16_000, 24_000, 32_768, 40_960, 65_536, 100_000)
WINDOWS_OF_LARGE_MODELS = (128_000, 160_000, 200_000, 272_000, 400_000, 1_000_000)
BUDGETS = (1000, 1400, 1800, 2400, 4000, 8000, 16_000, 32_000)
USUAL_BUDGET = 8000
# Each budget replays the history once for every strategy. So only a brief history gets every budget,
# a short one gets one, and a longer one none unless the user asks.
BRIEF_TURNS, BRIEF_CHARACTERS = 30, 200_000
SHORT_TURNS, SHORT_CHARACTERS, SHORT_FILE_BYTES = 300, 2_000_000, 20_000_000
MISSING_SHOWN, MISSING_CHARACTERS = 5, 300


class Size(NamedTuple):
    turns: int
    characters: int  # of the history's text
    file_bytes: int

    @property
    def is_brief(self) -> bool:
        return self.turns <= BRIEF_TURNS and self.characters <= BRIEF_CHARACTERS

    @property
    def is_short(self) -> bool:
        return (
            self.turns <= SHORT_TURNS
            and self.characters <= SHORT_CHARACTERS
            and self.file_bytes <= SHORT_FILE_BYTES
        )


def size_of(trace: Trace) -> Size:
    requests = characters = 0
    for event in trace.events:
        if isinstance(event, Request):
            requests += 1
        elif isinstance(event, Added | Reply) and event.message:
            characters += len(event.message.content) + sum(
                len(call.arguments) for call in event.message.calls
            )
    return Size(requests, characters, trace.size)


def lines(lab: Lab, budgets: Sequence[int]) -> list[Json]:
    """The levels to draw across the chart: where the strategy acts, the budget and the window."""
    setup = lab.trace.setup
    named: dict[int, str] = {}
    if setup.budget:
        resources = Resources(
            setup.budget, lab.counter, ARCHIVE, window=setup.window, max_reply=setup.max_reply
        )
        with suppress(MiniagentError):  # a strategy that this version no longer has
            policy = make_policy(setup.strategy, setup.tuning)
            named = {tokens: name for name, tokens in policy.lines(resources).items()}
    if setup.budget or budgets:
        named[setup.budget or budgets[0]] = "budget"
    if setup.window:
        named.setdefault(setup.window, "window")
    return [{"name": name, "tokens": tokens} for tokens, name in sorted(named.items()) if tokens > 0]


def _own_budgets(lab: Lab, budgets: Sequence[int]) -> list[int]:
    recorded = lab.trace.setup.budget
    return [*budgets, recorded] if recorded else list(budgets)


def triggers(lab: Lab, timeline: Timeline, budgets: Sequence[int]) -> Json:
    own = _own_budgets(lab, budgets)
    if lab.trace.setup.window:
        own.append(lab.trace.setup.window)
    windows = sorted({*WINDOWS, *WINDOWS_OF_LARGE_MODELS, *own})
    peak = max(map(request_size, timeline.turns))
    large_enough = next((size for size in windows if size > peak), windows[-1])
    return {
        "curves": [{key: curve[key] for key in ("ruler", "moment", "readings")} for curve in lab.curves],
        "windows": [{"size": window, "triggers": lab.triggers(window)} for window in windows],
        "first_window": own[0] if own else large_enough,
    }


def strategies_tried(lab: Lab, timeline: Timeline, budgets: Sequence[int], names: Sequence[str]) -> Json:
    own, usual = _own_budgets(lab, budgets), _usual_budget(timeline)
    tried = set(own)
    if size_of(lab.trace).is_brief:
        whole = sum(timeline.messages[number]["tokens"] for number in timeline.history)
        peak = max(max(request_size(turn), turn["local"]) for turn in timeline.turns)
        # Past twice the history's size no strategy acts, and every row would be the same.
        tried |= {budget for budget in BUDGETS if budget < 2 * max(whole, peak)}
        if usual > USUAL_BUDGET:
            tried.add(usual)
    sizes = sorted(tried or [usual])
    return {
        "budgets": [
            {
                "size": budget,
                "rows": [_what_if(lab, timeline, name, budget) for name in names or strategies()],
            }
            for budget in sizes
        ],
        "first_budget": own[0] if own else min(sizes, key=lambda budget: abs(budget - usual)),
        "recorded_sizes": _recorded_sizes(lab, timeline),
    }


def _usual_budget(timeline: Timeline) -> int:
    """Doubled while the first request takes over half of it: some agents' own prompts are that large."""
    budget = USUAL_BUDGET
    while budget < 2 * timeline.turns[0]["local"]:
        budget *= 2
    return budget


def _recorded_sizes(lab: Lab, timeline: Timeline) -> list[int]:
    """The run's own requests by the what-ifs' ruler, so that the two can share a chart."""
    if not counts_as_recorded(lab):
        with suppress(MiniagentError):  # another model's template may refuse them
            return [lab.counter.count(turn.messages) for turn in turns(lab.trace.events)]
        return []
    return [turn["local"] for turn in timeline.turns]


def _what_if(lab: Lab, timeline: Timeline, strategy: str, budget: int) -> Json:
    result = lab.what_if(strategy, budget)
    del result["events"]  # the page gives only their number
    result["messages"] = [
        timeline.history[entry["source"]]
        if entry["text"] is None
        else timeline.stored.rewritten(Message(role=entry["role"], content=entry["text"]), entry["source"])
        for entry in result.pop("entries")
    ]
    for row in result["checklist"]:
        row["lost"] = len(row["missing"])
        row["missing"] = [text[:MISSING_CHARACTERS] for text in row["missing"][:MISSING_SHOWN]]
    return result
