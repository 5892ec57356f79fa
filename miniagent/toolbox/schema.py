"""The three tools as the model sees them."""

import json
from collections.abc import Callable
from typing import NamedTuple

from pydantic import ValidationError

from miniagent.history.messages import Call, Json
from miniagent.toolbox.bash import BashArguments, bash
from miniagent.toolbox.edit_file import EditArguments, edit_file
from miniagent.toolbox.read_file import ReadArguments, read_file
from miniagent.toolbox.tool import Arguments, Output
from miniagent.toolbox.tool import ToolError as ToolError

_TYPES: dict[object, str] = {str: "string", int: "integer", bool: "boolean"}
_FAULTS = {
    "missing": "is missing",
    "extra_forbidden": "is not an argument of this tool",
    "string_type": "must be a string",
    "int_type": "must be a number",
    "bool_type": "must be true or false",
}
# Other agents' arguments that only explain a call. Any other unknown one might change what it should do.
_REMARKS = {"description", "explanation", "reason", "justification", "thought", "security_risk"}


class Tool(NamedTuple):
    arguments: type[Arguments]
    run: Callable[..., Output]


TOOLS_BY_NAME = {
    "bash": Tool(BashArguments, bash),
    "read_file": Tool(ReadArguments, read_file),
    "edit_file": Tool(EditArguments, edit_file),
}


def _definition(name: str, model: type[Arguments]) -> Json:
    """Shorter than pydantic's own, and in the key order that llama-server rebuilds, so both count alike."""
    fields = {key: field for key, field in model.model_fields.items() if key not in model.unlisted}
    parameters = {
        "type": "object",
        "properties": {key: {"type": _TYPES[field.annotation]} for key, field in fields.items()},
        "required": [key for key, field in fields.items() if field.is_required()],
    }
    description = " ".join((model.__doc__ or "").split())
    return {
        "type": "function",
        "function": {"name": name, "description": description, "parameters": parameters},
    }


TOOLS = tuple(_definition(name, tool.arguments) for name, tool in TOOLS_BY_NAME.items())
SCHEMAS: dict[str, Json] = {tool["function"]["name"]: tool["function"]["parameters"] for tool in TOOLS}


def arguments(call: Call) -> Json:
    """A normalised call's arguments, less the `ignored` ones, or a ToolError that shows the valid form."""
    if call.name not in SCHEMAS:
        raise ToolError(f"there is no tool {call.name!r}. The tools are {', '.join(map(_form, SCHEMAS))}")
    left_out = ignored(call)
    given = {key: value for key, value in json.loads(call.arguments).items() if key not in left_out}
    if not given:
        raise ToolError(f"the arguments are missing or not valid JSON. The form is {_form(call.name)}")
    try:
        return TOOLS_BY_NAME[call.name].arguments.model_validate(given).model_dump(exclude_unset=True)
    except ValidationError as error:
        faults = [
            f"{str(fault['loc'][0])[:40] if fault['loc'] else 'an argument'} "
            + _FAULTS.get(fault["type"], fault["msg"].removeprefix("Value error, "))
            for fault in error.errors()[:5]
        ]
        raise ToolError(f"nothing was done: {', '.join(faults)}. The form is {_form(call.name)}") from None


def ignored(call: Call) -> list[str]:
    """The unknown arguments that a call can run without: remarks, and a `replace_all` that is off."""
    given = json.loads(call.arguments)
    return [
        key for key in given if key in _REMARKS or (key in ("replace_all", "replaceAll") and not given[key])
    ]


def _form(name: str) -> str:
    required = SCHEMAS[name]["required"]
    optional = [key for key in SCHEMAS[name]["properties"] if key not in required]
    form = f"{name} {json.dumps(dict.fromkeys(required, '...'))}"
    return f"{form} (optional: {', '.join(optional)})" if optional else form
