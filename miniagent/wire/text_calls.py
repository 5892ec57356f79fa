"""Calls and results as plain text, for a template that knows no tools."""

import json
from collections.abc import Sequence

from miniagent.history.messages import Json, Message
from miniagent.history.profile import Profile

# Stored requests are rebuilt with this wording: changing it needs a new trace format.
TEXT_CALLS = """

Tools:
{tools}
To use one, end your reply with this, then wait for the result:
<tool_call>
{{"name": "TOOL", "arguments": {{"PARAMETER": "VALUE"}}}}
</tool_call>"""


def as_plain_messages(messages: Sequence[Message], tools: Sequence[Json], profile: Profile) -> list[Json]:
    """The conversation for a template that knows no tools: calls and results become plain text."""
    result: list[Json] = []
    for message in messages:
        role, content = message.role, message.content
        if role == "system":
            content += TEXT_CALLS.format(tools="\n".join(_signature(tool["function"]) for tool in tools))
        elif role == "tool":
            role, content = "user", f"<tool_response>\n{content}\n</tool_response>"
        for call in message.calls:
            written = f'{{"name": {json.dumps(call.name)}, "arguments": {call.arguments}}}'
            block = f"<tool_call>\n{written}\n</tool_call>"
            content = f"{content}\n{block}" if content else block
        if result and result[-1]["role"] == role == "user":
            result[-1]["content"] += f"\n{content}"
        else:
            result.append({"role": role, "content": content})
    return result


def _signature(function: Json) -> str:
    schema = function["parameters"]
    names = (name if name in schema["required"] else f"{name}?" for name in schema["properties"])
    return f"- {function['name']}({', '.join(names)}): {function['description']}"
