"""A conversation with the agent, as every frontend holds it."""

import contextlib
import os
import shutil
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from miniagent.agent import launch
from miniagent.agent.check import Check, command_check
from miniagent.agent.connect import connect
from miniagent.agent.frontend import Frontend
from miniagent.agent.launch import Place
from miniagent.agent.loop import MAX_TURNS, Agent
from miniagent.agent.rules import project_rules
from miniagent.config import Settings
from miniagent.errors import MiniagentError
from miniagent.finder import Index
from miniagent.history.events import Compaction, End, Event, Header
from miniagent.history.messages import Message
from miniagent.secrets import ToUser, WorkspaceSecrets
from miniagent.text.shorten import clip, uncoloured
from miniagent.toolbox.bash import MAX_TIMEOUT
from miniagent.toolbox.permissions import Mode, Permissions
from miniagent.toolbox.standard import STANDARD_TOOLS
from miniagent.toolbox.tools import Tools
from miniagent.trace.catalog import own_traces, trace_name
from miniagent.trace.store import new_header
from miniagent.workspace import process
from miniagent.workspace.background import BackgroundJob
from miniagent.workspace.reports import Direction, Report
from miniagent.workspace.sandbox import confinement

SHELL_CHARACTERS = 2000  # of what the user's own command printed, for the model
CANNOT_CONFINE = (
    "commands cannot be confined on this machine, and a task runs them unasked. "
    "`miniagent doctor` says how to fix that, and --yes runs them unconfined"
)


@contextlib.contextmanager
def open_agent(
    settings: Settings,
    place: Place,
    frontend: Frontend,
    *,
    resume: Path | None = None,
    path: Path | None = None,
    header: Header | None = None,
    reference: Sequence[Message] | None = None,
    tools: Tools = STANDARD_TOOLS,
) -> Iterator["Conversation"]:
    """Reach the model, and go on with the trace `resume` or start a conversation.

    A new trace is made by the first `send`, at `path` or in the data folder.
    `reference` is what the scripted model plays.
    """
    if place.mode == "copy" and not confinement():
        raise MiniagentError(CANNOT_CONFINE)
    with contextlib.closing(Conversation(settings, place, frontend, path, header, tools)) as conversation:
        conversation.connect(settings, reference)
        if resume:
            conversation.resume(resume)
        yield conversation


