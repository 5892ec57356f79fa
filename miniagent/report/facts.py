"""What the viewer says of a run as a whole."""

from collections import Counter
from collections.abc import Sequence
from statistics import median
from typing import Any

from miniagent.history.events import End, Summary
from miniagent.history.messages import Json
from miniagent.history.profile import Profile
from miniagent.lab.compare import Lab
from miniagent.report.timeline import Timeline, outcome
from miniagent.report.times import seconds_by_kind
from miniagent.text.words import plural
from miniagent.trace.store import Trace

NOT_RECORDED = "not recorded"
_CALL_FORMS = {"json": "as JSON in the text", "plain": "as plain text"}


def about(lab: Lab, timeline: Timeline) -> Json:
    trace, setup = lab.trace, lab.trace.setup
    imported = _is_imported(trace)
    ends = [event for event in trace.events if isinstance(event, End)]
    return {
        "source": trace.header.source.removeprefix("import:"),
        "imported": imported,
        "scripted": setup.scripted,
        "model": setup.model,
        "strategy": None if imported else setup.strategy,
        "budget": setup.budget,
        "window": setup.window,
        "profile": _profile(setup.profile),
        "times": seconds_by_kind(trace.events),
        "exact": setup.ruler.exact,
        "ruler": lab.ruler if imported else _recorded_ruler(trace),
        "lab_ruler": lab.ruler,
        "messages_exact": lab.counter.ruler.spec.exact and counts_as_recorded(lab),
        "outcome": ends[-1].model_dump(include={"check_passed"}) | {"text": outcome(ends[-1])}
        if ends
        else None,
        "facts": _facts(trace, timeline, ends),
        "warnings": _warnings(lab),
        "skipped": _counts(trace.header.notes.get("skipped")),
    }


def request_size(turn: Json) -> int:
    return int(turn["usage"]["prompt_tokens"] if "usage" in turn else turn["local"])


def counts_as_recorded(lab: Lab) -> bool:
    """Whether the page's own counts are by the ruler of the bars. An import has no counts of its own."""
    now, then = lab.counter.ruler.spec, lab.trace.setup.ruler
    return _is_imported(lab.trace) or (now.kind, now.sha256 or now.name) == (
        then.kind,
        then.sha256 or then.name,
    )


def _is_imported(trace: Trace) -> bool:
    return trace.header.source.startswith("import:")


def _recorded_ruler(trace: Trace) -> str:
    ruler = trace.setup.ruler
    return "the server" if ruler.kind == "server" else ruler.name or "the built-in estimate"


def _profile(profile: Profile) -> str:
    """How the model was spoken to, on one line."""
    parts = [f"{name} {value}" for name, value in profile.sampling.items()]
    for name, value in profile.switches.items():
        switches = value if isinstance(value, dict) else {name: value}
        parts += [f"{switch} {str(state).lower()}" for switch, state in switches.items()]
    if profile.thinking_limit:
        parts.append(f"thinking up to {profile.thinking_limit:,} tokens")
    if profile.reasoning_field:
        parts.append("reasoning sent back")
    if profile.text_calls:
        parts.append(f"calls {_CALL_FORMS[profile.calls]}")
    return ": ".join(part for part in (profile.name, ", ".join(parts)) if part)


def _facts(trace: Trace, timeline: Timeline, ends: Sequence[End]) -> dict[str, str]:
    """The rows of the side-by-side table."""
    turns, compactions = timeline.turns, timeline.compactions
    layers = Counter(made["layer"] for made in compactions)
    waits = [turn["first_token_seconds"] for turn in turns if "first_token_seconds" in turn]
    summaries = [event for event in trace.events if isinstance(event, Summary)]
    spent = seconds_by_kind(trace.events)
    return {
        "Outcome": outcome(ends[-1]) if ends else NOT_RECORDED,
        "Turns": f"{len(turns):,}",
        "Total tokens": _total_tokens(turns, summaries),
        "Summary calls": _summary_calls(summaries),
        "Compactions": ", ".join(f"{layer} × {count}" for layer, count in layers.items()) or "none",
        "First compaction": f"before turn {compactions[0]['turn']}" if compactions else "none",
        "Largest request": _largest_request(turns),
        "Recorded time": f"{sum(spent.values()):,.1f} s" if spent else NOT_RECORDED,
        "Wait for the first token": (
            f"median {median(waits):,.2f} s, longest {max(waits):,.2f} s" if waits else NOT_RECORDED
        ),
    }


def _total_tokens(turns: Sequence[Json], summaries: Sequence[Summary]) -> str:
    reported = [turn["usage"] for turn in turns if "usage" in turn]
    for_summaries = _tokens_of(summaries)
    if reported:
        tokens = sum(usage["prompt_tokens"] + usage["completion_tokens"] for usage in reported)
        counted = [turn["local"] + turn["counted_tokens"] for turn in turns if "counted_tokens" in turn]
        tokens, source = tokens + sum(counted), "server usage"
        if counted:
            source += f", and a local count of {plural(len(counted), 'turn')}"
        elif len(reported) < len(turns):
            source += f" of {plural(len(reported), 'turn')}"
    else:
        tokens, source = sum(map(request_size, turns)), "local count of prompts"
    return f"{tokens + for_summaries:,} ({source}{', with summaries' if for_summaries else ''})"


def _tokens_of(summaries: Sequence[Summary]) -> int:
    usages = [summary.usage for summary in summaries if summary.usage]
    return sum(usage.prompt_tokens + usage.completion_tokens for usage in usages)


def _summary_calls(summaries: Sequence[Summary]) -> str:
    spent = _tokens_of(summaries)
    return f"{len(summaries):,} ({spent:,} tokens)" if spent else f"{len(summaries):,}"


def _largest_request(turns: Sequence[Json]) -> str:
    if not turns:
        return "none"
    largest = max(turns, key=request_size)
    return f"{request_size(largest):,} ({'server usage' if 'usage' in largest else 'local count'})"


def _warnings(lab: Lab) -> list[str]:
    trace, found = lab.trace, []
    if trace.altered:
        found.append("This trace was changed after it was recorded: `miniagent replay` says where.")
    if repaired := _counts(trace.header.notes.get("repaired")):
        found.append(f"Repaired on import: {repaired}.")
    elif trace.torn:
        found.append("The last line was cut short, and is left out.")
    if not counts_as_recorded(lab):
        ruler = trace.setup.ruler
        remedy = f" For one ruler throughout, view it with --tokenizer {ruler.name}." if ruler.sha256 else ""
        found.append(
            f"Two rulers are on this page. The bars were counted in the run, by {_recorded_ruler(trace)}. "
            f"Figures marked ≈ were counted now, by {lab.ruler}, and may not add up to them.{remedy}"
        )
    return found


def _counts(counts: Any) -> str:
    return (
        ", ".join(f"{kind} ({count})" for kind, count in counts.items()) if isinstance(counts, dict) else ""
    )
