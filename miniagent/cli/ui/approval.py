"""Asking before an edit or a command."""

import sys
import termios

from miniagent.toolbox.permissions import Action, Answer


def question_for(action: Action) -> str:
    asked = {
        "command": "Allow this command?",
        "edit": "Allow this edit?",
        "network": "Run it again with the network?",
        "folder": f"Run it again, and let it write to {action.path}?",
    }[action.kind]
    always = f", [a]lways for {action.always}" if action.always else ""
    return f"{action.reason} {asked} [y]es, [n]o{always}, or say what to do instead:".lstrip()


def answer_from(words: str) -> Answer:
    word = words.lower().rstrip(".!")
    if word in ("a", "always"):
        return Answer("always")
    if word in ("y", "yes"):
        return Answer("once")
    return Answer("no", "" if word in ("n", "no") else words)


def ask_at_terminal(question: str) -> str | None:
    """Read from the terminal itself, since standard input may be a pipe. None: there is no terminal."""
    if not (sys.stderr.isatty() or (sys.stdin and sys.stdin.isatty())):
        return None
    try:
        with (
            open("/dev/tty", errors="replace") as keyboard,
            open("/dev/tty", "w", errors="replace") as display,
        ):
            termios.tcflush(keyboard, termios.TCIFLUSH)  # what was typed ahead is no answer to this
            print(question, end=" ", file=display, flush=True)
            return keyboard.readline().strip()
    except (OSError, termios.error):
        return None
