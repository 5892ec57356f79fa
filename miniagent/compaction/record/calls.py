"""What a call does, told from its arguments, since every agent names its tools differently."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Read:
    path: str
    start: int | None = 1  # None: somewhere in the file
    whole: bool = False


@dataclass(frozen=True)
class Search:
    pattern: str
    path: str = ""


@dataclass(frozen=True)
class Edit:
    path: str
    old: str
    new: str
    everywhere: bool = False


@dataclass(frozen=True)
class Write:
    path: str
    text: str


@dataclass(frozen=True)
class Touch:
    """A change that cannot be followed, so the file's known text is stale. No path means any file."""

    path: str
    how: str


@dataclass(frozen=True)
class Run:
    command: str


@dataclass(frozen=True)
class Plan:
    text: str


Action = Read | Search | Edit | Write | Touch | Run | Plan


def of_tool(name: str, arguments: dict[str, Any]) -> list[Action]:
    """The actions of a call that is not a shell command."""
    fields = _fields(arguments)
    path = _text(fields, "path", "filepath", "file", "filename", "targetfile", "absolutepath") or ""
    verb = f"{name} {_text(fields, 'command') or ''}".lower()
    if "*** Begin Patch" in (patch := _text(fields, "input", "patch", "patchtext") or ""):
        return list(of_patch(patch))
    if plan := fields.get("todos") or fields.get("plan") or fields.get("thought"):
        return [Plan(_plan(plan))]
    if pattern := _text(fields, "pattern", "regex", "query"):
        return [Search(pattern, path)]
    if not path:
        return []
    many = fields.get("edits")
    changes = (
        [_fields(item) for item in many if isinstance(item, dict)] if isinstance(many, list) else [fields]
    )
    if edits := [edit for change in changes if (edit := _edit(path, change))]:
        return edits
    text = _text(fields, "content", "contents", "filetext", "text")
    if text is not None and re.search("write|create", verb):
        return [Write(path, text)]
    if re.search("read|view|open|cat", verb):
        span = fields.get("viewrange")
        start = (
            span[0] if isinstance(span, list) and span else fields.get("offset") or fields.get("startline")
        )
        number = int(str(start)) if re.fullmatch(r"[0-9]{1,9}", str(start)) else None
        limited = start or fields.get("limit") or fields.get("endline")
        return [Read(path, max(1, number or 1) if number is not None or not start else None, not limited)]
    if (added := _text(fields, "newstr")) and "insert" in verb:
        return [Edit(path, "", added)]
    return [Touch(path, name)] if re.search("edit|write|replace|patch|delete", verb) else []


def command_of(arguments: dict[str, Any]) -> str | None:
    fields = _fields(arguments)
    command = fields.get("command") or fields.get("cmd") or fields.get("keystrokes")
    if isinstance(command, list):  # ["bash", "-lc", SCRIPT] or ["apply_patch", PATCH]
        words = list(map(str, command))
        return words[-1] if words[1:2] in (["-lc"], ["-c"]) else " ".join(words)
    return command if isinstance(command, str) and not ("path" in fields and command.isidentifier()) else None


def of_patch(patch: str) -> Iterator[Action]:
    """Codex's patch format: a header for each file, then hunks with no line numbers."""
    _, *parts = re.split(r"^\*\*\* (Add|Update|Delete) File: (.+)$", patch, flags=re.MULTILINE)
    for verb, path, body in zip(parts[::3], map(str.strip, parts[1::3]), parts[2::3], strict=True):
        if verb == "Delete":
            yield Touch(path, "deleted")
            continue
        for hunk in re.split(r"^@@.*$", body.partition("\n*** End Patch")[0], flags=re.MULTILINE):
            lines = [line or " " for line in hunk.strip("\n").split("\n")]
            old, new = ("\n".join(line[1:] for line in lines if line[0] in side) for side in (" -", " +"))
            if verb == "Add":
                yield Write(path, new)
            elif old != new:
                yield Edit(path, old, new)


def _fields(arguments: dict[str, Any]) -> dict[str, Any]:
    return {name.replace("_", "").lower(): value for name, value in arguments.items()}


def _text(fields: dict[str, Any], *names: str) -> str | None:
    return next((fields[name] for name in names if isinstance(fields.get(name), str)), None)


def _edit(path: str, fields: dict[str, Any]) -> Action | None:
    old = _text(fields, "oldstring", "oldstr", "oldtext", "old")
    new = _text(fields, "newstring", "newstr", "newtext", "new") or ""
    if old is None:
        return None
    return Edit(path, old, new, fields.get("replaceall") is True) if old else Write(path, new)


def _plan(plan: Any) -> str:
    if not isinstance(plan, list):
        return plan if isinstance(plan, str) else json.dumps(plan, ensure_ascii=False)
    steps = [step if isinstance(step, dict) else {"step": step} for step in plan]
    left = [step.get("content") or step.get("step") for step in steps if step.get("status") != "completed"]
    return f"{len(steps) - len(left)} of {len(steps)} steps done. {'; '.join(map(str, left))}"
