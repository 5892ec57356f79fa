"""A script's syntax tree, given only where the grammar reads the script as bash does.

The grammar misreads some valid scripts and reports no fault. So its tree is held to a few of bash's own
rules, and here-documents, which it gets wrong most often, are taken out before it sees them.
"""

import re
from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import NamedTuple

from tree_sitter import Node

from miniagent.structure.grammars import parse

MAX_CHARACTERS = 200_000
MAX_HERE_DOCUMENTS = 100
# Both apart from here-documents. After a fault, the grammar's time and memory grow with their squares.
MAX_SIGNS = 20_000  # bytes that are not blank
MAX_BARS = 1000

_WITHIN_LIMITS = (
    re.compile(rb"\s*+(?:\S\s*+){0,%d}" % MAX_SIGNS),
    re.compile(rb"[^|]*+(?:\|[^|]*+){0,%d}" % MAX_BARS),
)
_OPENING = re.compile(
    rb"""<<(-?)[ \t]*(?:'([^'\n]+)'|"([^"\\\n]+)"|\\([\w.-]+)|([\w.-]+))(?=[ \t\n;&|<>)])"""
)
_LINE_END = re.compile(rb"(?<!\\)\n")
_ESCAPE = re.compile(rb"\\.", re.DOTALL)
_BLANKS = re.compile(rb"(?:[ \t\n]|\\\n)*")
_SPACES = re.compile(rb"(?:[ \t]|\\\n)*")
_JOINED_LINES = re.compile(rb"[^ \t\n&|;](?:\\\n)+[^ \t\n]")
_NO_PART_OF_A_WORD = re.compile(rb"[\s;&|<>()'\"`\\]")
_NAME = re.compile(rb"[A-Za-z_]\w*[=+\[ ]")
_QUOTED = {"string", "string_content", "raw_string", "ansi_c_string", "expansion", "comment"}


class UnsureError(Exception):
    """The script has a fault, passes a limit, or may mean something else to bash."""


class HereDocument(NamedTuple):
    text: str  # as the program gets it, apart from variables
    literal: bool  # no variable is expanded in it
    span: tuple[int, int]  # in characters, with its closing line


class Script:
    def __init__(self, text: str) -> None:
        self.written = text.encode(errors="surrogatepass")
        # A byte of the form 10xxxxxx continues a character.
        self._places = [0, *accumulate(byte & 0xC0 != 0x80 for byte in self.written)]
        self.here_documents: dict[int, HereDocument] = {}  # by the byte at which their `<<` stands
        self.rewrite(self.written)

    def place(self, byte: int) -> int:
        """The number of characters before a byte."""
        return self._places[byte]

    def rewrite(self, source: bytes) -> None:
        """Parse what is within the limits. The source keeps its length, so that every place stays true."""
        self.source = source
        self.parsed = min(found.end() for limit in _WITHIN_LIMITS if (found := limit.match(source)))
        self.root = parse("shell", source[: self.parsed]).root_node

    def check_words(self, parts: list[Node], words: list[Node]) -> None:
        """A simple command stays on its line, blanks part its words, and no word hides an operator."""
        source = self.source
        if any(not _SPACES.fullmatch(source, a.end_byte, b.start_byte) for a, b in pairwise(parts)):
            raise UnsureError
        if words and words[0].type == "[[":  # inside it, signs are no operators
            return
        for before, after in pairwise(parts):
            touches = not source[before.end_byte : after.start_byte].strip(b"\\\n")
            if touches and not (after.type.endswith("_redirect") and source[after.start_byte] in b"<>&"):
                raise UnsureError
        for word in words:
            text = source[word.start_byte : word.end_byte]
            is_bare = not word.is_named or word.type in ("regex", "extglob_pattern", "redirected_statement")
            if is_bare and _NO_PART_OF_A_WORD.search(text):
                raise UnsureError
            if text.isdigit() and source.startswith((b"<", b">"), word.end_byte):
                raise UnsureError


def parse_script(text: str) -> Script:
    if len(text) > MAX_CHARACTERS or "\0" in text:
        raise UnsureError
    script = Script(text)
    _take_out_here_documents(script)
    _end_lines(script)
    if script.root.has_error or script.parsed < len(script.source):
        raise UnsureError
    statements = script.root.children
    _check_gap(script.source, 0, statements[0].start_byte if statements else 0)
    _check_gap(script.source, statements[-1].end_byte if statements else 0, len(script.source))
    for node in _nodes(script.root):
        _check(script.source, node)
    return script


def _nodes(root: Node) -> Iterator[Node]:
    waiting = [root]
    while waiting:
        node = waiting.pop()
        yield node
        waiting += node.children[::-1]


