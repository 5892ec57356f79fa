"""A trace as one JSON value, for other programs.

ATIF has no fields for some things that a trace records, so they are in its `extra` objects:

- The agent's has `strategy`, `budget`, `window` and the model's `profile`.
- A step's has `synthetic` and `origin` for what the harness wrote; the `compactions` made before it;
  `seconds` and `first_token_seconds`; `outcomes`, with each call's status and exit code by its id; and the
  `paths` that an undo changed.
- That of the final metrics has the last job's `status`, and `check_passed`.
"""

import json
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from miniagent import __version__
from miniagent.errors import MiniagentError
from miniagent.history.events import Added, Compaction, End, Event, Reply, Request, Rewind, Sidechain
from miniagent.history.fold import fold
from miniagent.history.messages import Call, Json, Message, Usage
from miniagent.trace.store import Trace, to_json
from miniagent.wire import chat

ATIF = "ATIF-v1.7"


def as_json(trace: Trace) -> Json:
    return {"events": [to_json(event) for event in trace.events]}


def as_messages(trace: Trace) -> list[Json]:
    return [chat.to_wire(message) for message in fold(trace.events).history]


def as_atif(trace: Trace) -> Json:
    steps = _Steps(trace.events).steps
    if not steps:
        raise MiniagentError("the trace holds no messages, and ATIF needs at least one")
    agent = _agent(trace)
    trajectory = {
        "schema_version": ATIF,
        "session_id": chat.digest(steps)[:32],
        "agent": agent,
        "steps": steps,
        "final_metrics": _final_metrics(trace, steps),
    }
    if trace.setup.scripted:
        trajectory["notes"] = "Scripted: the replies were played from a script, and no model wrote them."
    sides = [event for event in trace.events if isinstance(event, Sidechain) and event.messages]
    children = [
        {
            "schema_version": ATIF,
            "trajectory_id": f"{number}-{side.name}",
            "agent": {"name": agent["name"], "version": agent["version"]},
            "steps": _Steps(Added(message=message) for message in side.messages).steps,
        }
        for number, side in enumerate(sides, 1)
    ]
    return trajectory | _given(subagent_trajectories=children)


def _given(**fields: Any) -> Json:
    """The fields that hold something. ATIF has no use for empty ones."""
    return {name: value for name, value in fields.items() if value not in (None, "", [], {})}


def _agent(trace: Trace) -> Json:
    setup, header = trace.setup, trace.header
    common = _given(model_name=setup.model, tool_definitions=list(setup.tools))
    if header.source.startswith("import:"):
        name = str(header.notes.get("agent") or header.source.removeprefix("import:"))
        return {"name": name, "version": "unknown", **common}
    profile = setup.profile.model_dump(mode="json", exclude_defaults=True)
    extra = _given(strategy=setup.strategy, budget=setup.budget, window=setup.window, profile=profile)
    return {"name": "miniagent", "version": header.version or __version__, **common, "extra": extra}


def _final_metrics(trace: Trace, steps: Sequence[Json]) -> Json:
    final: Json = {}
    for name in Usage.model_fields:
        counts = [step["metrics"][name] for step in steps if name in step.get("metrics", ())]
        if counts:
            final[f"total_{name}"] = sum(counts)
    final["total_steps"] = len(steps)
    ends = [event for event in trace.events if isinstance(event, End)]
    if ends:
        final["extra"] = _given(status=ends[-1].status, check_passed=ends[-1].check_passed)
    return final


class _Steps:
    """The whole history. What ATIF has no field for is in a step's `extra`."""

    def __init__(self, events: Iterable[Event]) -> None:
        self.steps: list[Json] = []
        self._compactions: list[Json] = []  # they are noted on the step that follows them
        self._reply: Reply | None = None  # in a proxy's trace its message comes later, from the client
        for event in events:
            match event:
                case Request():
                    self._reply = None
                case Compaction():
                    self._compactions.append(event.model_dump(include={"layer", "before", "after", "what"}))
                case Rewind():
                    self._compactions.append({"layer": "rewind", "what": "the user took back a request"})
                case Reply(kept=True):
                    self._reply = event
                    if event.message:
                        self._add(event.message)
                case Added():
                    self._add(event.message)

    def _add(self, message: Message) -> None:
        calls = self.steps[-1].get("tool_calls", ()) if self.steps else ()
        if message.role == "tool" and any(call["tool_call_id"] == message.call_id for call in calls):
            self._observe(self.steps[-1], message)
            return
        source = {"assistant": "agent", "system": "system"}.get(message.role, "user")
        step: Json = {"step_id": len(self.steps) + 1, "source": source, "message": message.content}
        extra = _given(
            compactions=self._compactions,
            synthetic=message.synthetic or None,
            origin=message.origin,
            paths=list(message.paths),
        )
        if source == "agent":
            step |= _given(
                reasoning_content=message.reasoning, tool_calls=[_call(call) for call in message.calls]
            )
        if source == "agent" and self._reply and not message.synthetic:
            usage = self._reply.usage
            step |= _given(metrics=usage and usage.model_dump(exclude_none=True))
            extra |= _given(seconds=self._reply.seconds, first_token_seconds=self._reply.first_token_seconds)
        self.steps.append(step | _given(extra=extra))
        self._compactions, self._reply = [], None

    def _observe(self, step: Json, message: Message) -> None:
        results = step.setdefault("observation", {"results": []})["results"]
        results.append({"source_call_id": message.call_id, "content": message.content})
        if message.result:
            outcome = {"status": message.result.status} | message.result.model_dump(
                mode="json", exclude_defaults=True
            )
            step.setdefault("extra", {}).setdefault("outcomes", {})[message.call_id] = outcome


def _call(call: Call) -> Json:
    try:
        arguments = json.loads(call.arguments or "{}", parse_constant=str)
    except (ValueError, RecursionError):
        arguments = None
    if not isinstance(arguments, dict):  # ATIF allows only an object
        arguments = {"input": call.arguments}
    return {"tool_call_id": call.id, "function_name": call.name, "arguments": arguments}


EXPORTS: dict[str, Callable[[Trace], Any]] = {"json": as_json, "messages": as_messages, "atif": as_atif}
