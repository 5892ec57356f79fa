"""Running a task's acceptance check."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from miniagent.paths import data_folder, user_file
from miniagent.task.prepare import lay_over, make_folder, remove, require_originals
from miniagent.task.proof import Seal, has_line, remove_shadows
from miniagent.task.spec import Task
from miniagent.workspace.checking import ENDLESS, CheckOutput, Patience, run_check
from miniagent.workspace.sandbox import Sandbox


def accept(
    task: Task, workspace: Path, hidden: Sequence[Path] = (), patience: Patience = ENDLESS
) -> CheckOutput:
    """Run the check on a copy of the result, confined as the agent's commands are, whose code it runs."""
    workspace, seal = workspace.resolve(), Seal(task.seal)
    hidden = [data_folder(), user_file().parent, task.folder, *hidden]
    require_originals(task)
    with _copy_in_place(workspace):
        _put_tests_in(task, workspace, seal)
        with contextlib.closing(Sandbox(workspace, hidden=hidden)) as sandbox:
            bounded = patience._replace(total=min(patience.total, task.timeout))
            sealed = run_check(sandbox, seal.put_on(task.check), bounded)
    output = seal.take_off(sealed.output)
    if sealed.hung and min(patience) >= task.timeout:
        return CheckOutput(False, f"{output}\n[the check timed out after {task.timeout:g} s]")
    missing = [line for line in task.expect if not has_line(sealed.output, seal.put_on(line))]
    if sealed.passed and missing:
        fault = (
            f"[the check exited 0, but its tests did not all run and pass: they never printed `{missing[0]}`]"
        )
        return CheckOutput(False, f"{output.rstrip()}\n{fault}".lstrip())
    return sealed._replace(output=output, reports=tuple(map(seal.take_off, sealed.reports)))


def _put_tests_in(task: Task, workspace: Path, seal: Seal) -> None:
    if task.expect:
        remove_shadows(task, workspace)
    for name in task.protect:
        # Folder by folder, so that a link left by the agent is replaced and never followed.
        for parent in reversed(Path(name).parents[:-1]):
            make_folder(workspace / parent)
        if name in task.from_setup:
            remove(workspace / name)  # a new conftest.py in a suite could pass all of it
        lay_over(task.original(name) / name, workspace / name)
    if (task.folder / "hidden").is_dir():
        lay_over(task.folder / "hidden", workspace)
    for name in task.test_files():
        seal.put_on_file(workspace / name)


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
