"""Reading calls that use other agents' names for tools and arguments."""

import contextlib
import json
import math
import os
import shlex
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
    "background": "background runinbackground isbackground",
    "path": "path file filepath filename",
    "offset": "offset start startline line",
    "limit": "limit lines maxlines numlines",
    "old_string": "oldstring old oldstr oldtext search find",
    "new_string": "newstring new newstr newtext replace replacement content",
}
_WRITERS = {"write_file": "writefile write createfile"}
_FOLDER_KEYS = {"workdir": "workdir cwd dir directory dirpath workingdir workingdirectory"}
_END_KEYS = {"end_line": "end endline"}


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
            values[proper] = _typed(value, properties.get(proper, {}).get("type"))
    if name == "bash":
        _mend_command(values)
    elif name == "read_file":
        _mend_range(values)
    elif "content" in given and "old_string" not in values:
        values["old_string"] = ""
        if _known(call.name, _WRITERS) == "write_file":
            values["overwrite"] = True
    return Call(id=call.id, name=name, arguments=json.dumps(values, ensure_ascii=False))


def _typed(value: Any, kind: str | None) -> Any:
    if kind == "boolean":
        return {"true": True, "1": True, "false": False, "0": False}.get(str(value).strip().lower(), value)
    if kind == "integer":
        with contextlib.suppress(TypeError, ValueError, OverflowError):
            return math.ceil(float(value))
    return value


def _mend_command(values: Json) -> None:
    """A command given as its words, and one given with the folder to run it in."""
    words = values.get("command")
    if isinstance(words, list) and len(words) > 1 and all(isinstance(word, str) for word in words):
        # Whole commands in a list have spaces in the first, and are left to be refused.
        values["command"] = words if " " in words[0] else shlex.join(words)
    keys = [key for key in values if _known(key, _FOLDER_KEYS) == "workdir"]
    if len(keys) == 1 and isinstance(values[keys[0]], str) and isinstance(values.get("command"), str):
        folder = os.path.expanduser(values.pop(keys[0]).strip().replace("\0", "\ufffd"))
        if folder not in ("", ".", "./"):
            # Not `&&`, after which the rest of `a; b` would run in the wrong folder.
            place = shlex.quote(f"./{folder}" if folder.startswith("-") else folder)
            values["command"] = f"cd {place} || exit; {values['command']}"


def _mend_range(values: Json) -> None:
    keys = [key for key in values if _known(key, _END_KEYS) == "end_line"]
    if len(keys) == 1 and "limit" not in values:
        first, last = values.get("offset", 1), _typed(values[keys[0]], "integer")
        if isinstance(first, int) and isinstance(last, int) and last >= max(first, 1):
            del values[keys[0]]
            values["limit"] = last - max(first, 1) + 1
