"""The Agent Trajectory Interchange Format."""

import re
from functools import partial
from typing import Any, get_args

from miniagent.history.messages import Json, Origin
from miniagent.trace.importers.builder import Builder
from miniagent.trace.importers.claude_code import SUMMARY
from miniagent.trace.importers.fields import text, usage
from miniagent.trace.importers.items import LoggedCut, Response
from miniagent.trace.importers.log_file import Source

_SUFFIX = re.compile(r"(?:^|\n\n)\[(?:stdout\]\n|stderr\]\n|metadata\] \{|error\] tool reported failure)")


def recognise(source: Source) -> bool:
    return source.has("schema_version", "steps") and str(source.document["schema_version"]).startswith("ATIF")


def read(source: Source, log: Builder) -> None:
    document = source.document
    agent = document.get("agent") or {}
    log.model, log.tools = text(agent.get("model_name")), agent.get("tool_definitions") or ()
    log.notes["agent"] = text(agent.get("name"))
    steps = list(log.each("step", document["steps"]))
    _read(steps, log, side=False)
    children = [("subagents", partial(_read, steps, side=True))]
    for child in document.get("subagent_trajectories") or ():
        children.append((text(child.get("trajectory_id")), partial(_read, child["steps"], side=None)))
    log.items += [side for name, reader in children if (side := log.sidechain(name, reader)).messages]


def _read(steps: Any, log: Builder, *, side: bool | None) -> None:
    # Converted from Claude Code, a response is spread over steps, and its results gain suffixes.
    spread = any(_filler(step) for step in log.each("step", steps))
    response = None
    for step in log.each("step", steps):
        extra = step.get("extra") or {}
        if side is not None and side != bool(extra.get("is_sidechain")):
            continue
        said, results = text(step.get("message")), (step.get("observation") or {}).get("results") or []
        if step["source"] == "agent":
            if not (spread and response and _continues(step, response)):
                response = log.respond(step.get("model_name"))
            response.origin = _origin(extra) if extra.get("synthetic") is True else None
            _act(step, results, response, log, spread)
            continue
        response = None
        shown = [text(result.get("content")) for result in results]
        if (extra.get("context_management") or {}).get("boundary") == "replace":
            log.items.append(LoggedCut(summary=text(shown) or said))
        elif spread and said.startswith(SUMMARY):
            log.items.append(LoggedCut(summary=said))
        elif step["source"] in ("user", "system"):
            log.add(step["source"], said, synthetic=extra.get("synthetic") is True, origin=_origin(extra))
            log.add("user", shown, synthetic=True)
        else:
            log.skip(step["source"])


def _origin(extra: Json) -> Origin | None:
    """As miniagent's own export notes it. Another program may mean something else by that key."""
    return next((origin for origin in get_args(Origin) if origin == extra.get("origin")), None)


def _filler(step: Json) -> bool:
    calls = step.get("tool_calls") or ()
    return any(step.get("message") == f"Executed {c['function_name']} {c.get('tool_call_id')}" for c in calls)


def _continues(step: Json, response: Response) -> bool:
    """A response's first step holds its metrics. An empty step with zeros can come before that."""
    if step.get("metrics"):
        return not response.usage and not response.calls
    return _filler(step) or not response.calls


def _act(step: Json, results: Any, response: Response, log: Builder, spread: bool) -> None:
    counts = step.get("metrics") or {}
    if counts and (step.get("llm_call_count") or 1) == 1:  # a sum over several requests is no context size
        response.usage = usage(
            counts.get("prompt_tokens"),
            completion=counts.get("completion_tokens"),
            cached=counts.get("cached_tokens"),
        )
    response.say("" if _filler(step) else step.get("message"), reasoning=step.get("reasoning_content"))
    ids = [
        log.call(response, call.get("tool_call_id"), call["function_name"], call.get("arguments"))
        for call in step.get("tool_calls") or ()
    ]
    if ids and len(results) == 1 and not results[0].get("source_call_id"):
        # One screen answers a whole batch of commands.
        results = [{"source_call_id": id} for id in ids[:-1]] + results
    for result in results:
        content = text(result.get("content"))
        if ids or result.get("source_call_id"):
            log.result(result.get("source_call_id"), _as_seen(step, content) if spread else content)
        else:
            log.add("user", content, synthetic=True)


def _as_seen(step: Json, content: str) -> str:
    match step:
        case {"extra": {"tool_result_metadata": {"raw_tool_result": {"content": original}}}}:
            return text(original)
    return _SUFFIX.split(content, maxsplit=1)[0]
