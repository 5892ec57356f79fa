"""Anthropic's Messages as a `WireFormat`."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from miniagent.history.events import Setup
from miniagent.history.messages import Call, Json, Message, arguments_of, media_in
from miniagent.wire import cache_markers
from miniagent.wire.chat_format import NOT_SHOWN, chunk_of
from miniagent.wire.pieces import (
    TOP_LEVEL,
    Piece,
    as_json,
    described,
    function_tool,
    objects_in,
    reading,
    text_part,
    to_items,
    to_messages,
    with_media_as,
)
from miniagent.wire.protocol import BadRequest, ParsedRequest

NAME, ROUTE = "messages", "/messages"
LIMIT_FIELDS: tuple[str, ...] = ("max_tokens",)

# Claude Code's first system block. It changes within a conversation, and says nothing to a model.
_BILLING_LINE = "x-anthropic-billing-header:"
_SAYS_IT_FAILED = re.compile(r".{0,40}(?:error|exit code)", re.IGNORECASE)
_THINKING = ("thinking", "redacted_thinking")
_FINISHES = {"tool_use": "tool_calls", "max_tokens": "length", "end_turn": "stop", "stop_sequence": "stop"}
_ERROR_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    503: "overloaded_error",
    529: "overloaded_error",
}


def parse(request: Json) -> ParsedRequest:
    history, tools = objects_in(request, "messages"), objects_in(request, "tools")
    if not history:
        raise BadRequest("it should be an object with a list of `messages`")
    system = [{"role": "system", "content": request.pop("system")}] if request.get("system") else []
    cache_markers.lift([*system, *history], request)
    pieces: list[Piece] = []
    for position, message in enumerate([*system, *history], TOP_LEVEL if system else 0):
        with reading("`system`" if position == TOP_LEVEL else f"messages[{position}]"):
            pieces += _pieces(message, position)
    messages, originals = to_messages(pieces)
    parsed = ParsedRequest(request, messages, [], tools, originals)
    with reading("`tools`"):
        _add_tools(parsed, history)
    return parsed


def _blocks(content: Any) -> list[Json]:
    if not isinstance(content, str | list):
        raise TypeError
    return [text_part(content)] if isinstance(content, str) else content


def _pieces(message: Json, position: int) -> list[Piece]:
    role, blocks = message["role"], _blocks(message["content"])
    if role == "assistant":
        return [_reply(message, position, blocks)]
    if role not in ("user", "system"):
        raise BadRequest(f"messages[{position}]: the role should be user, assistant or system")
    if not any(block["type"] == "tool_result" for block in blocks):
        return [Piece(role, position, message, [_part(block) for block in blocks])]
    pieces = []
    for block in blocks:
        item = message | {"content": [block]}
        if block["type"] == "tool_result":
            call_id = text_part(block["tool_use_id"])["text"]
            pieces.append(Piece("tool", position, item, _result_parts(block), call_id=call_id))
        else:
            pieces.append(Piece(role, position, item, [_part(block)]))
    return pieces


def _reply(message: Json, position: int, blocks: list[Json]) -> Piece:
    piece = Piece("assistant", position, message)
    for block in blocks:
        if block["type"] == "tool_use":
            arguments = as_json(block["input"])
            piece.calls.append(Call(id=block["id"], name=block["name"], arguments=arguments))
        elif block["type"] in _THINKING:
            piece.reasoning += block.get("thinking", "")
        else:
            piece.parts.append(_part(block))
    return piece


def _result_parts(block: Json) -> list[Json]:
    parts = [_part(inner) for inner in _blocks(block.get("content") or "")]
    text = parts[0].get("text")
    if not block.get("is_error") or _SAYS_IT_FAILED.match(text or ""):
        return parts
    # Chat has no flag for a failure.
    return [text_part("Error:"), *parts] if text is None else [text_part(f"Error: {text}"), *parts[1:]]


def _part(block: Json) -> Json:
    kind = block["type"]
    if kind == "text":
        return text_part("" if block["text"].startswith(_BILLING_LINE) else block["text"])
    if kind not in ("image", "document"):
        return described(block)
    source = block["source"]
    if source["type"] == "text":
        return text_part(source["data"])
    if source["type"] == "content":
        return described(block)
    if source["type"] == "file":
        return {"type": "file", "file": {"file_id": source["file_id"]}}
    url = source["url"] if source["type"] == "url" else f"data:{source['media_type']};base64,{source['data']}"
    if kind == "image":
        return {"type": "image_url", "image_url": {"url": url}}
    return {"type": "file", "file": {"filename": block.get("title") or "document.pdf", "file_data": url}}


def _add_tools(parsed: ParsedRequest, history: list[Json]) -> None:
    """A deferred tool is shown to the model only once the history has referred to it."""
    deferred = [tool for tool in parsed.native_tools if tool.get("defer_loading")]
    loaded = set(_referred_to(history)) if deferred else set()
    for tool in parsed.native_tools:
        if "input_schema" not in tool:
            parsed.left_out.append(str(tool.get("name") or tool["type"]))
        elif not tool.get("defer_loading") or tool["name"] in loaded:
            parsed.tools.append(function_tool(tool["name"], tool.get("description"), tool["input_schema"]))


def _referred_to(blocks: list[Json]) -> Iterator[str]:
    for block in blocks:
        if block.get("type") == "tool_reference":
            yield block.get("tool_name") or block["name"]
        elif block.get("type") == "tool_addition":
            yield from _referred_to([block["tool"]])
        elif block.get("type") in (None, "tool_result") and isinstance(block.get("content"), list):
            yield from _referred_to(block["content"])


def body(setup: Setup, messages: Sequence[Message], options: Json) -> Json:
    placed = to_items(messages, _written, setup.profile)
    joined: list[Json] = []
    for number, (position, item, follows_gap) in enumerate(placed):
        same_role = bool(joined) and item["role"] == joined[-1]["role"]
        was_one = same_role and position is not None and position == placed[number - 1].position
        if was_one or (same_role and (follows_gap or (_holds_result(item) and _holds_result(joined[-1])))):
            joined[-1] = joined[-1] | {"content": _blocks(joined[-1]["content"]) + _blocks(item["content"])}
        else:
            joined.append(item)
    if setup.text_only:
        joined = [with_media_as(item, _is_media, text_part(NOT_SHOWN)) for item in joined]
    joined = cache_markers.place(joined, options)
    request = cache_markers.without_option(options)
    if placed[0].position == TOP_LEVEL:
        request["system"] = joined.pop(0)["content"]
    if setup.native_tools:
        request["tools"] = list(setup.native_tools)
    return request | {"messages": joined}


def _is_media(block: Json) -> bool:
    return block.get("type") in ("image", "document") and "text" not in _part(block)


def _holds_result(item: Json) -> bool:
    return any(block["type"] == "tool_result" for block in _blocks(item["content"]))


def _written(message: Message, originals: list[Json]) -> list[Json]:
    """The message as it is now, with the ids, thinking and unknown fields of what it was."""
    old = [block for item in originals for block in _blocks(item["content"])]
    envelope = originals[0] if originals else {}
    blocks = [text_part(message.content)] if message.content else []
    if message.role == "assistant":
        thinking = [block for block in old if block["type"] in _THINKING]
        if not message.reasoning:  # it was shed, but for what cannot be read and so was never counted
            thinking = [block for block in thinking if not block.get("thinking")]
        uses = {block["id"]: block for block in old if block["type"] == "tool_use"}
        calls = [uses.get(call.id, {}) | tool_use(call) for call in message.calls]
        return [envelope | {"role": "assistant", "content": thinking + blocks + calls or "[no reply]"}]
    result = old[0] if old and message.role == "tool" else {}
    inner = _blocks(result.get("content") or "") + old
    blocks += [_media_block(part, inner) for part in media_in(message)]
    if message.role != "tool":
        return [envelope | {"role": message.role, "content": blocks}]
    content = blocks if media_in(message) else message.content
    result = result | {"type": "tool_result", "tool_use_id": message.call_id, "content": content}
    return [envelope | {"role": "user", "content": [result]}]


def tool_use(call: Call) -> Json:
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": arguments_of(call)}


def _media_block(part: Json, originals: list[Json]) -> Json:
    for block in originals:
        if block["type"] in ("image", "document") and _part(block) == part:
            return block
    # The history was recorded while it was being translated, so it has no originals.
    kind, fields = ("image", part["image_url"]) if "image_url" in part else ("document", part["file"])
    if "file_id" in fields:
        return {"type": kind, "source": {"type": "file", "file_id": fields["file_id"]}}
    url = fields.get("url") or fields["file_data"]
    head, is_inline, data = url.partition(";base64,")
    if not is_inline:
        return {"type": kind, "source": {"type": "url", "url": url}}
    return {
        "type": kind,
        "source": {"type": "base64", "media_type": head.removeprefix("data:"), "data": data},
    }


def reply_reader() -> Callable[[Json], Json]:
    counts: Json = {}  # a stream gives some at its start and the rest at its end

    def usage_after(reported: Json | None) -> Json:
        counts.update({name: count for name, count in (reported or {}).items() if count})
        cached = counts.get("cache_read_input_tokens")
        uncached = counts.get("input_tokens", 0) + counts.get("cache_creation_input_tokens", 0)
        return {
            "prompt_tokens": uncached + (cached or 0),
            "completion_tokens": counts.get("output_tokens"),
            "prompt_tokens_details": {"cached_tokens": cached},
        }

    def read(event: Json) -> Json:
        kind = event.get("type")
        if kind == "message_start":
            return chunk_of(usage=usage_after(event["message"].get("usage")))
        if kind == "message_delta":
            return chunk_of(_finish(event["delta"]), usage_after(event.get("usage")))
        if kind in ("content_block_start", "content_block_delta"):
            return _chunk_of_block(event.get("content_block") or event["delta"], event["index"])
        if "content" not in event:
            return event  # an error is shaped as in chat
        chunks = [_chunk_of_block(block, index) for index, block in enumerate(event["content"])]
        chunks.append(chunk_of(_finish(event)))
        return {
            "choices": [chunk["choices"][0] for chunk in chunks],
            "usage": usage_after(event.get("usage")),
        }

    return read


def _finish(holder: Json) -> str | None:
    return _FINISHES.get(holder.get("stop_reason") or "", holder.get("stop_reason"))


def _chunk_of_block(block: Json, index: int) -> Json:
    if block["type"] == "tool_use":
        function = {"name": block["name"], "arguments": block.get("input") or None}
        return chunk_of(tool_calls=[{"index": index, "id": block["id"], "function": function}])
    if block["type"] == "input_json_delta":
        return chunk_of(tool_calls=[{"index": index, "function": {"arguments": block["partial_json"]}}])
    return chunk_of(content=block.get("text"), reasoning=block.get("thinking"))


def error(status: int, message: str, *, too_large: bool = False) -> Json:
    kind = _ERROR_TYPES.get(status, "invalid_request_error" if status < 500 else "api_error")
    # Clients know an overflow by these words alone.
    message = f"prompt is too long: {message}" if too_large else message
    return {"type": "error", "error": {"type": kind, "message": message}}
