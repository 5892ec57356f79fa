"""OpenAI's Responses as a `WireFormat`."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from miniagent.history.events import Setup
from miniagent.history.messages import Call, Json, Message, arguments_of, media_in
from miniagent.wire import chat_format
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

NAME, ROUTE = "responses", "/responses"
LIMIT_FIELDS: tuple[str, ...] = ("max_output_tokens",)

_FREE_TEXT = {"type": "object", "properties": {"input": {"type": "string"}}, "required": ["input"]}
_RESULTS = ("function_call_output", "custom_tool_call_output")
_CALLS = ("function_call", "custom_tool_call")
_MEDIA = ("input_image", "input_file", "input_audio")


def parse(request: Json) -> ParsedRequest:
    tools = objects_in(request, "tools")
    if isinstance(request.get("input"), str):
        # The empty string that stays in the options says in which form it came.
        items, request["input"] = [{"role": "user", "content": request["input"]}], ""
    else:
        items = objects_in(request, "input")
    stored = [name for name in ("previous_response_id", "conversation", "prompt") if request.get(name)]
    stored += ["item_reference" for item in items if _is_reference(item)]
    if stored:
        return ParsedRequest(request, [], [], stored_history=stored[0])
    if not items:
        raise BadRequest("it should be an object whose `input` is a string or a list of items")
    pieces = []
    if request.get("instructions"):
        with reading("`instructions`"):
            pieces.append(_piece({"role": "system", "content": request.pop("instructions")}, TOP_LEVEL))
    for position, item in enumerate(items):
        with reading(f"input[{position}]"):
            pieces.append(_piece(item, position))
    messages, originals = to_messages(pieces)
    parsed = ParsedRequest(request, messages, [], tools, originals)
    with reading("`tools`"):
        for namespace, tool in callable_tools(parsed):
            parsed.tools.append(_chat_tool(namespace, tool))
        kinds = [str(tool["type"]) for tool in tools]
        parsed.left_out = [kind for kind in kinds if kind not in ("function", "custom", "namespace")]
    return parsed


def _is_reference(item: Json) -> bool:
    return item.get("type") == "item_reference" or set(item) == {"id"}


def _piece(item: Json, position: int) -> Piece:
    kind = item.get("type", "message")
    if kind == "message":
        role: Any = "system" if item["role"] == "developer" else item["role"]
        if role not in ("system", "user", "assistant"):
            raise BadRequest(f"input[{position}]: the role should be user, assistant, system or developer")
        return Piece(role, position, item, _parts(item["content"]))
    if kind == "reasoning":
        return Piece("assistant", position, item, reasoning=_reasoning(item))
    if kind.endswith("_call") and item.get("call_id"):
        return Piece("assistant", position, item, calls=[_call(item)])
    if kind in _RESULTS or (kind.endswith("_output") and item.get("call_id")):
        output = item.get("output")
        parts = _parts(output) if kind in _RESULTS or isinstance(output, str) else [_part(item)]
        return Piece("tool", position, item, parts, call_id=text_part(item["call_id"])["text"])
    if kind in _CALLS:
        raise KeyError("call_id")
    # A call with no call id is one that the server made and answered itself.
    return Piece("assistant" if kind.endswith("_call") else "system", position, item, [described(item)])


def _reasoning(item: Json) -> str:
    return "\n\n".join(part["text"] for part in item.get("content") or item.get("summary") or ())


def _call(item: Json) -> Call:
    """Chat's arguments are a JSON object, and some servers fail on anything else."""
    name = chat_name(item.get("namespace"), item["name"]) if item["type"] in _CALLS else item["type"]
    if item["type"] == "function_call":
        call = Call(id=item["call_id"], name=name, arguments=item["arguments"] or "{}")
        arguments = arguments_of(call)
        if arguments != {"input": call.arguments}:
            return call
    elif item["type"] == "custom_tool_call":
        arguments = {"input": item["input"]}
    else:
        arguments = item.get("action") or item.get("operation") or {"input": item.get("arguments")}
    return Call(id=item["call_id"], name=name, arguments=as_json(arguments))


