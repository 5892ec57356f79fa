"""Calls and results as text, for a template that knows no tools or a model that is bad at JSON.

Stored requests are rebuilt by this code, so changing what it writes needs a new trace format.
The exception is the plain guide, which each trace stores.
"""

import json
from collections.abc import Collection, Sequence

from miniagent.history.messages import Call, Json, Message, arguments_of
from miniagent.history.profile import Profile
from miniagent.wire.turns import is_filler, joined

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

_PLAIN_HEADING = (
    "\n\nYou act only by writing these tool calls. End your reply after them, and wait for the result."
)
# These tools have short forms of their own. Any other takes each argument in a tag.
_SHORT_FORMS = {
    "bash": "Run any shell command:\n<bash>COMMAND</bash>",
    "read_file": """Read a file (add offset="LINE" to start further down):
<read_file>PATH</read_file>
Read one function or class:
<read_file symbol="NAME">PATH</read_file>""",
    "edit_file": f"""Create a file:
<write_file path="PATH">
its text
</write_file>
Change a file:
{PLAIN_EXAMPLE}
Keep edits small: quote only the lines that must change.""",
}
PLAIN_GUIDE = "\n".join([_PLAIN_HEADING, *_SHORT_FORMS.values()])

BODY_ARGUMENT = {"bash": "command", "read_file": "path"}


def plain_guide(tools: Sequence[Json]) -> str:
    """What the system prompt says of plain calls to these tools, which are in OpenAI's form."""
    functions = {tool["function"]["name"]: tool["function"] for tool in tools}
    short = [entry for name, entry in _SHORT_FORMS.items() if name in functions]
    further = [_guide_entry(function) for name, function in functions.items() if name not in _SHORT_FORMS]
    return "\n".join([_PLAIN_HEADING, *short, *further])


def _guide_entry(function: Json) -> str:
    schema = function.get("parameters", {})
    properties = schema.get("properties", {})
    optional = [key for key in properties if key not in schema.get("required", ())]
    heading = " ".join(function.get("description", "").split()).rstrip(".") or function["name"]
    if optional:
        heading += f" (optional: {', '.join(optional)})"
    placeholders = {key: _placeholder(key, wanted) for key, wanted in properties.items()}
    return f"{heading}:\n{_tagged_call(function['name'], placeholders)}"


def _placeholder(key: str, schema: Json) -> str:
    kind = schema.get("type")
    if "enum" in schema:
        return " or ".join(map(_as_text, schema["enum"]))
    if kind == "boolean":
        return "true or false"
    if kind in ("array", "object"):
        return f"a JSON {kind}"
    return "NUMBER" if kind in ("integer", "number") else key.upper()


def as_plain_messages(messages: Sequence[Message], tools: Sequence[Json], profile: Profile) -> list[Json]:
    """The conversation with only the roles system, user and assistant."""
    plain = profile.calls == "plain"
    further_tools = {tool["function"]["name"] for tool in tools} - set(_SHORT_FORMS)
    result: list[Json] = []
    for message in messages:
        # Left out, so that the user messages around them are joined. A model would take them for its own
        # replies, and learn from them to answer without thinking.
        if message.role == "assistant" and (message.origin == "briefing" or is_filler(message, profile)):
            continue
        role, content = message.role, message.content
        if role == "system":
            content += profile.call_guide if plain else _json_guide(tools)
        elif role == "tool" and message.origin == "briefing" and message.result:
            role, content = "user", f"\n{message.result.path} at this point:\n```\n{content.rstrip()}\n```\n"
        elif role == "tool":
            role, content = "user", f"<tool_response>\n{content}\n</tool_response>"
        for call in message.calls:
            block = _plain_call(call, further_tools) if plain else _json_call(call)
            content = f"{content}\n{block}" if content else block
        if profile.reasoning_field == "content":
            content = with_thinking(content, message.reasoning)
        with_images = message.raw["content"] if message.raw and message.role == "user" else content
        if result and result[-1]["role"] == role == "user":
            result[-1]["content"] = joined(result[-1]["content"], with_images)
        else:
            result.append({"role": role, "content": with_images})
    return result


def with_thinking(text: str, reasoning: str) -> str:
    return f"<think>\n{reasoning.strip()}\n</think>\n\n{text}" if reasoning.strip() else text


def _json_guide(tools: Sequence[Json]) -> str:
    return TEXT_CALLS.format(tools="\n".join(_signature(tool["function"]) for tool in tools))


def _signature(function: Json) -> str:
    schema = function["parameters"]
    required = schema.get("required", ())
    names = (name if name in required else f"{name}?" for name in schema.get("properties", ()))
    return f"- {function['name']}({', '.join(names)}): {function['description']}"


def _json_call(call: Call) -> str:
    return f'<tool_call>\n{{"name": {json.dumps(call.name)}, "arguments": {call.arguments}}}\n</tool_call>'


def _plain_call(call: Call, further_tools: Collection[str]) -> str:
    arguments = arguments_of(call)
    if call.name in further_tools:
        return _tagged_call(call.name, arguments)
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


def _tagged_call(name: str, arguments: Json) -> str:
    lines = [f"<{name}>"]
    for key, value in arguments.items():
        text = _as_text(value)
        lines.append(f"<{key}>\n{text}\n</{key}>" if "\n" in text else f"<{key}>{text}</{key}>")
    return "\n".join([*lines, f"</{name}>"]) if arguments else f"<{name}></{name}>"


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
