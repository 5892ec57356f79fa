"""From a file's name and text to its syntax tree."""

from collections.abc import Iterator
from pathlib import PurePath

from tree_sitter import Node

from miniagent.structure.grammars import parse

MAX_PARSED_CHARACTERS = 2 * 2**20  # a larger file is plain text

_SUFFIXES = {
    "python": ".py .pyi .pyw",
    "javascript": ".js .jsx .mjs .cjs",
    "typescript": ".ts .mts .cts",
    "tsx": ".tsx",
    "go": ".go",
    "rust": ".rs",
    "java": ".java",
    "c": ".c",
    # A header may be in either language, and the grammar of C++ reads nearly all of C.
    "cpp": ".h .cc .cpp .cxx .hh .hpp .hxx",
    "ruby": ".rb .rake .gemspec",
    "swift": ".swift",
    "shell": ".sh .bash",
}
_BY_SUFFIX = {suffix: language for language, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_BY_NAME = {"gemfile": "ruby", "rakefile": "ruby"}
_DOCUMENTED = ("function_definition", "class_definition")
_LITERALS = ("string", "str_", "char", "rune", "regex", "heredoc", "preproc_arg")  # in node types


def language_of(path: str) -> str | None:
    file = PurePath(path.lower())
    return _BY_SUFFIX.get(file.suffix) or _BY_NAME.get(file.name)


def source_of(text: str) -> bytes:
    """What the grammar is given. It has the lines of `text`, and some grammars need the last one ended."""
    return (text.removeprefix("\ufeff").replace("\r\n", "\n") + "\n").encode(errors="replace")


def tree_of(path: str, text: str) -> Node | None:
    """None for an unknown language, or past the size limit."""
    language = language_of(path)
    if language is None or len(text) > MAX_PARSED_CHARACTERS:
        return None
    return parse(language, source_of(text)).root_node


def text_of(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def first_line(node: Node) -> int:
    return node.start_point[0] + 1


def last_line(node: Node) -> int:
    """A node that takes in its line break does not reach the next line."""
    row, column = node.end_point
    return max(first_line(node), row + 1 if column else row)


def docstrings(path: str, text: str) -> Iterator[range]:
    """The lines of each docstring of a Python function or class, in order."""
    root = tree_of(path, text) if language_of(path) == "python" else None
    waiting = [root] if root else []
    while waiting:
        node = waiting.pop()
        body = node.child_by_field_name("body") if node.type in _DOCUMENTED else None
        if body and body.named_children and _is_bare_string(statement := body.named_children[0]):
            yield range(first_line(statement), last_line(statement) + 1)
        if node.type != "expression_statement":
            waiting += reversed(node.named_children)


def _is_bare_string(statement: Node) -> bool:
    parts = [child.type for child in statement.children]
    return statement.type == "expression_statement" and parts == ["string"]


def is_in_literal(path: str, text: str, line: int, columns: list[int]) -> list[bool]:
    """For each of these places in a line, in order, whether it is in a string or the like."""
    root = tree_of(path, text)
    if root is None:
        return [True] * len(columns)
    written = text.removeprefix("\ufeff").split("\n")[line - 1]
    found, done, byte = [], 0, 0
    for column in columns:
        byte += len(written[done:column].encode(errors="replace"))
        done = column
        node = root.named_descendant_for_point_range((line - 1, byte), (line - 1, byte + 1))
        if node is not None and node.type == "escape_sequence":
            node = node.parent  # a grammar that is lost may take one for such anywhere
        found.append(node is not None and any(word in node.type for word in _LITERALS))
    return found
