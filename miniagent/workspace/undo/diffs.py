"""Changes as text: a diff for the user, and sizes for the model's note."""

import difflib
import os
import re
import shlex
from pathlib import Path

from miniagent.errors import MiniagentError
from miniagent.text.words import listed, plural
from miniagent.workspace.files import shorten_long_lines
from miniagent.workspace.reports import ChangeKind, NetChange
from miniagent.workspace.snapshots import Snapshots
from miniagent.workspace.snapshots.entries import ABSENT, FileKind, TreeEntry
from miniagent.workspace.undo.jobs import SnapshotPair, step_changes

STEP_LINES, STEP_NAMES = 80, 20  # that are shown of a command's diff, and of the files beyond those lines
MAX_LINES = 30_000  # of a file that is compared line by line
_LINE = re.compile(r"[^\n]*\n|[^\n]+")


def diff_options(words: str, root: Path) -> tuple[list[Path], bool]:
    """The files and folders that follow `/diff`, and whether `--stat` does."""
    try:
        names = [words] if words and os.path.lexists(root / words) else shlex.split(words)
    except ValueError as error:
        raise MiniagentError(f"/diff cannot read its words: {error}.") from None
    if unknown := [name for name in names if name.startswith("-") and name not in ("--", "--stat")]:
        raise MiniagentError(f"/diff takes files, folders and --stat, and not {unknown[0]}.")
    # Completion writes an @ before a path.
    names = [name if os.path.lexists(root / name) else name.removeprefix("@") for name in names]
    paths = [Path(os.path.normpath(root / name)) for name in names if not name.startswith("-")]
    return paths, "--stat" in names


def is_shown(old: TreeEntry, new: TreeEntry) -> bool:
    """A stored folder's files speak for it."""
    return not {old.kind, new.kind} <= {FileKind.FOLDER, FileKind.ABSENT}


def diff_lines(snapshots: Snapshots, path: str, old: TreeEntry, new: TreeEntry) -> list[str]:
    before, after = _text(snapshots, old), _text(snapshots, new)
    if before is None or after is None:
        why = "not stored" if old.is_unstored or new.is_unstored else "binary or very long"
        return [f"@@ {_name(path, old, new)} {_kind(old, new)} ({why}) @@"]
    if before == after:
        how = f"mode {old.mode:o} to {new.mode:o}" if old.kind == new.kind else "empty"
        return [f"@@ {path} {_kind(old, new)} ({how}) @@"]
    names = ("/dev/null" if old == ABSENT else f"a/{path}", "/dev/null" if new == ABSENT else f"b/{path}")
    lines = []
    for line in difflib.unified_diff(_LINE.findall(before), _LINE.findall(after), *names):
        lines.append(line.removesuffix("\n"))
        if not line.endswith("\n") and len(line) < 1000:
            lines.append("\\ No newline at end of file")
    return lines[:2] + shorten_long_lines(lines[2:])


def all_diff_lines(snapshots: Snapshots, pairs: dict[str, tuple[TreeEntry, TreeEntry]]) -> list[str]:
    return [line for path, pair in pairs.items() for line in diff_lines(snapshots, path, *pair)]


def stat_lines(snapshots: Snapshots, pairs: dict[str, tuple[TreeEntry, TreeEntry]]) -> list[str]:
    """The lines added and removed in each file, and in all."""
    changes = [net_change(snapshots, path, *pair, by_agent=True, sized=True) for path, pair in pairs.items()]
    width = min(60, max((len(change.path) for change in changes), default=0))
    rows = []
    for change in changes:
        size = "+{:,} -{:,}".format(*change.lines) if change.lines else "not counted"
        rows.append(
            f" {change.path:<{width}} | {size}{'' if change.kind == 'changed' else f', {change.kind}'}"
        )
    added, removed = (sum(change.lines[side] for change in changes if change.lines) for side in (0, 1))
    return [*rows, f" {plural(len(rows), 'file')} changed, +{added:,} -{removed:,}"] if rows else []


def step_diff(snapshots: Snapshots, step: SnapshotPair | None) -> str:
    """What a command changed, for the user to see at once. Files past the first lines are only named."""
    lines: list[str] = []
    unshown: list[str] = []
    try:
        for path, change in sorted(dict(step_changes(snapshots, step)).items()) if step else []:
            if change.repository or not is_shown(change.before, change.after):
                continue
            more = [] if unshown else diff_lines(snapshots, path, change.before, change.after)
            fits = not unshown and len(lines) + len(more) <= STEP_LINES
            if fits or not lines:
                lines += more[:STEP_LINES]
            if not fits:
                unshown.append(_name(path, change.before, change.after))
    except MiniagentError:  # the user is told that undo is off
        return ""
    return "\n".join(
        [*lines, f"@@ the diff goes on in {listed(unshown, STEP_NAMES)} @@"] if unshown else lines
    )


def net_change(
    snapshots: Snapshots, path: str, old: TreeEntry, new: TreeEntry, *, by_agent: bool, sized: bool
) -> NetChange:
    change = NetChange(_name(path, old, new), _kind(old, new), by_agent)
    before, after = (_text(snapshots, entry) if sized else None for entry in (old, new))
    if before is None or after is None:
        return change
    diff = difflib.unified_diff(_LINE.findall(before), _LINE.findall(after), n=0)
    marks = [line[0] for line in diff][2:]  # after the two names
    return change._replace(lines=(marks.count("+"), marks.count("-")))


def _name(path: str, old: TreeEntry, new: TreeEntry) -> str:
    return f"{path}/" if FileKind.UNSTORED_FOLDER in (old.kind, new.kind) else path


def _kind(old: TreeEntry, new: TreeEntry) -> ChangeKind:
    if old == ABSENT or (old.kind == FileKind.FOLDER and not new.is_folder):
        return "added"
    return "removed" if new.kind in (FileKind.ABSENT, FileKind.FOLDER) else "changed"


def _text(snapshots: Snapshots, entry: TreeEntry) -> str | None:
    if entry.is_unstored:
        return None
    data = snapshots.store.read(entry.id) if entry.id else b""
    if b"\0" in data or data.count(b"\n") > MAX_LINES:
        return None
    return data.decode(errors="replace")
