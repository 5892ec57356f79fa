"""One cell: one run of the agent, given all that it needs by value, so that any machine can run it."""

import contextlib
import os
import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from miniagent import __version__
from miniagent.agent import launch
from miniagent.agent.check import Check, task_check
from miniagent.agent.connect import SCRIPTED, Backend, connect
from miniagent.agent.conversation import open_agent
from miniagent.agent.fault import how_to_edit
from miniagent.agent.frontend import Silent
from miniagent.agent.loop import Agent
from miniagent.agent.summariser import recording_summariser
from miniagent.config import Settings, load_settings
from miniagent.errors import MiniagentError
from miniagent.history.events import Added, End, Event, Header, Notice, Summary
from miniagent.history.messages import Json, Message
from miniagent.study import cell_folder
from miniagent.study.arms import SUMMARY_ONLY, Arm
from miniagent.study.predictions import patch_of
from miniagent.task.prepare import prepare, remove
from miniagent.task.spec import Task
from miniagent.toolbox.permissions import Mode
from miniagent.trace.store import new_header, read_trace, write_trace

FINISH = "[miniagent] Check your work, and finish the task."


@dataclass(frozen=True)
class Cell:
    name: str  # TASK/WHAT
    task: Task
    room: Path
    arm: Arm
    seed: int
    steps: int
    after: str = ""  # the phase A cell that this one continues
    leads: bool = False  # it is a phase A, so its workspace is kept
    scripted: bool = False
    then: str = ""  # what the model is told once the history is restored
    predicts: bool = False  # its changes are kept as a patch


@dataclass(frozen=True)
class Parcel:
    cell: Cell
    settings: Json  # with no key: each machine has its own
    model: str  # as traces should name it
    files: tuple[bytes, ...]  # to unpack in the room
    history: tuple[Message, ...] = ()
    scripted_history: bool = False
    hidden: tuple[Path, ...] = ()
    yes: bool = False  # commands may run even where they cannot be confined
    own_key: str | None = field(default=None, repr=False)  # of the server that miniagent started
    version: str = __version__


class Delivery(NamedTuple):
    trace: bytes
    snapshot: bytes = b""
    patch: str | None = None
    worker: str = ""  # its address, on a cluster


def run_cell(parcel: Parcel) -> Delivery:
    """Whatever goes wrong, the trace says so."""
    cell, snapshot = parcel.cell, b""
    try:
        if parcel.version != __version__:
            raise MiniagentError(f"this worker has miniagent {__version__}, and the study {parcel.version}")
        with cell_folder.occupied(cell.room):
            path, patch = _run(parcel)
            if cell.leads:
                snapshot = cell_folder.pack(
                    **{name: cell.room / name for name in (cell_folder.WORK, cell_folder.CUT)}
                )
            return Delivery(path.read_bytes(), snapshot, patch)
    except (MiniagentError, OSError) as error:
        return failed(cell, str(error))


def failed(cell: Cell, reason: str) -> Delivery:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trace")
        write_trace(path, [_header(cell), End(status="error", reason=reason)])
        return Delivery(path.read_bytes())


def _header(cell: Cell) -> Header:
    notes = {"cell": cell.name, "arm": cell.arm.label, "after": cell.after}
    return new_header("bench", task=cell.task.name, workspace=str(cell.room / cell_folder.WORK), notes=notes)


