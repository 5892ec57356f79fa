"""A conversation with the agent, as every frontend holds it."""

import contextlib
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

from miniagent.agent import launch
from miniagent.agent.check import Check, command_check
from miniagent.agent.connect import connect
from miniagent.agent.frontend import Frontend
from miniagent.agent.inbox import Inbox
from miniagent.agent.launch import Place
from miniagent.agent.loop import MAX_TURNS, Agent
from miniagent.config import Settings
from miniagent.history.events import Compaction, End, Event, Header
from miniagent.history.messages import Message
from miniagent.trace.catalog import own_traces, trace_name
from miniagent.trace.store import new_header
from miniagent.workspace.key_files import WorkspaceSecrets
from miniagent.workspace.reports import Direction, Report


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
) -> Iterator["Conversation"]:
    """Reach the model, and go on with the trace `resume` or start a conversation.

    A new trace is made by the first `send`, at `path` or in the data folder.
    `reference` is what the scripted model plays.
    """
    with contextlib.closing(Conversation(settings, place, frontend, path, header)) as conversation:
        conversation.connect(settings, reference)
        if resume:
            conversation.resume(resume)
        yield conversation


class Conversation:
    """`steer` and `cancel` may be called from any thread, and the other methods from one at a time."""

    def __init__(
        self, settings: Settings, place: Place, frontend: Frontend, path: Path | None, header: Header | None
    ) -> None:
        self.secrets = WorkspaceSecrets(place.workspace, settings.api_key, reveal=settings.reveal)
        self.settings, self.place, self.frontend = settings, place._replace(secrets=self.secrets), frontend
        self.path = path or own_traces() / trace_name(place.workspace.name)
        self.header = header or new_header("chat", workspace=str(place.workspace))
        self.agent: Agent | None = None  # until the first message
        self._inbox, self._cancel = Inbox(), threading.Event()
        self._connection, self._trace = contextlib.ExitStack(), contextlib.ExitStack()

    def connect(self, settings: Settings, reference: Sequence[Message] | None = None) -> None:
        self.backend = self._connection.enter_context(connect(settings, reference, self.frontend.say))
        self.settings = settings

    def resume(self, path: Path) -> None:
        self._adopt(launch.reopen(self.backend, self.place, path, self.frontend, self._cancel))
        self.path = path

    def begin(self, events: Sequence[Event]) -> Agent:
        """Start the trace with these events: an `opening`, or part of another trace."""
        return self._adopt(
            launch.start(
                self.backend, self.place, self.path, self.header, events, self.frontend, self._cancel
            )
        )

    def send(self, text: str, check: Check | str | None = None) -> End:
        """Do one job, and return when it has ended. A check that is a text is the user's own command."""
        if self.agent:
            self.agent.session.tell(self.secrets.mask(text))
        else:
            self.begin(launch.opening(self.backend, self.place.workspace, text, self.secrets))
        return self.go_on(check)

    def go_on(self, check: Check | str | None = None) -> End:
        """Work on what was last asked, as after a `resume`."""
        assert self.agent
        if isinstance(check, str):
            check = command_check(check, self.agent.toolbox, self.settings.check_retries)
        return self.agent.run(self.backend.max_turns or MAX_TURNS, check)

    def steer(self, text: str) -> None:
        """The user's words reach the model before its next request."""
        self._inbox.post(self.secrets.mask(text), "steer")

    def undelivered(self) -> list[str]:
        """Take back what was steered too late for the job that has ended."""
        letters = self._inbox.drain()
        for letter in letters:
            if letter.origin != "steer":
                self._inbox.post(letter.text, letter.origin)
        return [letter.text for letter in letters if letter.origin == "steer"]

    def cancel(self) -> None:
        """Stop the running request or command. The job ends as `interrupted`. Call it only during one."""
        self._cancel.set()

    def compact(self) -> Sequence[Compaction]:
        return self.agent.session.compact(force=True) if self.agent else ()

    def diff(self) -> str:
        """What the agent has changed and nobody has undone."""
        return self.agent.changes.diff() if self.agent else ""

    def undo(self) -> Report | None:
        """Take back the last job's changes, and tell the model. None: there is nothing to undo."""
        return self._reverse("undo")

    def redo(self) -> Report | None:
        return self._reverse("redo")

    def _reverse(self, direction: Direction) -> Report | None:
        if self.agent is None:
            return None
        report = self.agent.changes.carry_out(direction)
        if report and report.for_model():
            self.agent.session.tell(report.for_model(), origin="undo", paths=report.paths)
        return report

    def close(self) -> None:
        with self._connection:
            self._trace.close()

    def _adopt(self, opened: contextlib.AbstractContextManager[Agent]) -> Agent:
        self.agent = self._trace.enter_context(opened)
        self.agent.inbox = self._inbox
        return self.agent
