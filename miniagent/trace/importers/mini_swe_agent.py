"""mini-swe-agent's trajectories. A command written in a reply's text becomes a call of `bash`."""

from itertools import pairwise
from typing import Any

from miniagent.history.messages import Json
from miniagent.trace.importers.builder import Builder
from miniagent.trace.importers.fields import text, usage_of_response
from miniagent.trace.importers.log_file import Source
from miniagent.wire.chat import from_wire

_FENCES = (
    ("```mswea_bash_command", "\n```"),
    ("<mswea_bash_command>", "</mswea_bash_command>"),
    ("<bash_code>", "</bash_code>"),
    ("```bash", "\n```"),
)


def _messages(source: Source) -> Any:
    return source.document["messages"] if source.has("messages") else source.document


def recognise(source: Source) -> bool:
    match source.document:
        case {"trajectory_format": str(name), "messages": _} if name.startswith("mini-swe-agent"):
            return True
        case {"info": {"mini_version": _}, "messages": _}:
            return True
    # The first versions stored the bare messages.
    messages = _messages(source)
    return isinstance(messages, list) and any(_is_output(*pair) for pair in pairwise(messages))


def _is_output(reply: Any, following: Any) -> bool:
    match reply, following:
        case {"role": "assistant"}, {"role": "user", "content": str(words) | [{"text": str(words)}, *_]}:
            return words.startswith("<returncode>")
    return False


def read(source: Source, log: Builder) -> None:
    match source.document:
        case {"info": {"config": {"model": dict(model), "environment": dict(environment)}}}:
            log.model, log.workspace = text(model.get("model_name")), text(environment.get("cwd"))
    tasked = False
    for message in log.each("message", _messages(source)):
        role, extra = message.get("role"), message.get("extra") or {}
        if role == "assistant":
            _reply(message, extra, log)
        elif message.get("object") == "response":
            _reply_of_items(message, log)
        elif role == "tool":
            log.result(message.get("tool_call_id"), message.get("content"))
        elif message.get("type") == "function_call_output":
            log.result(message.get("call_id"), message.get("output"))
        elif role in ("user", "exit") and log.oldest_unanswered() and not _is_from_user(message):
            log.result(None, message.get("content"))
        elif role == "exit":
            log.skip("exit")
        elif role == "user":
            log.add("user", message["content"], synthetic=tasked and not _is_from_user(message))
            tasked = True
        else:
            log.add(message["role"], message["content"])


def _is_from_user(message: Json) -> bool:
    """In an interactive run the user may break in, or give a new task. All else is the harness speaking."""
    kind = (message.get("extra") or {}).get("interrupt_type")
    if kind is not None:
        return kind in ("UserInterruption", "UserNewTask", "UserRejection")
    return text(message.get("content")).startswith(("Interrupted by user:", "The user added a new task:"))


def _reply(data: Json, extra: Json, log: Builder) -> None:
    message, response = from_wire(data | {"extra": None}), log.respond()
    response.usage = usage_of_response(extra.get("response"))
    response.say(reasoning=message.reasoning or _stored_reasoning(extra.get("response")))
    if message.calls:
        response.say(message.content)
        for call in message.calls:
            log.call(response, call.id, call.name, call.arguments)
        return
    prose, command = _split_command(message.content)
    if "actions" in extra:  # what the agent itself found, whatever fence it was set up with
        commands = [text(action["command"]) for action in extra["actions"]]
    else:
        commands = [] if command is None else [command]
    response.say(prose if commands == [command] else message.content)
    for command in commands:
        log.call(response, None, "bash", {"command": command})


def _stored_reasoning(response: Any) -> str:
    match response:
        case {"choices": [{"message": dict(message)}, *_]}:
            return text(message.get("reasoning_content") or message.get("reasoning"))
    return ""


def _split_command(reply: str) -> tuple[str, str | None]:
    """A reply's prose and its command. The agent runs nothing unless there is exactly one."""
    for opening, closing in _FENCES:
        before, opened, rest = reply.partition(opening)
        command, closed, after = rest.partition(closing)
        if not (opened and closed):
            continue
        if closing in after.partition(opening)[2]:
            break
        return f"{before.rstrip()}\n{after.lstrip()}".strip(), command.strip()
    return reply, None


def _reply_of_items(message: Json, log: Builder) -> None:
    """With a model on OpenAI's Responses API, the whole response stands among the messages."""
    response = log.respond()
    response.usage = usage_of_response(message)
    for item in message["output"]:
        match item.get("type"):
            case "message":
                response.say(item["content"])
            case "reasoning":
                response.say(reasoning=item.get("content") or item.get("summary"))
            case "function_call":
                log.call(response, item.get("call_id"), item["name"], item.get("arguments"))
            case kind:
                log.skip(kind)
