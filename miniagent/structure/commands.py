"""The simple commands of a shell script: what each one runs, and which files it opens."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tree_sitter import Node

from miniagent.structure.commands_tree import HereDocument, Script, UnsureError, parse_script
from miniagent.structure.commands_words import is_literal, unquoted

MAX_NESTING = 50
_BLOCKS = {
    "subshell": "subshell",
    "command_substitution": "substitution",
    "process_substitution": "substitution",
    "compound_statement": "group",
    "if_statement": "branch",
    "case_statement": "branch",
    "for_statement": "loop",
    "c_style_for_statement": "loop",
    "while_statement": "loop",
    "function_definition": "function",
}
_SIMPLE = {
    "command",
    "declaration_command",
    "unset_command",
    "test_command",
    "variable_assignment",
    "variable_assignments",
}
_CHAINS = {"list", "pipeline", "negated_command"}
_REDIRECTIONS = {"file_redirect", "herestring_redirect"}
_CONDITIONS = {"unary_expression", "binary_expression", "parenthesized_expression"}
_LAUNCHERS = {"env", "time", "timeout", "nice", "nohup", "sudo", "exec"}
_FOR_THE_LAUNCHER = re.compile(r"-.*|\w+=.*|[0-9.]+[smh]?", re.DOTALL)
_OPERATOR = re.compile(rb"(?:[ \t]|\\\n)*(&&|\|\||\||&|)")


class Redirection(NamedTuple):
    descriptor: int | None  # the 2 of `2>`
    operator: str
    target: str
    span: tuple[int, int]

    @property
    def writes(self) -> bool:
        """Whether it opens a file for writing. `2>&1` and `> /dev/null` do not."""
        copies = self.operator == ">&" and (self.target.isdigit() or self.target == "-")
        is_device = self.target in ("/dev/null", "/dev/stdout", "/dev/stderr")
        return ">" in self.operator and self.operator != ">&-" and not copies and not is_device


class Block(NamedTuple):
    kind: str  # subshell, substitution, group, branch, loop or function
    start: int  # tells one block from the next


@dataclass(frozen=True)
class Command:
    """One without words only assigns or redirects, as `X=1` does, or the end of `done > log`."""

    words: tuple[str, ...]  # without their quotes. What the shell would expand stays as it was written
    literal: tuple[bool, ...]  # for each word, whether the program gets just that
    assignments: tuple[tuple[str, str], ...]
    redirections: tuple[Redirection, ...]
    here_document: HereDocument | None
    span: tuple[int, int]  # in characters, with assignments and redirections but no here-document
    within: tuple[Block, ...]  # outermost first
    followed_by: str  # `&&`, `||`, `|`, `&` or nothing

    @property
    def runs(self) -> tuple[str, ...]:
        """Its words, less a start that only launches the rest, such as `timeout 5` or `env X=1`."""
        if self.words and self.words[0] in _LAUNCHERS:
            for at, word in enumerate(self.words):
                if word not in _LAUNCHERS and not _FOR_THE_LAUNCHER.fullmatch(word):
                    return self.words[at:]
        return self.words

    @property
    def program(self) -> str:
        """The name of what it runs, without a folder."""
        return posixpath.basename(self.runs[0]) if self.words else ""

    @property
    def subshells(self) -> tuple[Block, ...]:
        """The blocks around it that a `cd` or an `export` does not outlast."""
        return tuple(block for block in self.within if block.kind in ("subshell", "substitution"))

    @property
    def writes(self) -> list[str]:
        """The files that the shell opens for it to write."""
        return [each.target for each in self.redirections if each.writes]

    @property
    def reads(self) -> list[str]:
        """The files that the shell opens for it to read."""
        return [each.target for each in self.redirections if each.operator == "<"]


def commands_in(script: str) -> list[Command] | None:
    """Every simple command, in the order written. None for a fault, past a limit, or when unsure."""
    try:
        return sorted(_commands(parse_script(script)), key=lambda command: command.span)
    except UnsureError:
        return None


def pipelines(commands: Sequence[Command]) -> list[list[Command]]:
    """The commands, with those that `|` joins in one list."""
    found: list[list[Command]] = []
    unfinished: dict[tuple[Block, ...], list[Command]] = {}
    for command in commands:
        stages = unfinished.pop(command.within, [])
        if not stages:
            found.append(stages)
        stages.append(command)
        if command.followed_by == "|":
            unfinished[command.within] = stages
    return found


def _commands(script: Script) -> Iterator[Command]:
    # Each node waits with its blocks and with the redirections that follow it.
    waiting: list[tuple[Node, tuple[Block, ...], list[Node]]] = [(script.root, (), [])]
    while waiting:
        node, within, trailing = waiting.pop()
        if len(within) > MAX_NESTING:
            raise UnsureError
        children = node.named_children
        if node.type in _CHAINS:  # the grammar hangs the redirection of `a && b > f` on the whole list
            waiting += [(child, within, []) for child in children[:-1]]
            waiting.append((children[-1], within, trailing))
        elif node.type == "redirected_statement" and node.child_by_field_name("body"):
            waiting.append((children[0], within, [*children[1:], *trailing]))
        elif node.type in _SIMPLE or node.type in _REDIRECTIONS or node.type == "redirected_statement":
            parts = [*_parts(node), *trailing]
            yield _command(script, parts, within)
            waiting += [(inner, within, []) for inner in _substitutions(parts)]
        else:
            waiting += [(redirection, within, []) for redirection in trailing]
            if node.type in _BLOCKS:
                within = (*within, Block(_BLOCKS[node.type], script.place(node.start_byte)))
            waiting += [(child, within, []) for child in children]


def _parts(node: Node) -> list[Node]:
    """The assignments, words and redirections of a simple command."""
    if node.type == "variable_assignment" or node.type in _REDIRECTIONS:
        return [node]
    parts, waiting = [], node.children[::-1]
    while waiting:
        part = waiting.pop()
        if part.type in _CONDITIONS or part.type == "command_name":
            waiting += part.children[::-1]
        else:
            parts.append(part)
    return parts


def _substitutions(parts: list[Node]) -> Iterator[Node]:
    waiting = list(parts)
    while waiting:
        node = waiting.pop()
        if node.type in _BLOCKS:
            yield node
        else:
            waiting += node.named_children


def _command(script: Script, parts: list[Node], within: tuple[Block, ...]) -> Command:
    words: list[Node] = []
    assignments: list[tuple[str, str]] = []
    redirections: list[Redirection] = []
    here_document = None
    parts = [part for part in parts if part.type != "comment"]
    for part in parts:
        if part.type in _REDIRECTIONS:
            redirection, further_words = _redirection(script, part)
            redirections.append(redirection)
            words += further_words
            for child in part.children:
                here_document = script.here_documents.get(child.start_byte, here_document)
        elif part.type == "variable_assignment" and not words:
            name, _, value = unquoted(script.written, part).partition("=")
            assignments.append((name, value))
        else:
            words.append(part)
    script.check_words(parts, words)
    operator = _OPERATOR.match(script.source, parts[-1].end_byte)
    return Command(
        words=tuple(unquoted(script.written, word) for word in words),
        literal=tuple(is_literal(script.written, word) for word in words),
        assignments=tuple(assignments),
        redirections=tuple(redirections),
        here_document=here_document,
        span=(script.place(parts[0].start_byte), script.place(parts[-1].end_byte)),
        within=within,
        followed_by=operator[1].decode() if operator else "",
    )


def _redirection(script: Script, node: Node) -> tuple[Redirection, list[Node]]:
    """The grammar takes the words after a redirection for more targets. They are the command's."""
    children = list(node.children)
    descriptor = None
    if children[0].type == "file_descriptor":
        number = unquoted(script.written, children.pop(0))
        if not re.fullmatch("[0-9]{1,9}", number):
            raise UnsureError
        descriptor = int(number)
    sign, *words = children
    operator = "<<" if sign.start_byte in script.here_documents else sign.type
    start = script.place(node.start_byte)
    if operator.endswith("&-"):
        return Redirection(descriptor, operator, "", (start, script.place(sign.end_byte))), words
    target = words.pop(0)
    name = unquoted(script.written, target)
    return Redirection(descriptor, operator, name, (start, script.place(target.end_byte))), words
