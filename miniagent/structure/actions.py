"""What a call does, told from its arguments, since every agent names its tools differently."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Read:
    path: str
    start: int | None = 1  # None: somewhere in the file
    whole: bool = False
    numbered: bool | None = None  # whether its lines come with their numbers; None when that is not known
    symbol: str = ""  # the one definition that was asked for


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
class Insert:
    path: str
    text: str
    after_line: int | None = None  # None: at the end


@dataclass(frozen=True)
class Write:
    path: str
    text: str


@dataclass(frozen=True)
class Touch:
    """A change that cannot be followed, so the file's known text is stale. No path means any file."""

    path: str
    how: str
    restores: bool = False  # it puts back an earlier state, as `git checkout` does
    removes: bool = False
    certain: bool = True  # false: the file may well be as it was


@dataclass(frozen=True)
class Run:
    words: tuple[str, ...]
    folder: str = ""  # that the command went to first


@dataclass(frozen=True)
class ProposedPlan:
    text: str
    kind: Literal["to-do", "proposal", "thought"]  # a proposal is put to the user, who may decline it


Action = Read | Search | Edit | Insert | Write | Touch | Run | ProposedPlan
CHANGES = (Edit, Insert, Write, Touch)


def of_tool(name: str, arguments: dict[str, Any]) -> list[Action]:
    """The actions of a call that is not a shell command."""
    fields = _fields(arguments)
    path = _text(fields, "path", "filepath", "file", "filename", "targetfile", "absolutepath") or ""
    verb = f"{name} {_text(fields, 'command') or ''}".lower()
    if "*** Begin Patch" in (patch := _text(fields, "input", "patch", "patchtext") or ""):
        return list(of_patch(patch))
    if isinstance(items := fields.get("todos") or fields.get("plan"), list):
        return [ProposedPlan(_to_do(items), "to-do")]
    if proposal := _text(fields, "plan"):
        return [ProposedPlan(proposal, "proposal")]
    if thought := _text(fields, "thought"):
        return [ProposedPlan(thought, "thought")]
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
        return [_read(path, fields)]
    added, after_line = _text(fields, "newstr", "inserttext"), fields.get("insertline")
    if added and "insert" in verb and isinstance(after_line, int):
        return [Insert(path, added, after_line)]
    return [Touch(path, name)] if re.search("edit|write|replace|patch|delete|insert", verb) else []


def _read(path: str, fields: dict[str, Any]) -> Read:
    if fields.get("symbol"):
        return Read(path, None, symbol=str(fields["symbol"]))
    span = fields.get("viewrange")
    start = span[0] if isinstance(span, list) and span else fields.get("offset") or fields.get("startline")
    if not start:
        return Read(path, 1, whole=not (fields.get("limit") or fields.get("endline")))
    return Read(path, max(1, int(start)) if re.fullmatch(r"[0-9]{1,9}", str(start)) else None)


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
            yield Touch(path, "deleted", removes=True)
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


def _to_do(items: list[Any]) -> str:
    steps = [item if isinstance(item, dict) else {"step": item} for item in items]
    left = [step.get("content") or step.get("step") for step in steps if step.get("status") != "completed"]
    done = f"{len(steps) - len(left)} of {len(steps)} items done."
    return f"{done} Left: {'; '.join(map(str, left))}" if left else done
