"""The conversation's side of the terminal: it takes the user's lines, one at a time."""

import difflib
from collections.abc import Callable
from typing import IO

from rich.console import Console

from miniagent.agent.conversation import Conversation
from miniagent.cli.commands.undo import reverse
from miniagent.cli.ui import terminal
from miniagent.cli.ui.approval import answer_from, question_for
from miniagent.cli.ui.desk import COMMANDS, Desk, is_local
from miniagent.cli.ui.escaping import plain
from miniagent.cli.ui.live_run import Screen, diff_text, meter
from miniagent.errors import Cancelled, MiniagentError
from miniagent.history.events import Added, Event
from miniagent.history.messages import Call
from miniagent.text.shorten import uncoloured
from miniagent.toolbox.permissions import Action, Answer, Mode
from miniagent.workspace.background import BackgroundJob
from miniagent.workspace.process import Interrupted
from miniagent.workspace.reports import Direction

OTHER_NAMES = {"/quit": "/exit", "/clear": "/new", "/read-only": "/readonly", "/?": "/help", "/": "/help"}
HELP = """\
!COMMAND  run it yourself, and show the model; !!COMMAND does not show it
@PATH     give the model a file; Tab completes
Enter sends, also while the agent works. Alt-Enter, or \\ and Enter, adds a line. ↑ recalls.
Esc or Ctrl-C stops a step and keeps the conversation."""
SHELL_LINES = 200  # of the user's own command that are shown


class TalkScreen(Screen):
    def __init__(self, desk: Desk, file: IO[str]) -> None:
        super().__init__(Console(file=file, markup=False, emoji=False, highlight=False), desk.activity)
        self.desk = desk

    def event(self, event: Event) -> None:
        if isinstance(event, Added) and event.message.origin == "steer":
            self.desk.delivered()
        super().event(event)

    def approve(self, call: Call, action: Action) -> Answer:
        if action.kind in ("network", "folder"):
            for line in self.activity.last_lines(self.console.width, self.console.height):
                self.say(line, "dim")
        words = self.desk.ask(question_for(action))
        self.wait("running")
        if words is None:
            return Answer("no")
        answer = answer_from(words)
        said = {"once": "allowed", "always": f"allowed from now on: {action.always or 'this once'}"}
        self.say(f"  {said.get(answer.choice, 'declined')}", "dim")
        return answer


