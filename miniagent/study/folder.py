"""A study's folder. A cell is done when its trace is there, so no other record can disagree."""

import contextlib
import hashlib
import json
import secrets
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import ValidationError

from miniagent.agent import loop
from miniagent.compaction.registry import make_policy
from miniagent.errors import MiniagentError, explain
from miniagent.history.fold import fold
from miniagent.history.messages import Frozen, Json
from miniagent.paths import private_folder
from miniagent.study import cell_folder
from miniagent.study.arms import Arm
from miniagent.study.cell import Cell, Delivery, Parcel
from miniagent.study.outcome import RunOutcome, outcome_of
from miniagent.task.prepare import prepare
from miniagent.task.spec import Task
from miniagent.trace.store import read_trace
from miniagent.wire.chat import digest
from miniagent.workspace.files import write_atomically

FORMAT = 2
RULES = "the list of the coach's rules"


class Manifest(Frozen):
    format: int
    id: str
    fixed: Json  # what its cells were made with, by name. More may be added, and none changed
    revisions: dict[str, int] = {"the agent": 1}  # of the code that made its cells. Format 1 has none


class StudyFolder:
    def __init__(self, path: Path, study_id: str, outdated: str = "") -> None:
        """`outdated` names what has changed in miniagent since its cells were made."""
        self.path, self.id, self.outdated = path, study_id, outdated
        self._known: dict[str, RunOutcome] = {}

    def outcome(self, cell: Cell) -> RunOutcome | None:
        """An error counts only in the sitting that met it: the next one runs that cell again."""
        trace = f"cells/{cell.name}.jsonl"
        if cell.name not in self._known and (self.path / trace).exists():
            events = read_trace(self.path / trace).events
            self._known[cell.name] = outcome_of(trace, events, continues=bool(cell.after))
        return self._known.get(cell.name)

    def outcomes(self, cells: Sequence[Cell]) -> dict[str, RunOutcome]:
        """Of the cells that have one, by name."""
        found = {cell.name: self.outcome(cell) for cell in cells}
        return {name: outcome for name, outcome in found.items() if outcome}

    def check_open(self) -> None:
        """Cells made by different code must never be counted together."""
        if self.outdated:
            raise MiniagentError(
                f"{self.outdated} has changed since the study in {self.path} began, so no cell can be added "
                "to it. Its traces still open. Give --out a new folder to run the study again"
            )

    def store(self, cell: Cell, delivery: Delivery) -> RunOutcome:
        draft = self.path / ".arriving"
        write_atomically(draft, delivery.trace, 0o600)
        outcome = outcome_of("", read_trace(draft).events, continues=bool(cell.after))
        trace = f"cells/{cell.name}.jsonl"
        if outcome.error:
            trace = f"errors/{cell.name}-{secrets.token_hex(3)}.jsonl"
        elif cell.leads:
            write_atomically(self.path / f"cells/{cell.name}.tar.gz", delivery.snapshot, 0o600)
        elif delivery.patch is not None:
            write_atomically(self.path / f"cells/{cell.name}.patch", delivery.patch.encode(), 0o600)
        private_folder((self.path / trace).parent)
        draft.replace(self.path / trace)
        self._known[cell.name] = replace(outcome, trace=trace)
        return self._known[cell.name]

    def patch(self, cell: Cell) -> str | None:
        path = self.path / f"cells/{cell.name}.patch"
        return path.read_bytes().decode() if path.exists() else None

    def parcel(self, cell: Cell, settings: Json, model: str, hidden: Sequence[Path]) -> Parcel:
        files = [cell_folder.pack(**{cell_folder.TASK: cell.task.folder})]
        parcel = Parcel(cell, settings, model, (), hidden=(self.path.resolve(), cell.task.folder, *hidden))
        if cell.after:
            lead = read_trace(self.path / f"cells/{cell.after}.jsonl")
            history = tuple(fold(lead.events).history)
            parcel = replace(parcel, history=history, scripted_history=lead.setup.scripted)
            files.append((self.path / f"cells/{cell.after}.tar.gz").read_bytes())
        elif cell.task.git:  # fetched here, since a worker may not reach the repository
            with tempfile.TemporaryDirectory() as checkout:
                prepare(replace(cell.task, setup=""), Path(checkout))
                files.append(cell_folder.pack(**{cell_folder.WORK: Path(checkout)}))
        # A local repository holds the fix in its later commits.
        origin = (cell.task.folder / Path(cell.task.git).expanduser(),) if cell.task.git else ()
        return replace(parcel, files=tuple(files), hidden=(*parcel.hidden, *origin))


