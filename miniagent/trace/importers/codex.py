"""Codex's rollout files."""

from typing import Any

from miniagent.history.messages import Json, Message, Usage
from miniagent.trace.importers.builder import Builder
from miniagent.trace.importers.fields import text, tokens, usage
from miniagent.trace.importers.items import LoggedCut, Response
from miniagent.trace.importers.log_file import Source

# Codex writes these in the user's name.
_NOT_TYPED = (
    "<environment_context>",
    "<user_instructions>",
    "# AGENTS.md instructions",
    "<turn_aborted>",
    "<user_shell_command>",
    "<subagent_notification>",
    "<skill>",
    "Another language model started to solve this problem",
)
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
            case "session_meta" if not (log.items or log.system_prompt or log.workspace):
                log.workspace = text(payload.get("cwd"))
                log.add("system", (payload.get("base_instructions") or {}).get("text"))
            case "turn_context":
                log.model = text(payload.get("model"))
            case "response_item":
                reader.mark_summary(bool((record.get("metadata") or {}).get("compaction_output")))
                reader.item(payload)
            case "event_msg" if payload.get("type") == "token_count":
                reader.count(payload.get("info") or {})
            case "compacted":
                reader.compacted(payload)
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
        self.summarising = False

    def interrupt(self) -> None:
        self.response, self.open, self.early = None, False, None

    def mark_summary(self, summarising: bool) -> None:
        if summarising != self.summarising:
            self.open = False
        self.summarising = summarising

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
        elif kind == "message" and item["role"] == "user":
            self.interrupt()
            self.log.add("user", item["content"], synthetic=not _is_typed(item))
        elif kind == "message":
            self.interrupt()
            self._instruct(item)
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

    def _instruct(self, item: Json) -> None:
        if self._repeats_prompt(item):
            self.log.skip("repeated instructions")
        else:
            self.log.add("system", item["content"])

    def _repeats_prompt(self, item: Json) -> bool:
        """The first instructions are read as part of the system prompt, which no compaction removes."""
        return item["role"] != "user" and text(item["content"]) in self.log.system_prompt

    def compacted(self, payload: Json) -> None:
        """When the server compacted, `message` is empty and the summary is an encrypted item."""
        summary = text(payload.get("message"))
        cut = LoggedCut(summary=summary)
        if self._wrote_summary(summary):
            self.log.items.pop()
            cut.usage = self.response.usage if self.response else None
        resent = [
            Message(role="user", content=text(item["content"]), synthetic=not _is_typed(item))
            for item in payload.get("replacement_history") or ()
            if item.get("role") in ("user", "developer") and not self._repeats_prompt(item)
        ]
        for at in reversed(range(len(resent))):
            if summary and summary in resent[at].content:
                cut.summary = resent.pop(at).content
                break
        cut.resent = resent
        self.log.items.append(cut)
        self.interrupt()

    def _wrote_summary(self, summary: str) -> bool:
        """The reply to the compaction prompt is logged like any other. Only later versions mark it."""
        response = self.response
        if response is None or response.calls or self.log.items[-1] is not response:
            return False
        if self.summarising:
            return True
        return bool(response.texts) and f"\n{summary}".endswith(f"\n{response.texts[-1]}")


def _is_typed(item: Json) -> bool:
    if item["role"] != "user":
        return False
    kinds = (item.get("internal_chat_message_metadata_passthrough") or {}).get("content_item_kinds") or ()
    if kinds and "unknown" not in kinds:
        return any(kind.startswith("user.") for kind in kinds)
    return not text(item["content"]).lstrip().startswith(_NOT_TYPED)
