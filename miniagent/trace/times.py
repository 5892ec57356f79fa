"""Where a run's time went."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from miniagent.history.events import Added, Event, Reply, Snapshot, Summary


@dataclass(frozen=True)
class Times:
    """Seconds. Waiting for the user is in none of them."""

    prompt: float = 0
    thinking: float = 0
    answer: float = 0  # with its calls
    tools: float = 0
    checks: float = 0
    summaries: float = 0
    other_requests: float = 0  # refused, not streamed, or recorded before 0.3.0


def times(events: Iterable[Event]) -> Times:
    spent = defaultdict[str, float](float)
    check_began: float | None = None
    for event in events:
        if isinstance(event, Reply) and event.prompt_seconds is not None:
            thinking = event.thinking_seconds or 0
            spent["prompt"] += event.prompt_seconds
            spent["thinking"] += thinking
            spent["answer"] += max(0, (event.seconds or 0) - event.prompt_seconds - thinking)
        elif isinstance(event, Reply):
            spent["other_requests"] += event.seconds or 0
        elif isinstance(event, Summary):
            spent["summaries"] += event.seconds or 0
        elif isinstance(event, Added):
            spent["tools"] += event.seconds or 0
        elif isinstance(event, Snapshot):
            if check_began and event.time and event.moment == "after":
                spent["checks"] += max(0, event.time - check_began)
            check_began = event.time if event.by_check and event.moment == "before" else None
    return Times(**{name: round(seconds, 3) for name, seconds in spent.items()})
