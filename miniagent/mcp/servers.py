"""A conversation's servers. Each starts at its first use, and all end with the conversation."""

import asyncio
import concurrent.futures
import contextlib
import difflib
import importlib.util
import math
import os
import threading
import time
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from miniagent.config import McpServer
from miniagent.errors import MiniagentError
from miniagent.mcp import describing
from miniagent.mcp.line import open_line
from miniagent.mcp.requests import Request, read_request, tool_called, uses_in
from miniagent.secrets import secrets_of_variable
from miniagent.text.words import listed
from miniagent.workspace.process import POLL_SECONDS

if TYPE_CHECKING:
    from miniagent.mcp.connection import Connection

NO_PACKAGE = "MCP servers need the `mcp` extra: pip install 'miniagent-local[mcp]'"
NOT_WRITTEN_OUT = "nothing was called: write the names of the server and the tool out in the command"
SPARE_SECONDS = 2  # before a command's time is up, in which to tell it that a server hangs
LIST_CHARACTERS = 4000  # past which `mcp list` gives only the tools' names


def is_installed() -> bool:
    return importlib.util.find_spec("mcp") is not None


def keys_in(settings: Mapping[str, McpServer]) -> Iterator[str]:
    """The secrets that the servers are given, and may repeat."""
    for server in settings.values():
        words = [("", word) for word in (server.url, " ".join([*server.command, *server.args]))]
        for name, written in [*server.env.items(), *server.headers.items(), *words]:
            value = os.path.expandvars(written)
            is_login = name.lower().endswith("authorization")
            yield from value.split()[-1:] if is_login else secrets_of_variable(name, value)


