"""The viewer's page. Every figure is computed here; the page's scripts only draw."""

import collections
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from miniagent.compaction.engine import Resources
from miniagent.compaction.registry import make_policy, strategies
from miniagent.errors import MiniagentError
from miniagent.history.events import End, Summary
from miniagent.history.messages import Json, Message
from miniagent.lab.compare import Lab
from miniagent.lab.simulate import ARCHIVE
from miniagent.report.page import page
from miniagent.report.redact import redacted
from miniagent.report.timeline import Timeline
from miniagent.trace.store import Trace

ASSETS = ("viewer.css", "dom.js", "charts.js", "messages.js", "turns.js", "lab.js", "viewer.js")
WINDOWS = (1000, 1800, 2400, 4000, 6000, 8000, 12_000, 16_000, 24_000, 32_768, 40_960, 65_536, 100_000)
WINDOWS_OF_LARGE_MODELS = (128_000, 160_000, 200_000, 272_000, 400_000, 1_000_000)
# Each budget replays the history once for every strategy, so a long history gets only one.
SHORT = 30  # turns
BUDGETS = (1000, 1400, 1800, 2400, 4000, 8000, 16_000, 32_000)
USUAL_BUDGET = 8000


def render(
    traces: Sequence[tuple[str, Trace]],
    *,
    tokenizer: str | None = None,
    budgets: Sequence[int] = (),
    tuning: Mapping[str, Any] | None = None,
    redact: bool = False,
) -> str:
    """The page for named traces."""
    runs = []
    for name, trace in traces:
        # First, or a what-if could cut a key in two and leave a half that no pattern knows.
        trace = replace(trace, events=redacted(trace.events)) if redact else trace
        runs.append(_run(name, Lab(trace, tokenizer, tuning), budgets))
    runs = redacted(runs) if redact else runs
    title, data = (
        f"{' and '.join(run['name'] for run in runs)} · miniagent",
        {"runs": runs, "redacted": redact},
    )
    return page(title, "<noscript>This page needs JavaScript.</noscript>", data=data, assets=ASSETS)


def _run(name: str, lab: Lab, budgets: Sequence[int]) -> Json:
    trace, setup = lab.trace, lab.trace.setup
    timeline = Timeline(trace.events, lab.counter)
    imported = trace.header.source.startswith("import:")
    own = [*budgets, *filter(None, [setup.budget])]
    recorded = setup.ruler.name or "the built-in estimate"
    run = timeline.data() | {
        "name": name,
        "source": trace.header.source.removeprefix("import:"),
        "imported": imported,
        "scripted": setup.scripted,
        "model": setup.model,
        "strategy": None if imported else setup.strategy,
        "budget": setup.budget,
        "window": setup.window,
        "text_calls": setup.profile.text_calls,
        "exact": setup.ruler.exact,
        "ruler": lab.ruler if imported else recorded,
        "lab_ruler": lab.ruler,
        "lines": _lines(lab, budgets),
        "facts": _facts(trace, timeline),
        "warnings": _warnings(trace),
        "skipped": _counts(trace.header.notes.get("skipped")),
    }
    if not lab.turns:
        return run
    windows = sorted({*WINDOWS, *WINDOWS_OF_LARGE_MODELS, *own, *filter(None, [setup.window])})
    peak = max(map(_size, timeline.turns))
    whole = sum(timeline.messages[number]["tokens"] for number in timeline.history)
    # Past twice the history's size no strategy acts, and every row would be the same.
    more = [budget for budget in BUDGETS if budget < 2 * max(whole, peak)] if lab.turns <= SHORT else []
    tried = sorted({*own, *more} or [USUAL_BUDGET])
    return run | {
        "curves": [{key: curve[key] for key in ("ruler", "moment", "readings")} for curve in lab.curves],
        "windows": [{"size": window, "triggers": lab.triggers(window)} for window in windows],
        "first_window": [*own, setup.window or next((size for size in windows if size > peak), windows[-1])][
            0
        ],
        "budgets": [
            {"size": budget, "rows": [_what_if(lab, timeline, name, budget) for name in strategies()]}
            for budget in tried
        ],
        "first_budget": [*own, min(tried, key=lambda budget: abs(budget - USUAL_BUDGET))][0],
    }


