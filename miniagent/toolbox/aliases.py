"""Reading calls that use other agents' names for tools and arguments."""

import contextlib
import json
import math
import os
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from miniagent.history.messages import Call, Json
from miniagent.structure.code import language_of

# Other agents' names, which models have learned. Letter case and underscores make no difference.
WRITERS = ("write_file", "write", "create_file")
_KEYS = {
    "command": ("cmd", "script"),
    "timeout": ("timeout_seconds",),
    "background": ("run_in_background", "is_background"),
    "path": ("file", "file_path", "filename"),
    "offset": ("start", "start_line", "line"),
    "limit": ("lines", "max_lines", "num_lines"),
    "symbol": ("symbol_name", "function", "function_name", "method", "class", "class_name", "definition"),
    "old_string": ("old", "old_str", "old_text", "search", "find"),
    "new_string": ("new", "new_str", "new_text", "replace", "replacement", "content"),
}
_FOLDER_KEYS = ("workdir", "cwd", "dir", "directory", "dir_path", "working_dir", "working_directory")
_END_KEYS = ("end", "end_line")


def known_name(written: str, spellings: Mapping[str, Sequence[str]]) -> str:
    """The proper name for one that a model wrote. An exact name is never taken for an alias."""
    if written in spellings:
        return written
    return next((proper for proper, others in spellings.items() if _is_among(written, others)), written)


def _is_among(written: str, names: Sequence[str]) -> bool:
    return _plain(written.rpartition(".")[2]) in map(_plain, names)


def _plain(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "")


def with_proper_keys(given: Json, properties: Json) -> Json:
    """Arguments under the schema's names, and of its types where a model wrote them as text."""
    spellings = {proper: (proper, *_KEYS.get(proper, ())) for proper in properties}
    keys = {key: known_name(key, spellings) for key in given}
    values: Json = {}
    for key, value in given.items():
        if value is not None:
            alone = list(keys.values()).count(keys[key]) == 1
            proper = keys[key] if alone else key
            values[proper] = _typed(value, _type_of(properties.get(proper, {})))
    return values


def _type_of(field: Json) -> str | None:
    """Of an optional argument, the type that it has when it is given."""
    first = field.get("anyOf", [field])[0]
    return "object" if "$ref" in first else first.get("type")


def _typed(value: Any, kind: str | None) -> Any:
    if kind == "boolean":
        return {"true": True, "1": True, "false": False, "0": False}.get(str(value).strip().lower(), value)
    if kind == "integer":
        with contextlib.suppress(TypeError, ValueError, OverflowError):
            return math.ceil(float(value))
    if kind in ("number", "array", "object") and isinstance(value, str):
        with contextlib.suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def mend_command(call: Call, values: Json) -> None:
    """A command given as its words, and one given with the folder to run it in."""
    words = values.get("command")
    if isinstance(words, list) and len(words) > 1 and all(isinstance(word, str) for word in words):
        # Whole commands in a list have spaces in the first, and are left to be refused.
        values["command"] = words if " " in words[0] else shlex.join(words)
    keys = [key for key in values if _is_among(key, _FOLDER_KEYS)]
    if len(keys) == 1 and isinstance(values[keys[0]], str) and isinstance(values.get("command"), str):
        folder = os.path.expanduser(values.pop(keys[0]).strip().replace("\0", "\ufffd"))
        if folder not in ("", ".", "./"):
            # Not `&&`, after which the rest of `a; b` would run in the wrong folder.
            place = shlex.quote(f"./{folder}" if folder.startswith("-") else folder)
            values["command"] = f"cd {place} || exit; {values['command']}"


def mend_read(call: Call, values: Json) -> None:
    """A definition given as pytest names a test, and a range given by its last line."""
    path, _, symbol = str(values.get("path", "")).partition("::")
    if symbol and language_of(path) and not values.get("symbol"):
        values.update(path=path, symbol=symbol)
    keys = [key for key in values if _is_among(key, _END_KEYS)]
    if len(keys) == 1 and "limit" not in values:
        first, last = values.get("offset", 1), _typed(values[keys[0]], "integer")
        if isinstance(first, int) and isinstance(last, int) and last >= max(first, 1):
            del values[keys[0]]
            values["limit"] = last - max(first, 1) + 1


def mend_write(call: Call, values: Json) -> None:
    """A whole file's text, which may replace a file only when the call was named as a write."""
    if "content" in json.loads(call.arguments) and "old_string" not in values:
        values["old_string"] = ""
        if _is_among(call.name, WRITERS):
            values["overwrite"] = True
