"""Compact-Bench's Production-Chain Retention: what a real compaction's summary holds of what follows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean

from miniagent.history.events import Compaction, Event, Request
from miniagent.history.fold import Context
from miniagent.history.messages import Json, Message
from miniagent.lab.judge.needs import readable
from miniagent.lab.judge.patterns import details
from miniagent.lab.recurring import held, text_of
from miniagent.trace.importers.builder import NO_SUMMARY

AHEAD = 5  # requests
SHARES = ("retention", "without_summary")


@dataclass
class Boundary:
    turn: int  # the first one after it
    summary: list[Message] = field(default_factory=list)
    requests: int = 0
    sent: dict[int, Message] = field(default_factory=dict)  # in those requests, by identity


def _boundaries(events: Sequence[Event]) -> list[Boundary]:
    """Compactions before one request are one boundary. One that only shortens messages is none."""
    context, turn, found = Context(), 1, list[Boundary]()
    for event in events:
        context.apply(event)
        if isinstance(event, Compaction) and (event.layer == "imported" or _removes(event)):
            if not found or found[-1].turn != turn:
                found.append(Boundary(turn))
            found[-1].summary += _written(event)
        elif isinstance(event, Request):
            for boundary in found[-AHEAD:]:
                if boundary.requests < AHEAD:
                    boundary.requests += 1
                    boundary.sent |= {id(message): message for message in context.messages}
            turn += 1
    return found


def _removes(compaction: Compaction) -> bool:
    return any(
        part.stop - part.start > sum(entry.source is not None for entry in part.entries)
        for part in compaction.replacements
    )


def _written(compaction: Compaction) -> list[Message]:
    new = (
        entry.message for part in compaction.replacements for entry in part.entries if entry.source is None
    )
    return [message for message in new if message.synthetic and message.content != NO_SUMMARY]


def score(events: Sequence[Event]) -> list[Json]:
    """Each boundary of one history, in order."""
    rows = []
    for position, boundary in enumerate(_boundaries(events), 1):
        own = set(map(id, boundary.summary))
        found = {key: set(details(readable(message))) for key, message in boundary.sent.items()}
        everything = {detail for each in found.values() for detail in each}
        others = {detail for key, each in found.items() if key not in own for detail in each}
        faults = {
            "no readable summary": not boundary.summary,
            "no request follows": not boundary.requests,
            "no details follow": not everything,
        }
        fault = next((reason for reason, true in faults.items() if true), None)
        summary = text_of(boundary.summary)
        rows.append(
            {"position": position, "turn": boundary.turn, "unscorable": fault, "details": len(everything)}
            | {"retention": None if fault else held(everything, summary)}
            | {"without_summary": None if fault or not others else held(others, summary)}
        )
    return rows


def report(histories: dict[str, list[Json]]) -> Json:
    rows: list[Json] = [{"history": name} | row for name, found in histories.items() for row in found]
    positions: dict[int, list[Json]] = {}
    for row in rows:
        positions.setdefault(row["position"], []).append(row)
    return {
        "histories": len(histories),
        "compacted": sum(map(bool, histories.values())),
        "positions": [{"position": position} | _mean(group) for position, group in positions.items()],
        "all": _mean(rows),
        "unscorable": dict(Counter(row["unscorable"] for row in rows if row["unscorable"])),
        "boundaries": rows,
    }


def _mean(rows: Sequence[Json]) -> Json:
    scored = [row for row in rows if not row["unscorable"]]
    values = {name: [row[name] for row in scored if row[name] is not None] for name in SHARES}
    counts = {"n": len(scored), "unscorable": len(rows) - len(scored)}
    return counts | {name: fmean(shares) if shares else None for name, shares in values.items()}
