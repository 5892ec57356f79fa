"""What a grammar cannot read. That may be a fault, or a macro, or syntax that is newer than the grammar."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from miniagent.structure.code_trees import first_line, language_of, last_line, text_of, tree_of
from miniagent.text.lines import shared_ends

MAX_MACROS_TRIED = 8

_MACRO = re.compile(r"\b(?:[A-Z][A-Z0-9_]{2,}|_\w+)\b")
_LOOP_MACRO = re.compile(r"^([ \t]+)\w+_\w+ ?\([^\n]*\) \{", re.MULTILINE)
_CONDITIONAL = re.compile(r"^[ \t]*#[ \t]*(?:if|el|endif).*", re.MULTILINE)
# Everyday code that a grammar lacks, each with what the grammar can read in its place.
_BARE_AMPERSAND = ("&", "|")  # in JSX's text and attributes
_TYPESCRIPT_GAPS = [
    (r"""(?<=typeof )import\(["'][^"'\n]{1,200}["']\)|\bimport\(["'][^"'\n]{1,200}["']\)(?=\.)""", "_"),
    (r"(?<=[\w)])<\{[^`]{0,500}\}>(?=`)", ""),
    (r"\bexport type \*", "export *"),
]
_C_GAPS = [(r"\bva_arg\(\w+, [\w *]+\)", "0")]
_GAPS = {
    "javascript": [_BARE_AMPERSAND],
    "typescript": _TYPESCRIPT_GAPS,
    "tsx": [_BARE_AMPERSAND, *_TYPESCRIPT_GAPS],
    "c": _C_GAPS,
    "cpp": [*_C_GAPS, (r"= \{\}(?=[,)])", "= 0")],
    "swift": [(r"\(\(\)\)", "(0)")],
    "shell": [(r"\b10#(?=\$)", "")],
}
_OPENERS = {"(": ")", "[": "]", "{": "}", "${": "}", "#{": "}", "\\(": ")", "$(": ")"}


class Flaw(NamedTuple):
    first: int  # its lines
    last: int
    words: str
    likeness: str  # the same for two flaws that have one cause


def flaws(path: str, text: str) -> list[Flaw]:
    root = _tree_without_gaps(path, text)
    return list(_flaws_in(root)) if root else []


def _tree_without_gaps(path: str, text: str) -> Node | None:
    """If the text is sound but for the grammar's known gaps, the tree of a text that avoids them."""
    root = tree_of(path, text)
    if root is None or not root.has_error:
        return root
    readable = text
    for pattern, stand_in in _GAPS.get(language_of(path) or "", ()):
        readable = re.sub(pattern, stand_in, readable)
    other = tree_of(path, readable) if readable != text else None
    return other if other and not other.has_error else root


def new_flaw(path: str, before: str, after: str) -> Flaw | None:
    """A flaw that the change made, unless the preprocessor may be what the grammar stumbles over."""
    flaw = _flaw_of_change(path, before, after)
    if flaw is None or language_of(path) not in ("c", "cpp"):
        return flaw
    if path.lower().endswith(".h") and not flaws("header.c", after):
        return None
    first, _, last = _changed_lines(before, after)
    changed = "\n".join(after.split("\n")[first - 1 : last])
    old, new = (_LOOP_MACRO.sub(r"\1while (1) {", _CONDITIONAL.sub("", text)) for text in (before, after))
    for macro in list(dict.fromkeys(_MACRO.findall(changed)))[:MAX_MACROS_TRIED]:
        if not _flaw_of_change(path, _without(macro, old), _without(macro, new)):
            return None
    return flaw if _flaw_of_change(path, old, new) else None


def _without(macro: str, text: str) -> str:
    """Its uses are taken out, with their arguments."""
    use = re.compile(rf"(?<!#define )\b{macro}\b(?:\((?:[^()\n]|\([^()\n]*\))*\))?")
    return use.sub("", text)


def _flaw_of_change(path: str, before: str, after: str) -> Flaw | None:
    """A grammar's recovery from one flaw may change far from an edit, so old flaws make it more careful."""
    old_root, new_root = _tree_without_gaps(path, before), _tree_without_gaps(path, after)
    if old_root is None or new_root is None or not new_root.has_error:
        return None
    had, has = list(_flaws_in(old_root)), list(_flaws_in(new_root))
    first, old_last, new_last = _changed_lines(before, after)
    near = [flaw for flaw in has if _touches(flaw, first, new_last)]
    if not had:
        return next(iter(near[-1:] or has), None)
    if _count_unmatched_brackets(new_root) > _count_unmatched_brackets(old_root):
        return Flaw(first, new_last, "its brackets do not match", "")
    if any(_touches(flaw, first, old_last) for flaw in had):
        return None
    known = {flaw.likeness for flaw in had}
    return next((flaw for flaw in reversed(near) if flaw.likeness not in known), None)


def _flaws_in(root: Node) -> Iterator[Flaw]:
    waiting = [(root, root)] if root.has_error else []
    while waiting:
        node, previous = waiting.pop()
        children = node.children
        inner = [(child, children[max(0, at - 1)]) for at, child in enumerate(children) if child.has_error]
        if node.is_missing:
            yield Flaw(first_line(node), last_line(node), f"`{node.type}` is missing", text_of(previous)[:80])
        elif node.is_error or not inner:
            yield Flaw(first_line(node), last_line(node), "this does not parse", text_of(node)[:80])
        waiting += reversed(inner)


def _changed_lines(before: str, after: str) -> tuple[int, int, int]:
    """The first line that differs, and the last such line of each text."""
    old, new = before.split("\n"), after.split("\n")
    head, tail = shared_ends(old, new)
    return head + 1, len(old) - tail, len(new) - tail


def _touches(flaw: Flaw, first: int, last: int) -> bool:
    return flaw.first <= last + 1 and flaw.last >= first - 1


def _count_unmatched_brackets(root: Node) -> int:
    depths = {")": 0, "]": 0, "}": 0}
    waiting = [root]
    while waiting:
        node = waiting.pop()
        if node.has_error and not node.is_missing:  # what parses is balanced
            waiting += node.children
        elif node.type in _OPENERS and not node.is_missing:
            depths[_OPENERS[node.type]] += 1
        elif node.type in depths and not node.is_missing:
            depths[node.type] -= 1
    return sum(map(abs, depths.values()))
