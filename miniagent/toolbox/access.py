"""What the tools may reach, and asking the user before a change."""

import contextlib
import os
import re
import shlex
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from miniagent.history.archive import Archive
from miniagent.history.messages import Call, Result
from miniagent.mcp.servers import Servers
from miniagent.paths import folded
from miniagent.secrets import Secrets
from miniagent.toolbox.known_files import KnownFiles
from miniagent.toolbox.permissions import Action, Answer, Nobody, Onlooker, Permissions
from miniagent.toolbox.tool import ToolError
from miniagent.workspace.background import Background
from miniagent.workspace.process import Finished
from miniagent.workspace.running import Command
from miniagent.workspace.sandbox import Reach, Sandbox

IGNORES_CASE = sys.platform == "darwin"  # as its disks do by default
NO_TERMINAL = "there is no terminal to ask the user on, and miniagent was not started with --yes"


Tracker = Callable[[Path | None], AbstractContextManager[list[str]]]
"""Wraps each change, given the file when it is known. At the end, its list names what was taken back."""


def untracked(path: Path | None) -> AbstractContextManager[list[str]]:
    return contextlib.nullcontext([])


@dataclass(frozen=True)
class Access:
    sandbox: Sandbox
    archive: Archive
    permissions: Permissions = field(default_factory=Permissions)
    track: Tracker = untracked
    secrets: Secrets = field(default_factory=Secrets)
    user: Onlooker = field(default_factory=Nobody)
    cancel: threading.Event = field(default_factory=threading.Event)
    background: Background = field(default_factory=Background)
    known_files: KnownFiles = field(default_factory=KnownFiles)
    protected: set[Path] = field(default_factory=set)  # files and folders that the job's check puts back
    approved: set[Path] = field(default_factory=set)  # files of which the user has seen and allowed an edit
    last_diff: Callable[[], str] = str  # of the step that was tracked last
    mcp: Servers = field(default_factory=Servers)
    call: Call = field(default_factory=lambda: Call(id="", name="", arguments="{}"))  # the one being made

    def ask(self, action: Action) -> None:
        """Returns only when the action may go ahead."""
        if self.permissions.mode == "read_only":
            raise ToolError("not done: the user chose read-only mode. Describe the change instead")
        if action.kind == "edit":
            self.user.preview(self.call, action)
        answer = self.offer(action) if self.permissions.would_ask(action) else Answer("once")
        if self.cancel.is_set():
            raise ToolError("not done: the user stopped the job")
        if answer.choice == "unasked":
            raise ToolError(f"not done: {NO_TERMINAL}", Result(status="unasked"))
        if not answer.allows:
            why = f" They say: {answer.words}" if answer.words else ""
            result = Result(status="declined", user_words=answer.words)
            raise ToolError(f"not done: the user declined this {action.kind}.{why}", result)

    def offer(self, action: Action) -> Answer:
        """The user's answer, if the mode lets them be asked."""
        if not self.permissions.would_ask(action):
            return Answer("unasked")
        try:
            answer = self.permissions.ask(self.call, action, self.user)
        except KeyboardInterrupt:
            self.cancel.set()
            return Answer("no")
        if answer.allows and action.kind == "edit" and action.path:
            self.approved.add(action.path)
        return answer._replace(words=self.secrets.mask(answer.words))

    @contextlib.contextmanager
    def started(self, command: str, reach: Reach, seconds: float) -> Iterator[Command]:
        """Start one of the model's commands, and answer its `mcp` while it is followed."""
        with self.mcp.line_for(command, seconds, may_call=not reach.reading) as line:
            yield self.sandbox.start(command, reach, mcp_line=line)

    def run(self, command: str, reach: Reach, seconds: float) -> tuple[Command, Finished]:
        """Follow one to its end, and show the user what it prints. Raises Interrupted."""
        with self.started(command, reach, seconds) as running:
            return running, running.follow(seconds, self.cancel, partial(self.user.output, self.call))

    @contextlib.contextmanager
    def command_step(self) -> Iterator[list[str]]:
        """Track a step that may change any file, and then show the user what it changed."""
        try:
            with self.track(None) as taken_back:
                yield taken_back
        finally:
            if diff := self.last_diff():
                self.user.preview(self.call, Action("edit", self.secrets.mask(diff)))

    def resolve(self, path: str, *, write: bool) -> Path:
        """Edits stay in the workspace. Reads also reach its repository, the archive, skills and $TMPDIR."""
        sandbox, root = self.sandbox, self.sandbox.root
        name = os.path.expanduser(os.fsdecode(_unquoted(path.strip(), root).encode()))
        target = Path(os.path.realpath(root / re.sub(r"^\$TMPDIR\b", lambda _: str(sandbox.scratch), name)))
        if IGNORES_CASE:
            target = _as_on_disk(target)
        elsewhere = (sandbox.scratch, self.archive.folder.resolve(), *sandbox.lent)
        if any(map(target.is_relative_to, elsewhere)) and not write:
            return target
        hidden = [folder for folder in sandbox.hidden if not root.is_relative_to(folder)]
        if not target.is_relative_to(sandbox.top) or any(map(target.is_relative_to, hidden)):
            raise ToolError(f"{path} is outside the project folder. Give a path relative to it")
        if write and not target.is_relative_to(root):
            raise ToolError(f"{path} is outside the project folder, so it can be read and not edited")
        if write and ".git" in (part.lower() for part in target.relative_to(root).parts):
            raise ToolError(f"{path} belongs to git and cannot be edited")
        if write and any(map(target.is_relative_to, sandbox.readable)):
            raise ToolError(f"{path} belongs to miniagent, and only the user can change it")
        if write and any(map(target.is_relative_to, self.protected)):
            raise ToolError(f"{path} belongs to the check, which must pass with it as it is. Change the code")
        return target

    def name_of(self, target: Path) -> str:
        """A resolved path as a result records it."""
        root = self.sandbox.root
        return str(target.relative_to(root) if target.is_relative_to(root) else target)


def _unquoted(path: str, root: Path) -> str:
    """A pointer gives its path quoted for the shell, and the model may copy the quotes."""
    if path.startswith("'") and path.endswith("'") and not os.path.lexists(root / path):
        with contextlib.suppress(ValueError):
            return " ".join(shlex.split(path))
    return path


def _as_on_disk(path: Path) -> Path:
    """The path in its files' own letter case, so that one file has one name."""
    found = Path(path.anchor)
    for part in path.parts[1:]:
        names = os.listdir(found) if os.path.lexists(found / part) and os.access(found, os.R_OK) else []
        alike = [name for name in names if folded(name) == folded(part)]
        found /= part if part in alike or not alike else alike[0]
    return found
