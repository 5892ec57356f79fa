"""The three tools as the model sees them."""

import json

from miniagent.history.messages import Call, Json
from miniagent.toolbox.tool import MAX_OUTPUT as MAX_OUTPUT
from miniagent.toolbox.tool import Output as Output
from miniagent.toolbox.tool import ToolError as ToolError


def _tool(name: str, description: str, required: list[str], optional: list[str]) -> Json:
    properties = {key: {"type": "string"} for key in required} | {
        key: {"type": "integer"} for key in optional
    }
    parameters = {"type": "object", "properties": properties, "required": required}
    # In the key order that llama-server rebuilds, so that both count the same text.
    return {
        "type": "function",
        "function": {"name": name, "description": description, "parameters": parameters},
    }


TOOLS = (
    _tool(
        "bash", "Run a shell command in the project folder. timeout is in seconds.", ["command"], ["timeout"]
    ),
    _tool("read_file", "Read a text file: limit lines from line offset.", ["path"], ["offset", "limit"]),
    _tool(
        "edit_file",
        "Replace the one place where old_string occurs. An empty old_string creates a new file.",
        ["path", "old_string", "new_string"],
        [],
    ),
)
SCHEMAS: dict[str, Json] = {tool["function"]["name"]: tool["function"]["parameters"] for tool in TOOLS}


def arguments(call: Call) -> Json:
    """A normalised call's arguments, or a ToolError that shows the valid form."""
    if call.name not in SCHEMAS:
        raise ToolError(f"there is no tool {call.name!r}. The tools are {', '.join(map(_form, SCHEMAS))}")
    schema, given = SCHEMAS[call.name], json.loads(call.arguments)
    values = {key: given[key] for key in schema["properties"] if key in given}
    faults = [f"{key} is missing" for key in schema["required"] if key not in values]
    for key, value in values.items():
        kind = schema["properties"][key]["type"]
        if not isinstance(value, str if kind == "string" else int):
            faults.append(f"{key} must be {'a string' if kind == 'string' else 'a number'}")
        elif key in ("path", "command") and (not str(value).strip() or "\0" in str(value)):
            faults.append(f"{key} is empty or holds a NUL")
    if faults:
        cause = ", ".join(faults) if given else "the arguments are missing or not valid JSON"
        raise ToolError(f"{cause}. The form is {_form(call.name)}")
    return values


def _form(name: str) -> str:
    return f"{name} {json.dumps(dict.fromkeys(SCHEMAS[name]['required'], '...'))}"
