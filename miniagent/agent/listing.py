"""A short picture of the project's folder and of the system, for the first request."""

import os
import platform
import shutil
from collections import deque
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

MAX_TOKENS = 250
MAX_SCANNED = 1000  # entries of one folder
MAX_SHOWN = 40  # of them
_NOT_ENTERED = {"node_modules", "venv", "target", "build", "dist", "vendor"}


def describe_system() -> str:
    """What a model must know to write commands that work here."""
    system = (
        "macOS (BSD tools: `sed -i ''`, no `timeout`)" if platform.system() == "Darwin" else platform.system()
    )
    python = "" if shutil.which("python") or not shutil.which("python3") else " Python is `python3`."
    return f"The system is {system}.{python}"


def describe_folder(root: Path, count: Callable[[str], int], max_tokens: int = MAX_TOKENS) -> str:
    """One line for each folder, the upper ones first, for as long as they fit."""
    text = ""
    for label, names, more in _folders(root):
        lead = f"{text}\n{label}" if text else "At the start, the project folder holds:"
        shown = len(names)
        while shown and count(_line(lead, names[:shown], more or shown < len(names))) > max_tokens:
            shown -= 1
        if shown:
            text = _line(lead, names[:shown], more or shown < len(names))
        if shown < len(names):
            break
    return text or "At the start, the project folder has no visible files."


def _line(lead: str, names: list[str], more: bool) -> str:
    return f"{lead} {', '.join(names)}{' and more' if more else ''}"


def _folders(root: Path) -> Iterator[tuple[str, list[str], bool]]:
    """Each folder's label, its first names, and whether it has more. Links are not followed."""
    waiting = deque([root])
    for _ in range(MAX_TOKENS):  # a folder that is shown costs at least a token, and empty ones must end too
        if not waiting:
            return
        folder = waiting.popleft()
        try:
            with os.scandir(folder) as found:
                entries = [entry for entry in islice(found, MAX_SCANNED) if _is_shown(entry.name)]
        except OSError:
            continue
        entries.sort(key=lambda entry: (not entry.is_dir(follow_symlinks=False), entry.name))
        names = []
        for entry in entries[:MAX_SHOWN]:
            is_folder = entry.is_dir(follow_symlinks=False)
            names.append(f"{entry.name}/" if is_folder else entry.name)
            if is_folder and entry.name not in _NOT_ENTERED:
                waiting.append(Path(entry.path))
        yield f"{folder.relative_to(root)}/:", names, len(entries) > MAX_SHOWN


def _is_shown(name: str) -> bool:
    return name.isprintable() and len(name) <= 80 and not name.startswith(".") and name != "__pycache__"
