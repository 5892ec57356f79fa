"""`miniagent chat`: a conversation in the current folder."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from miniagent.cli import COMMANDS, options
from miniagent.cli.ui.converse import at_terminal, converse
from miniagent.errors import MiniagentError

if TYPE_CHECKING:
    from miniagent.agent.conversation import Conversation
    from miniagent.cli.ui.talk import TalkScreen


@click.command()
@click.argument("words", metavar="[TEXT]", nargs=-1)
@options.cwd
@options.permissions
@options.agent
@options.trace
def chat(
    words: tuple[str, ...], cwd: Path | None, yes: bool, read_only: bool, trace: Path | None, **flags: Any
) -> None:
    """Work with the agent in the current folder, starting with TEXT if it is given."""
    mode, workspace = options.mode(yes, read_only), (cwd or Path()).resolve()
    if words and words[0] in COMMANDS:
        raise click.UsageError(f"Put the command before its options: `miniagent {words[0]} ...`")
    if not at_terminal():
        raise MiniagentError('a conversation needs a terminal: in a script, use `miniagent -p "TEXT"`')

    @contextlib.contextmanager
    def open_conversation(screen: "TalkScreen") -> Iterator["Conversation"]:
        # Imported here, while the prompt is already on the screen.
        from miniagent.agent.conversation import open_agent
        from miniagent.agent.launch import Place
        from miniagent.config import load_settings
        from miniagent.trace.store import check_new

        if trace:
            check_new(trace)
        settings = load_settings(flags, workspace, screen.say)
        with open_agent(
            settings, Place(workspace, settings.network, mode), screen, path=trace
        ) as conversation:
            screen.introduce(conversation.backend.setup)
            conversation.opening("")  # say now if the budget cannot hold the fixed prompt
            yield conversation

    converse(workspace, open_conversation, " ".join(words).strip())
