"""The project's own rules for agents."""

import os
from pathlib import Path

from miniagent.errors import MiniagentError
from miniagent.workspace.repository import find_repository

NAMES = ("agents.md", "claude.md")  # in any letter case. A folder's first one counts
MAX_BYTES = 2**20


def project_rules(workspace: Path) -> dict[str, str]:
    """Each folder's rules from the repository's root down, by their file's path from the workspace."""
    workspace = workspace.resolve()
    repository = find_repository(workspace)
    top = repository.top if repository else workspace
    rules: dict[str, str] = {}
    for folder in (*reversed(workspace.parents), workspace):
        path = _rules_file(folder, top) if folder.is_relative_to(top) else None
        text = _read(path) if path else ""
        if path and text and text not in rules.values():
            rules[os.path.relpath(path, workspace)] = text
    return rules


def _rules_file(folder: Path, top: Path) -> Path | None:
    """A link out of the repository is not followed."""
    paths = sorted(path for path in folder.iterdir() if path.name.lower() in NAMES)
    paths = [path for path in paths if path.is_file() and path.resolve().is_relative_to(top)]
    return min(paths, key=lambda path: NAMES.index(path.name.lower()), default=None)


def _read(path: Path) -> str:
    if path.stat().st_size > MAX_BYTES:
        raise MiniagentError(f"{path} is larger than the limit of 1 MB")
    try:
        return path.read_text("utf-8-sig").strip()
    except UnicodeError:
        raise MiniagentError(f"cannot read {path}: save it as UTF-8") from None
