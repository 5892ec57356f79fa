"""Putting an agent together, on a new trace or on one that goes on."""

import contextlib
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from miniagent.agent.asking import Asker
from miniagent.agent.connect import Backend
from miniagent.agent.frontend import Frontend, Silent
from miniagent.agent.loop import Agent
from miniagent.agent.rules import RULES_FILE, project_rules
from miniagent.agent.summariser import recording_summariser
from miniagent.agent.system_prompt import system_prompt
from miniagent.errors import MiniagentError
from miniagent.history.archive import Archive
from miniagent.history.events import Added, Event, Header, Notice, Setup
from miniagent.history.messages import Message
from miniagent.paths import data_folder, private_folder, user_file
from miniagent.session.session import Session
from miniagent.text.secrets import Secrets
from miniagent.tokens.counter import RequestCounter, Ruler
from miniagent.tokens.estimate import Estimate
from miniagent.toolbox.access import Access
from miniagent.toolbox.permissions import Mode, Permissions
from miniagent.toolbox.toolbox import Toolbox
from miniagent.trace import catalog
from miniagent.trace.store import Writer
from miniagent.workspace.sandbox import Sandbox, confinement
from miniagent.workspace.undo import Changes

LEAST_ROOM = 150  # tokens for one call and its result, beyond the fixed prompt
UNCONFINED = (
    "Commands are NOT confined: they can write anywhere and use the network. "
    "`miniagent doctor` says how to fix that"
)


class Place(NamedTuple):
    """Where an agent works, and what it may do there."""

    workspace: Path
    network: bool = False
    mode: Mode | None = "ask"
    hidden: Sequence[Path] = ()  # besides miniagent's own data and settings
    archive: Path | None = None
    secrets: Secrets | None = None


def opening(backend: Backend, workspace: Path, task: str, secrets: Secrets | None = None) -> list[Event]:
    """The system prompt and the task, once it is clear that they fit."""
    secrets = secrets or Secrets(backend.key)
    rules, setup = secrets.mask(project_rules(workspace)), backend.setup
    counter, budget = RequestCounter(backend.ruler(setup), setup.tools, setup.profile), setup.budget or 0
    headed = f"The project's rules, from {RULES_FILE}:\n{rules}" if rules else ""
    messages = [
        Message(role="system", content=system_prompt(workspace, headed, counter.text, budget)),
        Message(role="user", content=secrets.mask(task)),
    ]
    parts, ruled = counter.parts(messages), counter.text(rules)
    if (fixed := sum(parts.values())) + LEAST_ROOM > budget:
        sizes = f"{fixed - parts['user'] - ruled:,} for system and tools, {parts['user']:,} for the task"
        raise MiniagentError(
            f"the budget of {budget:,} tokens is too small: the fixed prompt takes {fixed:,} ({sizes}"
            f"{f', {ruled:,} for {RULES_FILE}' if rules else ''}) and one step needs {LEAST_ROOM} more"
        )
    events: list[Event] = [Added(message=message) for message in messages]
    if ruled > budget // 8:
        events.append(Notice(text=f"{RULES_FILE} takes {ruled:,} tokens, {ruled / budget:.0%} of the budget"))
    return events


@contextlib.contextmanager
def start(
    backend: Backend,
    place: Place,
    path: Path,
    header: Header,
    events: Sequence[Event],
    frontend: Frontend | None = None,
    cancel: threading.Event | None = None,
) -> Iterator[Agent]:
    """An agent on a new trace that begins with `events`: an `opening`, or part of another trace."""
    setup = _setup(backend, Archive(place.archive).folder)
    frontend, cancel = frontend or Silent(), cancel or threading.Event()
    first = [header, setup, *events]
    with contextlib.closing(Writer.create(path, first)) as writer:
        if header.source in ("run", "chat"):
            catalog.register(path)
        for event in first:
            frontend.event(event)
        with _agent(backend, place, writer, first, setup, frontend, cancel) as agent:
            yield agent


@contextlib.contextmanager
def reopen(
    backend: Backend, place: Place, path: Path, frontend: Frontend, cancel: threading.Event
) -> Iterator[Agent]:
    """An agent that goes on with a trace, under the backend's settings."""
    writer, trace = Writer.reopen(path)
    setup = _setup(backend, place.archive or _archive_of(trace.setup))
    with (
        contextlib.closing(writer),
        _agent(backend, place, writer, trace.events, setup, frontend, cancel, again=True) as agent,
    ):
        agent.changes.recover()
        agent.session.close_calls()
        yield agent


def _archive_of(setup: Setup) -> Path:
    # The tools may read the archive, so a trace from elsewhere must not choose it.
    folder = Path(setup.archive)
    return folder if folder.parent == Archive().folder.parent and folder.name.isalnum() else Archive().folder


def _setup(backend: Backend, archive: Path) -> Setup:
    return backend.setup.model_copy(update={"archive": str(archive), "confinement": confinement()})


@contextlib.contextmanager
def _agent(
    backend: Backend,
    place: Place,
    writer: Writer,
    events: Sequence[Event],
    setup: Setup,
    frontend: Frontend,
    cancel: threading.Event,
    *,
    again: bool = False,
) -> Iterator[Agent]:
    def rulers(wanted: Setup) -> Ruler:
        try:
            return backend.ruler(wanted)
        except MiniagentError:
            if wanted.ruler == setup.ruler:
                raise
            return Estimate()  # an earlier model's tokenizer, which nothing is counted with any more

    session = Session(writer, rulers, frontend.event)
    session.load(events)
    if again or session.setup != setup:
        session.record(setup)
    notices = [
        *backend.notices,
        *session.policy.warnings(session.resources),
        *([] if confinement() else [UNCONFINED]),
    ]
    session.record(*(Notice(text=text) for text in notices))
    archive = Archive(Path(setup.archive))
    private_folder(data_folder())
    hidden = [data_folder(), user_file().parent, *place.hidden]
    sandbox = Sandbox(place.workspace, network=place.network, hidden=hidden, readable=[archive.folder])
    changes = Changes(sandbox.root, session.record, events)
    with contextlib.closing(changes), contextlib.closing(sandbox):
        session.listeners.append(changes.apply)
        session.summarise = recording_summariser(session, backend.model, cancel)
        toolbox = Toolbox(
            Access(
                sandbox,
                archive,
                Permissions(place.mode or "copy"),
                changes.track,
                place.secrets or Secrets(backend.key),
                frontend,
                cancel,
            )
        )
        yield Agent(session, Asker(session, backend.model, frontend.text, cancel), toolbox, changes)
