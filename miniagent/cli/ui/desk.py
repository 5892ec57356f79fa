"""Where the thread that reads keys meets the one that runs the conversation."""

import os
import re
import threading
from collections import deque
from collections.abc import Callable, Collection, Sequence
from typing import Protocol

from miniagent.cli.ui.activity import Activity

COMMANDS = {
    "/context": "tokens in the next request, by part; `/context note` shows the note",
    "/compact": "compact now; add words to say what must be kept",
    "/diff": "what the agent has changed; add a file, a folder or --stat",
    "/undo": "take back the last job's changes",
    "/redo": "bring back what was undone",
    "/rewind": "take back the last request and its changes; `/rewind 3` takes three",
    "/jobs": "the background jobs; `/jobs stop` ends them",
    "/permissions": "what is always allowed here; `/permissions revoke N` takes one back",
    "/readonly": "switch read-only mode on or off",
    "/model": "pick another model, or name one",
    "/thinking": "show or hide the reasoning; add off, low, medium, high or a number to limit it",
    "/resume": "pick an earlier conversation of this folder",
    "/new": "start a new conversation",
    "/help": "this list",
    "/exit": "leave (or Ctrl-D)",
}
LEAVING = ("/exit", "/quit")


def is_local(line: str, own_commands: Collection[str] = ()) -> bool:
    """Whether a line is for miniagent itself. One that starts with a path, such as /etc/hosts, is not."""
    word = line.split()[0]
    if line.startswith("!") or word.lower() in COMMANDS or word.lower() in own_commands:
        return True
    return bool(re.fullmatch(r"/[\w?:-]*", word)) and (word == line or not os.path.exists(word))


class Steerable(Protocol):
    def steer(self, text: str) -> None: ...
    def undelivered(self) -> list[str]: ...
    def cancel(self) -> None: ...
    def forget_cancel(self) -> None: ...


class Desk:
    def __init__(self) -> None:
        self.activity = Activity("starting")
        self.conversation: Steerable | None = None  # once the model has been reached
        self.question = ""
        self.choices: Sequence[str] = ()  # that the question offers
        self.is_optional = False  # the question gives way to any other line
        self.own_commands: dict[str, str] = {}  # the user's, each with its description
        self.at_once: Callable[[str], bool] = lambda line: False  # acts on a line that need not wait
        self.give_back: Callable[[str], None] = lambda text: None  # puts it at the prompt
        self.ring: Callable[[], None] = lambda: None
        self.footer: Callable[[], list[str]] = list  # lines that stay above the prompt
        self.mask: Callable[[str], str] | None = None
        self.changed: Callable[[], None] = lambda: None
        self._lines: deque[str] = deque()
        self._steered: deque[str] = deque()
        self._answer: str | None = None
        self._busy = self._in_job = self._closed = self._interrupted = False
        self._turn = threading.Condition()

    @property
    def busy(self) -> bool:
        return self._busy

    @property
    def waiting(self) -> list[str]:
        """What was typed and has not been acted on."""
        with self._turn:
            return [*self._steered, *self._lines]

    # For the thread that reads keys.

    def is_local(self, line: str) -> bool:
        return is_local(line, self.own_commands)

    def submit(self, line: str) -> None:
        if self._in_job and self.at_once(line):
            return
        with self._turn:
            if self.is_optional:
                self.question = ""
            if self._in_job and self.conversation and not self._interrupted and not self.is_local(line):
                self._steered.append(line)
                self.conversation.steer(line)
            else:
                self._lines.append(line)
            self._turn.notify_all()

    def answer(self, words: str) -> None:
        with self._turn:
            self.question, self._answer = "", words
            self._turn.notify_all()

    def interrupt(self) -> list[str]:
        """Stop what is going on. Returns what was waiting, so that the user can send it or not."""
        with self._turn:
            waiting = [*(self.conversation.undelivered() if self.conversation else ()), *self._lines]
            self._lines.clear()
            self._steered.clear()
            if self._busy and self.conversation:
                self._interrupted, self.question = True, ""
                self.conversation.cancel()
            self._turn.notify_all()
            return waiting

    def close(self) -> list[str]:
        """Returns what was never sent."""
        with self._turn:
            self._closed = True
            return [line for line in self.interrupt() if line.lower() not in LEAVING]

    # For the conversation's thread.

    def next_line(self) -> str | None:
        """Wait for the user. None: they have left."""
        with self._turn:
            self._busy = self._in_job = self._interrupted = False
            if self.conversation:
                self.conversation.forget_cancel()
                self._lines.extendleft(reversed(self.conversation.undelivered()))  # too late for their job
            self._steered.clear()
            self.changed()
            self._turn.wait_for(lambda: self._lines or self._closed)
            if self._closed:
                return None
            line = self._lines.popleft()
            self._busy, self._in_job = (
                True,
                not is_local(line) or line.split()[0].lower() in self.own_commands,
            )
            return line

    def delivered(self) -> None:
        """The oldest steering line has reached the model."""
        with self._turn:
            if self._steered:
                self._steered.popleft()

    def ask(self, question: str, choices: Sequence[str] = (), *, optional: bool = False) -> str | None:
        """Wait for an answer. None: the user interrupted instead, or passed over an `optional` question."""
        with self._turn:
            self.choices, self.is_optional = choices, optional
            self.question, self._answer = ("" if self._interrupted else question), None
            self.changed()
            self._turn.wait_for(lambda: not self.question)
            self.choices, self.is_optional = (), False
            return self._answer
