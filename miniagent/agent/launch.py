"""Putting an agent together, on a new trace or on one that goes on."""

import contextlib
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from miniagent.agent import background_news, cut_text
from miniagent.agent.asking import Asker
from miniagent.agent.connect import Backend
from miniagent.agent.frontend import Frontend
from miniagent.agent.inbox import Inbox
from miniagent.agent.loop import Agent
from miniagent.agent.observer import WorkspaceObserver
from miniagent.agent.own_words.rules import find_rules
from miniagent.agent.own_words.skills import describe_skills, find_skills, personal_places
from miniagent.agent.summariser import recording_summariser
from miniagent.agent.system_prompt import system_prompt
from miniagent.config import McpServer, Settings
from miniagent.errors import MiniagentError
from miniagent.finder import Index
from miniagent.history.archive import Archive, all_archives
from miniagent.history.events import Added, Event, Header, Notice, Setup
from miniagent.history.messages import Message
from miniagent.mcp.servers import Servers
from miniagent.paths import cache_folder, data_folder, private_folder, user_file
from miniagent.secrets import Secrets
from miniagent.session.session import Session
from miniagent.tokens.counter import RequestCounter, Ruler
from miniagent.tokens.estimate import Estimate
from miniagent.toolbox.access import Access
from miniagent.toolbox.grants import all_grants
from miniagent.toolbox.permissions import Mode, Permissions
from miniagent.toolbox.toolbox import Toolbox
from miniagent.toolbox.tools import Tools
from miniagent.trace import catalog
from miniagent.trace.store import Writer
from miniagent.workspace.confine import listening_ports
from miniagent.workspace.sandbox import Sandbox, confinement
from miniagent.workspace.undo import Changes
from miniagent.workspace.undo.diffs import step_diff

LEAST_ROOM = 150  # tokens for one call and its result, beyond the fixed prompt
UNCONFINED = (
    "Commands are NOT confined: they can write anywhere and use the network. "
    "`miniagent doctor` says how to fix that"
)
PORTS_UNKNOWN = (
    "This Mac does not list its open ports, so commands can reach no local server, "
    "not even one that they start, unless you allow them the network"
)


class Place(NamedTuple):
    """Where an agent works, and what it may do there."""

    workspace: Path
    network: bool = False
    mode: Mode = "ask"
    hidden: Sequence[Path] = ()  # besides miniagent's own data and settings
    archive: Path | None = None


@dataclass
class Parts:
    """What a conversation gives each agent that it opens."""

    settings: Settings
    place: Place
    frontend: Frontend
    secrets: Secrets
    permissions: Permissions
    tools: Tools
    index: Index
    personal: bool = False  # the user's own rules and skills apply, as they never do to a task
    inbox: Inbox = field(default_factory=Inbox)
    cancel: threading.Event = field(default_factory=threading.Event)

    @property
    def mcp(self) -> dict[str, McpServer]:
        """A task has no servers: it runs unasked, and must be the same for everyone."""
        return self.settings.mcp if self.personal and self.place.mode != "copy" else {}

    def opening(self, backend: Backend, task: str) -> list[Event]:
        return opening(
            backend, self.place.workspace, task, self.secrets, personal=self.personal, mcp=[*self.mcp]
        )


def opening(
    backend: Backend,
    workspace: Path,
    task: str,
    secrets: Secrets | None = None,
    *,
    personal: bool = False,
    mcp: Sequence[str] = (),
) -> list[Event]:
    """The system prompt and the task, once it is clear that they fit."""
    secrets, setup = secrets or Secrets(backend.key), backend.setup
    counter, budget = RequestCounter(backend.ruler(setup), setup.tools, setup.profile), setup.budget or 0
    files = find_rules(workspace, personal=personal)
    rules = secrets.mask("\n\n".join(f"{file.heading}\n{file.text}" for file in files))
    skills = describe_skills(find_skills(workspace, personal=personal), counter.text)
    own_words = "\n\n".join(filter(None, (skills, rules)))
    messages = [
        Message(
            role="system",
            content=secrets.mask(system_prompt(workspace, own_words, counter.text, budget, mcp)),
        ),
        Message(role="user", content=secrets.mask(task)),
    ]
    parts, rule_tokens = counter.parts(messages), counter.text(rules)
    names = " and ".join(file.name for file in files)
    fixed = sum(parts.values())
    if fixed + LEAST_ROOM > budget:
        sizes = (
            f"{fixed - parts['user'] - rule_tokens:,} for system and tools, {parts['user']:,} for the task"
        )
        if rules:
            sizes += f", {rule_tokens:,} for {names}"
        raise MiniagentError(
            f"the budget of {budget:,} tokens is too small: the fixed prompt takes {fixed:,} ({sizes}) "
            f"and one step needs {LEAST_ROOM} more"
        )
    events: list[Event] = [Added(message=message) for message in messages]
    if rule_tokens > budget // 8:
        verb = "takes" if len(files) == 1 else "take"
        events.append(
            Notice(text=f"{names} {verb} {rule_tokens:,} tokens, {rule_tokens / budget:.0%} of the budget")
        )
    return events


