"""Working out what an undo or a redo would do. Nothing here writes to the workspace."""

import os
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from miniagent.history.messages import clean
from miniagent.paths import folded
from miniagent.workspace.reports import Direction
from miniagent.workspace.snapshots import Snapshots, entries
from miniagent.workspace.snapshots.entries import ABSENT, MAX_FILE_BYTES, FileKind, TreeEntry
from miniagent.workspace.snapshots.leaving_out import DEPENDENCIES
from miniagent.workspace.undo import repositories
from miniagent.workspace.undo.aside import Aside
from miniagent.workspace.undo.jobs import Change, RecordedJob, lost_in_gaps, net_changes, repository_changes

CHANGED_SINCE = "it has changed since"
IN_A_GAP = "the job's background command or you changed it, between steps"
_NAME = re.compile(r"[\w.@+-]+")


class Restoration(NamedTuple):
    now: TreeEntry
    wanted: TreeEntry
    repository: str = ""
    in_place: bool = False  # a hard-linked file keeps its other names
    source: Path | None = None  # where an earlier undo put what is not stored


class Leaving(NamedTuple):
    why: str
    wanted: TreeEntry = ABSENT  # what to give the user a copy of
    is_folder: bool = False


@dataclass
class UndoPlan:
    direction: Direction
    job: RecordedJob
    actions: dict[str, Restoration] = field(default_factory=dict)
    left: dict[str, Leaving] = field(default_factory=dict)
    doubts: list[str] = field(default_factory=list)


def changes_that_matter(snapshots: Snapshots, job: RecordedJob) -> dict[str, Change]:
    """The job's changes, less the repositories in which git only refreshed its own records."""
    net = net_changes(snapshots, job.steps)
    changed = {
        change.repository
        for path, change in net.items()
        if change.repository and repositories.matters(snapshots, path, change)
    }
    return {
        path: change for path, change in net.items() if not change.repository or change.repository in changed
    }


def make_plan(snapshots: Snapshots, job: RecordedJob, direction: Direction) -> UndoPlan | None:
    """None when the job changed nothing after all."""
    net, plan = changes_that_matter(snapshots, job), UndoPlan(direction, job)
    errors = [step.error for step in job.steps if step.error]
    lost = lost_in_gaps(snapshots, job) if direction == "undo" else {}
    if not net and not errors and not lost:
        return None
    if direction == "redo":
        left = job.undos[-1].left
        net = {
            path: replace(change, before=change.after, after=change.before, shared="")
            for path, change in net.items()
            if clean(change.repository or path) not in left
        }
    elif errors:
        plan.left["."] = Leaving(f"a step of the job was not stored, because {errors[0]}")
    by_repository: dict[str, dict[str, Change]] = defaultdict(dict)
    for path, change in net.items():
        by_repository[change.repository][path] = change
    files = by_repository.pop("", {})
    _plan_files(snapshots, plan, files)
    _find_unstored(plan, files)
    for name, changes in by_repository.items():
        _plan_repository(snapshots, plan, name, changes)
    _keep_folders_in_use(snapshots, plan)
    for path, entry in lost.items():
        if path not in files and not entries.is_on_disk(entry, str(snapshots.root / path)):
            plan.left[path] = Leaving(IN_A_GAP, entry, entry.is_folder)
    if direction == "undo":
        plan.doubts = _doubts(plan, files)
    return plan


def _plan_files(snapshots: Snapshots, plan: UndoPlan, changes: dict[str, Change]) -> None:
    spellings = Counter(map(folded, changes))

    def is_there(entry: TreeEntry, path: str) -> bool:
        if spellings[folded(path)] > 1 and not _exists_as_spelled(snapshots.root, path):
            return entry == ABSENT
        return entries.is_on_disk(entry, str(snapshots.root / path))

    for path, change in sorted(changes.items()):
        now, wanted, target = change.after, change.before, str(snapshots.root / path)
        outgrown = (wanted.kind, now.kind) == (FileKind.FOLDER, FileKind.UNSTORED_FOLDER)
        above = plan.actions.get(os.path.dirname(path))
        if above and above.now.kind != FileKind.FOLDER:  # its folder is yet to be made
            if wanted != ABSENT:
                plan.actions[path] = Restoration(ABSENT, wanted)
        elif is_behind_link(snapshots.root, path):
            if wanted != ABSENT:
                plan.left[path] = Leaving("a link now stands for its folder", wanted, wanted.is_folder)
        elif not outgrown and is_there(wanted, path):
            continue
        elif change.shared or not is_there(now, path):
            plan.left[path] = Leaving(change.shared or CHANGED_SINCE, wanted, os.path.isdir(target))
        else:
            plan.actions[path] = Restoration(now, wanted, in_place=change.only_edited)


def _exists_as_spelled(root: Path, path: str) -> bool:
    """On a Mac, `Readme` opens `README` too, so a job that renamed one to the other needs a closer look."""
    names = path.split("/")
    return all(
        name in entries.names_in(str(root.joinpath(*names[:depth]))) for depth, name in enumerate(names)
    )


def is_behind_link(root: Path, path: str) -> bool:
    parent = os.path.dirname(os.path.normpath(root / path))
    return os.path.realpath(parent) != parent


