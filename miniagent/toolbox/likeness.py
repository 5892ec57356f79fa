"""Which commands are like one that the user allowed for good."""

import re
import shlex

MAX_CHARACTERS = 2000
_SEPARATORS = {"&&", "||", ";", "|", "\n"}
_HARMLESS_REDIRECTION = re.compile(r"(?<!\S)(?:[12]?>&[12]|[12&]?> ?/dev/null)(?![^\s;|&])")
# These only move, print or filter, so they add nothing to the command beside them.
_PLUMBING = {"cd", "echo", "true", "cat", "head", "tail", "grep", "wc", "ls", "pwd", "sleep"}
# What these do depends on their arguments, or cannot be taken back.
_ONE_OF_A_KIND = re.compile(
    r"rm|rmdir|mv|cp|dd|ln|tee|chmod|chown|truncate|shred|rsync|tar|unzip|install|find|sed|awk|xargs|sudo|su"
    r"|env|eval|exec|command|builtin|time|timeout|nice|nohup|watch|setsid|curl|wget|ssh|scp|kill|pkill|killall"
    r"|export|for|while|until|if|then|else|do|case|function|!|\{"
    r"|git (?:reset|clean|checkout|switch|restore|rm|push|rebase|branch|stash|gc|reflog|config|worktree)"
)
_ANY_ARGUMENTS = {"pytest", "mypy", "jest", "vitest", "tsc", "eslint", "prettier", "black", "mkdir", "touch"}
_NEEDS_A_NAME = re.compile(
    r"git|npm|pnpm|yarn|bun|deno|npx|uvx?|pip3?|pipx|poetry|cargo|go|docker|kubectl|gh|brew|apt(?:-get)?"
    r"|python[\d.]*|node|ruby|perl|php|(?:ba|z|da)?sh|source|\."
)
_LOCAL_ADDRESS = re.compile(r"(?:http://)?((?:localhost|127\.0\.0\.1):\d+)(?:/\S*)?")
_RUNS_ANOTHER = {"npx", "uvx", "uv run", "poetry run", "pipenv run", "bundle exec", "npm exec", "pnpm exec"}


def kinds_of(command: str) -> set[str]:
    """What "always" at this command covers: starts such as `npm test`, or else the command word for word."""
    text = _HARMLESS_REDIRECTION.sub(" ", command.strip())
    parts = None if len(text) > MAX_CHARACTERS or re.search(r"[`#]|\$\(", text) else _simple_commands(text)
    kinds = {_kind_of(words) for words in parts or () if words[0] not in _PLUMBING}
    return kinds if kinds and "" not in kinds else {exactly(command)}


def exactly(command: str) -> str:
    return f"={command.strip()}"


def _simple_commands(text: str) -> list[list[str]] | None:
    """None for anything but plain commands in a row: a redirection, a subshell, an open quote."""
    lexer = shlex.shlex(text, posix=True, punctuation_chars="();<>|&\n")
    lexer.whitespace, lexer.whitespace_split = " \t", True
    parts: list[list[str]] = [[]]
    try:
        for word in lexer:
            if word in _SEPARATORS:
                parts.append([])
            elif word and not word.strip("();<>|&\n"):
                return None
            else:
                parts[-1].append(word)
    except ValueError:
        return None
    return [words for words in parts if words]


def _kind_of(words: list[str]) -> str:
    """The words that say what a simple command does, or "" when no start of it does."""
    program, *rest = words
    name = program.rpartition("/")[2]
    first = rest[0] if rest else ""
    if words[:3] in (["git", "checkout", "-b"], ["git", "switch", "-c"]):
        return " ".join(words[:3])
    if program == "curl":
        return _local_request(rest)
    if re.search(r"^-|[=$*?\s]", program) or any(map(_ONE_OF_A_KIND.fullmatch, (name, f"{name} {first}"))):
        return ""
    if name in _ANY_ARGUMENTS:
        return program
    if name in _RUNS_ANOTHER:
        return _followed(words, 1)
    if f"{name} {first}" in _RUNS_ANOTHER or (name.startswith("python") and first == "-m"):
        return _followed(words, 2)
    if not _NEEDS_A_NAME.fullmatch(name):
        return _start_of(program, rest)
    length = 3 if first in ("run", "run-script") else 2
    named = len(words) >= length and all(re.fullmatch(r"[\w./][\w./:@-]*", word) for word in words[1:length])
    return " ".join(words[:length]) if named else ""


def _local_request(arguments: list[str]) -> str:
    """A request to one local server, with no option but those that shape what is printed."""
    found = [_LOCAL_ADDRESS.fullmatch(word) for word in arguments if not re.fullmatch(r"-[sSiIfv]+", word)]
    return f"curl {found[0][1]}" if len(found) == 1 and found[0] else ""


def _followed(words: list[str], length: int) -> str:
    inner = _kind_of(words[length:]) if words[length:] else ""
    return " ".join([*words[:length], inner]) if inner else ""


def _start_of(program: str, arguments: list[str]) -> str:
    """An unknown program, with its first plain word, which may be a subcommand or a target."""
    plain = [word for word in arguments if re.fullmatch(r"[a-z][a-z:_-]*", word)]
    return " ".join([program, *plain[:1]])