class Servers:
    def __init__(self, settings: Mapping[str, McpServer] | None = None, project: Path = Path()) -> None:
        self._settings, self._project = settings or {}, project
        self._connections: dict[str, Connection] = {}
        self._ended: list[Connection] = []  # their processes may still be ending
        self._running: tuple[asyncio.AbstractEventLoop, threading.Thread] | None = None

    def is_used_by(self, command: str) -> bool:
        return bool(self._settings and uses_in(command))

    def calls_in(self, command: str) -> list[tuple[str, ...]]:
        """The servers and tools that a shell line calls. It fails for a call that is sure to be wrong."""
        calls = [use for use in uses_in(command) if tool_called(use)] if self._settings else []
        for call in calls:
            self._name_of(call.runs[2])
            if all(call.literal) or len(call.runs) > 5:  # as when the JSON has no quotes around it
                read_request(call.runs[1:])
        return list(dict.fromkeys(map(tool_called, calls)))

    @contextlib.contextmanager
    def line_for(self, command: str, seconds: float, *, may_call: bool) -> Iterator[int | None]:
        """A descriptor for a command that runs `mcp`. It can call only the tools that the user saw in it."""
        if not self.is_used_by(command):
            yield None
            return
        deadline = time.monotonic() + seconds - min(SPARE_SECONDS, seconds / 4)
        allowed = self.calls_in(command) if may_call else []
        with open_line(lambda words, over: self._answer(words, allowed, deadline, over)) as descriptor:
            yield descriptor

    def try_server(self, name: str) -> tuple[bool, str]:
        """Whether it lists its tools, and how many it has or why it fails."""
        code, text = self._answer(["list", name], (), math.inf, threading.Event())
        return (False, text.removeprefix("mcp: ")) if code else (True, text.partition("\n")[0].rstrip(":."))

    def close(self) -> None:
        if self._running:
            (loop, thread), self._running = self._running, None
            asyncio.run_coroutine_threadsafe(self._close_all(), loop).result()
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            loop.close()

    def _answer(
        self, words: list[str], allowed: Collection[tuple[str, ...]], deadline: float, over: threading.Event
    ) -> tuple[int, str]:
        try:
            request = read_request(words)
            if request.verb == "call" and (request.server, request.tool) not in allowed:
                raise MiniagentError(NOT_WRITTEN_OUT)
            if not is_installed():
                raise MiniagentError(NO_PACKAGE)
            answer = asyncio.run_coroutine_threadsafe(self._carry_out(request, deadline), self._loop())
            while not concurrent.futures.wait([answer], POLL_SECONDS).done:
                if over.is_set() and answer.cancel():
                    return 1, ""
            return answer.result()
        except Exception as error:  # the command waits for an answer, whatever the server has sent
            return 1, f"mcp: {error if isinstance(error, MiniagentError) else repr(error)}"

    def _loop(self) -> asyncio.AbstractEventLoop:
        """It runs between commands too, since a server may write at any time."""
        if self._running is None:
            loop = asyncio.new_event_loop()
            self._running = loop, threading.Thread(target=loop.run_forever, daemon=True)
            self._running[1].start()
        return self._running[0]

    async def _carry_out(self, request: Request, deadline: float) -> tuple[int, str]:
        if not request.server:
            return await self._list_all(deadline)
        name = self._name_of(request.server)
        connection = self._connection(name)
        tools = {tool.name: tool for tool in await connection.tools(deadline)}
        if not request.tool:
            parts = [
                describing.tool_list(name, [*tools.values()]),
                connection.instructions,
                self._place([name]),
            ]
            return 0, "\n".join(filter(None, parts))
        if request.tool not in tools:
            close = difflib.get_close_matches(request.tool, tools)
            hint = f"Did you mean {listed(close)}?" if close else f"`mcp list {name}` names its tools."
            raise MiniagentError(f"{name} has no tool {request.tool}. {hint}")
        if request.arguments is None:
            return 0, "\n".join(
                filter(None, [describing.tool_page(name, tools[request.tool]), self._place([name])])
            )
        result = await connection.call(request.tool, request.arguments, deadline)
        text = describing.result_text(result)
        required = tools[request.tool].input_schema.get("required") or ()
        if result.is_error and any(key not in request.arguments for key in required):
            text += f"\n`mcp show {name} {request.tool}` gives its arguments."
        return int(result.is_error), text

    async def _list_all(self, deadline: float) -> tuple[int, str]:
        asked = [self._connection(name).tools(deadline) for name in self._settings]
        answers = dict(zip(self._settings, await asyncio.gather(*asked, return_exceptions=True), strict=True))
        found = {name: tools for name, tools in answers.items() if isinstance(tools, list)}
        lines = [describing.tool_list(*pair) for pair in found.items()]
        if sum(map(len, lines)) > LIST_CHARACTERS:
            lines = [
                *(describing.tool_names(*pair) for pair in found.items()),
                "`mcp list SERVER` says more.",
            ]
        failures = [f"mcp: {answers[name]}" for name in answers if name not in found]
        return int(not found), "\n".join(filter(None, [*lines, self._place(found), *failures]))

    def _place(self, names: Collection[str]) -> str:
        """A server that runs outside the project would misread a relative path."""
        is_outside = any(self._settings[name].command and not self._settings[name].cwd for name in names)
        return f"Give paths in full. The project is {self._project}" if is_outside else ""

    def _name_of(self, written: str) -> str:
        for name in (written, *self._settings):
            if name in self._settings and name.lower().replace("-", "_") == written.lower().replace("-", "_"):
                return name
        raise MiniagentError(
            f"there is no MCP server {written}. The servers are {listed([*self._settings], 40)}"
        )

    def _connection(self, name: str) -> "Connection":
        from miniagent.mcp.connection import Connection

        if name in self._connections and self._connections[name].has_failed:
            self._ended.append(self._connections.pop(name))
        if name not in self._connections:
            self._connections[name] = Connection(name, self._settings[name], self._project)
        return self._connections[name]

    async def _close_all(self) -> None:
        await asyncio.gather(*(each.close() for each in [*self._ended, *self._connections.values()]))
        self._ended, self._connections = [], {}