class Talk:
    def __init__(self, conversation: Conversation, screen: TalkScreen) -> None:
        self.conversation, self.screen, self.desk = conversation, screen, screen.desk
        self._writing_mode: Mode = "ask" if conversation.mode == "read_only" else conversation.mode
        self._known_ends: list[BackgroundJob] = []
        self._commands: dict[str, Callable[[str], None]] = {
            "/context": self._context,
            "/compact": self._compact,
            "/jobs": self._jobs,
            "/model": self._model,
        }
        self._plain_commands: dict[str, Callable[[], None]] = {
            "/diff": self._diff,
            "/undo": lambda: self._reverse("undo"),
            "/redo": lambda: self._reverse("redo"),
            "/readonly": self._read_only,
            "/new": self._new,
            "/help": self._help,
        }

    def run(self) -> None:
        """Answer until the user leaves."""
        screen, desk = self.screen, self.desk
        desk.mask, desk.footer = self.conversation.secrets.mask, self._footer
        desk.conversation = self.conversation
        screen.say("/help lists the commands.", "dim")
        while True:
            screen.wait("")
            line = desk.next_line()
            if line is None or line.lower() in ("/exit", "/quit"):
                break
            if screen.styled:  # otherwise the terminal has echoed it
                screen.say(f"\n> {line}", "bold")
            screen.wait("working")
            try:
                self._act_on(line)
            except Cancelled:
                screen.say("Stopped.")
            except (MiniagentError, OSError) as error:
                screen.say(str(error), "red")
        self._say_where_it_is()

    def _act_on(self, line: str) -> None:
        if line.startswith("!"):
            self._shell(line.removeprefix("!").removeprefix("!").strip(), share=not line.startswith("!!"))
        elif is_local(line):
            word = line.split()[0]
            self._command(OTHER_NAMES.get(word.lower(), word.lower()), line.removeprefix(word).strip())
        else:
            self._known_ends = [job for job in self.conversation.jobs if job.command.ended.is_set()]
            end = self.conversation.send(line)
            if end.status != "done":
                self.screen.say(f"\n{end.reason or 'Stopped'}. The conversation is kept: say how to go on.")

    def _command(self, name: str, words: str) -> None:
        if name in self._commands:
            self._commands[name](words)
        elif name in COMMANDS and words:
            self.screen.say(f"{name} takes no words, so nothing was done.")
        elif name in self._plain_commands:
            self._plain_commands[name]()
        else:
            close = difflib.get_close_matches(name, COMMANDS, n=1)
            hint = f"Did you mean {close[0]}?" if close else "/help lists them."
            self.screen.say(f"{name} is not a command, and was not sent. {hint}")

    def _footer(self) -> list[str]:
        lines = [_state_of(job) for job in self.conversation.jobs if job not in self._known_ends]
        return [*lines[-8:], "read-only mode"] if self.conversation.mode == "read_only" else lines[-8:]

    def _shell(self, command: str, *, share: bool) -> None:
        if not command:
            self.screen.say("Write a command after the !, such as `!git status`.")
            return
        self.screen.wait("running")
        try:
            code, output = self.conversation.shell(
                command, lambda piece: self.screen.activity.add(piece, "output"), share=share
            )
            ending = "" if code == 0 else "[timed out]" if code is None else f"[exit code {code}]"
        except Interrupted as stop:
            output, ending = stop.output, "[interrupted]"
        lines = uncoloured(output).rstrip().splitlines()
        if len(lines) > SHELL_LINES:
            lines = [f"({len(lines) - SHELL_LINES:,} earlier lines not shown)", *lines[-SHELL_LINES:]]
        if lines or ending:
            self.screen.say("\n".join([*(line[:2000] for line in lines), ending]).rstrip(), "")

    def _help(self) -> None:
        self.screen.say("\n".join([*(f"{name:<10}{what}" for name, what in COMMANDS.items()), HELP]), "")

    def _context(self, words: str) -> None:
        agent, screen = self.conversation.agent, self.screen
        if agent is None:
            screen.say("Nothing has been asked yet.")
            return
        messages = agent.session.context.messages
        notes = [message.content for message in messages if message.origin == "note"]
        if words.lower() == "note":
            screen.say("\n\n".join(notes) or "There is no note: no turn has been compacted away yet.", "")
        elif words:
            screen.say("Use `/context` or `/context note`.")
        else:
            parts = agent.session.counter.parts(messages)
            screen.console.print(terminal.parts_table(parts))
            screen.console.print(meter(sum(parts.values()), agent.session.setup, bar=screen.styled))
            if notes:
                screen.say("`/context note` shows the note that stands for the earlier turns.", "dim")

    def _compact(self, instruction: str) -> None:
        self.screen.wait("compacting")
        if not self.conversation.compact(instruction):
            self.screen.say("There is nothing to compact.")

    def _diff(self) -> None:
        self.screen.console.print(diff_text(self.conversation.diff() or "The agent has changed nothing."))

    def _reverse(self, direction: Direction) -> None:
        agent = self.conversation.agent
        if agent is None:
            self.screen.say(f"Nothing has been asked yet. `miniagent {direction}` reaches earlier work.")
            return
        if self._any_job_runs() and agent.changes.plan(direction):
            self._jobs("stop")  # one could write while files are being put back
        reverse(direction, agent.changes, agent.session, self.screen.console, self._confirm)

    def _confirm(self) -> bool:
        return answer_from(self.desk.ask("Go ahead? [y]es or [n]o:") or "no").allows

    def _any_job_runs(self) -> bool:
        return any(not job.command.ended.is_set() for job in self.conversation.jobs)

    def _jobs(self, words: str) -> None:
        if words.lower() == "stop":
            stopped = self.conversation.stop_jobs()
            self._known_ends += stopped
            lines = [f"Stopped the background job `{job.name}`." for job in stopped]
        elif words:
            lines = ["Use `/jobs` or `/jobs stop`."]
        else:
            lines = [f"{_state_of(job)}\n  its output is in {job.log}" for job in self.conversation.jobs]
        self.screen.say("\n".join(lines) or "There is no background job.", "")

    def _read_only(self) -> None:
        if self.conversation.mode == "read_only":
            self.conversation.mode = self._writing_mode
            self.screen.say("Read-only mode is off.")
            return
        if self._any_job_runs():
            self._jobs("stop")
        self.conversation.mode = "read_only"
        self.screen.say("Read-only mode is on: no edits, and commands can only read.")

    def _model(self, name: str) -> None:
        earlier = self.conversation.backend.setup.model
        if name:
            self.screen.wait(f"switching to {name}")
            self.conversation.switch_model(name)
        setup = self.conversation.backend.setup
        if setup.model == earlier:
            self.screen.say(f"The model is {setup.model} at {setup.base_url}. `/model NAME` switches.", "")
        self.screen.introduce(setup)

    def _new(self) -> None:
        self._say_where_it_is()
        self.conversation.new()
        self.screen.turn = 0
        self.screen.say("This is a new conversation.", "dim")
        self.conversation.opening("")

    def _say_where_it_is(self) -> None:
        if self.conversation.agent:
            text = f"`miniagent resume` continues {self.conversation.path}"
            self.screen.console.print(plain(text), soft_wrap=True)


def _state_of(job: BackgroundJob) -> str:
    if job.command.ended.is_set():
        return f"background job ended with exit code {job.command.code}: {job.name}"
    ports = ", ".join(f"localhost:{port}" for port in job.command.keeper.forwarder.ports[:3])
    return f"background job running: {job.name}" + (f" ({ports})" if ports else "")
