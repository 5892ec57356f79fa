"""Holding a conversation at the terminal. The prompt shows first, and the agent loads behind it."""

import contextlib
import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO, TYPE_CHECKING, cast

import click

from miniagent.cli.ui.desk import Desk
from miniagent.cli.ui.escaping import plain
from miniagent.cli.ui.keyboard import Keyboard
from miniagent.cli.ui.line_keyboard import LineKeyboard
from miniagent.cli.ui.signals import on_termination

if TYPE_CHECKING:
    from miniagent.agent.conversation import Conversation
    from miniagent.cli.ui.talk import TalkScreen

Opener = Callable[["TalkScreen"], AbstractContextManager["Conversation"]]
CLOSING_SECONDS = 30


def at_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty())


def converse(workspace: Path, open_conversation: Opener, first_line: str = "") -> None:
    desk, failures = Desk(), list[BaseException]()
    can_draw = os.environ.get("TERM", "").lower() not in ("dumb", "unknown") and sys.stdout.isatty()
    keyboard = Keyboard(desk, workspace) if can_draw else LineKeyboard(desk)

    def work() -> None:
        try:
            from miniagent.cli.ui.talk import Talk, TalkScreen

            screen = TalkScreen(desk, cast(IO[str], keyboard.screen))
            with open_conversation(screen) as conversation:
                Talk(conversation, screen).run()
        except BaseException as error:  # raised again on the main thread, which reports it
            failures.append(error)
        finally:
            keyboard.stop()

    if first_line:
        desk.submit(first_line)
    worker = threading.Thread(target=work, daemon=True)
    with on_termination(keyboard.stop) as stop:
        try:
            keyboard.run(worker.start)
        except EOFError:  # the terminal has been closed
            pass
        finally:
            unsent = [*desk.close(), keyboard.draft]
            if desk.conversation:  # before that there is no trace, and a server ends with this process
                worker.join(CLOSING_SECONDS)
            with contextlib.suppress(OSError):  # the terminal has been closed
                for line in filter(None, unsent):
                    click.echo(f"Not sent: {plain(line)}", err=True)
    if failures:
        raise failures[0]
    if stop.number != signal.SIGINT:
        click.get_current_context().exit(stop.exit_code)
