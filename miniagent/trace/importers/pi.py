"""Pi's session files: a list of entries in early versions, a tree since."""

from functools import partial
from typing import Any

from miniagent.history.messages import Json, Usage
from miniagent.trace.importers.builder import Builder
from miniagent.trace.importers.fields import chat_tool, text, tokens, usage
from miniagent.trace.importers.items import LoggedChange, LoggedCut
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
    reader = _Reader(log)
    for position, entry in enumerate(log.lines(lines)):
        reader.take(position, entry)


class _Reader:
    def __init__(self, log: Builder) -> None:
        self.log = log
        self.starts: dict[Any, int] = {}  # an entry's first item, by its id and, in early versions, its index
        self.targets: dict[
            Any, tuple[int, str | None]
        ] = {}  # an entry's item, and its call's id for a result
        self.instructions: list[str] = []
        self.sections: dict[str, Any] = {}
        self.tools: dict[str, Json] = {}

    def take(self, position: int, entry: Json) -> None:
        log, id = self.log, entry.get("id", position)
        start = self.starts[position] = self.starts[id] = len(log.items)
        match entry.get("type"):
            case "message":
                self._message(id, entry["message"])
            case "compaction":
                self._compaction(entry)
            case "context_edit":
                self._edit(entry)
            case "branch_summary" | "custom_message":
                log.add("user", entry.get("summary", entry.get("content")), synthetic=True)
            case "session":
                pass
            case kind:
                log.skip(kind)
        if len(log.items) > start:
            self.targets.setdefault(id, (start, None))

    def _message(self, id: Any, message: Json) -> None:
        log = self.log
        match message["role"]:
            case "system":
                self._patch_prompt(message)
            case "user":
                log.add("user", message["content"])
            case "toolResult":
                if response := log.result(message.get("toolCallId"), message.get("content")):
                    self.targets[id] = (response.position, response.results[-1].message.call_id)
            case "bashExecution" if not message.get("excludeFromContext"):
                shown = f"$ {text(message['command'])}\n{text(message.get('output'))}"
                log.add("user", shown, synthetic=True, origin="shell")
            case "custom" | "hookMessage":
                log.add("user", message["content"], synthetic=True)
            case "assistant":
                _reply(message, log)
            case role:
                log.skip(role)

    def _patch_prompt(self, message: Json) -> None:
        """A system message adds text, sets or removes sections by name, and adds or removes tools."""
        self.instructions.append(text(message.get("content")))
        self.sections.update(message.get("sections") or {})
        for tool in message.get("toolsRemoved") or ():
            self.tools.pop(tool["name"], None)
        for tool in message.get("toolsAdded") or ():
            self.tools[tool["name"]] = chat_tool(tool)
        parts = [*self.instructions, *map(text, self.sections.values())]
        self.log.instruct("\n\n".join(part for part in parts if part))
        self.log.tools = list(self.tools.values())

    def _compaction(self, entry: Json) -> None:
        now = len(self.log.items)
        first = self.starts.get(entry.get("firstKeptEntryId", entry.get("firstKeptEntryIndex", -1)), now)
        cut = LoggedCut(
            tokens(entry.get("tokensBefore")), summary=text(entry.get("summary")), tail=range(first, now)
        )
        cut.usage = _usage(entry)
        self.log.items.append(cut)
        if entry.get("systemMessage"):  # the whole prompt, not a patch
            self.instructions, self.sections, self.tools = [], {}, {}
            self._patch_prompt(entry["systemMessage"])

    def _edit(self, entry: Json) -> None:
        if entry["targetId"] not in self.targets:
            self.log.skip("context_edit of no message")
            return
        position, call_id = self.targets[entry["targetId"]]
        replacement = entry.get("replacement")
        if isinstance(replacement, dict):
            replacement = replacement["content"]
        self.log.items.append(
            LoggedChange(position, None if replacement is None else text(replacement), call_id)
        )


def _usage(holder: Json) -> Usage | None:
    counts = holder.get("usage") or {}
    cached = counts.get("cacheRead")
    return usage(
        counts.get("input"), cached, counts.get("cacheWrite"), completion=counts.get("output"), cached=cached
    )


def _reply(message: Json, log: Builder) -> None:
    response = log.respond(message.get("model"))
    response.usage = _usage(message)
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