class Conversation:
    """`steer`, `undelivered`, `cancel` and `jobs` are for any thread, and the rest for one at a time."""

    def __init__(
        self,
        settings: Settings,
        place: Place,
        frontend: Frontend,
        path: Path | None,
        header: Header | None,
        tools: Tools,
    ) -> None:
        self.settings, self.place, self.frontend = settings, place, frontend
        self.secrets = WorkspaceSecrets(place.workspace, settings.api_key, reveal=settings.reveal)
        self.path = path or own_traces() / trace_name(place.workspace.name)
        self.header = header or new_header("chat", workspace=str(place.workspace))
        self.agent: Agent | None = None  # until the first message
        self._parts = launch.Parts(
            settings,
            place,
            frontend,
            self.secrets,
            Permissions(place.mode),
            tools,
            Index(place.workspace, place.hidden),
        )
        self._connection, self._trace = contextlib.ExitStack(), contextlib.ExitStack()
        self._draining = threading.Lock()
        self._rules_said: list[str] = []
        if self.header.source == "chat" and "finder" not in settings.without:  # while the user types
            self._parts.index.start()

    @property
    def mode(self) -> Mode:
        return self._parts.permissions.mode

    @mode.setter
    def mode(self, mode: Mode) -> None:
        self._parts.permissions.mode = mode

    @property
    def jobs(self) -> list[BackgroundJob]:
        """The background jobs, running or ended."""
        agent = self.agent
        return agent.toolbox.access.background.jobs if agent else []

    def connect(self, settings: Settings, reference: Sequence[Message] | None = None) -> None:
        connection = connect(settings, reference, self.frontend.say, self._parts.tools)
        self.backend = self._connection.enter_context(connection)
        self.settings = settings

    def resume(self, path: Path) -> None:
        self.agent = self._trace.enter_context(launch.reopen(self.backend, self._parts, path))
        self.path = path

    def opening(self, text: str) -> list[Event]:
        """A trace's first events. It fails when they do not fit, and says which rules they hold."""
        events = launch.opening(self.backend, self.place.workspace, text, self.secrets)
        names = list(project_rules(self.place.workspace))
        if names and names != self._rules_said:
            self.frontend.say(f"Rules from {', '.join(names)}")
        self._rules_said = names
        return events

    def begin(self, events: Sequence[Event]) -> Agent:
        """Start the trace with these events: an `opening`, or part of another trace."""
        self.agent = self._trace.enter_context(
            launch.start(self.backend, self._parts, self.path, self.header, events)
        )
        return self.agent

    def send(self, text: str, check: Check | str | None = None) -> End:
        """Do one job, and return when it has ended. A check that is a text is the user's own command."""
        self.secrets.search_again()
        if self.agent:
            self._deliver_news(self.agent)
            self.agent.session.tell(self.secrets.mask(text))
        else:
            self.begin(self.opening(text))
        return self.go_on(check)

    def go_on(self, check: Check | str | None = None) -> End:
        """Work on what was last asked, as after a `resume`."""
        assert self.agent
        if isinstance(check, str):
            check = command_check(
                check,
                self.agent.toolbox.access,
                self.settings.check_retries,
                allow_test_changes=self.settings.allow_test_changes,
            )
        check = check and replace(check, attempts=self.settings.attempts)
        return self.agent.run(self.backend.max_turns or MAX_TURNS, check)

    def steer(self, text: str) -> None:
        """The user's words reach the model before its next request."""
        self._parts.inbox.post(self.secrets.mask(text), "steer")

    def undelivered(self) -> list[str]:
        """Take back what was steered and has not reached the model."""
        with self._draining:
            letters = self._parts.inbox.drain()
            for letter in letters:
                if letter.origin != "steer":
                    self._parts.inbox.post(letter.text, letter.origin)
        return [letter.text for letter in letters if letter.origin == "steer"]

    def cancel(self) -> None:
        """Stop the running request or command. The job ends as `interrupted`."""
        self._parts.cancel.set()

    def forget_cancel(self) -> None:
        """Drop a `cancel` that came too late for its job, or the next one would obey it."""
        self._parts.cancel.clear()

    def compact(self, instruction: str = "") -> Sequence[Compaction]:
        if self.agent is None:
            return ()
        return self.agent.session.compact(force=True, instruction=self.secrets.mask(instruction))

    def diff(self) -> str:
        """What the agent has changed and nobody has undone."""
        return self.agent.changes.diff() if self.agent else ""

    def undo(self) -> Report | None:
        """Take back the last job's changes, and tell the model. None: there is nothing to undo."""
        return self._reverse("undo")

    def redo(self) -> Report | None:
        return self._reverse("redo")

    def stop_jobs(self) -> list[BackgroundJob]:
        return self.agent.toolbox.access.background.stop_all() if self.agent else []

    def shell(self, command: str, show: Callable[[str], None], *, share: bool = True) -> process.Finished:
        """Run the user's own command, unconfined. With `share` the model sees it before the next message."""
        real = self.secrets.unmask(command, ToUser())  # the prompt's history holds masks
        argv = [shutil.which("bash") or "/bin/bash", "-c", os.fsdecode(real.encode())]
        variables = process.environment(passed=os.environ)
        finished = process.run(argv, self.place.workspace, variables, MAX_TIMEOUT, self._parts.cancel, show)
        self.secrets.search_again()
        self.secrets.notice_command(command)
        if share:
            output = self.secrets.mask(uncoloured(finished.output)).strip()
            if len(output) > SHELL_CHARACTERS:
                output = clip(output, SHELL_CHARACTERS, "the user's terminal")
            ran = f"[miniagent] The user ran `{self.secrets.mask(command)}` (exit code {finished.code})"
            self._parts.inbox.post(f"{ran}:\n{output}" if output else ran, "shell")
        return finished

    def new(self) -> None:
        """Leave this trace. The next `send` starts another with the same model, and asks afresh."""
        self._trace.close()
        self._parts.inbox.drain()
        self._parts = replace(self._parts, permissions=Permissions(self.mode))
        self.agent, self._rules_said = None, []
        self.path = own_traces() / trace_name(self.place.workspace.name)
        self.header = new_header("chat", workspace=str(self.place.workspace))

    def switch_model(self, name: str) -> None:
        """Go on with another model. When that cannot be had, the conversation keeps its own."""
        earlier, begun = self.settings, self.agent is not None
        self.close()  # first, since two models of miniagent's own may not fit in memory
        self.agent = None
        try:
            self.connect(earlier.model_copy(update={"model": name, "tokenizer": None}))
        except MiniagentError:
            self.connect(earlier)
            raise
        finally:
            if begun:
                self.resume(self.path)

    def close(self) -> None:
        with self._connection:
            self._trace.close()

    def _deliver_news(self, agent: Agent) -> None:
        """What happened between jobs goes first, so that the model reads the request last."""
        with self._draining:
            letters = self._parts.inbox.drain()
        for letter in letters:
            agent.session.tell(letter.text, origin=letter.origin)

    def _reverse(self, direction: Direction) -> Report | None:
        if self.agent is None:
            return None
        self.stop_jobs()  # one could write while files are being put back
        report = self.agent.changes.carry_out(direction)
        if report and report.for_model():
            self.agent.session.tell(report.for_model(), origin="undo", paths=report.paths)
        return report