def _find_unstored(plan: UndoPlan, changes: dict[str, Change]) -> None:
    """What was not stored can only be moved back: from its new name, or from where undo put it."""
    removed = [action.now for action in plan.actions.values() if action.wanted == ABSENT]
    vanished = []
    for path, action in list(plan.actions.items()):
        if not action.wanted.is_unstored:
            continue
        if action.wanted in removed:
            removed.remove(action.wanted)
            continue
        places = [Aside(undo.kept_in).place(path) for undo in plan.job.undos if undo.kept_in]
        places = [place for place in places if entries.is_on_disk(action.wanted, str(place))]
        if places:
            plan.actions[path] = action._replace(source=places[0])
            continue
        del plan.actions[path]
        plan.left[path] = Leaving(_why_unstored(plan, action), is_folder=action.wanted.is_folder)
        if os.path.basename(path) not in DEPENDENCIES and action.now.kind != FileKind.UNSTORED_FOLDER:
            vanished.append(path)
    if vanished and plan.direction == "undo":
        _keep_possible_copies(plan, changes, min(vanished, key=lambda path: changes[path].first_step))


def _why_unstored(plan: UndoPlan, action: Restoration) -> str:
    if plan.direction == "redo":
        return "it is no longer where undo put it"
    what = "removed" if action.now == ABSENT else "changed"
    if action.wanted.is_folder:
        return f"the job {what} it, and a large ignored folder is not stored"
    return f"the job {what} it, and it was not stored, being over {MAX_FILE_BYTES >> 20} MB or unreadable"


def _keep_possible_copies(plan: UndoPlan, changes: dict[str, Change], lost: str) -> None:
    """What a command made from then on may be all that is left of it, compressed or moved."""
    sources = [action.wanted for action in plan.actions.values() if action.wanted.is_unstored]
    for path, action in list(plan.actions.items()):
        change = changes[path]
        is_made_since = change.last_step >= changes[lost].first_step and not change.only_edited
        holds_data = action.now.kind == FileKind.FILE or (
            action.now.is_unstored and action.now not in sources
        )
        if action.wanted == ABSENT and is_made_since and holds_data:
            del plan.actions[path]
            plan.left[path] = Leaving(f"it may be the only copy of {lost}", is_folder=action.now.is_folder)


def _plan_repository(snapshots: Snapshots, plan: UndoPlan, name: str, changes: dict[str, Change]) -> None:
    root, steps = snapshots.root, plan.job.steps
    behind_link = is_behind_link(root, name)
    to_do = {
        path: change
        for path, change in changes.items()
        if behind_link or not entries.is_on_disk(change.before, str(root / path))
    }
    if not any(repositories.matters(snapshots, path, change) for path, change in to_do.items()):
        return
    start = steps[min(change.first_step for change in changes.values())].before.git
    end = steps[max(change.last_step for change in changes.values())].after.git
    expected, wanted = (end, start) if plan.direction == "undo" else (start, end)
    snapshots.take()
    since = repository_changes(snapshots, expected, snapshots.take_repositories())
    # What is already as it should be is from an undo that was cut short.
    later = {
        path: change
        for path, change in since
        if change.repository == name and (path in to_do or path not in changes)
    }
    why = (
        "a link now stands for its folder"
        if behind_link
        else repositories.why_left(snapshots, changes, later)
    )
    if why:
        lost = any(repositories.loses_history(path, change) for path, change in changes.items())
        plan.left[name] = Leaving(
            why, snapshots.repositories(wanted).get(name, ABSENT) if lost else ABSENT, True
        )
    elif name in changes and changes[name].before == ABSENT:
        plan.actions[name] = Restoration(TreeEntry(FileKind.UNSTORED_FOLDER), ABSENT, name)
    else:
        for path, change in to_do.items():
            # Objects are only ever added back, so that no commit can be lost.
            if change.before != ABSENT or not repositories.is_object(path, change):
                plan.actions[path] = Restoration(change.after, change.before, name)


def _keep_folders_in_use(snapshots: Snapshots, plan: UndoPlan) -> None:
    """A folder goes only if all that it holds goes."""
    for path, action in sorted(plan.actions.items(), reverse=True):
        if action.now.kind != FileKind.FOLDER or action.wanted.kind == FileKind.FOLDER:
            continue
        names = [name for name in entries.names_in(str(snapshots.root / path)) if not entries.is_cache(name)]
        inner = [plan.actions.get(f"{path}/{name}") for name in names]
        if not all(other and other.wanted == ABSENT for other in inner):
            del plan.actions[path]
            if action.wanted != ABSENT:
                plan.left[path] = Leaving("it is now a folder with other files in it", action.wanted, True)


def _doubts(plan: UndoPlan, changes: dict[str, Change]) -> list[str]:
    doubts = []
    if any(step.after.moment == "recovered" for step in plan.job.steps):
        doubts.append("The job was killed during a step, so a file that is missing may not be its doing.")
    named = set(_NAME.findall(" ".join(plan.job.calls).replace("\\n", " ")))
    unnamed = [
        path
        for path, action in sorted(plan.actions.items())
        if path in changes
        and not changes[path].only_edited
        and action.now.kind not in (FileKind.ABSENT, FileKind.FOLDER)
        and os.path.basename(path) not in named
    ]
    if unnamed:
        others = f" and {len(unnamed) - 1} more" if len(unnamed) > 1 else ""
        doubts.append(f"No command names {unnamed[0]}{others}, which you may have saved while one ran.")
    if any(action.repository for action in plan.actions.values()):
        doubts.append("Git's branches and index go back to where they were before the job.")
    return doubts
