"""What the user is asked before a change, and what their answers allow from then on."""

from pathlib import Path
from typing import Literal, NamedTuple, Protocol

from miniagent.history.messages import Call

Mode = Literal["ask", "yes", "copy", "read_only"]
"""`copy`: the workspace is miniagent's own copy, so only a command that is not confined is asked about."""


class Action(NamedTuple):
    """Something that a call is about to do."""

    kind: Literal["command", "edit", "network", "folder"]
    """The last two run a command again, with the network or with one more writable folder."""
    text: str  # the command, or the edit's diff
    path: Path | None = None  # the file to edit, or the folder to open
    before: str | None = None  # the file's whole text; None for a new file
    after: str | None = None
    reason: str = ""  # a sentence on why the user is asked, when that is not obvious
    always: str = ""  # what "always" would allow, such as "edits"; empty when it is not on offer


class Answer(NamedTuple):
    choice: Literal["once", "always", "no", "unasked"]  # unasked: there was nobody to ask
    words: str = ""  # what the user said to do instead

    @property
    def allows(self) -> bool:
        return self.choice in ("once", "always")


class Onlooker(Protocol):
    """Whoever watches the calls."""

    def call_started(self, call: Call) -> None:
        """Its result follows as an `Added` event with the same id."""

    def preview(self, call: Call, action: Action) -> None:
        """An edit is about to be made, or asked about."""

    def approve(self, call: Call, action: Action) -> Answer:
        """Ask the user, and wait. It is called only when the mode and earlier answers do not decide."""

    def output(self, call: Call, piece: str) -> None:
        """More of what a running command prints. Secrets in it are not masked, so show it and store none."""


class Nobody:
    def call_started(self, call: Call) -> None:
        pass

    def preview(self, call: Call, action: Action) -> None:
        pass

    def approve(self, call: Call, action: Action) -> Answer:
        return Answer("unasked")

    def output(self, call: Call, piece: str) -> None:
        pass


class Permissions:
    def __init__(self, mode: Mode = "yes") -> None:
        self.mode = mode
        self._always: set[str] = set()

    def decide(self, call: Call, action: Action, user: Onlooker) -> Answer:
        if self.mode in ("yes", "copy") or action.kind in self._always:
            return Answer("once")
        answer = user.approve(call, action._replace(always=f"{action.kind}s"))
        if answer.choice == "always":
            self._always.add(action.kind)
        return answer
