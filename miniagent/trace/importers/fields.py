"""The values that every log has, in the several forms that they take."""

import json
from typing import Any

from miniagent.history.messages import Json, Usage

MAX_TOKENS = 10**9


def text(content: Any) -> str:
    """The text of a string or of a list of content blocks. Other blocks, such as images, are named."""
    if content is None or isinstance(content, str):
        return content or ""
    if isinstance(content, dict):
        return json.dumps(content, ensure_ascii=False)
    return "\n".join(
        block if isinstance(block, str) else block.get("text", f"[{block.get('type')}]") for block in content
    )


def tokens(*counts: Any) -> int:
    """The sum of a log's counts, some of which may be absent."""
    if any(count and not (isinstance(count, int | float) and 0 < count < MAX_TOKENS) for count in counts):
        raise ValueError("a token count is out of range or not a number")
    return sum(int(count or 0) for count in counts)


def usage(*prompt: Any, completion: Any, cached: Any = None) -> Usage | None:
    """`prompt` is summed. Zero is what logs hold when the server reported nothing."""
    total = tokens(*prompt)
    if not total:
        return None
    cached_tokens = None if cached is None else tokens(cached)
    return Usage(prompt_tokens=total, completion_tokens=tokens(completion), cached_tokens=cached_tokens)


def usage_of_response(response: Any) -> Usage | None:
    """From a server's whole response, which some agents store: a chat completion, or one of Responses."""
    match response:
        case {"usage": {"prompt_tokens": prompt} as counts}:
            completion, details = counts.get("completion_tokens"), counts.get("prompt_tokens_details")
        case {"usage": {"input_tokens": prompt} as counts}:
            completion, details = counts.get("output_tokens"), counts.get("input_tokens_details")
        case _:
            return None
    return usage(prompt, completion=completion, cached=(details or {}).get("cached_tokens"))


def chat_tool(tool: Json) -> Json:
    """A tool's definition in the chat format, from a flat one such as Anthropic's."""
    function = {
        "name": tool["name"],
        "description": tool.get("description", ""),
        "parameters": tool.get("input_schema") or tool.get("parameters") or {},
    }
    return {"type": "function", "function": function}
