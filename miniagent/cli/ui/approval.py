"""Asking before an edit or a command."""

import sys
import termios

from miniagent.cli.ui.live_run import Screen
from miniagent.toolbox.access import Action, Refusal


class Approval:
    def __init__(self, screen: Screen, *, yes: bool) -> None:
        self.screen = screen
        self._always = {"command", "edit"} if yes else set()

    def __call__(self, action: Action) -> Refusal | None:
        self.screen.action(action)
        reason = None if action.kind in self._always else self._ask(action.kind)
        if reason is None:
            self.screen.wait("running")
        return reason

    def _ask(self, kind: str) -> Refusal | None:
        question = f"Allow this {kind}? [y]es, [n]o, [a]lways for {kind}s, or say what to do instead: "
        answer = _answer(question)
        if answer is None:
            return Refusal(asked=False)
        if answer.lower() in ("a", "always"):
            self._always.add(kind)
        elif answer.lower() not in ("y", "yes"):
            return Refusal(words="" if answer.lower() in ("n", "no") else answer)
        return None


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