def _parts(content: Any) -> list[Json]:
    if not isinstance(content, str | list):
        raise TypeError
    return [text_part(content)] if isinstance(content, str) else [_part(part) for part in content]


def _part(part: Json) -> Json:
    kind = part["type"]
    if kind == "computer_call_output":
        return _part(part["output"] | {"type": "input_image"})
    if kind in ("input_text", "output_text", "text", "refusal"):
        return text_part(part["refusal" if kind == "refusal" else "text"])
    if kind == "input_image" and part.get("image_url"):
        detail = {"detail": part["detail"]} if part.get("detail") in ("low", "high") else {}
        return {"type": "image_url", "image_url": {"url": part["image_url"], **detail}}
    if kind in _MEDIA:
        return {"type": "file", "file": {key: value for key, value in part.items() if key != "type"}}
    return described(part)


def callable_tools(request: ParsedRequest) -> Iterator[tuple[str | None, Json]]:
    """Each tool that the client runs, with its namespace. Items of the history can bring more of them."""
    items = [piece["item"] for pieces in request.originals for piece in pieces]
    brought = [tool for item in items for tool in item.get("tools") or ()]
    seen = set()
    for group in [*request.native_tools, *brought]:
        namespace = group["name"] if group["type"] == "namespace" else None
        for tool in group["tools"] if namespace else [group]:
            if tool["type"] in ("function", "custom") and (namespace, tool["name"]) not in seen:
                seen.add((namespace, tool["name"]))
                yield namespace, tool


def chat_name(namespace: str | None, name: str) -> str:
    return f"{namespace.rstrip('_')}__{name}" if namespace else name


def _chat_tool(namespace: str | None, tool: Json) -> Json:
    name, description = chat_name(namespace, tool["name"]), tool.get("description") or ""
    if tool["type"] == "function":
        return function_tool(name, description, tool.get("parameters"))
    description += "\nGive the whole text as the string `input`."
    if grammar := (tool.get("format") or {}).get("definition"):
        description += f" It follows this grammar:\n{grammar}"
    return function_tool(name, description.lstrip(), _FREE_TEXT)


def body(setup: Setup, messages: Sequence[Message], options: Json) -> Json:
    placed, request = to_items(messages, _written, setup.profile), dict(options)
    if placed[0].position == TOP_LEVEL:
        request["instructions"] = placed.pop(0).item["content"]
    if setup.native_tools:
        request["tools"] = list(setup.native_tools)
    items: list[Json] = []
    for _, item, follows_gap in placed:
        if follows_gap and items and item.get("role") == items[-1].get("role") == "user":
            items[-1] = items[-1] | {"content": _input_parts(items[-1]) + _input_parts(item)}
        else:
            items.append(item)
    if setup.text_only:
        words = {"type": "input_text", "text": NOT_SHOWN}
        items = [with_media_as(item, lambda part: part.get("type") in _MEDIA, words) for item in items]
    one_string = options.get("input") == "" and len(items) == 1
    return request | {"input": items[0]["content"] if one_string else items}


def _input_parts(item: Json) -> list[Json]:
    content = item["content"]
    return [{"type": "input_text", "text": content}] if isinstance(content, str) else list(content)


def _written(message: Message, originals: list[Json]) -> list[Json]:
    """The message as it is now, with the ids, reasoning and unknown fields of what it was."""
    if message.role == "assistant":
        return _written_reply(message, originals)
    first = originals[0] if originals else {}
    content: str | list[Json] = message.content
    if media := media_in(message):
        fields = [item.get("content") or item.get("output") for item in originals]
        old = [part for parts in fields if isinstance(parts, list) for part in parts]
        content = [{"type": "input_text", "text": message.content}] if message.content else []
        content += [_media_part(part, old) for part in media]
    if message.role != "tool":
        envelope = first if first.get("role") == message.role else {}
        return [envelope | {"type": "message", "role": message.role, "content": content}]
    if first.get("type") == "shell_call_output" and first["output"]:
        return [first | {"output": [first["output"][-1] | {"stdout": message.content, "stderr": ""}]}]
    if first and first["type"] not in _RESULTS and not isinstance(first.get("output"), str):
        return [first]  # it has no field that could hold text
    return [{"type": "function_call_output", "call_id": message.call_id} | first | {"output": content}]


