"""A conversation with the agent, as every frontend holds it."""

import contextlib
import os
import shutil
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from miniagent.agent import background_news, going_back, launch, thinking
from miniagent.agent.check import Check, command_check
from miniagent.agent.connect import connect
from miniagent.agent.frontend import Frontend
from miniagent.agent.launch import Place
from miniagent.agent.loop import MAX_TURNS, Agent
from miniagent.agent.own_words import describe_own_words
from miniagent.agent.request import make_request
from miniagent.agent.warm_up import WarmUp
from miniagent.config import Settings
from miniagent.errors import MiniagentError
from miniagent.finder import Index
from miniagent.history.events import Added, Compaction, End, Event, Header, Setup
from miniagent.history.messages import Json, Message, media_in
from miniagent.mcp.servers import NO_PACKAGE, is_installed, keys_in
from miniagent.model import download
from miniagent.secrets import ToUser, WorkspaceSecrets
from miniagent.text.shorten import clip, uncoloured
from miniagent.toolbox.bash import MAX_TIMEOUT
from miniagent.toolbox.grants import Grants
from miniagent.toolbox.permissions import Mode, Permissions
from miniagent.toolbox.standard import STANDARD_TOOLS
from miniagent.toolbox.tools import Tools
from miniagent.trace.catalog import own_traces, trace_name
from miniagent.trace.store import new_header, read_trace
from miniagent.workspace import process
from miniagent.workspace.background import BackgroundJob
from miniagent.workspace.reports import Direction, Report
from miniagent.workspace.sandbox import confinement
from miniagent.workspace.undo.diffs import diff_options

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
        # A study's cell brings its own history, and a task has no files yet for the system prompt to list.
        elif conversation.header.source in ("run", "chat") and not conversation.header.task:
            conversation.warm_up()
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
        self.secrets = WorkspaceSecrets(
            place.workspace, settings.api_key, *keys_in(settings.mcp), reveal=settings.reveal
        )
        self.path = path or own_traces() / trace_name(place.workspace.name)
        self.header = header or new_header("chat", workspace=str(place.workspace))
        self.agent: Agent | None = None  # until the first message
        self.grants = Grants(None if place.mode == "copy" else place.workspace, frontend.say)
        self._parts = launch.Parts(
            settings,
            place,
            frontend,
            self.secrets,
            Permissions(place.mode, self.grants),
            tools,
            Index(place.workspace, place.hidden),
            personal=not (self.header.task or place.hidden),
        )
        self._connection, self._trace = contextlib.ExitStack(), contextlib.ExitStack()
        self._draining = threading.Lock()
        self._said: list[str] = []  # of the rules and skills
        if self._parts.mcp and not is_installed():
            frontend.say(NO_PACKAGE)
        if self.header.source == "chat" and "finder" not in settings.without:  # while the user types
            self._parts.index.start()

    @property
    def mode(self) -> Mode:
        return self._parts.permissions.mode

    @mode.setter
    def mode(self, mode: Mode) -> None:
        self._parts.permissions.mode = mode

    @property
    def setup(self) -> Setup:
        return self.agent.session.setup if self.agent else self.backend.setup

    @property
    def jobs(self) -> list[BackgroundJob]:
        """The background jobs, running or ended."""
        agent = self.agent
        return agent.toolbox.access.background.jobs if agent else []

    @property
    def is_begun(self) -> bool:
        """Whether something has been asked, and not rewound."""
        return self.agent is not None and going_back.has_request(self.agent.session.context.history)

    def connect(self, settings: Settings, reference: Sequence[Message] | None = None) -> None:
        connection = connect(settings, reference, self.frontend.say, self._parts.tools)
        self.backend = self._connection.enter_context(connection)
        self.backend.model = self._warm_up = WarmUp(self.backend)
        self._connection.callback(self._warm_up.stop)
        self.settings = settings

    def warm_up(self) -> None:
        """The user is about to type, so a local server may read ahead. This does not wait for it."""
        if self.agent:
            self._warm_up.history(self.agent)
        else:
            self._warm_up.system_prompt(self.backend.setup, partial(self._parts.opening, self.backend))

    def resume(self, path: Path) -> None:
        """Go on with a trace. When it cannot be opened, the conversation keeps its own."""
        if path != self.path:
            self._parts.inbox.drain()
        opened = contextlib.ExitStack()
        agent = opened.enter_context(launch.reopen(self.backend, self._parts, path))
        self._trace.close()
        self.agent, self.path, self._trace = agent, path, opened

    def opening(self, text: str) -> list[Event]:
        """A trace's first events. It fails when they do not fit, and says which rules they hold."""
        events, earlier = self._parts.opening(self.backend, text), self._said
        self._said = describe_own_words(self.place.workspace, personal=self._parts.personal)
        for line in self._said:
            if line not in earlier:
                self.frontend.say(line)
        return events

    def begin(self, events: Sequence[Event]) -> Agent:
        """Start the trace with these events: an `opening`, or part of another trace."""
        self.agent = self._trace.enter_context(
            launch.start(self.backend, self._parts, self.path, self.header, events)
        )
        return self.agent

    def send(
        self, text: str, check: Check | str | None = None, *, piped: str = "", images: Sequence[Json] = ()
    ) -> End:
        """Do one job, and return when it has ended. A check that is a text is the user's own command."""
        self.secrets.search_again()
        request = make_request(text, self._parts, self.setup, piped, images)
        if self.agent:
            self._deliver_news(self.agent)
            self.agent.session.tell(request.content, images=media_in(request), typed=request.typed)
        else:
            system, _, *notices = self.opening(request.content)
            self.begin([system, Added(message=request), *notices])
        return self.go_on(check)

    def go_on(self, check: Check | str | None = None) -> End:
        """Work on what was last asked, as after a `resume`."""
        assert self.agent
        if not self.is_begun:
            raise MiniagentError("every request of this conversation was rewound: say what to do, with -p")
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
        request = make_request(text, self._parts, self.setup, expand_commands=False)
        self._parts.inbox.post(request.content, "steer", tuple(media_in(request)))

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
        if self.agent is None or not self.is_begun:
            return ()
        return self.agent.session.compact(force=True, instruction=self.secrets.mask(instruction))

    def diff(self, words: str = "") -> str:
        """What the agent has changed and nobody has undone. `words` may name files, and `--stat`."""
        within, stat = diff_options(words, self.place.workspace.resolve())
        return self.agent.changes.diff(within, stat=stat) if self.agent else ""

    def undo(self, confirm: going_back.Confirm | None = None) -> Report | None:
        """Take back the last job's changes, and tell the model. None: there is nothing to undo."""
        return self._reverse("undo", confirm)

    def redo(self, confirm: going_back.Confirm | None = None) -> Report | None:
        return self._reverse("redo", confirm)

    def rewind(self, words: str = "", confirm: going_back.Confirm | None = None) -> going_back.Rewound:
        """Take back the last requests with their changes. `words` say how many."""
        events = read_trace(self.path).events if self.agent else []
        requests, agent = going_back.last_requests(events, words), self.agent
        assert agent
        if any(job.request >= requests[-1].number for job in agent.changes.jobs.all):
            self._stop_jobs_and_say()
        rewound = going_back.rewind(requests, events, agent.changes, agent.session, confirm)
        if rewound.requests and not self._any_job_runs():
            background_news.after_rewind(self._parts.inbox, agent.session.context.history)
        return rewound

    def stop_jobs(self) -> list[BackgroundJob]:
        return self.agent.toolbox.access.background.stop_all() if self.agent else []

    def review_permissions(self, words: str) -> str:
        """List or revoke what is always allowed. A background job would keep a right, so it is ended."""
        reach = self.grants.reach
        said = self.grants.review(words)
        stopped = self.stop_jobs() if self.grants.reach != reach else []
        return "\n".join([said, *(f"Stopped the background job `{job.name}`." for job in stopped)])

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
        """Leave this trace. The next `send` starts another with the same model."""
        self._trace.close()
        self._parts.inbox.drain()
        self.agent, self._said = None, []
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

    def models(self) -> list[str]:
        """Those that `switch_model` is likely to reach."""
        if self.backend.setup.embedded:
            return [default.model for default in download.suitable_models()]
        return self.backend.server.models() if self.backend.server else []

    def set_thinking(self, amount: str) -> None:
        """A level such as `off`, or a number of tokens."""
        before, after = self.settings, thinking.with_thinking(self.settings, amount)
        self.backend.setup = thinking.rethought(self.backend.setup, self.backend.clues, before, after)
        if self.agent:
            self.agent.session.record(thinking.rethought(self.setup, self.backend.clues, before, after))
        self.settings = after

    def close(self) -> None:
        with self._connection:
            self._trace.close()

    def _deliver_news(self, agent: Agent) -> None:
        """What happened between jobs goes first, so that the model reads the request last."""
        with self._draining:
            letters = self._parts.inbox.drain()
        for letter in letters:
            agent.session.tell(letter.text, origin=letter.origin)

    def _reverse(self, direction: Direction, confirm: going_back.Confirm | None) -> Report | None:
        if self.agent is None:
            return None
        if self._any_job_runs() and self.agent.changes.plan(direction):
            self._stop_jobs_and_say()  # one could write while files are being put back
        return going_back.reverse(direction, self.agent.changes, self.agent.session, confirm)

    def _any_job_runs(self) -> bool:
        return any(not job.command.ended.is_set() for job in self.jobs)

    def _stop_jobs_and_say(self) -> None:
        for job in self.stop_jobs():
            self.frontend.say(f"Stopped the background job `{job.name}`.")
