"""Calls and results as text, for a template that knows no tools or a model that is bad at JSON.

Stored requests are rebuilt by this code, so changing what it writes needs a new trace format.
The exception is PLAIN_GUIDE, which each trace stores.
"""

import json
from collections.abc import Sequence

from miniagent.history.messages import Call, Json, Message, arguments_of
from miniagent.history.profile import Profile

TEXT_CALLS = """

Tools:
{tools}
To use one, end your reply with this, then wait for the result:
<tool_call>
{{"name": "TOOL", "arguments": {{"PARAMETER": "VALUE"}}}}
</tool_call>"""

PLAIN_EXAMPLE = """<edit_file path="PATH">
<old>
the lines to replace, copied from the file
</old>
<new>
the lines that take their place
</new>
</edit_file>"""

PLAIN_GUIDE = f"""

You act only by writing these tool calls. End your reply after them, and wait for the result.
Run any shell command:
<bash>COMMAND</bash>
Read a file (add offset="LINE" to start further down):
<read_file>PATH</read_file>
Create a file:
<write_file path="PATH">
its text
</write_file>
Change a file:
{PLAIN_EXAMPLE}
Keep edits small: quote only the lines that must change."""

BODY_ARGUMENT = {"bash": "command", "read_file": "path"}


def as_plain_messages(messages: Sequence[Message], tools: Sequence[Json], profile: Profile) -> list[Json]:
    """The conversation with only the roles system, user and assistant."""
    plain = profile.calls == "plain"
    result: list[Json] = []
    for message in messages:
        # Left out, so that the user messages around them are joined. A model would take them for its own
        # replies, and learn from them to answer without thinking.
        if message.origin in ("filler", "briefing") and message.role == "assistant":
            continue
        role, content = message.role, message.content
        if role == "system":
            content += profile.call_guide if plain else _json_guide(tools)
        elif role == "tool" and message.origin == "briefing" and message.result:
            role, content = "user", f"\n{message.result.path} at this point:\n```\n{content.rstrip()}\n```\n"
        elif role == "tool":
            role, content = "user", f"<tool_response>\n{content}\n</tool_response>"
        for call in message.calls:
            block = _plain_call(call) if plain else _json_call(call)
            content = f"{content}\n{block}" if content else block
        if profile.reasoning_field == "content":
            content = with_thinking(content, message.reasoning)
        if result and result[-1]["role"] == role == "user":
            result[-1]["content"] += f"\n{content}"
        else:
            result.append({"role": role, "content": content})
    return result


def with_thinking(text: str, reasoning: str) -> str:
    return f"<think>\n{reasoning.strip()}\n</think>\n\n{text}" if reasoning.strip() else text


def _json_guide(tools: Sequence[Json]) -> str:
    return TEXT_CALLS.format(tools="\n".join(_signature(tool["function"]) for tool in tools))


def _signature(function: Json) -> str:
    schema = function["parameters"]
    names = (name if name in schema["required"] else f"{name}?" for name in schema["properties"])
    return f"- {function['name']}({', '.join(names)}): {function['description']}"


def _json_call(call: Call) -> str:
    return f'<tool_call>\n{{"name": {json.dumps(call.name)}, "arguments": {call.arguments}}}\n</tool_call>'


def _plain_call(call: Call) -> str:
    arguments = arguments_of(call)
    if call.name == "edit_file" and arguments.get("overwrite") is True and not arguments.get("old_string"):
        text = str(arguments.get("new_string", "")).removesuffix("\n")
        return f'<write_file path="{arguments.get("path", "")}">\n{text}\n</write_file>'
    if call.name == "edit_file":
        old, new = arguments.pop("old_string", ""), arguments.pop("new_string", "")
        if not old:  # a new file's last line break is implied
            new = str(new).removesuffix("\n")
        body = f"\n{_block('old', old)}{_block('new', new)}"
    else:
        body = arguments.pop(BODY_ARGUMENT.get(call.name, ""), "")
    attributes = "".join(f' {name}="{value}"' for name, value in arguments.items())
    return f"<{call.name}{attributes}>{body}</{call.name}>"


def _block(tag: str, text: object) -> str:
    return f"<{tag}>\n{text}\n</{tag}>\n" if text else f"<{tag}></{tag}>\n"
