"""What a cell's trace says: its verdict, and what it kept and cost."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from miniagent.history.events import Added, End, Event, Notice, Request, Setup, Summary
from miniagent.history.fold import Context
from miniagent.lab.recurring import recurring
from miniagent.lab.simulate import Cache, FlatCounter
from miniagent.tokens.estimate import Estimate
from miniagent.trace.totals import Totals, totals


@dataclass(frozen=True)
class RunOutcome:
    trace: str  # relative to the study's folder
    passed: bool | None  # None after an error, or with no check
    error: str
    totals: Totals
    retention: float | None
    first_request: int | None
    prefill: int
    confined: bool
    same_every_seed: bool


def outcome_of(trace: str, events: Sequence[Event], *, continues: bool) -> RunOutcome:
    end = next((event for event in reversed(events) if isinstance(event, End)), None)
    error = "its trace has no end" if end is None else end.reason if end.status == "error" else ""
    setup = next((event for event in events if isinstance(event, Setup)), Setup())
    given = takewhile(lambda event: not isinstance(event, Notice | Request), events)
    history = [event.message for event in given if isinstance(event, Added)] if continues else []
    context, cache = Context(), Cache(FlatCounter(Estimate()), trimmable=setup.profile.trimmable_cache)
    cache.send(history)  # a server that had run phase A would still hold it
    cache.read, retention, first = 0, None, None
    for event in events:
        context.apply(event)
        if isinstance(event, Summary):
            cache.send(event.messages)
        elif isinstance(event, Request):
            cache.send(context.messages)
            if first is None:
                first, retention = event.tokens, recurring(history[1:], context.messages)
    return RunOutcome(
        trace=trace,
        passed=end.check_passed if end and not error else None,
        error=error,
        totals=totals(events),
        retention=retention,
        first_request=first,
        prefill=cache.read,
        confined=bool(setup.confinement),
        same_every_seed=setup.profile.sampling.get("temperature", 0 if setup.server == "mlx" else None) == 0,
    )
