"""From a file's text and an edit to its new text, or to the reason why the edit is refused."""

from typing import NamedTuple

from miniagent.structure.code import syntax_fault
from miniagent.toolbox.edit_guards import (
    lost_definitions,
    names_of,
    refuse_broken_syntax,
    refuse_elision,
    refuse_escaped_line_breaks,
    refuse_fragment,
)
from miniagent.toolbox.edit_indentation import indented, refuse_wrong_white_space
from miniagent.toolbox.edit_matching import Match, find_past_docstring, find_quotation
from miniagent.toolbox.edit_restating import refuse_restated_definition
from miniagent.toolbox.tool import ToolError


class EditPlan(NamedTuple):
    text: str  # of the whole file
    lines: tuple[int, int]  # the first and last line written
    report: str  # for the model


def plan_edit(path: str, text: str | None, old: str, new: str) -> EditPlan:
    """`text` is None when there is no such file."""
    if not old:
        return _creation(path, text, new)
    if text is None:
        raise ToolError(f"{path} does not exist. To create it, give an empty old_string")
    match = _place_meant(path, text, old, new)
    refuse_restated_definition(path, match)
    written = indented(path, match)
    after, first = match.replaced(written), match.line
    _refuse_no_change(text, after)
    if _was_made_before(match, written):
        raise ToolError(
            f"{path} already has the new text, at line {first}. Nothing changed: do not repeat this edit"
        )
    refuse_escaped_line_breaks(path, text, after, first, written)
    refuse_elision(path, text, after, match.real, written, is_whole=False)
    refuse_broken_syntax(path, text, after)
    refuse_wrong_white_space(path, text, after)
    return EditPlan(
        after, (first, first + written.strip("\n").count("\n")), f"Edited {path} at line {first}."
    )


def _place_meant(path: str, text: str, old: str, new: str) -> Match:
    try:
        return find_quotation(text, old, new)
    except ToolError:
        if match := find_past_docstring(path, text, old, new):
            return match
        raise


def plan_rewrite(path: str, text: str, new: str, *, is_own: bool) -> EditPlan:
    """The whole of a file that exists is replaced. Its line endings and byte-order mark stay."""
    old, new = text.removeprefix("\ufeff"), new.removeprefix("\ufeff").replace("\r\n", "\n")
    after = Match(text, len(text) - len(old), len(text), 1, old, new).replaced(new)
    _refuse_no_change(text, after)
    refuse_escaped_line_breaks(path, text, after, 1, new)
    refuse_elision(path, text, after, old, new, is_whole=True)
    refuse_fragment(old, new, is_own=is_own)
    refuse_broken_syntax(path, text, after)
    refuse_wrong_white_space(path, text, after)
    lost = lost_definitions(path, text, after)
    loss = f" It no longer defines {names_of(lost)}." if lost else ""
    return EditPlan(after, (1, new.rstrip("\n").count("\n") + 1), f"Replaced all of {path}.{loss}")


def _refuse_no_change(text: str, after: str) -> None:
    if after == text:
        raise ToolError(
            "the new text is the same as the old, so nothing would change. Write what should differ"
        )


def _was_made_before(match: Match, written: str) -> bool:
    """An edit that adds to its quotation still finds it afterwards, and would add the same again."""
    old = match.real.strip()
    return old in written and old != written.strip() and written in match.text.replace("\r\n", "\n")


def _creation(path: str, text: str | None, new: str) -> EditPlan:
    if text:
        raise ToolError(
            f"{path} exists, and an empty old_string only creates. Read it, then quote what to replace"
        )
    refuse_escaped_line_breaks(path, "", new, 1, new)
    # A new file may be broken on purpose, as a test's input is, and nothing is lost by it.
    fault = syntax_fault(path, new) if new.strip() else None
    doubt = "does not" if fault and fault.is_certain else "may not"
    warning = f" It {doubt} parse ({fault.words})." if fault else ""
    return EditPlan(new, (1, new.rstrip("\n").count("\n") + 1), f"Created {path}.{warning}")
