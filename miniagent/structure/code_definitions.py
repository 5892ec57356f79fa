"""What a source file defines, and on which lines."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from tree_sitter import Node

from miniagent.structure.code_names import READERS, Kind, Named
from miniagent.structure.code_trees import (
    MAX_PARSED_CHARACTERS,
    first_line,
    language_of,
    last_line,
    source_of,
)
from miniagent.structure.grammars import parse

MAX_NESTING = 100  # of definitions in definitions; deeper ones are not listed
MAX_HEADER_BYTES = 500
LONG_DOCSTRING = 5  # lines

# Nodes that belong to the definition inside them, when that is all they hold.
_WRAPPERS = {
    *("decorated_definition", "export_statement", "ambient_declaration", "template_declaration"),
    *("lexical_declaration", "variable_declaration", "type_declaration"),
}
_MARKS = {"decorator", "attribute_item", "annotation", "marker_annotation", "attribute"}
_COMMENTS = {"comment", "line_comment", "block_comment", "multiline_comment"}
# Most of a tree is in these, and only where functions are values can they hold a definition.
_STATEMENTS = {"expression_statement", "return_statement", "assert_statement", "parameters", "parameter_list"}
_HAVE_NESTED_VALUES = {"javascript", "typescript", "tsx", "java"}
_TEST_MARK = re.compile(
    rb"#\[\s*(?:(?:\w+::)*(?:test|rstest|test_case|bench)\b|cfg\s*\(\s*(?:all\s*\(\s*)?test\b)"
    rb"|@(?:\w+\.)*(?:Test|ParameterizedTest|RepeatedTest|TestFactory|Suite)\b"
)
_TEST_BASE = re.compile(r"[(:<,]\s*[\w.:]*(?:TestCase|::Test)\b|\bextends TestCase\b")
_GO_TEST = re.compile(r"(?:Test|Benchmark|Fuzz|Example)(?![a-z])")


class Definition(NamedTuple):
    """Traces store these as rows, so the fields are part of the trace format."""

    name: str
    qualified: str  # with what it is in or belongs to, as "URL.navigate"; overloads share one
    kind: Kind
    first: int  # its lines, from 1, with decorators and attributes
    last: int
    header: str  # its signature, on one line
    is_test: bool  # a test, or a part of one
    depth: int  # how many definitions it stands inside


class _Place(NamedTuple):
    """A node that is yet to be looked at."""

    node: Node
    whole: Node  # the node with its wrappers
    marks: Sequence[Node]  # the decorators and attributes that stand before it
    outer: Definition | None


def definitions(path: str, text: str) -> list[Definition]:
    """In source order, outer before inner. There are none in an unknown language, or past the size limit."""
    language = language_of(path)
    if language is None or len(text) > MAX_PARSED_CHARACTERS:
        return []
    source = source_of(text)
    root = parse(language, source).root_node
    readers = READERS[language]
    skipped = _COMMENTS if language in _HAVE_NESTED_VALUES else _COMMENTS | _STATEMENTS
    found: list[Definition] = []
    waiting = [_Place(root, root, (), None)]
    while waiting:
        place = waiting.pop()
        outer = place.outer
        reader = readers.get(place.node.type)
        if reader and (named := reader(place.node)) and named.names:
            outer = _definition(place, named, source)
            if not outer.is_test and _is_named_as_test(path, language, outer, place.outer):
                outer = outer._replace(is_test=True)
            found.append(outer)
        if outer is None or outer.depth < MAX_NESTING:
            waiting += reversed(_places_inside(place, outer, skipped))
    return found


def _places_inside(place: _Place, outer: Definition | None, skipped: set[str]) -> list[_Place]:
    places: list[_Place] = []
    marks: list[Node] = []
    children = place.node.named_children
    is_wrapper = place.node.type in _WRAPPERS and _holds_one(children)
    for child in children:
        node_type = child.type
        if node_type in _MARKS:
            marks.append(child)
        elif node_type not in _COMMENTS:
            if node_type not in skipped and child.named_child_count:
                places.append(_Place(child, place.whole if is_wrapper else child, marks, outer))
            marks = []
    return places


def _holds_one(children: list[Node]) -> bool:
    beside = _MARKS | _COMMENTS | {"template_parameter_list", "requires_clause"}
    return sum(child.type not in beside for child in children) == 1


def _definition(place: _Place, named: Named, source: bytes) -> Definition:
    outer = place.outer
    marks = [*place.marks, *_own_marks(place.node)]
    names = [outer.qualified, *named.names] if outer else named.names
    is_member = len(named.names) > 1 or (outer is not None and outer.kind in ("class", "extension"))
    is_marked_test = any(_TEST_MARK.match(source, mark.start_byte) for mark in marks)
    return Definition(
        name=named.names[-1],
        qualified=".".join(names),
        kind="method" if named.kind == "function" and is_member else named.kind,
        first=min(map(first_line, [place.whole, *marks])),
        last=last_line(place.whole),
        header=_header(source, place.whole, named.body, marks),
        is_test=named.kind == "test" or is_marked_test or (outer is not None and outer.is_test),
        depth=outer.depth + 1 if outer else 0,
    )


def _own_marks(node: Node) -> list[Node]:
    """Some grammars put decorators inside the definition, or among its modifiers."""
    children = node.named_children
    if children and children[0].type == "modifiers":
        children = children[0].named_children
    return [child for child in children if child.type in _MARKS]


def _header(source: bytes, whole: Node, body: Node | None, marks: list[Node]) -> str:
    start = whole.start_byte
    for mark in marks:
        if mark.end_byte > start and not source[start : mark.start_byte].strip():
            start = mark.end_byte
    stop = whole.end_byte
    if body is not None:
        stop = body.start_byte
    header = source[start : min(stop, start + MAX_HEADER_BYTES)].decode(errors="ignore").strip()
    lines = [line.strip() for line in header.split("\n")]
    if body is None and not lines[0].endswith(("(", ",")):
        lines = lines[:1]
    # Comments between a signature and its body's first statement are outside the body.
    code = " ".join(line.partition("  #")[0] for line in lines if not line.startswith(("# ", "//")))
    return " ".join(code.replace("( ", "(").replace(", )", ")").replace(" )", ")").split()).rstrip(" {:;")


def _is_named_as_test(path: str, language: str, found: Definition, outer: Definition | None) -> bool:
    """By the rules with which each language's usual runners collect tests."""
    if language == "go":
        return path.endswith("_test.go") and found.kind == "function" and bool(_GO_TEST.match(found.name))
    if found.kind == "class" and _TEST_BASE.search(found.header):
        return language in ("python", "ruby", "swift", "java")
    if language == "python" and outer is None:
        return found.name.startswith("Test" if found.kind == "class" else "test")
    return False


def docstring_lines(texts: Sequence[str]) -> set[int]:
    """Indexes of the lines of long docstrings and `/**` comments. It is a guess, fit only for ranking."""
    found: set[int] = set()
    start, closing = 0, ""
    for offset, text in enumerate(map(str.strip, texts)):
        if closing and closing in text:
            found.update(range(start, offset + 1) if offset - start + 1 >= LONG_DOCSTRING else ())
            closing = ""
        elif not closing and text.startswith("/**") and "*/" not in text:
            start, closing = offset, "*/"
        elif not closing and text.lstrip("r").startswith('"""') and text.count('"""') == 1:
            start, closing = offset, '"""' if offset and texts[offset - 1].rstrip().endswith(":") else ""
    return found
