"""Pi's session files: a list of entries in early versions, a tree since."""

from functools import partial
from typing import Any

from miniagent.history.messages import Json
from miniagent.trace.importers.builder import Builder, Cut, text, tokens, usage
from miniagent.trace.importers.log_file import Source


def recognise(source: Source) -> bool:
    return any(record.get("type") == "session" and "id" in record for record in source.records[:1])


def read(source: Source, log: Builder) -> None:
    lines = source.numbered()
    log.workspace = text(lines[0][1].get("cwd"))
    parents = {
        entry["id"]: entry["parentId"] for entry in log.lines(lines) if {"id", "parentId"} <= set(entry)
    }
    # The conversation is the way from the last entry back to the root.
    path, at = set(), next(reversed(parents), None)
    while at in parents and at not in path:
        path.add(at)
        at = parents[at]
    if at is not None and at not in path:
        path = set(parents)  # a link is missing, so the order of the file is all there is to go by
    left = {number for number, entry in lines if "parentId" in entry and entry.get("id") not in path}
    _read([line for line in lines if line[0] not in left], log)
    side = log.sidechain("abandoned branches", partial(_read, [line for line in lines if line[0] in left]))
    if side.messages:
        log.items.append(side)


def _read(lines: list[tuple[int, Json]], log: Builder) -> None:
    starts: dict[Any, int] = {}  # an entry's first item, by its id and, for early versions, its position
    for position, entry in enumerate(log.lines(lines)):
        starts[position] = starts[entry.get("id", position)] = len(log.items)
        match entry.get("type"):
            case "message":
                _message(entry["message"], log)
            case "compaction":
                first = starts.get(entry.get("firstKeptEntryId", entry.get("firstKeptEntryIndex", -1)))
                before = tokens(entry.get("tokensBefore"))
                log.items.append(Cut(before, summary=text(entry.get("summary")), keep_from=first))
            case "branch_summary" | "custom_message":
                log.add("user", entry.get("summary", entry.get("content")), synthetic=True)
            case "session":
                pass
            case kind:
                log.skip(kind)


def _message(message: Json, log: Builder) -> None:
    match message["role"]:
        case "user" | "system" as role:
            log.add(role, message["content"])
        case "toolResult":
            log.result(message.get("toolCallId"), message.get("content"))
        case "bashExecution" if not message.get("excludeFromContext"):
            log.add("user", f"$ {text(message['command'])}\n{text(message.get('output'))}", synthetic=True)
        case "custom" | "hookMessage":
            log.add("user", message["content"], synthetic=True)
        case "assistant":
            _reply(message, log)
        case role:
            log.skip(role)


def _reply(message: Json, log: Builder) -> None:
    response, counts = log.respond(message.get("model")), message.get("usage") or {}
    cached = counts.get("cacheRead")
    response.usage = usage(
        counts.get("input"), cached, counts.get("cacheWrite"), completion=counts.get("output"), cached=cached
    )
    if message.get("stopReason") in ("aborted", "error"):
        response.error = text(message.get("errorMessage") or message["stopReason"])
    for block in message["content"]:
        match block.get("type"):
            case "text":
                response.say(block["text"])
            case "thinking":
                response.say(reasoning=block["thinking"])
            case "toolCall":
                log.call(response, block.get("id"), block["name"], block.get("arguments"))
            case kind:
                log.skip(f"{kind} block")
