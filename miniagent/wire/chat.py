"""Messages to and from the OpenAI chat format, and the body of a request."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

from pydantic import ValidationError

from miniagent.errors import MiniagentError, explain
from miniagent.history.events import Setup
from miniagent.history.messages import Call, Json, Message
from miniagent.wire.text_calls import as_plain_messages


def to_wire(message: Message) -> Json:
    if message.raw is not None:
        return message.raw
    data: Json = {"role": message.role, "content": message.content}
    if message.calls:
        data["tool_calls"] = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            for call in message.calls
        ]
    if message.call_id is not None:
        data["tool_call_id"] = message.call_id
    return data


def from_wire(data: Any) -> Message:
    """Read anyone's chat message so that `to_wire` gives it back unchanged."""
    try:
        reasoning = data.get("reasoning_content") or data.get("reasoning")
        message = Message(
            role="system" if data["role"] == "developer" else data["role"],
            content=text_of(data.get("content")),
            calls=tuple(_call(call) for call in data.get("tool_calls") or ()),
            call_id=data.get("tool_call_id"),
            reasoning=reasoning if isinstance(reasoning, str) else "",
        )
        return message if to_wire(message) == data else Message(**{**dict(message), "raw": data})
    except ValidationError as error:
        raise MiniagentError(f"not an OpenAI chat message: {explain(error)}") from None
    except KeyError as error:
        raise MiniagentError(f"not an OpenAI chat message: {error} is missing") from None
    except (AttributeError, TypeError, RecursionError):
        raise MiniagentError("not an OpenAI chat message: a field has the wrong type") from None


def text_of(content: Any) -> str:
    """A message's text: its text parts joined, without its images."""
    if content is None or isinstance(content, str):
        return content or ""
    return "".join(part.get("text") or "" for part in content)


def _call(data: Json) -> Call:
    function = data.get("function") or data["custom"]
    arguments = function.get("arguments", function.get("input")) or ""
    if not isinstance(arguments, str):
        arguments = json.dumps(arguments, ensure_ascii=False)
    return Call(id=data.get("id") or "", name=function["name"], arguments=arguments)


def prompt(messages: Sequence[Message], tools: Sequence[Json], text_calls: bool = False) -> Json:
    """The part of a request that becomes prompt tokens."""
    if text_calls and tools:
        return {"messages": as_plain_messages(messages, tools)}
    return {
        "messages": [to_wire(message) for message in messages],
        **({"tools": list(tools)} if tools else {}),
    }


def body(setup: Setup, messages: Sequence[Message], options: Json) -> Json:
    return {**options, **prompt(messages, setup.tools, setup.text_calls)}


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def request_options(setup: Setup, max_tokens: int) -> Json:
    options = {
        "model": setup.served_as or setup.model,
        "stream": True,
        "stream_options": {"include_usage": True},
        "max_completion_tokens" if setup.server == "openai" else "max_tokens": max_tokens,
        "seed": setup.seed,
        "temperature": setup.temperature,
    }
    return {key: value for key, value in options.items() if value is not None}  # mlx_lm.server refuses nulls
