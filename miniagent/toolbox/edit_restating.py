"""An edit that quotes part of a definition, and gives the whole definition as its new text.

Taken at its word, it defines a function inside itself or leaves the old body behind, and that often parses.
"""

import re
import textwrap

from miniagent.structure.code import Definition, definitions, language_of
from miniagent.toolbox.edit_matching import Match
from miniagent.toolbox.edit_readings import indent_of
from miniagent.toolbox.tool import QUOTED_LINES, ToolError, quote_lines

_CALLABLE = ("function", "method")
_PREAMBLE = (
    "#",
    "/",
    "*",
    "@",
    '"""',
    "import ",
    "from ",
    "use ",
    "require ",
)  # what may introduce a definition
_DECORATORS = ("@", "#[")
_NAMING = re.compile(r"(\w+[?>\]]* [\w.:]+)\(")  # as in `fun add(` and `List<int> Sort(`


def refuse_restated_definition(path: str, match: Match) -> None:
    lines = match.text.removeprefix("\ufeff").replace("\r\n", "\n").split("\n")
    first = match.line + len(match.old) - len(match.old.lstrip("\n"))
    last = match.line + match.old.rstrip().count("\n")
    if language_of(path) is None:
        _refuse_restated_heading(match, lines, first)
        return
    given = _outermost_definitions(path, match.new)
    if not given:
        return
    around = [found for found in definitions(path, match.text) if found.first <= last and first <= found.last]
    for real in around:
        header = _header_line(real, lines)
        is_header_quoted = first <= header <= last and real.name in match.old
        if _is_nested_in_itself(path, real, match):
            raise _refusal(real, lines)
        for again in (found for found in given if _is_same(found, real)):
            if is_header_quoted:
                is_restated = _doubles_decorator(match, again, lines[real.first - 1 : first - 1]) or (
                    language_of(path) == "python"
                    and _leaves_body_behind(match, again, lines[last : real.last])
                )
            else:
                is_restated = header <= first and _comes_first(again, given, match.new)
            if is_restated:
                raise _refusal(real, lines)


def _refusal(real: Definition, lines: list[str]) -> ToolError:
    is_long = real.last - real.first >= QUOTED_LINES
    place = f" (lines {real.first}-{real.last}), which begins" if is_long else ""
    return ToolError(
        f"the new text gives `{real.name}` anew, but old_string is only a part of it. Nothing changed. "
        f"Give only what replaces the quoted lines, or quote all of it{place}:\n"
        + quote_lines(lines[real.first - 1 : real.last])
    )


def _outermost_definitions(path: str, new: str) -> list[Definition]:
    """What the new text defines at the start of a line, read without the file."""
    new = textwrap.dedent(new)
    found = [one for one in definitions(path, new) if one.depth == 0]
    if language_of(path) in ("javascript", "typescript", "tsx", "java", "swift", "cpp"):
        # A method is one only inside a class.
        found += [one for one in definitions(path, f"class _ {{ {new}\n}};") if one.depth == 1]
    lines = [*new.split("\n"), ""]
    return [one for one in found if lines[one.first - 1].lstrip().startswith((*_DECORATORS, one.header[:1]))]


def _is_nested_in_itself(path: str, real: Definition, match: Match) -> bool:
    """A quotation from a definition's only line takes in its header, since it is widened to the margin."""
    if real.first != real.last or real.kind not in _CALLABLE:
        return False
    had, has = (
        any(found.qualified == f"{real.qualified}.{real.name}" for found in definitions(path, text))
        for text in (match.text, match.replaced(match.new))
    )
    return has and not had


def _is_same(one: Definition, other: Definition) -> bool:
    """A constructor has the name of its class."""
    return one.name == other.name and (one.kind in _CALLABLE) == (other.kind in _CALLABLE)


def _header_line(definition: Definition, lines: list[str]) -> int:
    numbers = range(definition.first, definition.last + 1)
    naming = (at for at in numbers if definition.name in lines[at - 1])
    return next((at for at in naming if not _is_only_decorator(lines[at - 1])), definition.first)


def _is_only_decorator(line: str) -> bool:
    return line.lstrip().startswith(_DECORATORS) and not line.rstrip().endswith(("{", "}"))


def _comes_first(again: Definition, given: list[Definition], new: str) -> bool:
    """After other code it is an overload or a setter, which follows the end of the quoted definition."""
    defined = {at for found in given for at in range(found.first, found.last + 1)}
    above = enumerate(new.split("\n")[: again.first - 1], 1)
    return all(at in defined or not line.strip() or line.lstrip().startswith(_PREAMBLE) for at, line in above)


def _doubles_decorator(match: Match, again: Definition, unquoted: list[str]) -> bool:
    """Only the first definition in the new text comes to stand under the file's decorators."""
    opening = match.new.strip().partition("\n")[0].strip()
    is_opening = not "".join(match.new.split("\n")[: again.first - 1]).strip()
    return is_opening and opening.startswith(_DECORATORS) and opening in map(str.strip, unquoted)


def _leaves_body_behind(match: Match, again: Definition, unquoted: list[str]) -> bool:
    """The new text ends with a body that is complete, and the rest of the old one would follow it."""
    given = [line for line in match.new.split("\n")[again.first - 1 :] if line.strip()]
    left = [line.strip() for line in unquoted if line.strip()]
    if not left or len(given) < 2 or again.last < match.new.rstrip().count("\n") + 1:
        return False
    quoted = {line.strip() for line in match.old.split("\n")}
    added = {line.strip() for line in given} - quoted
    body = [line for line in given[1:] if not line.lstrip().startswith(("@", "def ", "async def ", ")"))]
    is_outermost = bool(body) and len(indent_of(given[-1])) <= min(len(indent_of(line)) for line in body)
    returns = is_outermost and re.match(r"\s*(?:return|raise)\b", given[-1])
    repeats = given[-1].strip() == left[-1] or sum(line in added for line in left) * 2 > len(left)
    return bool(returns or repeats) and given[-1].strip() in added


def _refuse_restated_heading(match: Match, lines: list[str], first: int) -> None:
    """With no grammar, all that can be told is that the new text repeats the line which it would go under."""
    depth = len(indent_of(lines[first - 1]))
    above = (line for line in reversed(lines[: first - 1]) if line.strip() and len(indent_of(line)) < depth)
    heading = next(above, "").strip()
    given = (line.strip() for line in match.new.split("\n"))
    opening = next((line for line in given if line and not line.startswith((*_PREAMBLE, "--"))), "")
    old_name, new_name = (_NAMING.findall(line[:200])[:1] for line in (heading, opening))
    is_same_name = old_name and old_name == new_name and not heading.endswith(("(", ","))
    is_same_line = opening == heading and re.search(r"\w[(:]", heading)
    if (is_same_name or is_same_line) and heading not in match.old:
        raise ToolError(
            "the new text repeats the line that it would go under. Nothing changed. "
            f"Give only what replaces the quoted lines, or quote from this line on:\n{quote_lines([heading])}"
        )
