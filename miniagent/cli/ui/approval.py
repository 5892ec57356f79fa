"""Asking before an edit or a command."""

import sys
import termios

from miniagent.agent.frontend import Silent
from miniagent.cli.ui.live_run import Screen
from miniagent.history.messages import Call
from miniagent.toolbox.permissions import Action, Answer


class AskingScreen(Screen, Silent):
    def approve(self, call: Call, action: Action) -> Answer:
        self.pause()
        kind = action.kind
        answer = _answer(f"Allow this {kind}? [y]es, [n]o, [a]lways for {kind}s, or say what to do instead: ")
        if answer is None:
            return Answer("unasked")
        if answer.lower() in ("a", "always", "y", "yes"):
            self.wait("running")
            return Answer("always" if answer.lower().startswith("a") else "once")
        return Answer("no", "" if answer.lower() in ("n", "no") else answer)


def _answer(question: str) -> str | None:
    """Read from the terminal itself, since standard input may be a pipe that is already used up."""
    if not (sys.stderr.isatty() or (sys.stdin and sys.stdin.isatty())):
        return None
    try:
        with open("/dev/tty", errors="replace") as keyboard, open("/dev/tty", "w") as display:
            termios.tcflush(keyboard, termios.TCIFLUSH)  # what was typed ahead is no answer to this
            print(question, end="", file=display, flush=True)
            return keyboard.readline().strip()
    except (OSError, termios.error):
        return None
