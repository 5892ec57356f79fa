"""A trace as one JSON value, for other programs."""

import json
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from miniagent import __version__
from miniagent.errors import MiniagentError
from miniagent.history.events import Added, Compaction, Event, Reply, Request, Sidechain
from miniagent.history.fold import fold
from miniagent.history.messages import Call, Json, Usage
from miniagent.trace.store import Trace, to_json
from miniagent.wire import chat

ATIF = "ATIF-v1.7"


def as_json(trace: Trace) -> Json:
    return {"events": [to_json(event) for event in trace.events]}


def as_messages(trace: Trace) -> list[Json]:
    return [chat.to_wire(message) for message in fold(trace.events).history]


def as_atif(trace: Trace) -> Json:
    setup, header = trace.setup, trace.header
    if not (steps := _steps(trace.events)):
        raise MiniagentError("the trace holds no messages, and ATIF needs at least one")
    imported = header.source.startswith("import:")
    agent: Json = {
        "name": str(header.notes.get("agent") or header.source.removeprefix("import:"))
        if imported
        else "miniagent",
        "version": "unknown" if imported else header.version or __version__,
    }
    optional = {"model_name": setup.model, "tool_definitions": list(setup.tools)}
    metrics = [step["metrics"] for step in steps if "metrics" in step]
    totals = {
        f"total_{key}": sum(counts.get(key, 0) for counts in metrics)
        for key in Usage.model_fields
        if any(key in counts for counts in metrics)
    }
    trajectory = {
        "schema_version": ATIF,
        "session_id": chat.digest(steps)[:32],
        "agent": agent | {key: value for key, value in optional.items() if value},
        "steps": steps,
        "final_metrics": totals | {"total_steps": len(steps)},
    }
    if setup.scripted:
        trajectory["notes"] = "Scripted: the replies were played from a script, and no model wrote them."
    sides = [event for event in trace.events if isinstance(event, Sidechain)]
    children = [
        {"schema_version": ATIF, "trajectory_id": f"{number}-{side.name}", "agent": agent, "steps": own}
        for number, side in enumerate(sides, 1)
        if (own := _steps(Added(message=message) for message in side.messages))
    ]
    return trajectory | ({"subagent_trajectories": children} if children else {})


def _steps(events: Iterable[Event]) -> list[Json]:
    """The whole history. Compactions are noted on the step that followed them."""
    steps: list[Json] = []
    compactions: list[Json] = []
    usage = None
    for event in events:
        if isinstance(event, Reply | Request):  # in a proxy's trace a reply's message follows its usage
            usage = event.usage if isinstance(event, Reply) and event.kept else None
        if isinstance(event, Compaction):
            compactions.append(event.model_dump(include={"layer", "before", "after", "what"}))
        if not (isinstance(event, Added) or (isinstance(event, Reply) and event.kept)) or not event.message:
            continue
        message = event.message
        calls: Sequence[Json] = steps[-1].get("tool_calls", ()) if steps else ()
        if message.role == "tool" and any(call["tool_call_id"] == message.call_id for call in calls):
            result = {"source_call_id": message.call_id, "content": message.content}
            steps[-1].setdefault("observation", {"results": []})["results"].append(result)
            continue
        source = {"assistant": "agent", "system": "system"}.get(message.role, "user")
        extra = {"compactions": compactions, "synthetic": message.synthetic}
        reported, usage = usage if source == "agent" else None, None
        optional = {
            "reasoning_content": source == "agent" and message.reasoning,
            "tool_calls": source == "agent" and [_call(call) for call in message.calls],
            "metrics": reported and reported.model_dump(exclude_none=True),
            "extra": {key: value for key, value in extra.items() if value},
        }
        step = {"step_id": len(steps) + 1, "source": source, "message": message.content}
        steps.append(step | {key: value for key, value in optional.items() if value})
        compactions = []
    return steps


def _call(call: Call) -> Json:
    try:
        arguments = json.loads(call.arguments or "{}", parse_constant=str)
    except (ValueError, RecursionError):
        arguments = None
    if not isinstance(arguments, dict):  # ATIF allows only an object
        arguments = {"input": call.arguments}
    return {"tool_call_id": call.id, "function_name": call.name, "arguments": arguments}


EXPORTS: dict[str, Callable[[Trace], Any]] = {"json": as_json, "messages": as_messages, "atif": as_atif}
