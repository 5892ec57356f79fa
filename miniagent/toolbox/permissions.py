"""What the user is asked before a change, and what their answers allow from then on."""

import time
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

from miniagent.history.messages import Call
from miniagent.toolbox.grants import Grant, Grants
from miniagent.toolbox.likeness import EXACT, in_words, kinds_of
from miniagent.workspace.sandbox import Reach

Mode = Literal["ask", "yes", "copy", "read_only"]
"""`copy`: the workspace is miniagent's own copy, so nothing is asked and commands must be confined."""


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
        """An edit is about to be made or asked about, or a command has just changed files."""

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
    """One conversation's mode, and what its user has allowed for good."""

    def __init__(self, mode: Mode = "yes", grants: Grants | None = None) -> None:
        self.mode, self.grants = mode, grants or Grants()
        self.slow_writers: set[str] = set()  # kinds of command that took long to show that they write
        self.seconds_asking = 0.0  # in all. They are the user's, and no part of a call's time

    @property
    def reach(self) -> Reach:
        return self.grants.reach

    def would_ask(self, action: Action) -> bool:
        if action.kind in ("network", "folder"):  # --yes widens nothing, and a task's run is unattended
            return self.mode in ("ask", "yes")
        return self.mode == "ask" and not _grants_for(action) <= set(self.grants.all())

    def ask(self, call: Call, action: Action, user: Onlooker) -> Answer:
        always, start = _always(action), time.monotonic()
        answer = user.approve(call, action._replace(always=always and f"{always} in this project"))
        self.seconds_asking += time.monotonic() - start
        if answer.choice == "always" and always:
            self.grants.add(_grants_for(action))
        return answer


def _grants_for(action: Action) -> set[Grant]:
    if action.kind == "command":
        return {Grant(kind="command", text=kind) for kind in kinds_of(action.text)}
    return {Grant(kind=action.kind, text=str(action.path) if action.kind == "folder" else "")}


def _always(action: Action) -> str:
    if action.kind == "command":
        kinds = kinds_of(action.text)
        starts = ", ".join(in_words(kind) for kind in sorted(kinds) if not kind.startswith(EXACT))
        if starts and any(kind.startswith(EXACT) for kind in kinds):
            return f"{starts}, and the rest word for word"
        return starts or ("this very command" if len(kinds) == 1 else "each of these very commands")
    if action.kind == "folder" and action.path and Path.home().is_relative_to(action.path):
        return ""
    return {"edit": "edits", "network": "the network", "folder": "that folder"}[action.kind]
