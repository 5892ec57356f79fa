"""Making a task's workspace."""

import contextlib
import os
import shlex
import shutil
import stat
import tempfile
from pathlib import Path

from miniagent.errors import MiniagentError
from miniagent.paths import cache_folder, data_folder, private_folder, user_file
from miniagent.task.spec import Task
from miniagent.workspace import process
from miniagent.workspace.files import remove as remove
from miniagent.workspace.sandbox import Sandbox

SETUP_SECONDS = 1800
# After `pip install`, pyenv's and asdf's shims rewrite their own folder, and fail where they are confined.
PAST_SHIMS = (
    "case $(command -v python3) in */shims/*) "
    "PATH=$(python3 -c 'import os, sys; print(os.path.dirname(sys.executable))'):$PATH;; esac; "
)


def prepare(task: Task, workspace: Path) -> None:
    """Fill a new folder: the git commit, then workspace/ over it, then the set-up command."""
    workspace.mkdir(parents=True, exist_ok=True)
    if task.git:
        # One commit and no remote, so that the history cannot show the agent the fix.
        local = task.folder / os.path.expanduser(task.git)
        source = str(local.resolve()) if os.path.exists(local) else task.git
        fetch = ["fetch", "-q", "--depth=1", "--no-tags", "--", source, task.commit]
        for arguments in (["init", "-q"], fetch, ["checkout", "-q", "--detach", "FETCH_HEAD"]):
            finished = process.run(["git", *arguments], workspace, process.environment(), SETUP_SECONDS)
            _require(finished, f"{task.name}: fetching {task.commit} from {task.git}")
        (workspace / ".git" / "FETCH_HEAD").unlink()
    if (task.folder / "workspace").is_dir():
        lay_over(task.folder / "workspace", workspace)
    if task.setup:
        what = f"{task.name}: the set-up command, which may write only in the workspace and $TMPDIR,"
        _require(_set_up(task, workspace), what)
        if task.from_setup:
            _keep_protected(task, workspace)


def require_originals(task: Task) -> None:
    """A job may go on after the cache was pruned, or on another machine. The set-up then runs again."""
    if task.from_setup and not task.kept.is_dir():
        with tempfile.TemporaryDirectory() as folder:
            prepare(task, Path(folder, "workspace"))


def _keep_protected(task: Task, workspace: Path) -> None:
    with tempfile.TemporaryDirectory(dir=private_folder(task.kept.parent)) as folder:
        copy = Path(folder, "copy")
        for name in task.from_setup:
            source = workspace.resolve() / name
            if not source.exists() or source.resolve() != source:
                raise MiniagentError(
                    f"{task.name}: `protect` names {name}, which the set-up did not make, or made as a link"
                )
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            lay_over(source, copy / name)
        try:
            copy.rename(task.kept)
        except OSError:
            os.utime(task.kept)  # another run has kept them, and may be reading them


def _set_up(task: Task, workspace: Path) -> process.Finished:
    """Confined as the agent's commands are, but with the network and the task's own folder."""
    hidden = [data_folder(), user_file().parent, cache_folder()]
    sandbox = Sandbox(workspace, network=True, hidden=hidden, readable=[task.folder], in_repository=False)
    command = f"TASK_DIR={shlex.quote(str(task.folder))} bash -ec {shlex.quote(PAST_SHIMS + task.setup)}"
    with contextlib.closing(sandbox):
        return sandbox.run(command, SETUP_SECONDS)


def _require(finished: process.Finished, what: str) -> None:
    if finished.code != 0:
        how = "timed out" if finished.code is None else f"failed with exit code {finished.code}"
        raise MiniagentError(f"{what} {how}: {finished.output.strip()[-1000:]}")


def lay_over(source: Path, target: Path) -> None:
    """Copy a file or tree, writable, replacing what is in the way. No link is followed on either side."""
    pending = [(source.resolve() if source.is_dir() else source, target)]
    while pending:
        source, target = pending.pop()
        mode = source.lstat().st_mode
        if stat.S_ISDIR(mode):
            make_folder(target)
            # pip compiles the bundled tasks' files when it installs them.
            pending += [(path, target / path.name) for path in source.iterdir() if path.name != "__pycache__"]
        elif stat.S_ISREG(mode) or stat.S_ISLNK(mode):
            remove(target)
            shutil.copy2(source, target, follow_symlinks=False)
            if stat.S_ISREG(mode):
                target.chmod(stat.S_IMODE(mode) | 0o600)


def make_folder(path: Path) -> None:
    """Whatever else is at the path, such as a link, is replaced."""
    if path.is_symlink() or not path.is_dir():
        remove(path)
        path.mkdir()
