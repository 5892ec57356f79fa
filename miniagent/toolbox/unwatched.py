"""What a command's own words give away, for where its system calls cannot be watched."""

import contextlib
import re
from collections.abc import Sequence
from pathlib import Path

from miniagent.structure.commands import Command, Redirection

MAX_SCRIPT_BYTES = 200_000  # that are looked through
_INTERPRETER = re.compile(r"python[\d.]*|node|deno|bun|ruby|perl|php|(?:ba|z|da)?sh")
_ASKS_IN_CODE = re.compile(r"(?:\[|\btest|!|\bif|&&|\|\|)[ (]+-w |\bW_OK\b|writable(?:\?|\()", re.IGNORECASE)


def asks_whether_it_may_write(command: Command, root: Path) -> bool:
    """It would be told no, and might then do something else in silence."""
    if command.program in ("[", "[[", "test"):
        return "-w" in command.words
    if command.program == "find":
        return "-writable" in command.words
    code, script = "", command.runs[:1]
    if _INTERPRETER.fullmatch(command.program):
        code = " ".join([*command.words, command.here_document.text if command.here_document else ""])
        script = tuple(word for word in (*command.runs[1:], *command.reads) if not word.startswith("-"))
    return bool(_ASKS_IN_CODE.search(code) or (script and _ASKS_IN_CODE.search(_text_of(root / script[0]))))


def _text_of(script: Path) -> str:
    with contextlib.suppress(OSError):
        if script.is_file():
            with script.open("rb") as file:
                data = file.read(MAX_SCRIPT_BYTES)
            return "" if b"\0" in data else data.decode(errors="replace")
    return ""


def with_errors_shown(line: str, commands: Sequence[Command]) -> str:
    """The line, less the redirections that throw its errors away."""
    hiding = [each for command in commands for each in command.redirections if _hides_errors(each, command)]
    characters = list(line)
    for redirection in hiding:
        start, end = redirection.span
        if redirection.operator.startswith("&"):  # `&> /dev/null` becomes `> /dev/null`
            end = start + 1
        characters[start:end] = " " * (end - start)
    return "".join(characters)


def _hides_errors(redirection: Redirection, command: Command) -> bool:
    if redirection.descriptor != 2 and not redirection.operator.startswith("&"):
        return False
    discards = any(each.target == "/dev/null" for each in command.redirections)
    return discards or redirection.operator == ">&-"