@contextlib.contextmanager
def start(
    backend: Backend, parts: Parts, path: Path, header: Header, events: Sequence[Event]
) -> Iterator[Agent]:
    """An agent on a new trace that begins with `events`: an `opening`, or part of another trace."""
    setup = _setup(backend, parts, Archive(parts.place.archive).folder)
    first = [header, setup, *events]
    with contextlib.closing(Writer.create(path, first)) as writer:
        if header.source in ("run", "chat"):
            catalog.register(path)
        for event in first:
            parts.frontend.event(event)
        session = _session(backend, parts, writer, first, setup)
        if session.setup != setup:
            session.record(setup)
        with _agent(backend, parts, session, first) as agent:
            yield agent


@contextlib.contextmanager
def reopen(backend: Backend, parts: Parts, path: Path) -> Iterator[Agent]:
    """An agent that goes on with a trace, under the backend's settings."""
    writer, trace = Writer.reopen(path)
    with contextlib.closing(writer):
        setup = _setup(backend, parts, parts.place.archive or _archive_of(trace.setup))
        session = _session(backend, parts, writer, trace.events, setup)
        session.record(setup)
        cut_text.open_archive(Archive(Path(setup.archive)), trace.events)
        with _agent(backend, parts, session, trace.events) as agent:
            agent.changes.recover()
            session.close_calls()
            if background_news.seem_to_run(session.context.history):
                parts.inbox.post(background_news.ALL_ENDED, "background")
            yield agent


def _archive_of(setup: Setup) -> Path:
    # The tools may read the archive, so a trace from elsewhere must not choose it.
    folder = Path(setup.archive)
    return folder if folder.parent == all_archives() and folder.name.isalnum() else Archive().folder


def _setup(backend: Backend, parts: Parts, archive: Path) -> Setup:
    here = {"archive": str(archive), "confinement": confinement(), "without": parts.settings.without}
    return backend.setup.model_copy(update=here)


def _session(
    backend: Backend, parts: Parts, writer: Writer, events: Sequence[Event], setup: Setup
) -> Session:
    def rulers(wanted: Setup) -> Ruler:
        try:
            return backend.ruler(wanted)
        except MiniagentError:
            if wanted.ruler == setup.ruler:
                raise
            return Estimate()  # an earlier model's tokenizer, which nothing is counted with any more

    session = Session(writer, rulers, parts.frontend.event)
    session.load(events)
    return session


@contextlib.contextmanager
def _agent(backend: Backend, parts: Parts, session: Session, events: Sequence[Event]) -> Iterator[Agent]:
    notices = [*backend.notices, *session.policy.warnings(session.resources)]
    if not confinement():
        notices.append(UNCONFINED)
    if confinement() == "sandbox-exec" and not parts.place.network and listening_ports() is None:
        notices.append(PORTS_UNKNOWN)
    session.record(*(Notice(text=text) for text in notices))
    archive = Archive(Path(session.setup.archive))
    sandbox = _sandbox(parts, archive)
    if parts.personal:
        sandbox.lend(personal_places(sandbox.root))
    trace = [session.writer.path] if session.writer else []
    changes = Changes(sandbox.root, session.record, events, apart=trace)
    servers = Servers(parts.mcp, sandbox.root)
    with contextlib.closing(changes), contextlib.closing(sandbox), contextlib.closing(servers):
        session.listeners.append(changes.apply)
        session.summarise = recording_summariser(session, backend.model, parts.cancel)
        access = Access(
            sandbox,
            archive,
            parts.permissions,
            changes.track,
            parts.secrets,
            parts.frontend,
            parts.cancel,
            last_diff=lambda: step_diff(changes.snapshots, changes.jobs.last),
            mcp=servers,
        )
        access.background.on_end = lambda job: parts.inbox.post(
            background_news.end_of(job, parts.secrets.mask), "background"
        )
        changes.background = lambda: [job.command.pid for job in access.background.running]
        session.observer = WorkspaceObserver(access, changes, session, events)
        asker = Asker(
            session, backend.model, parts.frontend.text, parts.cancel, parts.secrets.mask, parts.tools
        )
        asker.on_progress = parts.frontend.progress
        agent = Agent(session, asker, Toolbox(access, parts.tools), changes, events, parts.index)
        agent.inbox = parts.inbox
        agent.skills = lambda: find_skills(sandbox.root, personal=parts.personal)
        try:
            yield agent
        finally:
            access.background.on_end = lambda job: None
            cut_text.close_archive(archive)


def _sandbox(parts: Parts, archive: Archive) -> Sandbox:
    place, settings = parts.place, parts.settings
    private_folder(archive.folder)  # now, since a background job's sandbox cannot be given it later
    writable = [Path(name).expanduser() for name in settings.writable]
    for folder in writable:
        if not folder.exists():
            parts.frontend.say(f"{folder} is set as writable, and does not exist")
    # Only what exists can be hidden, and a command that made these could allow itself anything.
    for folder in (all_grants(), user_file().parent):
        with contextlib.suppress(OSError):
            private_folder(folder)
    config = user_file().resolve()  # it may be a link into the project, as among dotfiles
    is_exposed = config.is_relative_to(place.workspace.resolve()) and (
        not config.is_relative_to(user_file().parent.resolve()) or config.parent == place.workspace.resolve()
    )
    return Sandbox(
        place.workspace,
        network=place.network,
        hidden=[data_folder(), all_grants(), user_file().parent, cache_folder(), *place.hidden],
        readable=[archive.folder, *([config] if is_exposed else [])],
        writable=writable,
        pass_env=settings.pass_env,
        keep_cache=not place.hidden,  # a task's copy is used once
        with_mcp=bool(parts.mcp),
    )