def _run(parcel: Parcel) -> tuple[Path, str | None]:
    """The trace, and the patch of a cell that predicts."""
    cell, history = parcel.cell, parcel.history
    room, work, path = cell.room, cell.room / cell_folder.WORK, cell.room / "trace.jsonl"
    for files in parcel.files:
        cell_folder.unpack(files, room)
    task = replace(cell.task, folder=room / cell_folder.TASK, git="")  # the commit came with the files
    if not cell.after:
        prepare(task, work)
    settings, played = _settings(parcel), sum(m.role == "assistant" and not m.synthetic for m in history)
    hidden = [room.parent, *parcel.hidden]
    with contextlib.ExitStack() as stack:
        mode: Mode = "yes" if parcel.yes else "copy"
        place = launch.Place(work, settings.network, mode, hidden, room / cell_folder.CUT)
        reference = task.reference[played:] if task.reference else None
        conversation = stack.enter_context(
            open_agent(settings, place, Silent(), path=path, header=_header(cell), reference=reference)
        )
        backend = conversation.backend
        if parcel.model and not backend.setup.scripted:
            names = {"model": parcel.model, "served_as": backend.setup.model}
            backend.setup = backend.setup.model_copy(update=names)
        events = launch.opening(backend, work, "" if history else task.prompt)  # refuses too small a budget
        agent = conversation.begin(_earlier(parcel) or events)
        stack.callback(remove, agent.changes.snapshots.folder)
        if cell.arm.model or cell.arm.url:
            writer = stack.enter_context(_summariser(cell.arm, settings))
            agent.session.summarise = recording_summariser(
                agent.session, writer.model, agent.cancel, writer.setup
            )
        check = task_check(task, work, settings.check_retries, hidden) if task.check else None
        if check and not cell.leads:  # phase A must end where its steps do
            check = replace(check, attempts=settings.attempts)
        if cause := _work(agent, cell, check) or _not_its_fault(cell, read_trace(path).events):
            agent.session.record(End(status="error", reason=cause))
        changes = agent.work.files() if cell.predicts else None
        return path, None if changes is None else patch_of(agent.changes.snapshots, changes)


def _settings(parcel: Parcel) -> Settings:
    cell = parcel.cell
    values: Json = parcel.settings | cell.arm.settings(parcel.history) | {"seed": cell.seed}
    if cell.scripted:
        return Settings.model_validate(values | {"model": SCRIPTED})
    key = parcel.own_key or load_settings({"base_url": values["base_url"]}).api_key
    return Settings(**values, api_key=key)


def _summariser(arm: Arm, settings: Settings) -> contextlib.AbstractContextManager[Backend]:
    other: Json = {"model": arm.model, "tokenizer": None, "strategy": "none", "tuning": {}}
    if arm.url and arm.url != settings.base_url:
        other |= {"base_url": arm.url, "api_key": os.environ.get("MINIAGENT_SUMMARY_API_KEY")}
    return connect(Settings(**dict(settings) | other))


def _earlier(parcel: Parcel) -> list[Event]:
    """The history, without its requests: the trace's turns and tokens are then this cell's alone."""
    events: list[Event] = [Added(message=message) for message in parcel.history]
    if events:
        label = ", whose replies were scripted" if parcel.scripted_history else ""
        events.append(Notice(text=f"The messages so far come from {parcel.cell.after}{label}"))
    return events


def _work(agent: Agent, cell: Cell, check: Check | None) -> str:
    session = agent.session
    if session.context.history[-1].role == "assistant":  # phase A ended with an answer
        session.tell(FINISH, origin="nudge")
    if cell.arm.kind in SUMMARY_ONLY:
        try:
            session.compact(force=True)
        except MiniagentError as error:
            return str(error)
    if cell.then:
        session.tell(f"[miniagent] {cell.then}{how_to_edit(session.setup)}", origin="nudge")
    agent.run(cell.steps, check)
    return ""


def _not_its_fault(cell: Cell, events: list[Event]) -> str:
    """Why a run that came to an end still says nothing of its arm."""
    for event in events:
        if isinstance(event, Summary) and event.error:
            return f"The request for a summary failed: {event.error}"
        if isinstance(event, End) and event.status == "interrupted":
            return "It was interrupted"
        if isinstance(event, End) and event.outgrown and cell.arm.budget is None:
            return "The uncompacted history does not fit the server's window: enlarge it, or take fewer steps"
    return ""
