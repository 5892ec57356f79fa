"""Chat completions as a `WireFormat`. `chat.py` has its messages, which miniagent's own agent uses too."""

from collections.abc import Callable, Sequence

from miniagent.errors import MiniagentError
from miniagent.history.events import Setup
from miniagent.history.messages import Json, Message
from miniagent.wire import cache_markers, chat
from miniagent.wire.pieces import objects_in, text_part
from miniagent.wire.protocol import BadRequest, ParsedRequest

NAME, ROUTE = "chat", "/chat/completions"
LIMIT_FIELDS: tuple[str, ...] = ("max_tokens", "max_completion_tokens")

# Stored requests are rebuilt with this wording: changing it needs a new trace format.
NOT_SHOWN = "[An image or file was here. It is not shown, since this model reads only text.]"
SHOWN_BELOW = "[The image or file is in the next message.]"
FROM_RESULTS = "[From the result above:]"


def parse(request: Json) -> ParsedRequest:
    history = request.pop("messages", None)
    if not history or not isinstance(history, list):
        raise BadRequest("it should be an object with a list of `messages`")
    if all(isinstance(message, dict) for message in history):
        cache_markers.lift(history, request)
    messages = []
    for number, data in enumerate(history):
        try:
            messages.append(chat.from_wire(data))
        except MiniagentError as fault:
            raise BadRequest(f"messages[{number}] is {fault}") from None
    return ParsedRequest(request, messages, objects_in(request, "tools"))


def body(setup: Setup, messages: Sequence[Message], options: Json) -> Json:
    request = chat.body(setup, messages, cache_markers.without_option(options))
    if setup.text_only:
        request["messages"] = [_as_text(message) for message in request["messages"]]
    elif setup.translated_from:
        request["messages"] = _with_media_after_results(request["messages"])
    return request | {"messages": cache_markers.place(request["messages"], options)}


def _as_text(message: Json) -> Json:
    if not isinstance(message.get("content"), list):
        return message
    return message | {"content": "\n".join(part.get("text", NOT_SHOWN) for part in message["content"])}


def _with_media_after_results(messages: list[Json]) -> list[Json]:
    """Chat allows images only in a user message, and nothing may come between the results of one reply."""
    arranged: list[Json] = []
    waiting: list[Json] = []
    for message in messages:
        content = message["content"]
        if message["role"] == "tool" and isinstance(content, list):
            waiting += [part for part in content if "text" not in part]
            message = message | {"content": f"{chat.text_of(content)}\n{SHOWN_BELOW}".lstrip("\n")}
        elif message["role"] == "user" and waiting:  # strict templates refuse two user messages running
            own = content if isinstance(content, list) else [text_part(content)]
            message, waiting = _user_message([*waiting, *own]), []
        elif message["role"] == "assistant" and waiting:
            arranged.append(_user_message(waiting))
            waiting = []
        arranged.append(message)
    return [*arranged, _user_message(waiting)] if waiting else arranged


def _user_message(parts: list[Json]) -> Json:
    return {"role": "user", "content": [text_part(FROM_RESULTS), *parts]}


def reply_reader() -> Callable[[Json], Json]:
    return _first_choice


def _first_choice(chunk: Json) -> Json:
    choices = [choice for choice in chunk.get("choices") or () if not choice.get("index")]
    for choice in choices:
        # In a whole reply each entry is a call of its own, whatever its id.
        for index, call in enumerate((choice.get("message") or {}).get("tool_calls") or ()):
            call["index"] = index
    return chunk | {"choices": choices}


def chunk_of(finish: str | None = None, usage: Json | None = None, **delta: object) -> Json:
    """A chat chunk, for the formats that read their replies into one."""
    return {"choices": [{"delta": delta, "finish_reason": finish}], "usage": usage}


def error(status: int, message: str, *, too_large: bool = False) -> Json:
    kind = "invalid_request_error" if status < 500 else "server_error"
    code = "context_length_exceeded" if too_large else None
    return {"error": {"message": message, "type": kind, "param": None, "code": code}}
