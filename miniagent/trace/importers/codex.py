"""Codex's rollout files."""

from typing import Any

from miniagent.history.messages import Json, Message, Usage
from miniagent.trace.importers.builder import Builder, Cut, Response, text, tokens, usage
from miniagent.trace.importers.log_file import Source

# Codex writes these in the user's name.
_NOT_TYPED = ("<environment_context>", "<user_instructions>", "# AGENTS.md instructions", "<turn_aborted>")
_CALLS = ("function_call", "custom_tool_call", "local_shell_call")


def recognise(source: Source) -> bool:
    return any(
        record.get("type") in ("session_meta", "response_item") and "payload" in record
        for record in source.records
    )


def read(source: Source, log: Builder) -> None:
    reader = _Reader(log)
    for record in log.lines(source.numbered()):
        payload: Any = record.get("payload")
        match record.get("type"):
            case "session_meta" if not log.items and not log.workspace:
                log.workspace = text(payload.get("cwd"))
                log.add("system", (payload.get("base_instructions") or {}).get("text"))
            case "turn_context":
                log.model = text(payload.get("model"))
            case "response_item":
                reader.item(payload)
            case "event_msg" if payload.get("type") == "token_count":
                reader.count(payload.get("info") or {})
            case "compacted":
                reader.interrupt()
                log.items.append(_cut(payload))
            case kind:
                log.skip(kind)


class _Reader:
    """Nothing marks where a response starts, and its count comes before or after it, by Codex's version."""

    def __init__(self, log: Builder) -> None:
        self.log = log
        self.response: Response | None = None
        self.open = False
        self.early: Usage | None = None
        self.total: Any = None

    def interrupt(self) -> None:
        self.response, self.open, self.early = None, False, None

    def current(self) -> Response:
        if not (self.response and self.open):
            self.response, self.open = self.log.respond(), True
            self.response.usage, self.early = self.early, None
        return self.response

    def count(self, info: Json) -> None:
        self.log.window = tokens(info.get("model_context_window")) or self.log.window
        # The running total stands still when a count is only repeated.
        total, last = info.get("total_token_usage") or info, info.get("last_token_usage") or {}
        if not info or total == self.total:
            return
        self.total = total
        reported = usage(
            last.get("input_tokens"),
            completion=last.get("output_tokens"),
            cached=last.get("cached_input_tokens"),
        )
        if self.response and not self.response.usage:
            self.response.usage = reported
        else:
            self.early = reported
        self.open = False

    def item(self, item: Json) -> None:
        kind = item.get("type")
        if kind == "message" and item["role"] == "assistant":
            self.current().say(item["content"])
        elif kind == "message":
            self.interrupt()
            said = text(item["content"])
            role = "user" if item["role"] == "user" else "system"
            self.log.add(role, said, synthetic=role == "user" and said.startswith(_NOT_TYPED))
        elif kind == "reasoning":
            self.current().say(reasoning=item.get("content") or item.get("summary"))
        elif kind in _CALLS:
            # apply_patch takes free text, and arguments are JSON everywhere else.
            arguments = (
                {"input": item["input"]} if "input" in item else item.get("arguments", item.get("action"))
            )
            self.log.call(self.current(), item.get("call_id"), item.get("name", "shell"), arguments)
        elif kind in ("function_call_output", "custom_tool_call_output"):
            self.log.result(item.get("call_id"), item.get("output"))
            self.open = False
        else:
            self.log.skip(kind)


def _cut(payload: Json) -> Cut:
    """When the server compacted, `message` is empty and the summary is an encrypted item."""
    summary = text(payload.get("message"))
    kept = [
        Message(role="user", content=text(item["content"]))
        for item in payload.get("replacement_history") or ()
        if item.get("role") == "user"
    ]
    if summary and kept and summary in kept[-1].content:
        summary = kept.pop().content
    return Cut(summary=summary, kept=kept)
