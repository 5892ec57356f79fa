"""One server, reached with the official `mcp` package. All of this runs on one event loop."""

import asyncio
import contextlib
import logging
import math
import os
import re
import tempfile
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit

import httpx2
from mcp import Client, MCPError, StdioServerParameters, stdio_client, types
from mcp.client import Transport
from mcp.client.streamable_http import streamable_http_client

from miniagent import __version__
from miniagent.config import McpServer
from miniagent.errors import MiniagentError
from miniagent.history.messages import Json
from miniagent.paths import user_file
from miniagent.text.shorten import uncoloured
from miniagent.workspace.process import tethered

START_SECONDS = 30
WATCH_SECONDS = 0.25
MAX_PAGES = 100  # of a list of tools
LAST_LINES, LAST_BYTES = 5, 2**14  # of what a server that failed wrote to its standard error
# The package does not say which process it has started, so the process says it.
_SAYS_ITS_ID = ["-c", 'echo $$ >&2; exec "$@"', "sh"]
_T = TypeVar("_T")

for _logger in ("mcp", "client"):  # the package's own, which would print tracebacks into the conversation
    logging.getLogger(_logger).addHandler(logging.NullHandler())


class Connection:
    def __init__(self, name: str, settings: McpServer, project: Path) -> None:
        """Start the server, or connect to it."""
        self._name, self._settings, self._project = name, settings, project
        self._log = tempfile.TemporaryFile("w+")  # noqa: SIM115
        self._refusal = ""  # the HTTP status with which the last request was refused
        self._client: asyncio.Future[Client] = asyncio.get_running_loop().create_future()
        self._stop = asyncio.Event()
        self.has_failed = False  # and the model has been told, since what it did there is lost
        self._failure: BaseException | None = None
        self._holder = asyncio.create_task(self._hold())

    @property
    def instructions(self) -> str:
        return self._client.result().instructions or ""

    async def tools(self, deadline: float) -> list[types.Tool]:
        async def every_page(client: Client) -> list[types.Tool]:
            tools: dict[str, types.Tool] = {}
            cursor = None
            for _ in range(MAX_PAGES if client.server_capabilities.tools else 0):
                page = await client.list_tools(cursor=cursor)
                tools |= {tool.name: tool for tool in page.tools}
                if not (cursor := page.next_cursor):
                    break
            return list(tools.values())

        return await self._ask(every_page, min(deadline, asyncio.get_running_loop().time() + START_SECONDS))

    async def call(self, tool: str, arguments: Json, deadline: float) -> types.CallToolResult:
        unknown = " Whether the call took effect is not known."
        return await self._ask(lambda client: client.call_tool(tool, arguments), deadline, unknown)

    async def close(self) -> None:
        self._begin_to_end()
        # The package gives a process some seconds to end, and would wait for ever for a farewell over HTTP.
        await asyncio.wait([self._holder], timeout=1 if self._settings.url else START_SECONDS)
        if self._holder.cancel():
            await asyncio.wait([self._holder], timeout=1)
        self._log.close()

    def _begin_to_end(self) -> None:
        if not self._stop.is_set() and not self._client.done():
            self._holder.cancel()
        self._stop.set()

    async def _ask(self, request: Callable[[Client], Awaitable[_T]], deadline: float, doubt: str = "") -> _T:
        async def once_started() -> _T:
            return await request(await asyncio.shield(self._client))

        seconds = max(0.0, deadline - asyncio.get_running_loop().time())
        asking = asyncio.create_task(once_started())
        try:
            await asyncio.wait([asking, self._holder], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        finally:
            was_answered = not asking.cancel()
        error = asking.exception() if was_answered else None
        if was_answered and error is None:
            return asking.result()
        if error and not (_is_closed(error) or self._refusal or self._stop.is_set()):
            raise MiniagentError(f"the MCP server {self._name} gave an error: {error}")
        if error or self._stop.is_set():
            what = self._cause(self._failure or error)
        else:
            what = f"did not answer within {math.ceil(seconds)} s, so it was disconnected"
        self.has_failed = True
        self._begin_to_end()
        again = "reached" if self._settings.url else "started"
        raise MiniagentError(
            f"the MCP server {self._name} {what}.{doubt} "
            f"It is {again} afresh at its next use.{self._last_words()}"
        )

    async def _hold(self) -> None:
        """The package's contexts must be entered and left by one task."""
        try:
            async with contextlib.AsyncExitStack() as stack:
                transport = await (self._over_http(stack) if self._settings.url else self._over_stdio(stack))
                about = types.Implementation(name="miniagent", version=__version__)
                self._client.set_result(await stack.enter_async_context(Client(transport, client_info=about)))
                await self._stop.wait()
        except Exception as error:  # whatever a server does must come back as a message
            self._failure = error
        finally:
            self._stop.set()

    async def _over_stdio(self, stack: contextlib.AsyncExitStack) -> Transport:
        settings = self._settings
        # In the project's folder, `python -m` or `npx` would run the project's code, unasked and unconfined.
        folder = self._project / os.path.expanduser(settings.cwd) if settings.cwd else user_file().parent
        words = [os.path.expanduser(word) for word in (*settings.command, *settings.args)]
        server = StdioServerParameters(
            command="/bin/sh",
            args=[*_SAYS_ITS_ID, *words],
            env=_expanded(settings.env),
            cwd=folder,
            encoding_error_handler="replace",
        )
        tether = stack.enter_context(contextlib.ExitStack())  # left last, so the server can end by itself
        streams = await stack.enter_async_context(stdio_client(server, self._log))
        while not (first := re.search(rb"(?m)^(\d+)\n", os.pread(self._log.fileno(), LAST_BYTES, 0))):
            await asyncio.sleep(0.005)
        tether.enter_context(tethered(int(first[1])))
        stack.callback(asyncio.create_task(self._watch(int(first[1]))).cancel)
        return contextlib.nullcontext(streams)

    async def _watch(self, pid: int) -> None:
        """A server's end goes unnoticed by the package while a child of it keeps its output open."""
        with contextlib.suppress(ProcessLookupError):
            while True:
                await asyncio.sleep(WATCH_SECONDS)
                os.getpgid(pid)
        await asyncio.sleep(WATCH_SECONDS)  # for its last answer to be read
        self._failure = EOFError()
        self._begin_to_end()

    async def _over_http(self, stack: contextlib.AsyncExitStack) -> Transport:
        async def note_status(response: httpx2.Response) -> None:
            if response.request.method == "POST":
                status = f"HTTP {response.status_code} {response.reason_phrase}"
                self._refusal = "" if response.is_success else status

        # The package follows a redirect only within one server, so the headers' keys go to no other.
        http = httpx2.AsyncClient(
            headers=_expanded(self._settings.headers),
            timeout=httpx2.Timeout(START_SECONDS, read=None),
            event_hooks={"response": [note_status]},
        )
        return streamable_http_client(self._settings.url, http_client=await stack.enter_async_context(http))

    def _cause(self, error: BaseException | None) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        said = (
            f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else error
        )
        words = ", ".join(filter(None, [self._refusal, str(said or "")])) or type(error).__name__
        if self._settings.url:  # the rest of an address may hold a key
            return f"failed at {urlsplit(self._settings.url).netloc.rpartition('@')[2]}: {words}"
        if self._client.done():
            return "has ended" if _is_closed(error) else f"failed: {words}"
        return "ended as it started" if _is_closed(error) else f"could not be started: {words}"

    def _last_words(self) -> str:
        size = os.fstat(self._log.fileno()).st_size
        end = os.pread(self._log.fileno(), LAST_BYTES, max(0, size - LAST_BYTES)).decode(errors="replace")
        # The first line is its id or a piece of a line, in which half a secret would not be masked.
        lines = [line for line in uncoloured(end).split("\n")[1:] if line.strip()][-LAST_LINES:]
        return "\n".join([" Its last output:", *lines]) if lines else ""


def _is_closed(error: BaseException | None) -> bool:
    """The package's code for that is one that servers give their own errors too."""
    if isinstance(error, MCPError):
        return (error.code, error.message) == (types.CONNECTION_CLOSED, "Connection closed")
    return isinstance(error, EOFError)


def _expanded(values: Mapping[str, str]) -> dict[str, str]:
    def variable(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            raise MiniagentError(f"its settings name {match[0]}, which is not set")
        return os.environ[match[1]]

    return {name: re.sub(r"\$\{(\w+)\}", variable, value) for name, value in values.items()}