def _written_reply(message: Message, originals: list[Json]) -> list[Json]:
    reasoning = [item for item in originals if item.get("type") == "reasoning"]
    if not message.reasoning and any(map(_reasoning, reasoning)):
        # It was shed. An item that kept its id would be refused without the reasoning that led to it.
        reasoning = []
        originals = [{key: value for key, value in item.items() if key != "id"} for item in originals]
    items = list(reasoning)
    if message.content:
        said = next((item for item in originals if item.get("role") == "assistant"), {})
        parts = [{"type": "output_text", "text": message.content, "annotations": []}]
        content = parts if isinstance(said.get("content"), list) else message.content
        items.append(said | {"type": "message", "role": "assistant", "content": content})
    old_calls = {item["call_id"]: item for item in originals if item.get("call_id")}
    for call in message.calls:
        item = old_calls.get(call.id) or {"type": "function_call", "call_id": call.id, "name": call.name}
        if item["type"] == "function_call":
            item = item | {"arguments": call.arguments}
        elif item["type"] == "custom_tool_call":
            item = item | {"input": arguments_of(call).get("input", "")}
        elif name := next((name for name in ("action", "operation") if item.get(name)), None):
            item = item | {name: item[name] | _same_kinds(arguments_of(call), item[name])}
        items.append(item)
    return items


def _same_kinds(clipped: Json, original: Json) -> Json:
    """Clipping turns a long list into text, which a field with a schema cannot take."""
    return {key: value for key, value in clipped.items() if type(value) is type(original.get(key))}


def _media_part(part: Json, originals: list[Json]) -> Json:
    for original in originals:
        if "type" in original and _part(original) == part:
            return original
    # The history was recorded while it was being translated, so it has no originals.
    if "file" in part:
        return {"type": "input_file", **part["file"]}
    image = part["image_url"]
    return {"type": "input_image", "image_url": image["url"], "detail": image.get("detail", "auto")}


def reply_reader() -> Callable[[Json], Json]:
    """It reads whole items, since deltas are only for display and some servers send none."""
    items_read = 0
    made_a_call = False

    def choices_of(items: list[Json]) -> list[Json]:
        nonlocal items_read, made_a_call
        choices = []
        for item in items:
            piece = _piece(item, 0)
            items_read += 1
            made_a_call = made_a_call or bool(piece.calls)
            calls = [
                {"index": items_read, "id": call.id, "function": call.model_dump(exclude={"id"})}
                for call in piece.calls
            ]
            choices += chunk_of(content=piece.parts, reasoning=piece.reasoning, tool_calls=calls)["choices"]
        return choices

    def read(event: Json) -> Json:
        kind = event.get("type")
        if kind == "error":
            return {"error": event.get("error") or event.get("message")}
        if kind == "response.output_item.done":
            return {"choices": choices_of([event["item"]])}
        if kind not in (None, "response.completed", "response.incomplete", "response.failed"):
            return {}
        response = event["response"] if kind else event
        if response.get("error"):
            return {"error": response["error"]}
        choices = [] if items_read else choices_of(response.get("output") or [])
        finish = "tool_calls" if made_a_call else "stop"
        last = chunk_of("length" if response.get("status") == "incomplete" else finish, _usage(response))
        return last | {"choices": choices + last["choices"]}

    return read


def _usage(response: Json) -> Json:
    usage = response.get("usage") or {}
    return {
        "prompt_tokens": usage.get("input_tokens"),
        "completion_tokens": usage.get("output_tokens"),
        "prompt_tokens_details": usage.get("input_tokens_details"),
    }


def error(status: int, message: str, *, too_large: bool = False) -> Json:
    return chat_format.error(status, message, too_large=too_large)
