"""Carrying out a call, and what the model is told of it."""

import shlex
import time
from collections.abc import Sequence
from dataclasses import replace

from miniagent.errors import MiniagentError
from miniagent.history.events import Added
from miniagent.history.messages import Call, Json, Message, Result
from miniagent.structure.outputs import cut_output
from miniagent.text.words import for_shell
from miniagent.toolbox.access import Access
from miniagent.toolbox.permissions import Action
from miniagent.toolbox.shell_state import FORGOTTEN, changes_the_shell, only_prepares_the_shell
from miniagent.toolbox.standard import STANDARD_TOOLS
from miniagent.toolbox.tool import MAX_OUTPUT, Output, Tool, ToolError
from miniagent.toolbox.tools import Tools

REMINDERS = 2  # that a `cd` before a command has not lasted. After them the model's habit is set


class Toolbox:
    def __init__(self, access: Access, tools: Tools = STANDARD_TOOLS) -> None:
        self.access, self.tools = access, tools
        self._misled_at = -1  # the place of a command that may count on the shell of the one before it
        self._reminders_left = REMINDERS

    def begin_reply(self, request: Sequence[Message]) -> None:
        """`request` holds the messages that the model had before it, when it wrote the coming calls."""
        self.access.known_files.note_request(request)

    def run(self, call: Call, number: int) -> Added:
        """The result of a normalised call. `number`, its place in the history, names its archive file."""
        start = self._clock()
        self.access.user.call_started(call)
        try:
            output = self._carry_out(call, number)
        except ToolError as error:
            output = Output(f"Error: {error}", error.result)
        except OSError as error:
            output = Output(f"Error: {error.strerror or error}", Result(status="refused"))
        shown = self.masked(output.text)
        whole = self.masked(output.whole) if output.whole else shown
        last_line = self.masked(output.last_line)
        room = max(MAX_OUTPUT // 2, MAX_OUTPUT - len(last_line) - 1)
        if len(shown) > room:
            shown = cut_output(shown, room, self.keep(f"out-{number}.txt", whole))
        content = "\n".join(part for part in (shown, last_line) if part)
        message = Message(role="tool", call_id=call.id, content=content, result=output.result)
        seconds = round(self._clock() - start, 3)
        return Added(message=message, output=whole if whole != shown else None, seconds=seconds)

    def _clock(self) -> float:
        """It stands still while the user is asked."""
        return time.monotonic() - self.access.permissions.seconds_asking

    def masked(self, text: str) -> str:
        """Text as the model and the trace may have it."""
        return self.access.secrets.mask(text)

    def keep(self, name: str, text: str) -> str:
        """Archive a text, and say where it is."""
        try:
            return for_shell(self.access.archive.keep(name, text))
        except MiniagentError as error:  # the command has run, so its result must still be recorded
            return f"no file ({error})"

    def _carry_out(self, call: Call, number: int) -> Output:
        values = self.tools.arguments(call)
        command = values["command"] if call.name == "bash" else ""
        # After a bare `cd web` in the same reply, `rm -r out` would remove another folder than it means.
        if command and number == self._misled_at and not changes_the_shell(command):
            self._misled_at += 1
            raise ToolError(f"not run, because {FORGOTTEN}")
        output = self._guarded(self.tools[call.name], call, values)
        self.access.secrets.notice_command(command)
        notes = [
            f"[{key} is not an argument of this tool, and was ignored]" for key in self.tools.ignored(call)
        ]
        if only_prepares_the_shell(command):
            self._misled_at = number + 1
            notes.append(f"[{FORGOTTEN}]")
        elif self._reminders_left and changes_the_shell(command):
            self._reminders_left -= 1
            notes.append("[the next command starts afresh in the project folder]")
        return output._replace(last_line="\n".join(filter(None, [*notes, output.last_line])))

    def _guarded(self, tool: Tool, call: Call, values: Json) -> Output:
        access = replace(self.access, call=call)
        if tool.kind == "read" or tool.guards_itself:
            return tool.run(access, **values)
        access.ask(Action("command", shlex.join([call.name, call.arguments])))
        with access.command_step():
            return tool.run(access, **values)
