"""The conversation's side of the terminal: it takes the user's lines, one at a time."""

import difflib
import time
from collections.abc import Callable
from dataclasses import astuple
from typing import IO

from rich.console import Console

from miniagent.agent.conversation import Conversation
from miniagent.agent.going_back import Declined
from miniagent.agent.own_words.commands import find_commands
from miniagent.cli.ui import terminal
from miniagent.cli.ui.approval import answer_from, question_for
from miniagent.cli.ui.desk import COMMANDS, LEAVING, Desk
from miniagent.cli.ui.escaping import plain
from miniagent.cli.ui.live_run import Screen, diff_text, meter
from miniagent.cli.ui.switching import Switching
from miniagent.cli.ui.waits import where_time_went
from miniagent.errors import Cancelled, MiniagentError
from miniagent.history.events import Added, End, Event
from miniagent.history.messages import Call
from miniagent.text.shorten import uncoloured
from miniagent.text.words import plural
from miniagent.toolbox.permissions import Action, Answer, Mode
from miniagent.trace.times import times
from miniagent.workspace.background import BackgroundJob
from miniagent.workspace.process import Interrupted
from miniagent.workspace.reports import Direction, Report

OTHER_NAMES = {"/quit": "/exit", "/clear": "/new", "/read-only": "/readonly", "/?": "/help", "/": "/help"}
HELP = """\
!COMMAND  run it yourself, and show the model; !!COMMAND does not show it
@PATH     give the model a file, a folder/ or an image; @PATH:10-20 gives lines
Enter sends, also while the agent works. Alt-Enter, or \\ and Enter, adds a line. ↑ recalls.
Esc or Ctrl-C stops a step and keeps the conversation."""
OWN_LISTED = 20  # commands, by /help
SHELL_LINES = 200  # of the user's own command that are shown
LONG_JOB_SECONDS = 10  # after such a job, the user is told where the time went


