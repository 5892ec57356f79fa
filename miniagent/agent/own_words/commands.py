"""The user's and the project's own commands: `/NAME` stands for a file's text."""

import contextlib
import os
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from miniagent.agent.mentions import mention_of
from miniagent.agent.own_words.files import command_name, entries, folders_of, read_document
from miniagent.agent.own_words.skills import find_skills
from miniagent.errors import MiniagentError
from miniagent.text.shorten import shorten

PARENTS = (".miniagent", ".claude")
MAX_DEPTH = 3  # of folders, each of which is a part of the name
DESCRIPTION_WIDTH = 80

_PLACEHOLDER = re.compile(r"\$(?:ARGUMENTS\[(\d{1,3})\]|ARGUMENTS\b|([1-9])(?![.,]?\d))")
_ARGUMENT = re.compile(r'"([^"]*)"|(\S+)')


class OwnCommand(NamedTuple):
    description: str
    text: str
    hint: str = ""  # what its arguments are
    fault: str = ""  # why it cannot be used


def find_commands(workspace: Path, warn: Callable[[str], None] = lambda text: None) -> dict[str, OwnCommand]:
    """By their names, with the slash. A skill is a command too."""
    found: dict[str, OwnCommand] = {}
    for folder, top in folders_of("commands", PARENTS, workspace, personal=True):
        try:
            for path in _files(folder, MAX_DEPTH):
                name = ":".join(path.relative_to(folder).with_suffix("").parts)
                found.setdefault(f"/{command_name(name)}", _read(path, top))
        except MiniagentError as error:
            warn(f"Commands are left out: {error}")
    for skill in find_skills(workspace, personal=True):
        text = f"Follow the skill in {mention_of(skill.shown_path)}"
        found.setdefault(
            f"/{command_name(skill.name)}", OwnCommand(shorten(skill.description, DESCRIPTION_WIDTH), text)
        )
    return found


def expand(line: str, commands: Mapping[str, OwnCommand]) -> str:
    """The request that a line stands for, which is the line itself unless it starts with a command."""
    name, *rest = line.split(maxsplit=1) or [""]
    command, arguments = commands.get(name.lower()), "".join(rest).strip()
    if command is None:
        return line
    if command.fault:
        raise MiniagentError(f"{name} cannot be used: {command.fault}")
    words = [quoted or bare for quoted, bare in _ARGUMENT.findall(arguments)]
    # Beside it, a `$1` is likelier to be awk's or the shell's.
    takes_all = any(match[0] == "$ARGUMENTS" for match in _PLACEHOLDER.finditer(command.text))
    unused = set() if takes_all else set(range(len(words)))

    def filled(match: re.Match[str]) -> str:
        index, number = match.groups()
        if not (index or number):
            return arguments
        place = int(index) if index else int(number) - 1
        unused.discard(place)
        if index:
            return words[place] if place < len(words) else ""
        return match[0] if takes_all or place >= len(words) else words[place]

    text = _PLACEHOLDER.sub(filled, command.text).strip()
    if not text:
        raise MiniagentError(f"{name} needs some words after it")
    return f"{text}\n\n{arguments}" if unused else text


def _files(folder: Path, depth: int) -> Iterator[Path]:
    for path in entries(folder):
        if path.suffix.lower() == ".md" and os.path.isfile(path):
            yield path
        elif depth > 1 and os.path.isdir(path):
            with contextlib.suppress(PermissionError):
                yield from _files(path, depth - 1)


def _read(path: Path, top: Path | None) -> OwnCommand:
    try:
        fields, body = read_document(path, top)
        if not body:
            raise MiniagentError(f"{path} has no text")
    except MiniagentError as error:
        return OwnCommand("cannot be used: type it to see why", "", fault=str(error))
    description = fields.get("description") or body.partition("\n")[0].lstrip("# ")
    return OwnCommand(shorten(description, DESCRIPTION_WIDTH), body, fields.get("argument-hint", ""))
