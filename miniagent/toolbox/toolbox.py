"""Carrying out a call, and what the model is told of it."""

import time
from collections.abc import Callable
from dataclasses import replace

from miniagent.errors import MiniagentError
from miniagent.history.events import Added
from miniagent.history.messages import Call, Message, Result
from miniagent.text.shorten import clip
from miniagent.text.words import for_shell
from miniagent.toolbox.access import Access
from miniagent.toolbox.bash import MAX_TIMEOUT, bash
from miniagent.toolbox.edit_file import edit_file
from miniagent.toolbox.read_file import read_file
from miniagent.toolbox.schema import MAX_OUTPUT, Output, ToolError, arguments

_TOOLS: dict[str, Callable[..., Output]] = {"bash": bash, "read_file": read_file, "edit_file": edit_file}


class Toolbox:
    def __init__(self, access: Access) -> None:
        self.access = access

    def run(self, call: Call, number: int) -> Added:
        """The result of a normalised call. `number`, its place in the history, names its archive file."""
        start = time.monotonic()
        self.access.user.call_started(call)
        try:
            values = arguments(call)
            output = _TOOLS[call.name](replace(self.access, call=call), **values)
        except ToolError as error:
            output = Output(f"Error: {error}", error.result)
        except OSError as error:
            output = Output(f"Error: {error.strerror or error}", Result(status="refused"))
        whole = shown = self.masked(output.text)
        room = MAX_OUTPUT - len(output.last_line) - 1
        if len(whole) > room:
            shown = clip(whole, room, self.keep(f"out-{number}.txt", whole))
        content = "\n".join(part for part in (shown, output.last_line) if part)
        message = Message(role="tool", call_id=call.id, content=content, result=output.result)
        seconds = round(time.monotonic() - start, 3)
        return Added(message=message, output=whole if whole != shown else None, seconds=seconds)

    def run_check(self, command: str) -> tuple[bool, str]:
        """Run the user's own `--check` command, unasked and confined. Whether it passed, and its output."""
        with self.access.track(None):
            code, output = self.access.sandbox.run(command, MAX_TIMEOUT, self.access.cancel)
        return code == 0, output

    def masked(self, text: str) -> str:
        """Text as the model and the trace may have it."""
        return self.access.secrets.mask(text)

    def keep(self, name: str, text: str) -> str:
        """Archive a text, and say where it is."""
        try:
            return for_shell(self.access.archive.keep(name, text))
        except MiniagentError as error:  # the command has run, so its result must still be recorded
            return f"no file ({error})"
