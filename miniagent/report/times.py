"""Where each turn's time went."""

from collections.abc import Sequence
from dataclasses import asdict

from miniagent.history.events import Event, Request, Summary
from miniagent.trace.times import times


def seconds_by_kind(events: Sequence[Event]) -> dict[str, float]:
    return {kind: seconds for kind, seconds in asdict(times(events)).items() if seconds}


def seconds_by_turn(events: Sequence[Event]) -> list[dict[str, float]]:
    """A turn has its request, the summaries that came before it, and the calls and checks that followed."""
    starts: list[int] = []
    first_summary = None  # since the last request
    for position, event in enumerate(events):
        if isinstance(event, Summary):
            first_summary = first_summary or position
        elif isinstance(event, Request):
            starts.append((first_summary or position) if starts else 0)
            first_summary = None
    stops = [*starts[1:], len(events)]
    return [seconds_by_kind(events[start:stop]) for start, stop in zip(starts, stops, strict=False)]
