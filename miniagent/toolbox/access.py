"""What the tools may reach, and asking the user before a change."""

import contextlib
import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from miniagent.history.archive import Archive
from miniagent.history.messages import Result
from miniagent.toolbox.schema import ToolError
from miniagent.workspace.sandbox import Sandbox

NO_TERMINAL = "there is no terminal to ask the user on, and miniagent was not started with --yes"


class Action(NamedTuple):
    kind: Literal["command", "edit"]
    text: str  # the command, or the diff


class Refusal(NamedTuple):
    asked: bool = True  # false: there was nobody to ask
    words: str = ""  # what the user said to do instead


Approver = Callable[[Action], Refusal | None]
"""Sees each change before it is made."""

Tracker = Callable[[Path | None], AbstractContextManager[None]]
"""Wraps each change, given the file when it is known."""


def untracked(path: Path | None) -> AbstractContextManager[None]:
    return contextlib.nullcontext()


@dataclass(frozen=True)
class Access:
    sandbox: Sandbox
    archive: Archive
    approve: Approver | None = None
    track: Tracker = untracked
    key: str | None = None  # the server's

    def ask(self, action: Action) -> None:
        """Returns only when the action may go ahead."""
        refusal = self.approve(action) if self.approve else None
        if refusal is None:
            return
        if not refusal.asked:
            raise ToolError(f"not done: {NO_TERMINAL}", Result(status="unasked"))
        why = f" They say: {refusal.words}" if refusal.words else ""
        result = Result(status="declined", user_words=refusal.words)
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
