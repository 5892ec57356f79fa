"""What a recorded call changed, as the scorer reads it: edit tools, patches, sed and Python scripts."""

import ast
import json
import re
import shlex
import warnings
from collections.abc import Iterator
from itertools import takewhile
from typing import Any, NamedTuple

from miniagent.history.messages import Call, Json, clean

_PATH = ("path", "file_path", "filePath", "filename")
_OLD = ("old_string", "old_str", "oldText", "oldString", "old_text")
_NEW = ("new_string", "new_str", "newText", "newString", "new_text", "content", "file_text")
_COMMAND = ("command", "cmd", "keystrokes", "chars")
LONGEST_COMMAND = 200_000  # parsing a longer one would take seconds

_HEREDOC = re.compile(r"(?<!<)<<-?\s*['\"]?(\w+)")
_PATCHED = re.compile(r"\*\*\* (?:Update|Add|Delete) File: (.+)|\+\+\+ (?:b/)?(\S+)")
_WRITER = re.compile(r"\b(?:cat|echo|printf|tee)\b")
_WRITTEN = re.compile(r"(?:(?<![\d>])>>?|^tee(?: -a)? ) {0,9}['\"]?([\w./~-]+)")
_SUBSTITUTION = re.compile(r"[\d,$]*s([/|#@])((?:\\.|(?!\1)[^\\])+)\1")


class ScoredEdit(NamedTuple):
    path: str  # empty when the call does not show it
    old: str = ""  # empty when the call replaces nothing, or does not show what
    new: str = ""


def decoded(call: Call) -> Json:
    try:
        value = clean(json.loads(call.arguments))
    except (ValueError, RecursionError):
        value = None
    return value if isinstance(value, dict) else {"input": call.arguments}


def strings(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings(item)
    elif isinstance(value, str):
        yield value


def _first(arguments: Json, keys: tuple[str, ...]) -> str | None:
    return next((arguments[key] for key in keys if isinstance(arguments.get(key), str)), None)


def path_of(arguments: Json) -> str:
    return _first(arguments, _PATH) or ""


def command_of(arguments: Json) -> str | None:
    """The shell text, or None for a tool that runs nothing."""
    if path_of(arguments):
        return None  # str_replace_editor names its action "command"
    if isinstance(words := arguments.get("command"), list):
        return "\n".join(strings(words))
    return _first(arguments, _COMMAND)


def edits(arguments: Json) -> list[ScoredEdit]:
    """One edit for each file that the call changes."""
    found: list[ScoredEdit] = []
    if path := path_of(arguments):
        parts = arguments["edits"] if isinstance(arguments.get("edits"), list) else [arguments]
        changes = [part for part in parts if isinstance(part, dict) and _first(part, _NEW) is not None]
        found += [ScoredEdit(path, _first(part, _OLD) or "", _first(part, _NEW) or "") for part in changes]
    elif (command := command_of(arguments)) is not None:
        found += _shell(command[:LONGEST_COMMAND])
    else:
        found += _patch(_first(arguments, ("input", "patch", "patchText")) or "")
    files: dict[str, list[ScoredEdit]] = {}
    for edit in found:
        files.setdefault(edit.path, []).append(edit)
    return [
        ScoredEdit(path, "\n".join(e.old for e in parts if e.old), "\n".join(e.new for e in parts if e.new))
        for path, parts in files.items()
    ]


def _patch(text: str) -> Iterator[ScoredEdit]:
    """A hunk's context is old text too: the patch fails unless it is exact."""
    path = None
    for line in text.splitlines():
        if header := _PATCHED.match(line):
            yield ScoredEdit(path := (header[1] or header[2]).strip())
        elif line.startswith(("*** End Patch", "--- ")):
            path = None
        elif path and line.startswith((" ", "-", "+")):
            yield ScoredEdit(path, "" if line[0] == "+" else line[1:], "" if line[0] == "-" else line[1:])


def _shell(command: str) -> Iterator[ScoredEdit]:
    lines, outside = iter(command.splitlines()), []
    for line in lines:
        outside.append(line)
        if opened := _HEREDOC.search(line):
            body = "\n".join(takewhile(opened[1].__ne__, lines))
            if re.search(r"\b(?:apply_patch|git apply|patch)\s", line):
                yield from _patch(body)
            elif re.search(r"python|\.py\b", line):
                yield from _python(body)
    script = "\n".join(outside)
    for part in re.split(r"[|;&\n]", script):
        target = (writer := _WRITER.search(part)) and _WRITTEN.search(part[writer.start() :])
        if target and not target[1].startswith("/dev/"):
            yield ScoredEdit(target[1])
    if re.search(r"\b(?:sed|perl|python3?) +-", script):
        for words in _commands(script):
            if words[0] in ("sed", "perl") and any(re.match(r"-\w{0,3}i", word) for word in words):
                yield from _in_place(words)
            elif words[0].startswith("python") and "-c" in words[:-1]:
                yield from _python(words[words.index("-c") + 1])


def _commands(script: str) -> Iterator[list[str]]:
    lexer = shlex.shlex(script.replace("\\\n", " "), posix=True, punctuation_chars=";&|\n")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    words: list[str] = []
    try:
        for word in lexer:
            if not word or word.strip(";&|\n"):
                words.append(word)
            elif words:
                yield words
                words = []
    except ValueError:
        return  # an open quote: the shell ran nothing from here on
    if words:
        yield words


def _in_place(words: list[str]) -> Iterator[ScoredEdit]:
    """The old text of a substitution is known only when its pattern is a plain string."""
    olds = []
    for match in filter(None, map(_SUBSTITUTION.match, words)):
        pattern = match[2].removeprefix("^").removesuffix("$")
        if not re.search(r"\\[\w(){|+]|(?<!\\)[*\[]", pattern):
            olds.append(re.sub(r"\\(.)", r"\1", pattern))
    if re.fullmatch(r"[\w./~][\w./~-]*", words[-1]):
        yield ScoredEdit(words[-1], "\n".join(olds))


def _python(source: str) -> Iterator[ScoredEdit]:
    """A script that reads a file, calls `replace` on its text and writes it back."""
    if not re.search(r"\.write(?:_text|lines)?\(", source):
        return
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Assign | ast.Call)]
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return
    names: dict[str, str] = {}

    def text(node: ast.expr) -> str:
        if isinstance(node, ast.Call) and node.args and getattr(node.func, "id", "") == "Path":
            return text(node.args[0])
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            return str(clean(node.value))
        return names.get(node.id, "") if isinstance(node, ast.Name) else ""

    olds: list[str] = []
    for node in sorted(nodes, key=lambda node: (node.end_lineno, node.end_col_offset)):
        if isinstance(node, ast.Assign):
            names[getattr(node.targets[0], "id", "")] = text(node.value)
            continue
        method, path = getattr(node.func, "attr", None) or getattr(node.func, "id", ""), ""
        if method == "replace" and len(node.args) >= 2:
            olds.append(text(node.args[0]))
        elif method == "write_text" and isinstance(node.func, ast.Attribute):
            path = text(node.func.value)
        elif method == "open" and len(node.args) >= 2 and text(node.args[1]) in ("w", "a"):
            path = text(node.args[0])
        if path:
            yield ScoredEdit(path, "\n".join(olds))
            olds = []
