"""What `opencode export` prints, in OpenCode 1."""

from typing import Any

from miniagent.history.messages import Json, Usage
from miniagent.trace.importers.builder import Builder
from miniagent.trace.importers.fields import text, tokens, usage
from miniagent.trace.importers.items import LoggedCut, Response
from miniagent.trace.importers.log_file import Source


def recognise(source: Source) -> bool:
    match source.document:
        case {"info": _, "messages": [{"info": _, "parts": _}, *_]}:
            return True
    return False


def read(source: Source, log: Builder) -> None:
    log.workspace = text(source.document["info"].get("directory"))
    starts: dict[Any, int] = {}
    keep_from: int | None = None
    for message in log.each("message", source.document["messages"]):
        info, parts = message["info"], message["parts"]
        starts[info.get("id")] = len(log.items)
        if info["role"] == "user":
            said = [part for part in parts if part.get("type") == "text" and not part.get("ignored")]
            log.add("user", said, synthetic=all(part.get("synthetic") for part in said))
            for part in parts:
                if part.get("type") == "compaction":
                    keep_from = starts.get(part.get("tail_start_id", -1))
                elif part.get("type") != "text":
                    log.skip(f"{part.get('type')} part")
        elif info.get("summary") is not True:
            _reply(info, parts, log)
        elif info.get("error"):
            log.skip("failed compaction")
        else:
            summary = text([part for part in parts if part.get("type") == "text"])
            tail = () if keep_from is None else range(keep_from, len(log.items))
            log.items.append(LoggedCut(summary=summary, tail=tail))


def _reply(info: Json, parts: Any, log: Builder) -> None:
    """Each step is a request. The message repeats the tokens of its last one."""
    response = log.respond(info.get("modelID"))
    for part in parts:
        match part.get("type"):
            case "step-start":
                if not response.is_empty:
                    response = log.respond(info.get("modelID"))
            case "step-finish":
                response.usage = usage_in(part)
            case "text":
                response.say(part["text"])
            case "reasoning":
                response.say(reasoning=part["text"])
            case "tool":
                _tool(part, response, log)
            case kind:
                log.skip(f"{kind} part")
    response.usage = response.usage or usage_in(info)
    if response.is_empty and info.get("error"):
        response.error = text(info["error"].get("name")) or "error"


def _tool(part: Json, response: Response, log: Builder) -> None:
    state = part["state"]
    id = log.call(response, part.get("callID"), part["tool"], state.get("input"))
    if state.get("status") in ("completed", "error"):
        log.result(id, state.get("output", state.get("error")))


def usage_in(holder: Json) -> Usage | None:
    counts = holder.get("tokens") or {}
    cache = counts.get("cache") or {}
    return usage(
        counts.get("input"),
        cache.get("read"),
        cache.get("write"),
        completion=tokens(counts.get("output"), counts.get("reasoning")),
        cached=cache.get("read"),
    )
