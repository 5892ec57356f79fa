"""From a file's text and an edit to its new text, or to the reason why the edit is refused."""

from typing import NamedTuple

from miniagent.toolbox.edit_guards import refuse_broken_syntax, refuse_elision, refuse_fragment, syntax_fault
from miniagent.toolbox.edit_matching import edited
from miniagent.toolbox.edit_widening import with_definition_replaced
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
    after, first = edited(text, old, new)
    widened = with_definition_replaced(text, first, old, new)
    if widened is not None and widened != text:
        refuse_elision(old, new)
        refuse_broken_syntax(path, text, widened)
        last = first + old.strip("\n").count("\n") + widened.count("\n") - text.count("\n")
        return EditPlan(widened, (first, max(first, last)), f"Edited {path} at line {first}.")
    if text in (after, widened):
        raise ToolError(
            "the new text is the same as the old, so nothing would change. Write what should differ"
        )
    if old in new and old.strip() != new.strip() and new in text.replace("\r\n", "\n"):
        raise ToolError(
            f"{path} already has the new text, at line {first}. Nothing changed: do not repeat this edit"
        )
    refuse_elision(old, new)
    try:
        refuse_broken_syntax(path, text, after)
    except ToolError as refusal:
        # A model that leaves out the indentation of the line that it quotes does so in the new lines too.
        try:
            after, first = edited(text, old, new, by_lines=True)
            refuse_broken_syntax(path, text, after)
        except ToolError:
            raise refusal from None
    return EditPlan(after, (first, first + new.strip("\n").count("\n")), f"Edited {path} at line {first}.")


def plan_rewrite(path: str, text: str, new: str, *, is_own: bool) -> EditPlan:
    """The whole of a file that exists is replaced. Its line endings and byte-order mark stay."""
    old = text.removeprefix("\ufeff")
    refuse_elision(old, new)
    refuse_fragment(old, new, is_own=is_own)
    after, _ = edited(text, old, new)
    refuse_broken_syntax(path, text, after)
    return EditPlan(after, (1, new.rstrip("\n").count("\n") + 1), f"Replaced all of {path}.")


def _creation(path: str, text: str | None, new: str) -> EditPlan:
    if text:
        raise ToolError(
            f"{path} exists, and an empty old_string only creates. Read it, then quote what to replace"
        )
    # A new file may be broken on purpose, as a test's input is, and nothing is lost by it.
    fault = syntax_fault(path, new) if new.strip() else None
    warning = f" It does not parse ({fault.words})." if fault else ""
    return EditPlan(new, (1, new.rstrip("\n").count("\n") + 1), f"Created {path}.{warning}")
