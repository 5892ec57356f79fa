"""The lines of one Claude Code conversation, read in order."""

from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import Any

from miniagent.history.messages import Json
from miniagent.trace.importers.builder import Builder
from miniagent.trace.importers.fields import chat_tool, text, tokens, usage
from miniagent.trace.importers.items import LoggedCut, Response

# Claude Code writes these in the user's name.
_NOT_TYPED = (
    "<task-notification>",
    "<local-command-",
    "<system-reminder>",
    "<ide_opened_file>",
    "<ide_selection>",
    "<user-prompt-submit-hook>",
    "[Request interrupted",
)
_SHELL = ("<bash-input>", "<bash-stdout>", "<bash-stderr>")
_COMMAND = ("<command-name>", "<command-message>")
_CAVEAT = ("<local-command-", "Caveat:")
_PROMPT_DIVIDER = "__SYSTEM_PROMPT_DYNAMIC_BOUNDARY__"


def blocks(record: Json) -> Any:
    content = record["message"].get("content") or ()
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


class LineReader:
    def __init__(self, records: Sequence[Json], log: Builder) -> None:
        self.log = log
        self.responses: dict[Any, Response] = {}
        self.positions: dict[Any, Sequence[int]] = {}  # the items that each line made, by its uuid
        self.cut: LoggedCut | None = None  # a boundary whose summary has not come yet
        self.shapes: dict[Any, Json] = {}
        # A request's shape is its prompt as it was sent. A snapshot has only the most of it.
        self.has_shapes = any(record.get("type") == "api-request-shape" for record in records)
        spoken = [record for record in records if record.get("type") in ("user", "assistant")]
        self.following = {id(record): later for record, later in pairwise(spoken)}

    def take(self, record: Json) -> None:
        log, start = self.log, len(self.log.items)
        log.workspace = log.workspace or text(record.get("cwd"))
        match record:
            case {"type": "assistant", "message": {"model": "<synthetic>"}}:
                log.skip("assistant line that no model wrote")
            case {"type": "assistant"}:
                self.positions[record.get("uuid")] = [self._reply(record).position]
                self.cut = None
                return
            case {"type": "user", "isCompactSummary": True}:
                if self.cut is None:
                    self.cut = LoggedCut()
                    log.items.append(self.cut)
                self.cut.summary = text(record["message"]["content"])
            case {"type": "user"}:
                self._user(record)
            case {"type": "system", "subtype": "compact_boundary"}:
                self.cut = self._boundary(record)
                log.items.append(self.cut)
            case {"type": "attachment"}:
                self._attachment(record)
            case {"type": "api-request-shape", "shape": shape}:
                self.shapes[record.get("shapeHash")] = shape
                self._use_shape(shape)
            case {"type": "api-request", "shapeHash": str(name)} if name in self.shapes:
                self._use_shape(self.shapes[name])
            case _:
                log.skip(record.get("type"))
        self.positions[record.get("uuid")] = range(start, len(log.items))

    def _reply(self, record: Json) -> Response:
        message = record["message"]
        key = message.get("id") or record.get("requestId") or len(self.responses)
        if key not in self.responses:
            self.responses[key] = self.log.respond(message.get("model"))
        response, counts = self.responses[key], message.get("usage") or {}
        cached = counts.get("cache_read_input_tokens")
        reported = usage(
            counts.get("input_tokens"),
            cached,
            counts.get("cache_creation_input_tokens"),
            completion=counts.get("output_tokens"),
            cached=cached,
        )
        # Every line of a response repeats its usage, with the output counted so far.
        if reported and (not response.usage or reported.completion_tokens > response.usage.completion_tokens):
            response.usage = reported
        for block in blocks(record):
            match block.get("type"):
                case "text":
                    response.say(block["text"])
                case "thinking":
                    response.say(reasoning=block["thinking"])
                case "tool_use":
                    self.log.call(response, block.get("id"), block["name"], block.get("input"))
                case kind:
                    self.log.skip(f"{kind} block")
        return response

    def _user(self, record: Json) -> None:
        """Reminders share a line with the user's words. Here each is a message of its own."""
        said = []
        for block in blocks(record):
            if block.get("type") == "tool_result":
                self.log.result(block.get("tool_use_id"), block.get("content"))
            else:
                said.append(text([block]))
        for typed, texts in groupby(said, lambda words: self._is_typed(record, words)):
            words = "\n".join(texts)
            self.log.add(
                "user", words, synthetic=not typed, origin="shell" if words.startswith(_SHELL) else None
            )

    def _is_typed(self, record: Json, words: str) -> bool:
        words = words.lstrip()
        if record.get("isMeta") or words.startswith((*_NOT_TYPED, *_SHELL)):
            return False
        return self._expands_to_prompt(record) if words.startswith(_COMMAND) else True

    def _expands_to_prompt(self, command: Json) -> bool:
        """`/review the parser` is a request, and its prompt follows it. `/compact` asks the model nothing."""
        match self.following.get(id(command)):
            case {"type": "user", "isMeta": True, "message": {"content": content}}:
                return not text(content).startswith(_CAVEAT)
            case {"type": "assistant", "message": {"model": model}}:
                return bool(model != "<synthetic>")
        return False

    def _attachment(self, record: Json) -> None:
        attachment = record.get("attachment") or {}
        match attachment:
            case {"type": "queued_command", "prompt": prompt}:
                self.log.add("user", prompt, synthetic=text(prompt).startswith(_NOT_TYPED))
            case {"type": "prompt_snapshot"}:
                if not self.has_shapes:
                    tools = [tool.get("schema") or tool for tool in attachment.get("tools") or ()]
                    self._use_prompt(attachment.get("systemPrompt"), tools)
            case _ if record.get("rendered"):
                self.log.add("user", [text(part["content"]) for part in record["rendered"]], synthetic=True)
            case _:
                self.log.skip("attachment")

    def _use_shape(self, shape: Json) -> None:
        # A request on the side, such as for a title, has a prompt of its own and no tools.
        if shape.get("tools") or not self.log.tools:
            self._use_prompt(shape.get("system"), shape.get("tools") or ())

    def _use_prompt(self, system: Any, tools: Sequence[Json]) -> None:
        parts = [system] if isinstance(system, str) else [text([part]) for part in system or ()]
        self.log.instruct("\n\n".join(part for part in parts if part != _PROMPT_DIVIDER))
        loaded = [chat_tool(tool) for tool in tools if not tool.get("defer_loading")]
        if loaded and loaded != self.log.tools:
            self.log.tools = loaded

    def _boundary(self, record: Json) -> LoggedCut:
        about = record.get("compactMetadata") or {}
        cut = LoggedCut(tokens(about.get("preTokens")), tokens(about.get("postTokens")))
        preserved = about.get("preservedMessages") or about.get("preservedSegment") or {}
        uuids = preserved.get("uuids") or self._between(preserved.get("headUuid"), preserved.get("tailUuid"))
        kept = {position for uuid in uuids for position in self.positions.get(uuid, ())}
        # The kept messages hang from their anchor: the summary, or else the boundary that comes before it.
        if preserved.get("anchorUuid") == record.get("uuid"):
            cut.head = kept
        else:
            cut.tail = kept
        return cut

    def _between(self, first: Any, last: Any) -> list[Any]:
        if first is None or first not in self.positions or last not in self.positions:
            return []
        uuids = list(self.positions)
        return uuids[uuids.index(first) : uuids.index(last) + 1]
