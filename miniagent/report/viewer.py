"""The viewer's page. Every figure is computed here; the page's scripts only draw."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from miniagent.history.messages import Json
from miniagent.lab.compare import Lab
from miniagent.report import facts, what_ifs
from miniagent.report.page import page
from miniagent.report.redact import redacted, redacted_in_place
from miniagent.report.timeline import Timeline
from miniagent.trace.store import Trace

ASSETS = (
    "viewer.css",
    "dom.js",
    "wide.js",
    "charts.js",
    "messages.js",
    "compactions.js",
    "request.js",
    "doings.js",
    "figures.js",
    "turns.js",
    "lab.js",
    "viewer.js",
)
TITLE_END = " · miniagent"
LONGEST_TITLE = 200  # characters
SAMPLED_FROM = 4_000_000  # characters of history. Counting every one would take longer than all the rest


@dataclass(frozen=True)
class Choices:
    tokenizer: str | None = None
    budgets: Sequence[int] = ()
    strategies: Sequence[str] = ()  # none: all of them
    tuning: Mapping[str, Any] = field(default_factory=dict)
    redact: bool = False
    unasked_what_ifs: bool = True  # a short history gets them without `budgets` or `strategies`


def render(traces: Sequence[tuple[str, Trace]], *, heading: str = "", back: str = "", **choices: Any) -> str:
    """The page for named traces. `back` is the address of the report that links to it."""
    chosen = Choices(**choices)
    if chosen.redact:  # first, or a what-if could cut a key in two and leave a half that no pattern knows
        logs = redacted([(name, trace.events) for name, trace in traces])
        traces = [
            (name, replace(trace, events=events))
            for (name, events), (_, trace) in zip(logs, traces, strict=True)
        ]
    runs = [_run(name, trace, chosen) for name, trace in traces]
    title = heading or " and ".join(run["name"] for run in runs)
    data = {"runs": runs, "redacted": chosen.redact, "heading": heading, "back": back}
    body = "<noscript>This page needs JavaScript.</noscript>"
    return page(title[:LONGEST_TITLE] + TITLE_END, body, data=data, assets=ASSETS)


def is_viewer_page(head: bytes) -> bool:
    """Whether a file's first bytes are those of a page that `render` made, in any release."""
    marks = (b"require-trusted-types-for", f"{TITLE_END}</title>".encode())
    return head.startswith(b"<!doctype html>") and all(mark in head for mark in marks)


def _run(name: str, trace: Trace, chosen: Choices) -> Json:
    size = what_ifs.size_of(trace)
    asked = bool(chosen.budgets or chosen.strategies)
    sampled = size.characters >= SAMPLED_FROM and not asked and not chosen.tokenizer
    lab = Lab(trace, chosen.tokenizer, chosen.tuning, sampled=sampled)
    timeline = Timeline(trace.events, lab.counter, redacted=chosen.redact)
    run = {"name": name} | facts.about(lab, timeline) | {"lines": what_ifs.lines(lab, chosen.budgets)}
    if lab.turns:
        run |= what_ifs.triggers(lab, timeline, chosen.budgets)
    is_all_rewound = len(timeline.history) == 1
    if lab.turns and not is_all_rewound and (asked or (chosen.unasked_what_ifs and size.is_short)):
        run |= what_ifs.strategies_tried(lab, timeline, chosen.budgets, chosen.strategies)
    run |= timeline.data()
    return dict(redacted_in_place(run)) if chosen.redact else run
