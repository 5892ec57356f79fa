"""Messages to and from the OpenAI chat format, and the body of a request."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

from pydantic import ValidationError

from miniagent.errors import MiniagentError, explain
from miniagent.history.events import Setup
from miniagent.history.messages import Call, Json, Message
from miniagent.history.profile import NO_PROFILE, Profile
from miniagent.wire.text_calls import as_plain_messages, with_thinking
from miniagent.wire.turns import joined, with_old_reasoning_inline, without_fillers

TASK_HEADING = "The user's request:"  # stored requests are rebuilt with it
# llama-server writes this at the thinking limit. Without it, a model goes on thinking in its answer.
# Unless it names the call, a small model goes on to describe its change instead of making it.
ENOUGH_THOUGHT = (
    "\n\nThat is enough thought. I will now act on my best idea, with a tool call if work is left.\n"
)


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


def prompt(messages: Sequence[Message], tools: Sequence[Json], profile: Profile = NO_PROFILE) -> Json:
    """The part of a request that decides its prompt tokens. Sending, counting and replay all use it."""
    hurried = bool(messages) and messages[-1].origin == "wrap_up"
    switches = profile.switches | profile.no_thinking if hurried else profile.switches
    if profile.text_calls and tools:
        request: Json = {"messages": as_plain_messages(messages, tools, profile), **switches}
    else:
        written = [_for_model(message, profile) for message in messages]
        request = {"messages": without_fillers(messages, written, profile), **switches}
        if tools:
            request["tools"] = list(tools)
    if profile.old_reasoning != "as_it_is":
        request["messages"] = with_old_reasoning_inline(request["messages"], profile)
    if profile.system_in_task and [message.role for message in messages[:2]] == ["system", "user"]:
        system, task, *rest = request["messages"]
        request["messages"] = [
            task | {"content": joined(f"{system['content']}\n\n{TASK_HEADING}", task["content"])},
            *rest,
        ]
    return request


def is_sent(message: Message, tools: Sequence[Json], profile: Profile) -> bool:
    """Some profiles leave out the replies that miniagent wrote itself."""
    is_own_reply = message.synthetic and message.role == "assistant"
    return not is_own_reply or bool(prompt([message], tools, profile)["messages"])


def _for_model(message: Message, profile: Profile) -> Json:
    if profile.reasoning_required and message.role == "assistant":
        # Some replies have none, and an empty text may be taken for a missing one.
        message = message.model_copy(update={"reasoning": message.reasoning or " "})
        if message.raw is not None and profile.reasoning_field:
            return message.raw | {profile.reasoning_field: message.reasoning}
    if message.raw is not None:
        return message.raw
    if profile.short_ids:
        calls = tuple(call.model_copy(update={"id": _short_id(call.id)}) for call in message.calls)
        call_id = message.call_id and _short_id(message.call_id)
        message = message.model_copy(update={"calls": calls, "call_id": call_id})
    data = to_wire(message)
    refused = profile.reasoning_or_text and message.calls and message.content
    if profile.reasoning_field == "content":
        data["content"] = with_thinking(message.content, message.reasoning)
    elif profile.reasoning_field and message.reasoning and not refused:
        data[profile.reasoning_field] = message.reasoning
    return data


def _short_id(call_id: str) -> str:
    return call_id if len(call_id) == 9 and call_id.isalnum() else digest(call_id)[:9]


def body(setup: Setup, messages: Sequence[Message], options: Json) -> Json:
    return {**options, **prompt(messages, setup.tools, setup.profile.for_request(options))}


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def request_options(setup: Setup, max_tokens: int, *, first: bool = False) -> Json:
    """The rest of a request. No value is null, which mlx_lm.server refuses."""
    profile = setup.profile
    options: Json = {
        "model": setup.served_as or setup.model,
        "stream": True,
        "stream_options": {"include_usage": True},
        profile.limit_field: max_tokens,
        **profile.sampling,
    }
    if setup.seed is not None and (first or not profile.seed_once):
        options["seed"] = setup.seed
    if setup.server == "llama.cpp":
        options["return_progress"] = True
    if profile.calls == "plain":
        options["stop"] = ["\n<tool_response>"]  # the rest would be invented
    if profile.thinking_limit and profile.thinking_limit_field:
        # A third of the reply is left for the answer.
        options[profile.thinking_limit_field] = min(profile.thinking_limit, max_tokens * 2 // 3)
        if profile.closing_words_field:
            options[profile.closing_words_field] = ENOUGH_THOUGHT
    return {name: value for name, value in options.items() if name not in profile.left_out}
