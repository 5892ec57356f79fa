"""OpenAI chat messages: an array, one a line, or an object with `messages`, such as a request body."""

from collections import defaultdict
from typing import Any

from miniagent.errors import MiniagentError
from miniagent.history.events import Added
from miniagent.history.messages import Json, Usage
from miniagent.trace.importers.builder import Builder
from miniagent.trace.importers.fields import text, tokens, usage, usage_of_response
from miniagent.trace.importers.items import LoggedCut
from miniagent.trace.importers.log_file import Source
from miniagent.wire.chat import from_wire


def _messages(source: Source) -> Any:
    for key in ("messages", "history"):  # SWE-agent calls them history
        if source.has(key):
            return source.document[key]
    return source.document if isinstance(source.document, list) else source.lines


def recognise(source: Source) -> bool:
    found = _messages(source)
    first = next((item for item in found if item is not None), None) if isinstance(found, list) else None
    return isinstance(first, dict) and "role" in first


def read(source: Source, log: Builder) -> None:
    around = source.document if source.has("messages") else {}
    about = around["source"] if isinstance(around.get("source"), dict) else around
    log.model = text(about.get("model"))
    log.tools = around.get("tools") or ()
    if isinstance(about.get("agent"), str):
        log.notes["agent"] = about["agent"]
    listed = around["usage"] if isinstance(around.get("usage"), list) else ()
    reported = {
        item["index"]: usage(item["prompt_tokens"], completion=item.get("completion_tokens"))
        for item in log.each("usage entry", listed)
    }
    cuts = defaultdict(list)
    for item in log.each("compaction", around.get("compactions") or ()):
        cuts[item["index"]].append(
            LoggedCut(tokens(item.get("tokens_before")), summary=text(item.get("summary")))
        )
    found, index = _messages(source), 0
    for data in log.each("line" if found is source.lines else "message", found):
        log.items += cuts[index]
        _refuse_other_apis(data)
        message = from_wire(data)
        if message.role == "assistant":
            response = log.respond()
            response.raw, response.usage = message.raw, reported.get(index) or _stored_usage(data)
            response.say(message.content, reasoning=message.reasoning)
            for call in message.calls:
                log.call(response, call.id, call.name, call.arguments)
        elif message.role == "tool":
            log.result(message.call_id, message.content, raw=message.raw)
        else:
            log.items.append(Added(message=message))
        index += 1
    log.items += cuts[index]


def _stored_usage(data: Json) -> Usage | None:
    """Agents built on mini-swe-agent keep the server's response inside each reply."""
    match data:
        case {"extra": {"response": response}}:
            return usage_of_response(response)
    return None


def _refuse_other_apis(data: Any) -> None:
    """These would pass for OpenAI messages with their calls and results silently missing."""
    match data:
        case {"content": [*blocks]} if any(
            block.get("type") in ("tool_use", "tool_result") for block in blocks
        ):
            raise MiniagentError("this is a message of Anthropic's API, not an OpenAI chat message")
        case {"parts": _} if "content" not in data:
            raise MiniagentError("this message has `parts`, where an OpenAI chat message has `content`")
