"""edit_file: read the file, work out its new text, ask, and write it."""

import os
from pathlib import Path

from miniagent.history.messages import Result
from miniagent.toolbox.access import Access, Action
from miniagent.toolbox.edit_plan import plan_edit
from miniagent.toolbox.read_file import check_text
from miniagent.toolbox.schema import Output, ToolError
from miniagent.workspace import files

MAX_BYTES = 16 * 2**20


def edit_file(access: Access, path: str, old_string: str, new_string: str) -> Output:
    target = access.resolve(path, write=True)
    before = _contents(target, path)
    # Bytes that are not UTF-8 pass through unchanged.
    text = None if before is None else before.decode(errors="surrogateescape")
    plan = plan_edit(path, text, old_string, new_string)
    access.ask(Action("edit", files.diff(access.name_of(target), text or "", plan.text)))
    with access.track(target):
        if access.resolve(path, write=True) != target or _contents(target, path) != before:
            raise ToolError(f"{path} changed while this edit waited. Nothing was written: read it again")
        files.write_atomically(target, plan.text.encode(errors="surrogateescape"))
    return Output(plan.report, Result(path=access.name_of(target), wrote=True, lines=plan.lines))


def _contents(target: Path, path: str) -> bytes | None:
    if not target.exists():
        return None
    check_text(target, path, MAX_BYTES)
    if not os.access(target, os.W_OK):
        raise ToolError(f"{path} is read-only")
    return target.read_bytes()
