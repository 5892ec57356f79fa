"""What the words after `mcp` ask for."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from miniagent.errors import MiniagentError
from miniagent.history.messages import Json
from miniagent.structure.commands import Command, commands_in

CALL_FORM = 'mcp call SERVER TOOL \'{"name": "value"}\''
USAGE = f"use `mcp list`, `mcp list SERVER`, `mcp show SERVER TOOL` or `{CALL_FORM}`"
_NUMBERS_OF_WORDS = {"list": (1, 2), "show": (2, 3), "call": (3, 4)}


class Request(NamedTuple):
    verb: str  # list, show or call
    server: str = ""
    tool: str = ""
    arguments: Json | None = None


def read_request(words: Sequence[str]) -> Request:
    if words and words[0] == "call" and len(words) > 4:
        raise MiniagentError(f"the arguments are one JSON object, in single quotes: {CALL_FORM}")
    if not words or len(words) not in _NUMBERS_OF_WORDS.get(words[0], ()):
        raise MiniagentError(USAGE)
    verb, server, tool, arguments = [*words, "", "", ""][:4]
    return Request(verb, server, tool, _arguments(arguments) if verb == "call" else None)


def _arguments(text: str) -> Json:
    try:
        arguments = json.loads(text.strip() or "{}")
        json.dumps(arguments, ensure_ascii=False).encode()  # half a surrogate pair would break the connection
    except (ValueError, RecursionError) as error:
        raise MiniagentError(f"the arguments are not valid JSON ({error}). The form is {CALL_FORM}") from None
    if not isinstance(arguments, dict):
        raise MiniagentError(f"the arguments must be a JSON object. The form is {CALL_FORM}")
    return arguments


def uses_in(line: str) -> list[Command]:
    """The commands of a shell line that run `mcp`."""
    return [command for command in commands_in(line) or () if command.runs[:1] == ("mcp",)]


def tool_called(command: Command) -> tuple[str, ...]:
    """The server and the tool, if it is an `mcp call` that has their names written out."""
    words, literal = command.runs[:4], command.literal[-len(command.runs) :][:4]
    return words[2:] if words[:2] == ("mcp", "call") and len(words) == 4 and all(literal) else ()
