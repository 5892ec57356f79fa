"""`miniagent chat`: a conversation in the current folder."""

import contextlib
import sys
from pathlib import Path
from typing import Any

import click
from prompt_toolkit import PromptSession
from prompt_toolkit.completion import WordCompleter
from prompt_toolkit.history import FileHistory
from prompt_toolkit.key_binding import KeyBindings

from miniagent.agent import launch
from miniagent.agent.conversation import Conversation, open_agent
from miniagent.agent.loop import Agent
from miniagent.cli import options
from miniagent.cli.commands.undo import reverse
from miniagent.cli.ui import terminal
from miniagent.cli.ui.live_run import diff_text, meter
from miniagent.cli.ui.run_report import Job
from miniagent.config import load_settings
from miniagent.errors import MiniagentError
from miniagent.paths import data_folder, private_folder
from miniagent.text.secrets import without_keys
from miniagent.trace.store import check_new

COMMANDS = {
    "/context": "tokens in the next request, by part",
    "/compact": "compact now",
    "/diff": "what the agent has changed",
    "/undo": "take back the changes of the last job that made any",
    "/help": "this list",
    "/exit": "leave (or Ctrl-D)",
}
KEYS = "Enter sends, Alt-Enter adds a line, ↑ recalls. Ctrl-C stops a step and keeps the conversation."


@click.command()
@options.cwd
@options.yes
@options.agent
@options.trace
def chat(cwd: Path | None, yes: bool, trace: Path | None, **flags: Any) -> None:
    """Work with the agent in the current folder."""
    if not (sys.stdin and sys.stdin.isatty()):
        raise MiniagentError('a conversation needs a terminal: in a script, use `miniagent run -p "TEXT"`')
    if trace:
        check_new(trace)
    job, workspace = Job(), (cwd or Path()).resolve()
    settings = load_settings(flags, workspace, job.screen.say)
    place = launch.Place(workspace, settings.network, "yes" if yes else "ask")
    with open_agent(settings, place, job.screen, path=trace) as conversation:
        launch.opening(
            conversation.backend, workspace, ""
        )  # say now if the budget cannot hold the fixed prompt
        job.screen.introduce(conversation.backend.setup)
        converse(job, conversation)


def converse(job: Job, conversation: Conversation) -> None:
    """Read and answer until the user leaves."""
    screen, key = job.screen, conversation.backend.key
    prompt = _prompt(key)
    screen.say("/help lists the commands.", "dim")
    while True:
        try:
            screen.console.print()
            text = prompt.prompt("> ").strip()
            word = text.lower()
            if word in ("/exit", "/quit"):
                break
            if word.startswith("/") and word[1:].isalpha():
                _command(word, job, conversation.agent)
            elif text and (end := conversation.send(text)).status != "done":
                screen.say(f"\n{end.reason or 'Stopped'}. The conversation is kept: say how to go on.")
            screen.pause()
        except KeyboardInterrupt:
            screen.pause()
        except EOFError:
            break
        except MiniagentError as error:
            screen.say(str(error), "red")
    if conversation.agent:
        screen.console.print(
            terminal.plain(f"`miniagent resume` continues {conversation.path}"), soft_wrap=True
        )


def _prompt(key: str | None) -> PromptSession[str]:
    class History(FileHistory):
        def store_string(self, string: str) -> None:
            with contextlib.suppress(OSError):  # a full disk must not end the conversation
                super().store_string(without_keys(string, key))

    keys = KeyBindings()
    keys.add("escape", "enter")(lambda event: event.current_buffer.insert_text("\n"))
    (path := private_folder(data_folder()) / "history").touch(mode=0o600)
    completer = WordCompleter(list(COMMANDS), sentence=True, meta_dict=COMMANDS)
    return PromptSession(
        history=History(path), key_bindings=keys, completer=completer, complete_while_typing=False
    )


def _command(name: str, job: Job, agent: Agent | None) -> None:
    screen = job.screen
    if name == "/help" or name not in COMMANDS:
        screen.say("\n".join([*(f"{command:<10}{what}" for command, what in COMMANDS.items()), KEYS]), "")
    elif agent is None:
        screen.say("Nothing has been asked yet. `miniagent undo` and `miniagent resume` reach earlier work.")
    elif name == "/context":
        parts = agent.session.counter.parts(agent.session.context.messages)
        screen.console.print(terminal.parts_table(parts))
        screen.console.print(meter(sum(parts.values()), agent.session.setup, bar=screen.styled))
    elif name == "/compact":
        screen.wait("compacting")
        if not agent.session.compact(force=True):
            screen.say("There is nothing to compact.")
    elif name == "/diff":
        screen.console.print(diff_text(agent.changes.diff() or "The agent has changed nothing."))
    else:
        reverse("undo", agent.changes, agent.session, screen.console)
