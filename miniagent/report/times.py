"""Where a run's time went, by the times that its trace records."""

from collections.abc import Iterable, Mapping

from miniagent.history.events import Added, Event, Reply, Request, Snapshot, Summary

KINDS = ("prompt", "thinking", "answer", "reply", "failed requests", "calls", "check", "summaries")
"""`reply` is what a trace does not split: thinking and answer, and with no first token the prompt too."""

Seconds = dict[str, float]


def times_by_turn(events: Iterable[Event]) -> list[Seconds]:
    """A turn has its request, the summaries that came before it, and the calls and checks that followed."""
    found: list[Seconds] = []
    coming: Seconds = {}
    check_began: float | None = None
    for event in events:
        current = found[-1] if found else coming
        if isinstance(event, Request):
            found.append(coming)
            coming = {}
        elif isinstance(event, Reply):
            _add(current, _of_reply(event))
        elif isinstance(event, Summary):
            _add(coming, {"summaries": event.seconds})
        elif isinstance(event, Added):
            _add(current, {"calls": event.seconds})
        elif isinstance(event, Snapshot):
            if check_began and event.time and event.moment == "after":
                _add(current, {"check": event.time - check_began})
            check_began = event.time if event.by_check and event.moment == "before" else None
    if found:
        _add(found[-1], coming)
    return found


def total(turns: Iterable[Seconds]) -> Seconds:
    sums: Seconds = {}
    for times in turns:
        _add(sums, times)
    return {kind: sums[kind] for kind in KINDS if kind in sums}


def _of_reply(reply: Reply) -> dict[str, float | None]:
    if reply.seconds is None or reply.error:
        return {"failed requests": reply.seconds}
    return {"prompt": reply.first_token_seconds, "reply": reply.seconds - (reply.first_token_seconds or 0)}


def _add(times: Seconds, more: Mapping[str, float | None]) -> None:
    for kind, seconds in more.items():
        if seconds and seconds > 0:
            times[kind] = round(times.get(kind, 0) + seconds, 3)
