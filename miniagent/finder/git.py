"""What git can tell the finder. Without git, or outside a repository, it says nothing."""

import os
import subprocess
from pathlib import Path

from miniagent.workspace import process
from miniagent.workspace.repository import find_repository

SECONDS = 2
COMMITS = 300
LARGE_COMMIT = 20  # files. A change to more, such as a reformatting, says nothing about any of them


def ignore_files(root: Path) -> list[Path]:
    """Those that hold for the whole repository beside each .gitignore, the weakest first."""
    repository = find_repository(root)
    if repository is None:
        return []
    usual = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "git/ignore"
    own = _ask(root, "config", "--path", "core.excludesFile").strip() or usual
    return [repository.top / own, *(folder / "info/exclude" for folder in repository.git_folders)]


def recent_commits(root: Path) -> list[list[str]]:
    """The paths that each changed, from `root`. The newest comes first."""
    if find_repository(root) is None:
        return []
    # These keep a repository's settings from starting any program.
    plain = ("--no-show-signature", "--no-ext-diff", "--no-textconv", "--no-renames", "--no-merges")
    log = _ask(root, "log", f"-{COMMITS}", *plain, "--relative", "--name-only", "--format=%x00")
    commits = [list(filter(None, commit.split("\n"))) for commit in log.split("\0")]
    return [paths for paths in commits if 0 < len(paths) <= LARGE_COMMIT]


def _ask(root: Path, *words: str) -> str:
    command = ["git", "-c", "core.quotePath=false", "-c", "core.fsmonitor=false", *words]
    offline = process.environment(()) | {"GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1"}
    try:
        answer = subprocess.run(
            command, cwd=root, env=offline, stdin=subprocess.DEVNULL, capture_output=True, timeout=SECONDS
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return os.fsdecode(answer.stdout)