def identities(tasks: Sequence[Task], arms: Sequence[Arm]) -> Json:
    names = [task.name.lower() for task in tasks]
    if twice := [name for name in names if names.count(name) > 1]:
        raise MiniagentError(f"two tasks are named {twice[0]}: rename one")
    found = {f"the task {task.name}": _contents(task.folder) for task in tasks}
    return found | {f"the arm {arm.label}": _identity(arm) for arm in arms}


def _identity(arm: Arm) -> str:
    """Settings at their default are left out, so that a new setting does not make it another arm."""
    defaults = make_policy(arm.strategy).tuning
    given = {key: value for key, value in arm.tuning.items() if value != defaults.get(key)}
    return digest([arm.kind, arm.budget, given, arm.model])[:12]


def revisions_of(arms: Sequence[Arm]) -> dict[str, int]:
    strategies = {f"the strategy {arm.strategy}": make_policy(arm.strategy).revision for arm in arms}
    return {"the agent": loop.REVISION} | strategies


def _contents(folder: Path) -> str:
    files = {
        str(path.relative_to(folder)): hashlib.sha256(path.read_bytes()).hexdigest()
        for path in folder.rglob("*")
        if path.is_file() and not {"__pycache__", ".DS_Store"} & set(path.parts)
    }
    return digest(files)[:12]


@contextlib.contextmanager
def open_folder(path: Path, fixed: Json, revisions: dict[str, int]) -> Iterator[StudyFolder]:
    """A new study, or the one already there if its cells were made the same way."""
    file = path / "study.json"
    if path.exists() and not file.exists() and any(item.name[0] != "." for item in path.iterdir()):
        raise MiniagentError(f"{path} holds other files: give --out a new folder")
    try:
        lock = FileLock(private_folder(path) / ".lock").acquire(timeout=0)
    except Timeout:
        raise MiniagentError(f"the study in {path} is being run by another miniagent") from None
    with lock:
        manifest = Manifest(format=FORMAT, id=secrets.token_hex(8), fixed={}, revisions={})
        if file.exists():
            manifest = _read(file)
        outdated = _first_difference(manifest.revisions, revisions)
        if outdated:  # it is only read, and another release has its own arms, bundled tasks and rules
            fixed = {
                name: fixed[name] for name in fixed if not name.startswith(("the arm ", "the task ", RULES))
            }
        if changed := _first_difference(manifest.fixed, fixed):
            raise MiniagentError(
                f"{changed} is not what the study in {path} began with: put it back, or give another --out"
            )
        if not outdated:
            grown = {"fixed": manifest.fixed | fixed, "revisions": manifest.revisions | revisions}
            write_atomically(file, json.dumps(dict(manifest) | grown, indent=2).encode(), 0o600)
        yield StudyFolder(path, manifest.id, outdated)


def _first_difference(stored: Json, now: Json) -> str:
    return next((name for name in now if stored.get(name, now[name]) != now[name]), "")


def _read(file: Path) -> Manifest:
    try:
        manifest = Manifest.model_validate_json(file.read_text("utf-8-sig", errors="replace"))
    except ValidationError as error:
        raise MiniagentError(f"cannot read {file}: {explain(error)}") from None
    if not 1 <= manifest.format <= FORMAT:
        raise MiniagentError(f"{file} has format {manifest.format}, which is unknown here: upgrade miniagent")
    return manifest
