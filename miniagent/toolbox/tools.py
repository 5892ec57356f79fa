"""A set of tools: how the model sees them, and how its calls to them are read."""

import json
from functools import cached_property

from pydantic import ValidationError

from miniagent.history.messages import Call, Json
from miniagent.toolbox.aliases import known_name, with_proper_keys
from miniagent.toolbox.tool import Kind, Tool, ToolError

_FAULTS = {
    "missing": "is missing",
    "extra_forbidden": "is not an argument of this tool",
    "string_type": "must be a string",
    "int_type": "must be a number",
    "bool_type": "must be true or false",
}
# Other agents' arguments that only explain a call. Any other unknown one might change what it should do.
_REMARKS = {"description", "explanation", "reason", "justification", "thought", "security_risk"}
_READ_RANGE = ("offset", "limit")  # which a model copies from its read to its edit


class Tools:
    def __init__(self, *tools: Tool) -> None:
        self._by_name = {tool.name: tool for tool in tools}
        if len(self._by_name) < len(tools):
            raise ValueError("two tools have one name")

    def plus(self, *more: Tool) -> "Tools":
        return Tools(*self._by_name.values(), *more)

    def __getitem__(self, name: str) -> Tool:
        return self._by_name[name]

    def kind_of(self, call: Call) -> Kind | None:
        tool = self._by_name.get(call.name)
        return tool.kind if tool else None

    @cached_property
    def schemas(self) -> dict[str, Json]:
        """The JSON schema of each tool's arguments, by its name."""
        return {name: _schema(tool) for name, tool in self._by_name.items()}

    @cached_property
    def definitions(self) -> tuple[Json, ...]:
        """As a request has them, in the key order that llama-server rebuilds, so that both count alike."""
        return tuple(
            {
                "type": "function",
                "function": {"name": name, "description": tool.description, "parameters": self.schemas[name]},
            }
            for name, tool in self._by_name.items()
        )

    def normalise(self, call: Call) -> Call:
        """Repair what is unambiguous. The history keeps this form, so the model sees it done right."""
        spellings = {name: (name, *tool.aliases) for name, tool in self._by_name.items()}
        tool = self._by_name.get(known_name(call.name, spellings))
        if tool is None:
            return call
        values = with_proper_keys(json.loads(call.arguments), self.schemas[tool.name]["properties"])
        if tool.mend:
            tool.mend(call, values)
        return Call(id=call.id, name=tool.name, arguments=json.dumps(values, ensure_ascii=False))

    def arguments(self, call: Call) -> Json:
        """A normalised call's arguments, less the `ignored` ones, or a ToolError that names them."""
        if call.name not in self._by_name:
            forms = "; ".join(map(self._form, self._by_name))
            raise ToolError(f"there is no tool {call.name!r}. The tools are {forms}")
        left_out, form = self.ignored(call), self._form(call.name)
        given = {key: value for key, value in json.loads(call.arguments).items() if key not in left_out}
        if not given and self.schemas[call.name]["required"]:
            raise ToolError(f"the arguments are missing or not valid JSON. The tool is {form}")
        try:
            checked = self[call.name].arguments.model_validate_json(json.dumps(given))
        except ValidationError as error:
            faults = [
                f"{str(fault['loc'][0])[:40] if fault['loc'] else 'an argument'} "
                + _FAULTS.get(fault["type"], fault["msg"].removeprefix("Value error, "))
                for fault in error.errors()[:5]
            ]
            raise ToolError(f"nothing was done: {', '.join(faults)}. The tool is {form}") from None
        return {key: value for key, value in checked if key in checked.model_fields_set}

    def ignored(self, call: Call) -> list[str]:
        """The unknown arguments that a call can run without."""
        known, given = self.schemas[call.name]["properties"], json.loads(call.arguments)
        harmless = _REMARKS | {key for key in ("replace_all", "replaceAll") if not given.get(key)}
        if given.get("old_string"):  # it must match in one place only, so a range adds nothing
            harmless.update(_READ_RANGE)
        return [key for key in given if key not in known and key in harmless]

    def _form(self, name: str) -> str:
        """In no syntax of calls, since each model has its own and would copy another."""
        required = self.schemas[name]["required"]
        optional = [key for key in self.schemas[name]["properties"] if key not in required]
        form = f"{name}, which needs {', '.join(required) or 'no arguments'}"
        return f"{form} (optional: {', '.join(optional)})" if optional else form


def _schema(tool: Tool) -> Json:
    """pydantic's own, less the titles and defaults, which would cost tokens in every request."""
    full = tool.arguments.model_json_schema()
    properties = {
        key: {word: value for word, value in field.items() if word not in ("title", "default")}
        for key, field in full["properties"].items()
        if key not in tool.arguments.unlisted
    }
    schema = {"type": "object", "properties": properties, "required": full.get("required", [])}
    return schema | ({"$defs": full["$defs"]} if "$defs" in full else {})
