"""Carrying out a call: where it may reach, whether the user allows it, and what the model is told."""

import contextlib
import os
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Literal, NamedTuple

from miniagent.errors import MiniagentError
from miniagent.history.archive import Archive
from miniagent.history.events import Added
from miniagent.history.messages import Call, Message
from miniagent.text.secrets import without_keys
from miniagent.text.shorten import clip
from miniagent.toolbox import edit_file, read_file
from miniagent.toolbox.schema import ToolError, arguments
from miniagent.workspace import files
from miniagent.workspace.sandbox import Sandbox, confinement

MAX_OUTPUT = 8000
TIMEOUT, MAX_TIMEOUT = 120, 3600


class Action(NamedTuple):
    kind: Literal["command", "edit"]
    text: str  # the command, or the diff


Approver = Callable[[Action], str | None]
"""Sees each change before it is made, and returns the reason when it may not be."""

Tracker = Callable[[Path | None], AbstractContextManager[None]]
"""Wraps each change, given the file when it is known."""


class Toolbox:
    def __init__(
        self, sandbox: Sandbox, archive: Archive, approve: Approver | None = None, key: str | None = None
    ) -> None:
        self.sandbox, self.archive = sandbox, archive
        self.track: Tracker = lambda path: contextlib.nullcontext()
        self._approve, self._key = approve, key

    def run(self, call: Call, number: int) -> Added:
        """The result of a normalised call. `number`, its place in the history, names its archive file."""
        start, status = time.monotonic(), ""
        try:
            values = arguments(call)
            if call.name == "bash":
                output, status = self._bash(**values)
            else:
                output = self._read(**values) if call.name == "read_file" else self._edit(**values)
        except ToolError as error:
            output = f"Error: {error}"
        except OSError as error:
            output = f"Error: {error.strerror or error}"
        whole = content = without_keys(output, self._key)
        if len(whole) + len(status) > MAX_OUTPUT:
            content = clip(whole, MAX_OUTPUT - len(status), self._keep(f"out-{number}.txt", whole))
        message = Message(
            role="tool", call_id=call.id, content=(content + status).removeprefix("\n" * (not content))
        )
        seconds = round(time.monotonic() - start, 3)
        return Added(message=message, output=whole if whole != content else None, seconds=seconds)

    def _keep(self, name: str, text: str) -> str:
        try:
            return self.archive.keep(name, text)
        except MiniagentError as error:  # the command has run, so its result must still be recorded
            return f"no file ({error})"

    def _bash(self, command: str, timeout: int = TIMEOUT) -> tuple[str, str]:
        timeout = min(timeout, MAX_TIMEOUT) if timeout > 0 else TIMEOUT
        self._ask(Action("command", command))
        with self.track(None):
            code, output = self.sandbox.run(command, timeout)
        output = output.rstrip("\n")
        if "\0" in output:
            output = output.replace("\0", "\ufffd") + "\n[this output is binary]"
        if code and confinement() and ("Read-only file system" in output or "not permitted" in output):
            output += "\n[commands may write only in the project folder and $TMPDIR]"
        if command.rstrip().endswith("&"):
            output += "\n[background processes end with their command: start and use one in a single command]"
        return (
            output,
            f"\n[timed out after {timeout} s and was ended]" if code is None else f"\n[exit code {code}]",
        )

    def _read(self, path: str, offset: int = 1, limit: int = 0) -> str:
        return read_file.read(self._resolve(path, write=False), path, offset, limit, MAX_OUTPUT - 200)

    def _edit(self, path: str, old_string: str, new_string: str) -> str:
        target = self._resolve(path, write=True)
        before = self._contents(target, path)
        if not old_string and before:
            raise ToolError(
                f"{path} exists, and an empty old_string only creates. Read it, then quote what to replace"
            )
        if old_string and before is None:
            raise ToolError(f"{path} does not exist. To create it, give an empty old_string")
        # Bytes that are not UTF-8 pass through unchanged.
        text = (before or b"").decode(errors="surrogateescape")
        after, line = edit_file.edited(text, old_string, new_string) if old_string else (new_string, 1)
        self._ask(Action("edit", files.diff(str(target.relative_to(self.sandbox.root)), text, after)))
        with self.track(target):
            if self._resolve(path, write=True) != target or self._contents(target, path) != before:
                raise ToolError(f"{path} changed while this edit waited. Nothing was written: read it again")
            files.write_atomically(target, after.encode(errors="surrogateescape"))
        return f"Edited {path} at line {line}." if old_string else f"Created {path}."

    def _contents(self, target: Path, path: str) -> bytes | None:
        if not target.exists():
            return None
        read_file.check_text(target, path, edit_file.MAX_BYTES)
        if not os.access(target, os.W_OK):
            raise ToolError(f"{path} is read-only")
        return target.read_bytes()

    def _ask(self, action: Action) -> None:
        if self._approve and (reason := self._approve(action)):
            raise ToolError(f"not done: {reason}")

    def _resolve(self, path: str, *, write: bool) -> Path:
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
