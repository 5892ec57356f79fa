"""Running a task's acceptance check."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from miniagent.task.prepare import _make_folder, lay_over, remove
from miniagent.task.spec import (
    Task,
)
from miniagent.workspace.sandbox import Sandbox


class Verdict(NamedTuple):
    passed: bool
    output: str


def accept(task: Task, workspace: Path, hidden: Sequence[Path] = ()) -> Verdict:
    """Run the check on a copy of the result. It cannot read the `hidden` folders."""
    workspace = workspace.resolve()
    with _copy_in_place(workspace):
        for name in task.protect:
            # Folder by folder, so that a link left by the agent is replaced and never followed.
            for parent in reversed(Path(name).parents[:-1]):
                _make_folder(workspace / parent)
            lay_over(task.folder / "workspace" / name, workspace / name)
        if (task.folder / "hidden").is_dir():
            lay_over(task.folder / "hidden", workspace)
        with contextlib.closing(Sandbox(workspace, hidden=hidden)) as sandbox:
            code, output = sandbox.run(task.check, task.timeout)
    if code is None:
        output += f"\n[the check timed out after {task.timeout:g} s]"
    return Verdict(code == 0, output)


@contextlib.contextmanager
def _copy_in_place(workspace: Path) -> Iterator[None]:
    """The copy takes the result's own path, which virtual environments and editable installs point at."""
    kept, copy = (workspace.with_name(f".{workspace.name}.{suffix}") for suffix in ("kept", "copy"))

    def put_back() -> None:
        remove(copy)
        if kept.exists():
            remove(workspace)
            kept.rename(workspace)

    put_back()  # after a check that was killed
    try:
        lay_over(workspace, copy)
        workspace.rename(kept)
        copy.rename(workspace)
        yield
    finally:
        put_back()
