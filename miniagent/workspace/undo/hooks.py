"""Taking back what a command put in a repository for git to run later, outside any sandbox."""

import os
import re
import subprocess
from collections import defaultdict
from pathlib import Path

from miniagent.workspace.snapshots import Snapshots, trees
from miniagent.workspace.snapshots.entries import ABSENT, FileKind, TreeEntry
from miniagent.workspace.undo.aside import Aside
from miniagent.workspace.undo.jobs import Change
from miniagent.workspace.undo.repositories import inside

GIT_SECONDS = 10
_HOOK = re.compile(r"(?:modules/.+/)?hooks(?:/[^/]+(?<!\.sample))?")
_CONFIG = re.compile(r"(?:modules/.+/|worktrees/[^/]+/)?config(?:\.worktree)?")
_NAMES_A_PROGRAM = re.compile(
    r"core\.(?:hookspath|fsmonitor|sshcommand|editor|pager|askpass|gitproxy|alternaterefscommand)"
    r"|(?:alias|pager|include|includeif|filter|hook)\..*|sequence\.editor|diff\.external|interactive\.difffilter"
    r"|.*\.(?:cmd|command|textconv|driver|helper|program|uploadpack|receivepack)|submodule\..*\.update"
)


def take_back_programs(
    snapshots: Snapshots, before: str, changes: dict[str, Change], aside: Aside
) -> list[str]:
    """Returns what was taken back. `before` is the repositories' state at the start of the command."""
    taken = []
    for path, change in sorted(changes.items()):
        name, target = inside(path, change), snapshots.root / path
        is_hook = bool(_HOOK.fullmatch(name)) and not re.search(r"(?:^|/)refs/", name)
        if change.after.kind not in (FileKind.FILE, FileKind.LINK) or not (
            is_hook or _CONFIG.fullmatch(name)
        ):
            continue
        earlier = snapshots.repositories(before).values()
        if any(trees.entry_at(snapshots.store, top, name) == change.after for top in earlier):
            continue  # the user's own, in a repository that was moved or copied
        if is_hook:
            aside.move(target, path)
            snapshots.write(change.before, target)
            taken.append(path)
        else:
            taken += [f"{key} in {path}" for key in _mend_config(snapshots, path, change, aside)]
    return taken


def _mend_config(snapshots: Snapshots, path: str, change: Change, aside: Aside) -> list[str]:
    old, new = _settings(snapshots, change.before), _settings(snapshots, change.after)
    keys = [key for key in new if _NAMES_A_PROGRAM.fullmatch(key) and new[key] != old.get(key)]
    if keys:
        aside.copy(snapshots.root / path, path)
    for key in keys:
        _git_config(snapshots.root / path, "--unset-all", key)
        for value in old.get(key, ()):
            _git_config(snapshots.root / path, "--add", key, value)
    return keys


def _settings(snapshots: Snapshots, config: TreeEntry) -> dict[str, list[str]]:
    settings = defaultdict(list)
    if config != ABSENT:
        listed = _git_config("-", "--list", "-z", text=snapshots.store.read(config.id))
        for setting in filter(None, os.fsdecode(listed).split("\0")):
            key, _, value = setting.partition("\n")
            settings[key].append(value)
    return settings


def _git_config(file: Path | str, *arguments: str, text: bytes = b"") -> bytes:
    """Run outside every repository, so that git reads only the file that it is given."""
    command = ["git", "config", "--file", str(file), *arguments]
    environment = {"PATH": os.environ.get("PATH", os.defpath), "GIT_DIR": os.devnull}
    try:
        return subprocess.run(
            command, input=text, capture_output=True, env=environment, timeout=GIT_SECONDS
        ).stdout
    except (OSError, subprocess.TimeoutExpired):  # without git, nothing would run the program
        return b""
