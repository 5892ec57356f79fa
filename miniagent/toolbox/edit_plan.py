"""From a file's text and an edit to its new text, or to the reason why the edit is refused."""

from typing import NamedTuple

from miniagent.toolbox.edit_matching import edited
from miniagent.toolbox.tool import ToolError


class EditPlan(NamedTuple):
    text: str  # of the whole file
    lines: tuple[int, int]  # the first and last line written
    report: str  # for the model


def plan_edit(path: str, text: str | None, old: str, new: str) -> EditPlan:
    """`text` is None when there is no such file."""
    if not old and text:
        raise ToolError(
            f"{path} exists, and an empty old_string only creates. Read it, then quote what to replace"
        )
    if old and text is None:
        raise ToolError(f"{path} does not exist. To create it, give an empty old_string")
    after, first = edited(text or "", old, new) if old else (new, 1)
    report = f"Edited {path} at line {first}." if old else f"Created {path}."
    return EditPlan(after, (first, first + new.strip("\n").count("\n")), report)
