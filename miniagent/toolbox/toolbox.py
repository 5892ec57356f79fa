"""Carrying out a call, and what the model is told of it."""

import time
from collections.abc import Sequence
from dataclasses import replace

from miniagent.errors import MiniagentError
from miniagent.history.events import Added
from miniagent.history.messages import Call, Message, Result
from miniagent.text.shorten import clip, uncoloured
from miniagent.text.words import for_shell
from miniagent.toolbox.access import Access
from miniagent.toolbox.bash import MAX_TIMEOUT
from miniagent.toolbox.reading import READING
from miniagent.toolbox.schema import TOOLS_BY_NAME, arguments, ignored
from miniagent.toolbox.shell_state import FORGOTTEN, changes_the_shell, only_prepares_the_shell
from miniagent.toolbox.tool import MAX_OUTPUT, Output, ToolError

REMINDERS = 2  # that a `cd` before a command has not lasted. After them the model's habit is set


class Toolbox:
    def __init__(self, access: Access) -> None:
        self.access = access
        self._misled_at = -1  # the place of a call that may count on the shell of the one before it
        self._reminders_left = REMINDERS

    def begin_reply(self, request: Sequence[Message]) -> None:
        """`request` holds the messages that the model had before it, when it wrote the coming calls."""
        self.access.writes.clear()
        self.access.known_files.note_request(request)

    def run(self, call: Call, number: int) -> Added:
        """The result of a normalised call. `number`, its place in the history, names its archive file."""
        start = time.monotonic()
        self.access.user.call_started(call)
        try:
            output = self._carry_out(call, number)
        except ToolError as error:
            output = Output(f"Error: {error}", error.result)
        except OSError as error:
            output = Output(f"Error: {error.strerror or error}", Result(status="refused"))
        whole = shown = self.masked(output.text)
        last_line = self.masked(output.last_line)
        room = max(MAX_OUTPUT // 2, MAX_OUTPUT - len(last_line) - 1)
        if len(whole) > room:
            shown = clip(whole, room, self.keep(f"out-{number}.txt", whole))
        content = "\n".join(part for part in (shown, last_line) if part)
        message = Message(role="tool", call_id=call.id, content=content, result=output.result)
        seconds = round(time.monotonic() - start, 3)
        return Added(message=message, output=whole if whole != shown else None, seconds=seconds)

    def run_check(self, command: str) -> tuple[bool, str]:
        """Run the user's own `--check` command, unasked and confined. Whether it passed, and its output."""
        access = self.access
        reach = READING if access.permissions.mode == "read_only" else access.permissions.reach
        with access.track(None):
            code, output = access.sandbox.run(command, MAX_TIMEOUT, access.cancel, reach=reach)
        return code == 0, uncoloured(output)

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
        values = arguments(call)
        command = values.get("command", "")
        # Such a call was written in the same reply, before the model could read the reminder.
        if number == self._misled_at and not changes_the_shell(command):
            self._misled_at += 1
            raise ToolError(f"not run, because {FORGOTTEN}")
        output = TOOLS_BY_NAME[call.name].run(replace(self.access, call=call), **values)
        self.access.secrets.notice_command(command)
        notes = [f"[{key} is not an argument of this tool, and was ignored]" for key in ignored(call)]
        if only_prepares_the_shell(command):
            self._misled_at = number + 1
            notes.append(f"[{FORGOTTEN}]")
        elif self._reminders_left and changes_the_shell(command):
            self._reminders_left -= 1
            notes.append("[the next command starts afresh in the project folder]")
        return output._replace(last_line="\n".join(filter(None, [*notes, output.last_line])))
