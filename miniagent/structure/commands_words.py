"""One word of a command, as its program gets it."""

import re

from tree_sitter import Node

_EXPANSIONS = {
    "simple_expansion",
    "expansion",
    "command_substitution",
    "process_substitution",
    "arithmetic_expansion",
    "brace_expression",
    "translated_string",
    "ansi_c_string",
    "array",
    "subshell",
}
_JOINED = {"concatenation", "variable_assignment"}
_ESCAPE = re.compile(r"\\\n|\\(.)")
_ESCAPE_IN_QUOTES = re.compile(r'\\\n|\\([$`"\\])')
_EXPANDS_UNQUOTED = re.compile(r"[*?$]|\[.|(?:^|[=:])~|\{[^}]")


def unquoted(source: bytes, word: Node) -> str:
    text = _text(source, word)
    if word.type in _JOINED:
        return "".join(unquoted(source, piece) for piece in word.children)
    if word.type == "raw_string":
        return text[1:-1]
    if word.type == "string":
        return _ESCAPE_IN_QUOTES.sub(r"\1", text[1:-1])
    return text if word.type in _EXPANSIONS else _ESCAPE.sub(r"\1", text)


def is_literal(source: bytes, word: Node) -> bool:
    """False when a variable, a command, a pattern, braces or `~` may be expanded in it."""
    if not word.is_named:  # a sign, such as `[[` or `==`
        return word.type != "$"
    bare = ""  # the word, with a letter in place of whatever is quoted
    for piece in _pieces(word):
        if piece.type in _EXPANSIONS or any(child.type in _EXPANSIONS for child in piece.children):
            return False
        bare += "x" if piece.type in ("string", "raw_string") else _ESCAPE.sub("x", _text(source, piece))
    return not _EXPANDS_UNQUOTED.search(bare)


def _pieces(word: Node) -> list[Node]:
    if word.type in _JOINED:
        return [piece for child in word.children for piece in _pieces(child)]
    return [word]


def _text(source: bytes, node: Node) -> str:
    return source[node.start_byte : node.end_byte].decode(errors="surrogatepass")
