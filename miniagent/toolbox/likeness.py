"""Which commands are like one that the user allowed for good.

A command is covered word for word. Only after a few known starts may it name other tests or files,
and an MCP tool have other arguments.
"""

import posixpath
import re
import shlex
from collections.abc import Sequence
from itertools import pairwise

from miniagent.mcp.requests import tool_called
from miniagent.structure.commands import Command, commands_in, pipelines
from miniagent.text.shorten import shorten

EXACT = "="  # begins a kind that holds word for word
LONGEST_START = 6  # words
MAX_PATH = 1000
SHOWN_CHARACTERS = 200  # of one command, in a question or a list

# These only move, print or filter, so they add nothing to the command beside them.
_PLUMBING = {"cd", "echo", "true", "cat", "head", "tail", "grep", "jq", "wc", "ls", "pwd", "sleep"}
# After these, a word that is no option only says which tests, files or message are meant.
_START = re.compile(
    r"(?:(?:uv|poetry|pipenv|pdm|hatch) run |(?:bundle|pnpm) exec |npx |yarn )?(?:python[\d.]* (?:-m )?)?"
    r"(?:pytest|unittest|jest|vitest(?: run)?|mocha|rspec|phpunit|run_?tests\.py|node --test|mypy|eslint"
    r"|(?:manage\.py|npm|pnpm|yarn|bun|deno|go|cargo|swift|dotnet|mix|rails)(?: run)? test(?::\S+)?)"
    r"|git (?:add|commit -[aq]*m|checkout -b|switch -c)|mkdir(?: -p)?|touch"
)
_FREE_PARTS = {
    r"\bmcp call ": "arguments",
    r"^curl ": "path",
    r"\bgit commit ": "message",
    r"\b(?:git|mkdir|touch)(?: |$)": "names",
}
_CHOOSES_TESTS_OR_DETAIL = re.compile(
    r"-[qvxs]+|-[kt]|--|--(?:verbose|quiet|nocapture|exact|no-header)"
    r"|(?:-run|-count|--(?:tb|maxfail|grep|filter|test|testNamePattern|test-name-pattern))(?:=.*)?"
)
_TEST_FILE = re.compile(
    r"(?=(?:.*[/._])?(?:test|spec)s?[/._]).*\.(?:py|rb|php|[cm]?[jt]sx?)(?:::.*)?|.*/\.\.\."
)
_FILE_PATTERN = re.compile(r"[\w./][\w./:*?\[\]-]*")  # whatever it expands to is no option
_LOCAL_ADDRESS = re.compile(r"(?:http://)?((?:localhost|127\.0\.0\.1):\d+)(?:/\S*)?")


def kinds_of(line: str) -> set[str]:
    """What "always" at this line covers: starts such as `npm test`, and commands word for word."""
    whole = {EXACT + line.strip(" \t\n")}
    commands = commands_in(line)
    if not commands or not _is_a_plain_row(line, commands):
        return whole
    if not all(_is_plumbing(stage) for stages in pipelines(commands) for stage in stages[1:]):
        return whole  # what it does depends on what it is fed
    kinds = {_kind_of(command) for command in commands if not _is_plumbing(command)}
    moves = any(command.program in ("cd", "pushd") for command in commands)
    if not kinds or "" in kinds or (moves and any(kind.startswith(EXACT) for kind in kinds)):
        return whole
    return kinds


def in_words(kind: str) -> str:
    """A kind for the user, with all that it covers."""
    line = shorten(kind.removeprefix(EXACT).replace("\n", "⏎"), SHOWN_CHARACTERS)
    if kind.startswith(EXACT):
        return f"`{line}` word for word"
    free = next((what for start, what in _FREE_PARTS.items() if re.search(start, kind)), "tests or files")
    return f"`{line}` with any {free}"


def _is_a_plain_row(line: str, commands: Sequence[Command]) -> bool:
    """Nothing but simple commands and separators, with no file opened and nothing left to run behind."""
    edges = [0, *(edge for command in commands for edge in command.span), len(line)]
    between = "".join(line[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
    return not between.strip(" \t\n\\;&|") and not any(
        command.within
        or command.followed_by == "&"
        or any(each.writes or "<" in each.operator for each in command.redirections)
        or re.search(r"\$[({\[]", line[slice(*command.span)])  # these can set a variable
        for command in commands
    )


def _is_plumbing(command: Command) -> bool:
    only_prints = bool(command.words) and command.words[0] in _PLUMBING
    return (
        only_prints or command.words[:2] in (("mcp", "list"), ("mcp", "show"))
    ) and not command.assignments


def _kind_of(command: Command) -> str:
    """The words that must be the same in another command, or "" when they cannot be known."""
    words = command.words
    assigned = [f"{name}={value}" for name, value in command.assignments]
    if any("$" in assignment for assignment in assigned):
        return ""
    expanded = [word for word, literal in zip(words, command.literal, strict=True) if not literal]
    start = _length_of_start(command)
    if start and all(map(_FILE_PATTERN.fullmatch, expanded)):
        return shlex.join([*assigned, *words[:start], *_other_options(words[start:])])
    if expanded:
        return ""
    if words[:1] == ("curl",) and not assigned and (server := _local_server(words[1:])):
        return f"curl {server}"
    if tool := tool_called(command):
        return shlex.join([*assigned, *words[: len(words) - len(command.runs)], "mcp", "call", *tool])
    return EXACT + shlex.join([*assigned, *words])


def _length_of_start(command: Command) -> int:
    launcher = len(command.words) - len(command.runs)
    names = [posixpath.basename(word) for word in command.runs[:LONGEST_START]]
    for length in range(len(names), 0, -1):
        if _START.fullmatch(shlex.join(names[:length])):
            return launcher + length
    return 0


def _other_options(arguments: Sequence[str]) -> list[str]:
    """The options that may change what a command does, each with the word that may be its value."""
    found = []
    for before, word in pairwise(["", *arguments]):
        may_be_its_value = _is_other_option(before) and "=" not in before and not word.startswith("-")
        if _is_other_option(word) or (may_be_its_value and not _TEST_FILE.fullmatch(word[:MAX_PATH])):
            found.append(word)
    return found


def _is_other_option(word: str) -> bool:
    """Some programs read more options from a file that is named after `@`."""
    return word.startswith(("-", "@")) and not _CHOOSES_TESTS_OR_DETAIL.fullmatch(word)


def _local_server(arguments: Sequence[str]) -> str:
    """The one local server that curl asks, if it has no option but those that shape what is printed."""
    found = [_LOCAL_ADDRESS.fullmatch(word) for word in arguments if not re.fullmatch(r"-[sSiIfv]+", word)]
    return found[0][1] if len(found) == 1 and found[0] else ""
