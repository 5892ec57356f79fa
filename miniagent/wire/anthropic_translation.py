"""A `Translation` for Messages: its options as chat's, and a chat reply as its events."""

import secrets

from miniagent.history.messages import Call, Json, Usage
from miniagent.wire import anthropic
from miniagent.wire.protocol import ParsedRequest, ReplyWriter

SIGNATURE = "unsigned"  # clients send thinking back only if it has one
_SAME_IN_CHAT = ("model", "max_tokens", "temperature", "top_p", "top_k", "stream")
_TOOL_CHOICES = {"auto": "auto", "any": "required", "none": "none"}
_STOP_REASONS = {"length": "max_tokens", "tool_calls": "tool_use", "content_filter": "refusal"}


def chat_options(options: Json) -> Json:
    fields = {name: options[name] for name in _SAME_IN_CHAT if options.get(name) is not None}
    if options.get("stop_sequences"):
        fields["stop"] = options["stop_sequences"]
    if choice := options.get("tool_choice"):
        if choice["type"] == "tool":
            fields["tool_choice"] = {"type": "function", "function": {"name": choice["name"]}}
        else:
            fields["tool_choice"] = _TOOL_CHOICES[choice["type"]]
        if choice.get("disable_parallel_tool_use"):
            fields["parallel_tool_calls"] = False
    if (options.get("thinking") or {}).get("type") == "disabled":
        fields["reasoning_effort"] = "none"
    if shape := (options.get("output_config") or {}).get("format") or options.get("output_format"):
        schema = {"name": "output", "schema": shape["schema"]}
        fields["response_format"] = {"type": "json_schema", "json_schema": schema}
    return fields


def reply_writer(request: ParsedRequest) -> ReplyWriter:
    return _Writer(request.options)


class _Writer:
    def __init__(self, options: Json) -> None:
        self._shows_thinking = (options.get("thinking") or {}).get("type") != "disabled"
        self._message: Json = {
            "id": f"msg_{secrets.token_hex(12)}",
            "type": "message",
            "role": "assistant",
            "model": options.get("model") or "",
            "content": [],
            "stop_reason": None,
            "stop_sequence": None,
        }
        self._blocks: list[Json] = []
        self._open = ""  # the type of the block that is being streamed
        self._written: list[str] = []  # into that block

    def start(self, prompt_tokens: int) -> list[Json]:
        usage = {"input_tokens": prompt_tokens, "output_tokens": 0}
        return [{"type": "message_start", "message": self._message | {"usage": usage}}]

    def text(self, text: str, *, thinking: bool) -> list[Json]:
        if thinking and not self._shows_thinking:
            return []
        kind, events = "thinking" if thinking else "text", []
        if self._open != kind:
            events = self._begin({"type": kind, kind: ""} | ({"signature": ""} if thinking else {}))
        self._written.append(text)
        return [*events, self._delta({"type": f"{kind}_delta", kind: text})]

    def call(self, call: Call) -> list[Json]:
        block = anthropic.tool_use(call)
        events = self._begin(block | {"input": {}})
        events.append(self._delta({"type": "input_json_delta", "partial_json": call.arguments}))
        self._blocks[-1] = block
        return events + self._close()

    def heartbeat(self) -> list[Json]:
        return [{"type": "ping"}]

    def end(self, usage: Usage, reasoning_tokens: int, *, finish: str) -> list[Json]:
        events = self._close()
        cached = min(usage.cached_tokens or 0, usage.prompt_tokens)
        counts = {
            "input_tokens": usage.prompt_tokens - cached,
            "cache_read_input_tokens": cached,
            "cache_creation_input_tokens": 0,
            "output_tokens": usage.completion_tokens,
        }
        stop = {"stop_reason": _STOP_REASONS.get(finish, "end_turn"), "stop_sequence": None}
        self._message |= stop | {"content": self._blocks, "usage": counts}
        return [*events, {"type": "message_delta", "delta": stop, "usage": counts}, {"type": "message_stop"}]

    def fail(self, message: str, *, too_large: bool) -> list[Json]:
        return [anthropic.error(400 if too_large else 502, message, too_large=too_large)]

    def whole(self) -> Json:
        return self._message

    def _begin(self, block: Json) -> list[Json]:
        events = self._close()
        self._open = block["type"]
        self._blocks.append(dict(block))
        index = len(self._blocks) - 1
        return [*events, {"type": "content_block_start", "index": index, "content_block": block}]

    def _delta(self, delta: Json) -> Json:
        return {"type": "content_block_delta", "index": len(self._blocks) - 1, "delta": delta}

    def _close(self) -> list[Json]:
        if not self._open:
            return []
        events = []
        if self._open != "tool_use":
            self._blocks[-1][self._open] = "".join(self._written)
        if self._open == "thinking":
            self._blocks[-1]["signature"] = SIGNATURE
            events.append(self._delta({"type": "signature_delta", "signature": SIGNATURE}))
        self._open, self._written = "", []
        return [*events, {"type": "content_block_stop", "index": len(self._blocks) - 1}]
