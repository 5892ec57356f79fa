"""The arithmetic that both kinds of study report with."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import permutations
from statistics import NormalDist, fmean

from miniagent.history.messages import Json
from miniagent.study.outcome import RunOutcome

Z = NormalDist().inv_cdf(0.975)


def rate(count: int, of: int) -> Json:
    """A proportion with its 95% Wilson interval."""
    if not of:
        return {"count": count, "of": of, "rate": None, "interval": None}
    centre = (count + Z**2 / 2) / (of + Z**2)
    half = Z * math.sqrt(count * (of - count) / of + Z**2 / 4) / (of + Z**2)
    interval = [centre - half if count else 0.0, centre + half if count < of else 1.0]
    return {"count": count, "of": of, "rate": count / of, "interval": interval}


def ranking(rates: Mapping[str, Json], less: str) -> list[str]:
    """Only arms whose intervals are apart are ranked."""
    known = {label: found["interval"] for label, found in rates.items() if found["interval"]}
    apart = [f"{a} {less} {b}" for a, b in permutations(known, 2) if known[a][1] < known[b][0]]
    if len(rates) < 2:
        return []
    if not apart:
        return ["The sample is too small to rank the arms: no two 95% intervals are apart."]
    text = f"{'; '.join(apart)}."
    if len(apart) < math.comb(len(rates), 2):
        text += " The sample is too small to rank the others."
    return [text]


def costs(outcomes: Sequence[RunOutcome]) -> Json:
    """Means over cells. `tokens` is what was spent, summaries included; `prefill` is an estimate."""
    reported = [outcome.totals for outcome in outcomes if outcome.totals.prompt_tokens is not None]
    return {
        "retention": _mean(outcome.retention for outcome in outcomes),
        "first_request": _mean(outcome.first_request for outcome in outcomes),
        "turns": _mean(outcome.totals.turns for outcome in outcomes),
        "compactions": _mean(sum(outcome.totals.compactions.values()) for outcome in outcomes),
        "tokens": _mean(
            (spent.prompt_tokens or 0)
            + (spent.completion_tokens or 0)
            + (spent.summary_tokens or 0)
            + spent.unreported.prompt_tokens
            + spent.unreported.completion_tokens
            for spent in reported
        ),
        "prefill": _mean(outcome.prefill for outcome in outcomes),
    }


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def brief(outcome: RunOutcome) -> Json:
    return {
        "passed": outcome.passed,
        "error": outcome.error,
        "turns": outcome.totals.turns,
        "trace": outcome.trace,
    }


def overview(outcomes: Mapping[str, RunOutcome], notes: Sequence[str]) -> Json:
    """What a reader must know before the figures."""
    ran = [outcome for outcome in outcomes.values() if outcome.totals.turns and not outcome.error]
    live = [outcome for outcome in ran if not outcome.totals.scripted]
    models = sorted({outcome.totals.model for outcome in live})
    errors = {name: outcome.error for name, outcome in outcomes.items() if outcome.error}
    cautions = {
        "All replies are scripted: this shows the harness at work, and nothing of a model.": ran and not live,
        "Phase A is scripted: it played each task's reference actions.": live and len(live) < len(ran),
        f"The cells ran on different models: {', '.join(models)}.": len(models) > 1,
        "At temperature 0 every seed gives the same run: set --temperature.": any(
            o.same_every_seed for o in live
        ),
        "Commands were NOT confined, so a cell could read the others' traces.": not all(
            o.confined for o in ran
        ),
        "Cells with errors count neither way, and the same command runs them again.": errors,
    }
    return {
        "model": ", ".join(models) or ("scripted" if ran else "none"),
        "scripted": bool(ran and not live),
        "cells": len(outcomes),
        "errors": errors,
        "notes": [*(text for text, due in cautions.items() if due), *notes],
    }