def _take_out_here_documents(script: Script) -> None:
    """Turn each `<<END` into `< END`, and its lines into blanks."""
    ends: dict[int, int] = {}  # for the end of a line that opens here-documents, the end of the last one
    while (at := _first_opening(script)) is not None:
        source = script.source
        opening = _OPENING.match(source, at)
        line_end = _LINE_END.search(source, at)
        if not opening or not line_end or len(script.here_documents) == MAX_HERE_DOCUMENTS:
            raise UnsureError
        start = ends.get(line_end.start(), line_end.start()) + 1
        name = next(filter(None, opening.groups()[1:]))
        tabs = rb"\t*" if opening[1] else b""
        closing = re.compile(rb"^%b%b$" % (tabs, re.escape(name)), re.MULTILINE).search(source, start)
        if not closing:
            raise UnsureError
        end = ends[line_end.start()] = closing.end()
        body = source[start : closing.start()]
        if tabs:
            body = re.sub(rb"(?m)^\t+", b"", body)
        text, literal = _expanded(body) if opening[5] else (body, True)
        span = (script.place(start), script.place(end))
        script.here_documents[at] = HereDocument(text.decode(errors="surrogatepass"), literal, span)
        sign = b"<".ljust(2 + len(opening[1]))
        script.rewrite(
            source[:at] + sign + source[at + len(sign) : start] + b" " * (end - start) + source[end:]
        )
    for at in script.here_documents:
        if _type_at(script, at) != "<":
            raise UnsureError
    if any(_type_at(script, line_end) in _QUOTED for line_end in ends):
        raise UnsureError


def _end_lines(script: Script) -> None:
    """After `a | b | c` the grammar may take the next line for more words. A `;` keeps it from that."""
    source = bytearray(script.source)
    for node in _nodes(script.root):
        if node.type in ("command", "file_redirect", "redirected_statement"):
            for before, after in pairwise(child for child in node.children if child.type != "comment"):
                if _LINE_END.search(source, before.end_byte, after.start_byte):
                    source[before.end_byte] = ord(";")
    if source != script.source:
        script.rewrite(bytes(source))


def _first_opening(script: Script) -> int | None:
    if b"<<" not in script.source:
        return None
    for node in _nodes(script.root):
        if node.type in ("heredoc_redirect", "ERROR"):
            for child in node.children:
                if child.type in ("<<", "<<-"):
                    return child.end_byte - len(child.type)
    return None


def _type_at(script: Script, byte: int) -> str:
    node = script.root.descendant_for_byte_range(byte, byte + 1)
    return node.type if node else ""


def _expanded(body: bytes) -> tuple[bytes, bool]:
    """The text under a name without quotes, and whether it is free of variables."""
    bare = _ESCAPE.sub(b"", body)
    if b"`" in bare or b"$(" in bare or b"\\\n" in body:
        raise UnsureError
    return re.sub(rb"\\([$`\\])", rb"\1", body), not re.search(rb"\$[\w{\[@*#?$!-]", bare)


def _check(source: bytes, node: Node) -> None:
    text = source[node.start_byte : node.end_byte] if not node.child_count else b""
    if node.type in ("word", "string_content", "regex", "extglob_pattern", "``"):
        bare = _ESCAPE.sub(b"x", text)
        if b"`" in bare or b"$(" in bare:
            raise UnsureError
        if node.type == "word" and re.search(rb"[ \t\n]", bare) and not _is_in_an_expansion(node):
            raise UnsureError
    elif node.type == "file_redirect":
        if any(a.end_byte == b.start_byte for a, b in pairwise(node.children_by_field_name("destination"))):
            raise UnsureError
    elif node.type == "comment":
        if node.start_byte and source[node.start_byte - 1] not in b" \t\n;&|(":
            raise UnsureError
    elif node.type == "command_substitution":
        # Bash finds the closing backtick first, and reads what is inside by other rules.
        text = source[node.start_byte : node.end_byte].strip()
        if text.endswith(b"`") and re.search(rb"[`\\#]", text[1:-1]):
            raise UnsureError
    if node.type == "variable_assignment" and not _NAME.match(source, node.start_byte):
        raise UnsureError
    is_keyword = node.type in ("negated_command", "compound_statement") and node.children[0].type != "(("
    if is_keyword and not source[node.start_byte + 1 : node.start_byte + 2].isspace():  # after `!` or `{`
        raise UnsureError
    if node.type not in _QUOTED:
        for before, after in pairwise(node.children):
            _check_gap(source, before.end_byte, after.start_byte)


def _is_in_an_expansion(word: Node) -> bool:
    """As in `${name:-not set}`."""
    parent = word.parent
    if parent and parent.type == "concatenation":
        parent = parent.parent
    return parent is not None and parent.type == "expansion"


def _check_gap(source: bytes, start: int, end: int) -> None:
    """The grammar also skips what bash takes as part of a word, such as a carriage return."""
    joins_two_words = _JOINED_LINES.fullmatch(source, max(0, start - 1), end + 1)
    if joins_two_words or not _BLANKS.fullmatch(source, start, end):
        raise UnsureError
