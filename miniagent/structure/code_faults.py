"""Whether a file parses, and whether a change is what broke it."""

import json
import re
import tomllib
import warnings
from collections.abc import Iterator
from pathlib import PurePath
from typing import NamedTuple

from tree_sitter import Node

from miniagent.structure.code_flaws import Flaw, flaws, new_flaw
from miniagent.structure.code_trees import (
    MAX_PARSED_CHARACTERS,
    language_of,
    source_of,
    text_of,
)
from miniagent.structure.grammars import parse

_JSON_WITH_COMMENTS = re.compile(
    r"(?:.*/)?(?:[tj]sconfig[^/]*|\.?devcontainer\.json|\.vscode/.*|\.eslintrc\.json|deno\.json)"
)


class SyntaxFault(NamedTuple):
    words: str
    line: int = 0
    is_certain: bool = True  # the language's own parser found it; a grammar may lack what is valid


def syntax_fault(path: str, text: str) -> SyntaxFault | None:
    """The first fault. There is none in an unknown language, or past the size limit."""
    if len(text) > MAX_PARSED_CHARACTERS:
        return None
    text = text.removeprefix("\ufeff")
    suffix = PurePath(path).suffix.lower()
    if language_of(path) == "python":
        return _python_fault(text)
    if suffix in (".json", ".ipynb", ".toml"):
        return None if _JSON_WITH_COMMENTS.fullmatch(path) else _data_fault(suffix, text)
    return _unsure(next(iter(flaws(path, text)), None))


def new_syntax_fault(path: str, before: str, after: str) -> SyntaxFault | None:
    """A fault of `after` that `before` did not have, where that can be told."""
    fault = syntax_fault(path, after)
    if fault is None:
        return None
    if fault.is_certain and not syntax_fault(path, before):
        return fault
    # A compiler stops at the first fault, so in a file that had one only the grammar can tell.
    return _unsure(new_flaw(path, before, after))


def _unsure(flaw: Flaw | None) -> SyntaxFault | None:
    return SyntaxFault(f"line {flaw.first}: {flaw.words}", flaw.first, is_certain=False) if flaw else None


def _data_fault(suffix: str, text: str) -> SyntaxFault | None:
    try:
        if suffix == ".toml":
            tomllib.loads(text)
        else:
            json.loads(text)
    except json.JSONDecodeError as error:
        return SyntaxFault(f"line {error.lineno}: {error.msg}", error.lineno)
    except (ValueError, RecursionError) as error:
        return SyntaxFault(str(error))
    return None


def _python_fault(text: str) -> SyntaxFault | None:
    """The grammar accepts much that Python refuses, so the compiler is asked."""
    source = source_of(text)
    fault = _compiler_fault(source)
    return fault and _compiler_fault(_without_newer_syntax(source))


def _compiler_fault(source: bytes) -> SyntaxFault | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(source.decode(), "<edit>", "exec", dont_inherit=True)
    except SyntaxError as error:
        return SyntaxFault(f"line {error.lineno}: {error.msg}", error.lineno or 0)
    except (ValueError, RecursionError, MemoryError) as error:
        return SyntaxFault(str(error) or "it is nested too deeply")
    return None


def _without_newer_syntax(source: bytes) -> bytes:
    """The project's Python may be newer than ours. The rest of the file can still be compiled."""
    parts, done = [], 0
    waiting = [parse("python", source).root_node]
    while waiting:
        node = waiting.pop()
        for start, stop, older in _older_forms(node):
            if start >= done:
                parts += [source[done:start], older, b" \\\n" * source.count(b"\n", start, stop)]
                done = stop
        waiting += reversed(node.named_children)
    return b"".join([*parts, source[done:]])


def _older_forms(node: Node) -> Iterator[tuple[int, int, bytes]]:
    """Spans of syntax from Python 3.12 to 3.14, each with what may stand for it."""
    if node.type == "string" and not node.has_error and set(text_of(node.child(0)).lower()) & {"f", "t"}:
        yield node.start_byte, node.end_byte, b" '' "
    elif node.type == "type_alias_statement" and (name := node.child_by_field_name("left")):
        yield node.start_byte, name.end_byte, b"_"
    elif parameters := node.child_by_field_name("type_parameters"):
        yield parameters.start_byte, parameters.end_byte, b""
    elif node.type == "except_clause" and len(caught := node.children_by_field_name("value")) > 1:
        yield caught[0].end_byte, caught[-1].end_byte, b""
