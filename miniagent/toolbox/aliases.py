"""Reading calls that use other agents' names for tools and arguments."""

import json
import math
from typing import Any

from miniagent.history.messages import Call, Json
from miniagent.toolbox.schema import SCHEMAS

# Other agents' names, which models have learned. Written without case or underscores.
_NAMES = {
    "bash": "bash shell sh terminal runcommand executebash runshellcommand execcommand",
    "read_file": "readfile read cat viewfile openfile",
    "edit_file": "editfile edit strreplace replace writefile write createfile",
}
_KEYS = {
    "command": "command cmd script",
    "timeout": "timeout timeoutseconds",
    "path": "path file filepath filename",
    "offset": "offset start startline line",
    "limit": "limit lines maxlines numlines",
    "old_string": "oldstring old oldstr oldtext search find",
    "new_string": "newstring new newstr newtext replace replacement content",
}


def _known(name: str, table: dict[str, str]) -> str:
    plain = name.lower().rpartition(".")[2].replace("_", "").replace("-", "")
    return next((proper for proper, spellings in table.items() if plain in spellings.split()), name)


def normalise(call: Call) -> Call:
    """Repair what is unambiguous. The history keeps this form, so the model sees it done right."""
    name = _known(call.name, _NAMES)
    if name not in SCHEMAS:
        return call
    given, properties = json.loads(call.arguments), SCHEMAS[name]["properties"]
    keys = {key: _known(key, {proper: _KEYS[proper] for proper in properties}) for key in given}
    values: Json = {}
    for key, value in given.items():
        if value is not None:
            alone = list(keys.values()).count(keys[key]) == 1
            proper = keys[key] if alone else key
            values[proper] = _integer(value) if properties.get(proper) == {"type": "integer"} else value
    if name == "edit_file" and "content" in given:
        values.setdefault("old_string", "")  # which never overwrites
    return Call(id=call.id, name=name, arguments=json.dumps(values, ensure_ascii=False))


def _integer(value: Any) -> Any:
    try:
        return math.ceil(float(value))
    except (TypeError, ValueError, OverflowError):
        return value
