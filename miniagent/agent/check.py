"""A job's check: the user's own command, or a task's."""

import filecmp
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from miniagent.errors import MiniagentError
from miniagent.task.check import accept
from miniagent.task.prepare import require_originals
from miniagent.task.spec import Task
from miniagent.toolbox.access import Access
from miniagent.toolbox.bash import MAX_TIMEOUT
from miniagent.toolbox.reading import READING
from miniagent.workspace.checking import CheckOutput, Patience, run_check


@dataclass(frozen=True)
class Check:
    run: Callable[[Patience], CheckOutput]
    retries: int  # how often a failure goes back to the model. With 0 the model never hears of the check
    command: str = ""  # the user's own, masked. A task's is never named, since it may hold the answer
    line: str = ""  # what the shell runs, for measuring which lines its tests reach
    attempts: int = 1  # at the whole job, until one passes
    hidden: bool = False  # the model may learn that it fails, but not what it printed
    protected: tuple[str, ...] = ()  # files and folders that the check puts back
    put_back: Callable[[], Sequence[str]] = list  # those of them that the model has changed all the same
    guards_tests: bool = False  # the tests must pass as they were. A task says that with `protect`


def command_check(command: str, access: Access, retries: int, *, allow_test_changes: bool = False) -> Check:
    """It runs unasked, and confined."""
    if not command.strip():
        raise MiniagentError("--check needs a command")

    def run(patience: Patience) -> CheckOutput:
        reach = READING if access.permissions.mode == "read_only" else access.permissions.reach
        bounded = patience._replace(total=min(patience.total, MAX_TIMEOUT))
        return run_check(access.sandbox, command, bounded, access.cancel, reach)

    return Check(run, retries, access.secrets.mask(command), command, guards_tests=not allow_test_changes)


def task_check(task: Task, workspace: Path, retries: int, hidden: Sequence[Path] = ()) -> Check:
    require_originals(task)
    originals = {name: path for name, path in task.test_files().items() if not _is_hidden(task, path)}

    def put_back() -> list[str]:
        return [name for name, original in originals.items() if not _same(original, workspace / name)]

    return Check(
        lambda patience: accept(task, workspace, hidden, patience),
        retries,
        line=task.check,
        hidden=(task.folder / "hidden").is_dir(),
        protected=tuple(originals),
        put_back=put_back,
    )


def _is_hidden(task: Task, path: Path) -> bool:
    return path.is_relative_to(task.folder / "hidden")


def _same(original: Path, now: Path) -> bool:
    return now.is_file() and filecmp.cmp(original, now, shallow=False)
