"""A `Translation` for Responses: its options as chat's, and a chat reply as its events."""

import secrets
import time
from typing import Any

from miniagent.history.messages import Call, Json, Usage, arguments_of
from miniagent.wire.protocol import ParsedRequest, ReplyWriter
from miniagent.wire.responses import callable_tools, chat_name

_SAME_IN_CHAT = ("model", "temperature", "top_p", "stream", "parallel_tool_calls")
_INCOMPLETE = {"length": "max_output_tokens", "content_filter": "content_filter"}


def chat_options(options: Json) -> Json:
    fields = {name: options[name] for name in _SAME_IN_CHAT if options.get(name) is not None}
    if options.get("max_output_tokens"):
        fields["max_tokens"] = options["max_output_tokens"]
    choice = options.get("tool_choice")
    if isinstance(choice, str):
        fields["tool_choice"] = choice
    elif choice and "name" in choice:
        name = chat_name(choice.get("namespace"), choice["name"])
        fields["tool_choice"] = {"type": "function", "function": {"name": name}}
    elif choice and "mode" in choice:
        fields["tool_choice"] = choice["mode"]
    if effort := (options.get("reasoning") or {}).get("effort"):
        fields["reasoning_effort"] = effort
    shape = (options.get("text") or {}).get("format") or {}
    if shape.get("type") == "json_schema":
        schema = {key: value for key, value in shape.items() if key != "type"}
        fields["response_format"] = {"type": "json_schema", "json_schema": schema}
    elif shape.get("type") == "json_object":
        fields["response_format"] = shape
    return fields


def reply_writer(request: ParsedRequest) -> ReplyWriter:
    return _Writer(request)


def _new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(12)}"


class _Writer:
    def __init__(self, request: ParsedRequest) -> None:
        tools, options = list(callable_tools(request)), request.options
        # A model that was told of `spawn` in a prompt may call it without its namespace.
        self._tools = {tool["name"]: (namespace, tool) for namespace, tool in tools}
        self._tools |= {chat_name(namespace, tool["name"]): (namespace, tool) for namespace, tool in tools}
        self._response: Json = {
            "id": _new_id("resp"),
            "object": "response",
            "created_at": int(time.time()),
            "status": "in_progress",
            "model": options.get("model") or "",
            "output": [],
            "error": None,
            "incomplete_details": None,
            "parallel_tool_calls": options.get("parallel_tool_calls") is not False,
            "tool_choice": options.get("tool_choice") or "auto",
            "tools": [],
            "usage": None,
        }
        self._request_tools = request.native_tools
        self._items: list[Json] = []  # those that are done
        self._open: Json | None = None  # the message or reasoning that is being streamed
        self._written: list[str] = []  # into that item
        self._sequence = -1

    def start(self, prompt_tokens: int) -> list[Json]:
        return [self._event("created", response=self._response), *self.heartbeat()]

    def text(self, text: str, *, thinking: bool) -> list[Json]:
        events = []
        if self._open is None or thinking != (self._open["type"] == "reasoning"):
            events = self._close() + (self._begin_reasoning() if thinking else self._begin_message())
        self._written.append(text)
        if thinking:
            return [*events, self._about("reasoning_summary_text.delta", summary_index=0, delta=text)]
        return [*events, self._about("output_text.delta", content_index=0, delta=text, logprobs=[])]

    def call(self, call: Call) -> list[Json]:
        events = self._close()
        namespace, tool = self._tools.get(call.name, (None, {"type": "function", "name": call.name}))
        item: Json = {"call_id": call.id, "name": tool["name"]} | (
            {"namespace": namespace} if namespace else {}
        )
        if tool["type"] == "custom":
            field, stream, text = "input", "custom_tool_call_input", _free_text(call)
            item |= {"type": "custom_tool_call", "id": _new_id("ctc")}
        else:
            field, stream, text = "arguments", "function_call_arguments", call.arguments
            item |= {"type": "function_call", "id": _new_id("fc")}
        events.append(self._add(item | {field: "", "status": "in_progress"}))
        events.append(self._about(f"{stream}.delta", delta=text))
        events.append(self._about(f"{stream}.done", name=tool["name"], **{field: text}))
        return [*events, self._done({field: text, "status": "completed"})]

    def heartbeat(self) -> list[Json]:
        """Codex's idle timer takes no notice of a comment line."""
        return [self._event("in_progress", response=self._response)]

    def end(self, usage: Usage, reasoning_tokens: int, *, finish: str) -> list[Json]:
        events = self._close()
        reason = _INCOMPLETE.get(finish)
        status = "incomplete" if reason else "completed"
        counts = {
            "input_tokens": usage.prompt_tokens,
            "input_tokens_details": {"cached_tokens": usage.cached_tokens or 0, "cache_write_tokens": 0},
            "output_tokens": usage.completion_tokens,
            "output_tokens_details": {"reasoning_tokens": reasoning_tokens},
            "total_tokens": usage.prompt_tokens + usage.completion_tokens,
        }
        self._response = self._response | {
            "status": status,
            "incomplete_details": {"reason": reason} if reason else None,
            "output": self._items,
            "tools": self._request_tools,
            "usage": counts,
        }
        return [*events, self._event(status, response=self._response)]

    def fail(self, message: str, *, too_large: bool) -> list[Json]:
        error = {"code": "context_length_exceeded" if too_large else "server_error", "message": message}
        return [self._event("failed", response=self._response | {"status": "failed", "error": error})]

    def whole(self) -> Json:
        return self._response

    def _begin_reasoning(self) -> list[Json]:
        added = self._add({"type": "reasoning", "id": _new_id("rs"), "summary": []})
        part = {"type": "summary_text", "text": ""}
        return [added, self._about("reasoning_summary_part.added", summary_index=0, part=part)]

    def _begin_message(self) -> list[Json]:
        item = {"type": "message", "id": _new_id("msg"), "role": "assistant", "status": "in_progress"}
        added = self._add(item | {"content": []})
        part = {"type": "output_text", "text": "", "annotations": []}
        return [added, self._about("content_part.added", content_index=0, part=part)]

    def _close(self) -> list[Json]:
        if self._open is None:
            return []
        text, self._written = "".join(self._written), []
        if self._open["type"] == "reasoning":
            part: Json = {"type": "summary_text", "text": text}
            return [
                self._about("reasoning_summary_text.done", summary_index=0, text=text),
                self._about("reasoning_summary_part.done", summary_index=0, part=part),
                self._done({"summary": [part]}),
            ]
        part = {"type": "output_text", "text": text, "annotations": []}
        return [
            self._about("output_text.done", content_index=0, text=text, logprobs=[]),
            self._about("content_part.done", content_index=0, part=part),
            self._done({"content": [part], "status": "completed"}),
        ]

    def _add(self, item: Json) -> Json:
        self._open = item
        return self._event("output_item.added", output_index=len(self._items), item=item)

    def _done(self, fields: Json) -> Json:
        assert self._open
        self._items.append(self._open | fields)
        self._open = None
        return self._event("output_item.done", output_index=len(self._items) - 1, item=self._items[-1])

    def _about(self, kind: str, **fields: Any) -> Json:
        """An event about the open item."""
        assert self._open
        return self._event(kind, item_id=self._open["id"], output_index=len(self._items), **fields)

    def _event(self, kind: str, **fields: Any) -> Json:
        self._sequence += 1
        return {"type": f"response.{kind}", "sequence_number": self._sequence, **fields}


def _free_text(call: Call) -> str:
    """A model may give the one argument another name."""
    values = list(arguments_of(call).values())
    return values[0] if len(values) == 1 and isinstance(values[0], str) else call.arguments
