"""Which reading of a misindented edit is meant: the one that fits the lines around it, if only one does."""

import re
from collections.abc import Callable
from itertools import pairwise
from pathlib import PurePath
from typing import NamedTuple

from miniagent.structure.code import definitions, language_of, new_syntax_fault
from miniagent.toolbox.edit_matching import Match
from miniagent.toolbox.edit_readings import USUAL_STEP, indent_of, readings, step_of
from miniagent.toolbox.tool import ToolError, quote_lines

FITS, IS_ODD, IS_WRONG = 0, 1, 3  # what one line's depth costs, given the line above it
_BLOCKS_BY_DEPTH = ("python", None)  # in an unknown language too, indentation may be meaning

# These only weigh readings against each other, also in files that no grammar reads.
_OPENS = re.compile(r"(?:[{(\[:]|\b(?:do|then|else|in)|\|)$")
_OPENS_BY_WORD = re.compile(r"(?:def|class|module|if|elsif|unless|while|case|when|begin|rescue|ensure)\b")
_CLOSES = re.compile(r"[})\]]|</|(?:end|fi|done|esac|else|elif|elsif|when|rescue|ensure)\b(?! *[=.(]|: \S)")
_GOES_ON = re.compile(r"(?:[\\=+*&|?.>-]|\))$")
_CONTINUES = re.compile(r"[.?:+&|<]")
_LEAVES = re.compile(r"(?:return|raise|continue|break)\b")
_YAML = (".yaml", ".yml")
_TRAILING_COMMENT = re.compile(r"\s(?:#|//)\s.*")
_MAKE_RULE = re.compile(r"[^\s#=][^#=]*:(?!:?=)[^=]*")
_MAKE_STATEMENT = re.compile(
    r"#|(?:ifn?eq|ifn?def|else|endif|-?include|export|define)\b|\$\(|\S+\s*[:?+]?=|\S+:"
)


class _Style(NamedTuple):
    language: str | None
    step: int
    is_yaml: bool


def indented(path: str, match: Match) -> str:
    """The new text as it is to be written."""
    found = readings(match)
    is_misindented = indent_of(match.old) != indent_of(match.real)
    if not is_misindented and len(found) == 1:
        _refuse_lost_indentation(path, match)
        return found[0]
    found = [new for new in found if new != match.real] or found
    if len(found) > 1 and language_of(path) == "python":
        parsing = [new for new in found if not new_syntax_fault(path, match.text, match.replaced(new))]
        found = parsing or found[:1]  # if none parses, that is the better thing to say
        found = _least(found, lambda new: _count_unusable_definitions(path, match.replaced(new)))
    may_be_as_given = match.new in found and _stands_at_real_depth(match)
    if not _opens_long_string(match.new):
        found = _least(found, lambda new: _cost(path, match, new))
    if may_be_as_given:
        found = [new for new in found if new == match.new]
    if len(found) != 1 or _is_flattened(match.new):
        raise _unclear("old_string is indented differently from the file", match)
    return found[0]


def _least(found: list[str], cost_of: Callable[[str], int]) -> list[str]:
    if len(found) < 2:
        return found
    costs = {new: cost_of(new) for new in found}
    return [new for new in found if costs[new] == min(costs.values())]


def _count_unusable_definitions(path: str, text: str) -> int:
    """Nothing can call what a function defines as its last act, so that was meant to stand further out."""
    found = definitions(path, text)
    ends = {(outer.depth, outer.last) for outer in found if outer.kind != "class"}
    return sum((inner.depth - 1, inner.last) in ends for inner in found)


def _opens_long_string(new: str) -> bool:
    """Its lines may stand at any depth, and their depth is part of its value. A docstring's is not."""
    opening = new.strip().partition("\n")[0]
    return any(opening.count(mark) % 2 and not opening.startswith(mark) for mark in ('"""', "'''", "`"))


def _stands_at_real_depth(match: Match) -> bool:
    """Only the quotation lost its indentation."""
    indents = [indent_of(line) for line in match.new.split("\n") if line.strip()]
    return bool(indents) and indents[0] == min(indents, key=len) == indent_of(match.real)


def _unclear(cause: str, match: Match) -> ToolError:
    """A second line settles it, even through a server that strips the white space around an argument."""
    lines = match.text.removeprefix("\ufeff").split("\n")
    above = next((at for at in reversed(range(match.line - 1)) if lines[at].strip()), match.line - 1)
    shown = quote_lines(lines[above : match.line + match.old.rstrip("\n").count("\n")])
    return ToolError(
        f"{cause}, so it is unclear how deep the new lines belong. Nothing changed. "
        f"Quote these lines as they are, and give every new line its full indentation:\n{shown}"
    )


def _is_flattened(new: str) -> bool:
    """Every line has lost all its indentation, though one opens a block."""
    lines = [line for line in new.split("\n") if line.strip()]
    return not any(map(indent_of, lines)) and any(
        above.endswith((":", "{")) and not above.startswith(("#", "//")) and line[0].isalnum()
        for above, line in pairwise(lines)
    )


