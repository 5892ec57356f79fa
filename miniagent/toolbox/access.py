"""What the tools may reach, and asking the user before a change."""

import contextlib
import os
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path

from miniagent.history.archive import Archive
from miniagent.history.messages import Call, Result
from miniagent.text.secrets import Secrets
from miniagent.toolbox.permissions import Action as Action
from miniagent.toolbox.permissions import Nobody, Onlooker, Permissions
from miniagent.toolbox.tool import ToolError
from miniagent.workspace.sandbox import Sandbox

NO_TERMINAL = "there is no terminal to ask the user on, and miniagent was not started with --yes"


Tracker = Callable[[Path | None], AbstractContextManager[None]]
"""Wraps each change, given the file when it is known."""


def untracked(path: Path | None) -> AbstractContextManager[None]:
    return contextlib.nullcontext()


@dataclass(frozen=True)
class Access:
    sandbox: Sandbox
    archive: Archive
    permissions: Permissions = field(default_factory=Permissions)
    track: Tracker = untracked
    secrets: Secrets = field(default_factory=Secrets)
    user: Onlooker = field(default_factory=Nobody)
    cancel: threading.Event = field(default_factory=threading.Event)
    call: Call = field(default_factory=lambda: Call(id="", name="", arguments="{}"))  # the one being made

    def ask(self, action: Action) -> None:
        """Returns only when the action may go ahead."""
        if action.kind == "edit":
            self.user.preview(self.call, action)
        answer = self.permissions.decide(self.call, action, self.user)
        if self.cancel.is_set():
            raise ToolError("not done: the user stopped the job")
        if answer.allows:
            return
        if answer.choice == "unasked":
            raise ToolError(f"not done: {NO_TERMINAL}", Result(status="unasked"))
        why = f" They say: {answer.words}" if answer.words else ""
        result = Result(status="declined", user_words=answer.words)
        raise ToolError(f"not done: the user declined this {action.kind}.{why}", result)

    def resolve(self, path: str, *, write: bool) -> Path:
        root = self.sandbox.root
        target = Path(os.path.realpath(root / os.path.expanduser(os.fsdecode(path.strip().encode()))))
        if not write and target.is_relative_to(self.archive.folder.resolve()):
            return target
        hidden = [folder for folder in self.sandbox.hidden if not root.is_relative_to(folder)]
        if not target.is_relative_to(root) or any(map(target.is_relative_to, hidden)):
            raise ToolError(f"{path} is outside the project folder. Give a path relative to it")
        if write and ".git" in (part.lower() for part in target.relative_to(root).parts):
            raise ToolError(f"{path} belongs to git and cannot be edited")
        return target

    def name_of(self, target: Path) -> str:
        """A resolved path as a result records it."""
        root = self.sandbox.root
        return str(target.relative_to(root) if target.is_relative_to(root) else target)