def _what_if(lab: Lab, timeline: Timeline, strategy: str, budget: int) -> Json:
    result = lab.what_if(strategy, budget)
    del result["events"]  # the page gives only their number
    result["messages"] = [
        timeline.history[entry["source"]]
        if entry["text"] is None
        else timeline.rewritten(Message(role=entry["role"], content=entry["text"]), entry["source"])
        for entry in result.pop("entries")
    ]
    for row in result["checklist"]:
        row["lost"], row["missing"] = len(row["missing"]), [text[:300] for text in row["missing"][:5]]
    return result


def _lines(lab: Lab, budgets: Sequence[int]) -> list[Json]:
    """The levels to draw across the chart: where the strategy acts, the budget and the window."""
    setup = lab.trace.setup
    named: dict[int, str] = {}
    if setup.budget:
        resources = Resources(
            setup.budget, lab.counter, ARCHIVE, window=setup.window, max_reply=setup.max_reply
        )
        with suppress(MiniagentError):  # a strategy that this version no longer has
            named = {
                at: name for name, at in make_policy(setup.strategy, setup.tuning).lines(resources).items()
            }
    if budget := setup.budget or next(iter(budgets), None):
        named[budget] = "budget"
    if setup.window:
        named.setdefault(setup.window, "window")
    return [{"name": name, "tokens": tokens} for tokens, name in sorted(named.items()) if tokens > 0]


def _size(turn: Json) -> int:
    return int(turn["usage"]["prompt_tokens"] if "usage" in turn else turn["local"])


def _facts(trace: Trace, timeline: Timeline) -> dict[str, str]:
    """The rows of the side-by-side table."""
    turns, compactions = timeline.turns, timeline.compactions
    reported = [turn["usage"] for turn in turns if "usage" in turn]
    if reported:
        tokens = sum(usage["prompt_tokens"] + usage["completion_tokens"] for usage in reported)
        total = f"{tokens:,} (server usage{f' of {len(reported):,} turns' * (len(reported) < len(turns))})"
    else:
        total = f"{sum(map(_size, turns)):,} (local count of prompts)"
    summaries = [event for event in trace.events if isinstance(event, Summary)]
    spent = sum(s.usage.prompt_tokens + s.usage.completion_tokens for s in summaries if s.usage)
    ends = [event.status for event in trace.events if isinstance(event, End)]
    layers = collections.Counter(made["layer"] for made in compactions)
    largest = max(turns, key=_size, default=None)
    return {
        "Outcome": ends[-1] if ends else "not recorded",
        "Turns": f"{len(turns):,}",
        "Total tokens": total,
        "Summary calls": f"{len(summaries):,}" + f" ({spent:,} more tokens)" * bool(spent),
        "Compactions": ", ".join(f"{layer} × {count}" for layer, count in layers.items()) or "none",
        "First compaction": f"before turn {compactions[0]['turn']}" if compactions else "none",
        "Largest request": f"{_size(largest):,} ({'server usage' if 'usage' in largest else 'local count'})"
        if largest
        else "none",
    }


def _warnings(trace: Trace) -> list[str]:
    found = []
    if trace.altered:
        found.append("This trace was changed after it was recorded: `miniagent replay` says where.")
    if repaired := _counts(trace.header.notes.get("repaired")):
        found.append(f"Repaired on import: {repaired}.")
    elif trace.torn:
        found.append("The last line was cut short, and is left out.")
    return found


def _counts(counts: Any) -> str:
    return (
        ", ".join(f"{kind} ({count})" for kind, count in counts.items()) if isinstance(counts, dict) else ""
    )