def _refuse_lost_indentation(path: str, match: Match) -> None:
    """The quotation has its indentation, and the new text starts at the margin, where it does not belong."""
    indent = indent_of(match.old)
    if not indent or not match.new[:1].strip() or match.new.split() == match.old.split():
        return
    is_one_line = "\n" not in match.old.strip()
    if not is_one_line and language_of(path) not in _BLOCKS_BY_DEPTH:
        return  # a block may well be moved, and its meaning is the same at any depth
    if new_syntax_fault(path, match.text, match.replaced(match.new)):
        return  # that is the better thing to say
    moved = "\n".join(line and indent + line for line in match.new.split("\n"))
    best = min(_cost(path, match, new) for new in (moved, indent + match.new))
    cost = _cost(path, match, match.new)
    is_same_line = is_one_line and _first_word(match.old) == _first_word(match.new)
    if cost >= best + (0 if is_same_line else IS_WRONG):
        raise _unclear("the new text lacks the indentation that old_string has", match)


def _first_word(text: str) -> list[str]:
    return re.findall(r"\w+|\S", text[:200])[:1]


def _cost(path: str, match: Match, new: str) -> int:
    """How badly the new lines fit each other, and the nearest line on each side."""
    step = step_of(match.text.split("\n")) or USUAL_STEP
    style = _Style(language_of(path), step, path.lower().endswith(_YAML))
    rest_of_line, _, below = match.text[match.stop :].partition("\n")
    top = _placed_lines(match.text[: match.start].removeprefix("\ufeff"), style)[-1:]
    bottom = _placed_lines(below, style)[:1]
    was, now = ([*top, *_placed_lines(part + rest_of_line, style), *bottom] for part in (match.real, new))
    # However odd it looks, what the file did after a line it may do again.
    known = {(above.strip(), _step(above, line)) for above, line in pairwise(was)}
    childless = (above for above, line in pairwise([*was, ""]) if _step(above, line) <= 0)
    known |= {(above.strip(), 0) for above in childless if above.endswith(":")}
    return sum(
        _step_cost(above, line, style)
        for above, line in pairwise(now)
        if (above.strip(), _step(above, line)) not in known
    )


def _step(above: str, line: str) -> int:
    return len(indent_of(line)) - len(indent_of(above))


def _placed_lines(text: str, style: _Style) -> list[str]:
    """Without the directives of C, which stand at the margin wherever they are."""
    lines = (line.rstrip().expandtabs(style.step) for line in text.split("\n"))
    return [line for line in lines if line and not (line[0] == "#" and style.language in ("c", "cpp"))]


def _step_cost(above: str, line: str, style: _Style) -> int:
    step = _step(above, line)
    above, line = _TRAILING_COMMENT.sub("", above.strip()).rstrip(), line.strip()
    if line.startswith("*") and above.startswith("/*"):
        return FITS if step == 1 else IS_WRONG
    if above.startswith("*") and above.endswith("*/"):
        step += 1
    is_comment = above.startswith(("#", "//", "/*", "* "))
    opens_by_word = style.language == "ruby" and _OPENS_BY_WORD.match(above)
    opens = not is_comment and bool(_OPENS.search(above) or opens_by_word)
    closes = bool(_CLOSES.match(line))
    if opens and not closes:
        if step == 0 and line.startswith(("- ", "case ", "#")):
            return FITS
        return FITS if step == style.step else IS_ODD if step > 0 else IS_WRONG
    if step < 0:
        if style.language in _BLOCKS_BY_DEPTH or (closes and step == -style.step):
            return FITS
        return (
            IS_ODD if closes or above.count(")") > above.count("(") or _CONTINUES.match(above) else IS_WRONG
        )
    if step == 0:
        is_unreachable = style.language == "python" and _LEAVES.match(above)
        return IS_WRONG if (closes and not opens) or is_unreachable else FITS
    if above.startswith(("- ", "* ")) and style.language is None:
        # A list's item may have more lines. In YAML it has items of its own only under a key.
        if not line.startswith(above[:2]) or above.startswith("- - "):
            return FITS
        return IS_WRONG if style.is_yaml else FITS if 2 <= step <= USUAL_STEP else IS_ODD
    if above[step - 1 : step] in ("(", "[", "{"):
        return FITS  # it is lined up under a bracket
    if above.count("(") > above.count(")") or _CONTINUES.match(line) or _GOES_ON.search(above):
        return IS_ODD
    return IS_WRONG


def refuse_wrong_white_space(path: str, before: str, after: str) -> None:
    """Make wants a tab before a command, and YAML forbids one."""
    file = PurePath(path.lower())
    if file.name in ("makefile", "gnumakefile") or file.suffix == ".mk":
        find, advice = _commands_without_tab, "a Makefile's commands must begin with a tab"
    elif file.suffix in _YAML:
        find, advice = _lines_with_tab, "YAML must be indented with spaces"
    else:
        return
    if (wrong := find(after)) and not find(before):
        raise ToolError(f"{advice}, so nothing changed. This line is not:\n{quote_lines(wrong[:1])}")


def _lines_with_tab(text: str) -> list[str]:
    return [line for line in text.split("\n") if line.startswith("\t") and line.strip()]


def _commands_without_tab(text: str) -> list[str]:
    lines = text.replace("\r\n", "\n").replace("\\\n", " ").split("\n")
    return [
        line
        for above, line in pairwise(lines)
        if (above.startswith("\t") or _MAKE_RULE.fullmatch(above))
        and line.startswith(" ")
        and line.strip()
        and not _MAKE_STATEMENT.match(line.strip())
    ]
