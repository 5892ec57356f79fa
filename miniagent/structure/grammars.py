"""The tree-sitter grammars. Each comes in a wheel of its own, and is loaded on first use."""

import functools
from pkgutil import resolve_name

from tree_sitter import Language, Parser, Tree

_GRAMMARS = {
    "python": "tree_sitter_python:language",
    "javascript": "tree_sitter_javascript:language",
    "typescript": "tree_sitter_typescript:language_typescript",
    "tsx": "tree_sitter_typescript:language_tsx",
    "go": "tree_sitter_go:language",
    "rust": "tree_sitter_rust:language",
    "java": "tree_sitter_java:language",
    "c": "tree_sitter_c:language",
    "cpp": "tree_sitter_cpp:language",
    "ruby": "tree_sitter_ruby:language",
    "swift": "tree_sitter_swift:language",
    "shell": "tree_sitter_bash:language",
}


@functools.cache
def _language(name: str) -> Language:
    return Language(resolve_name(_GRAMMARS[name])())


def parse(language: str, source: bytes) -> Tree:
    """Each call has a parser of its own, since one cannot be shared between threads."""
    return Parser(_language(language)).parse(source)