class TalkScreen(Screen):
    def __init__(self, desk: Desk, file: IO[str]) -> None:
        super().__init__(Console(file=file, markup=False, emoji=False, highlight=False), desk.activity)
        self.desk = desk
        self._job: list[Event] = []

    def event(self, event: Event) -> None:
        if isinstance(event, Added) and event.message.origin == "steer":
            self.desk.delivered()
        super().event(event)
        self._job.append(event)
        if isinstance(event, End):
            spent, self._job = times(self._job), []
            if sum(astuple(spent)) >= LONG_JOB_SECONDS:
                self.say(f"Time: {where_time_went(spent)}", "dim")

    def ring(self) -> None:
        self.desk.ring()

    def approve(self, call: Call, action: Action) -> Answer:
        if action.kind in ("network", "folder"):
            for line in self.activity.last_lines(self.console.width, self.console.height):
                self.say(line, "dim")
        self.ring_if_long()
        words = self.desk.ask(question_for(action))
        self.attended_at = time.monotonic()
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
        self._switching = Switching(conversation, screen, self.desk)
        self._commands: dict[str, Callable[[str], None]] = {
            "/context": self._context,
            "/compact": self._compact,
            "/jobs": self._jobs,
            "/diff": self._diff,
            "/rewind": self._rewind,
            "/model": self._switching.model,
            "/thinking": self._switching.thinking,
            "/resume": self._switching.resume,
            "/permissions": lambda words: self.screen.say(conversation.review_permissions(words), ""),
        }
        self._plain_commands: dict[str, Callable[[], None]] = {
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
        desk.at_once = self._switching.show_or_hide
        self._find_own_commands(screen.say)
        desk.conversation = self.conversation
        if allowed := len(self.conversation.grants.all()):
            screen.say(f"{plural(allowed, 'permission')} from before: see /permissions.", "dim")
        screen.say("/help lists the commands.", "dim")
        while True:
            self.conversation.warm_up()
            screen.wait("")
            line = desk.next_line()
            if line is None or line.lower() in LEAVING:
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
            self._find_own_commands()
        self._say_where_it_is()

    def _act_on(self, line: str) -> None:
        if line.startswith("!"):
            self._shell(line.removeprefix("!").removeprefix("!").strip(), share=not line.startswith("!!"))
        elif self.desk.is_local(line) and not self._is_own_command(word := line.split()[0]):
            self._command(OTHER_NAMES.get(word.lower(), word.lower()), line.removeprefix(word).strip())
        else:
            self._job(line)

    def _job(self, line: str) -> None:
        self._known_ends = [job for job in self.conversation.jobs if job.command.ended.is_set()]
        self.screen.attended_at = time.monotonic()
        try:
            end = self.conversation.send(line)
        except (MiniagentError, OSError):  # it has not reached the model
            self.desk.give_back(line)
            raise
        if end.status != "done":
            self.screen.say(f"\n{end.reason or 'Stopped'}. The conversation is kept: say how to go on.")
        if end.status != "interrupted":
            self.screen.ring_if_long()

    def _find_own_commands(self, warn: Callable[[str], None] = lambda text: None) -> None:
        found = find_commands(self.conversation.place.workspace, warn)
        if hidden := [name for name in found if name in COMMANDS or name in OTHER_NAMES]:
            warn(f"miniagent has its own {', '.join(hidden)}, so give yours another name.")
        self.desk.own_commands = {
            name: f"{each.hint}  {each.description}".strip()
            for name, each in found.items()
            if name not in hidden
        }

    def _is_own_command(self, word: str) -> bool:
        if word.lower() not in COMMANDS:
            self._find_own_commands()  # its file may have been saved a moment ago
        return word.lower() in self.desk.own_commands

    def _command(self, name: str, words: str) -> None:
        if name in self._commands:
            self._commands[name](words)
        elif name in COMMANDS and words:
            self.screen.say(f"{name} takes no words, so nothing was done.")
        elif name in self._plain_commands:
            self._plain_commands[name]()
        else:
            close = difflib.get_close_matches(name, [*COMMANDS, *self.desk.own_commands], n=1)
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
        self.screen.say("\n".join([*(f"{name:<14}{what}" for name, what in COMMANDS.items()), HELP]), "")
        if own := [f"{name:<13} {what}" for name, what in self.desk.own_commands.items()]:
            more = [f"and {len(own) - OWN_LISTED} more, which / lists"] if own[OWN_LISTED:] else []
            self.screen.say("\n".join(["\nYour own:", *own[:OWN_LISTED], *more]), "")

    def _context(self, words: str) -> None:
        agent, screen = self.conversation.agent, self.screen
        if agent is None or not self.conversation.is_begun:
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

    def _diff(self, words: str) -> None:
        diff = self.conversation.diff(words)
        if not diff and (elsewhere := self.conversation.diff("--stat")):
            diff = f"Nothing has changed there. The agent's changes are:\n{elsewhere}"
        self.screen.console.print(diff_text(diff or "The agent has changed nothing."))

    def _reverse(self, direction: Direction) -> None:
        conversation = self.conversation
        if conversation.agent is None:
            self.screen.say(f"Nothing has been asked yet. `miniagent {direction}` reaches earlier work.")
            return
        try:
            report = (conversation.undo if direction == "undo" else conversation.redo)(self._confirm)
            said = report.for_user() if report else f"There is nothing to {direction}."
        except Declined:
            said = "Nothing was changed."
        self._known_ends = [job for job in conversation.jobs if job.command.ended.is_set()]
        self.screen.console.print(plain(said), soft_wrap=True)

    def _rewind(self, words: str) -> None:
        rewound = self.conversation.rewind(words, self._confirm)
        self._known_ends = [job for job in self.conversation.jobs if job.command.ended.is_set()]
        self.screen.console.print(plain(rewound.for_user()), soft_wrap=True)
        if rewound.requests:
            self.desk.give_back(rewound.requests[-1])

    def _confirm(self, plan: Report) -> bool:
        self.screen.console.print(plain(plan.for_user(planned=True)), soft_wrap=True)
        answer = answer_from(self.desk.ask("Go ahead? [y]es or [n]o:", optional=True) or "no")
        if answer.words:
            self.screen.say("That is neither yes nor no, so it is back at the prompt.")
            self.desk.give_back(answer.words)
        return answer.allows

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
