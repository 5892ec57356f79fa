"""The protocol's methods, served on standard input and output."""

import asyncio
import contextlib
import os
import signal
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, cast

import acp
from acp import schema

from miniagent import __version__
from miniagent.acp.editor_session import EditorSession, OwnServer
from miniagent.acp.link import Link
from miniagent.acp.prompts import images_of, text_of
from miniagent.config import load_settings
from miniagent.errors import MiniagentError
from miniagent.history.messages import clean
from miniagent.toolbox.permissions import Mode
from miniagent.trace import catalog

PROTOCOL_VERSION = 1
INVALID_PARAMS, INTERNAL_ERROR, NOT_FOUND = -32602, -32603, -32002
MODES: dict[Mode, tuple[str, str]] = {
    "ask": ("Ask", "Asks before an edit, and before a command that may change something"),
    "yes": ("Work unasked", "Edits and runs commands without asking. They stay confined"),
    "read_only": ("Read only", "Reads and answers, and changes nothing"),
}
PAGE = 50  # sessions in one list
OFFER_SECONDS = 0.05  # an editor drops an update for a session whose id it has not been told yet
CLOSING_SECONDS = 5
NO_MCP = "miniagent does not use the editor's MCP servers. Name those that you want in its config.toml"


@contextlib.contextmanager
def _explained(code: int) -> Iterator[None]:
    """An editor shows an error's message, so that is where the cause goes."""
    try:
        yield
    except (MiniagentError, OSError) as error:
        raise acp.RequestError(code, clean(str(error))) from None


class EditorServer:
    def __init__(self, flags: Mapping[str, Any], mode: Mode) -> None:
        self._flags, self._mode = flags, mode
        self._abilities: schema.ClientCapabilities | None = None
        self._sessions: dict[str, EditorSession] = {}
        self._own_server = OwnServer()

    def on_connect(self, conn: acp.Client) -> None:
        self._client = conn

    async def initialize(
        self,
        protocol_version: int,
        client_capabilities: schema.ClientCapabilities | None = None,
        **unused: Any,
    ) -> schema.InitializeResponse:
        self._abilities = client_capabilities
        sessions = schema.SessionCapabilities(
            list=schema.SessionListCapabilities(),
            resume=schema.SessionResumeCapabilities(),
            close=schema.SessionCloseCapabilities(),
        )
        return schema.InitializeResponse(
            protocol_version=PROTOCOL_VERSION,
            agent_info=schema.Implementation(name="miniagent", version=__version__),
            auth_methods=[],
            agent_capabilities=schema.AgentCapabilities(
                load_session=True,
                prompt_capabilities=schema.PromptCapabilities(embedded_context=True, image=True),
                session_capabilities=sessions,
            ),
        )

    async def new_session(
        self, cwd: str, mcp_servers: Sequence[object] | None = None, **unused: Any
    ) -> schema.NewSessionResponse:
        workspace = _workspace(cwd)
        path = catalog.own_traces() / catalog.trace_name(clean(workspace.name), random_bytes=4)
        session = self._add(path, workspace, mcp_servers)
        return schema.NewSessionResponse(session_id=path.stem, modes=_modes(session))

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: Sequence[object] | None = None, **unused: Any
    ) -> schema.LoadSessionResponse:
        session = self._earlier(cwd, session_id, mcp_servers)
        if session.path.exists():
            with _explained(INTERNAL_ERROR):
                await session.replay()
        return schema.LoadSessionResponse(modes=_modes(session))

    async def resume_session(
        self, cwd: str, session_id: str, mcp_servers: Sequence[object] | None = None, **unused: Any
    ) -> schema.ResumeSessionResponse:
        return schema.ResumeSessionResponse(modes=_modes(self._earlier(cwd, session_id, mcp_servers)))

    async def list_sessions(
        self, cwd: str | None = None, cursor: str | None = None, **unused: Any
    ) -> schema.ListSessionsResponse:
        if cursor and not (cursor.isascii() and cursor.isdigit()):
            raise acp.RequestError(INVALID_PARAMS, "the cursor is not one that miniagent gave")
        return await asyncio.to_thread(_listed, cwd and str(Path(cwd).resolve()), int(cursor or 0))

    async def close_session(self, session_id: str, **unused: Any) -> schema.CloseSessionResponse:
        session = self._session(session_id)
        del self._sessions[session_id]
        await session.close()
        return schema.CloseSessionResponse()

    async def set_session_mode(
        self, session_id: str, mode_id: str, **unused: Any
    ) -> schema.SetSessionModeResponse:
        if mode_id not in MODES:
            raise acp.RequestError(INVALID_PARAMS, f"there is no mode {mode_id!r}: use {', '.join(MODES)}")
        self._session(session_id).set_mode(mode_id)
        return schema.SetSessionModeResponse()

    async def prompt(self, session_id: str, prompt: Sequence[object], **unused: Any) -> schema.PromptResponse:
        session = self._session(session_id)
        with _explained(INVALID_PARAMS):
            text, images = text_of(prompt, session.workspace), images_of(prompt)
        with _explained(INTERNAL_ERROR):
            return schema.PromptResponse(stop_reason=await session.prompt(text, images))

    async def cancel(self, session_id: str, **unused: Any) -> None:
        if session_id in self._sessions:
            self._sessions[session_id].cancel()

    async def close(self) -> None:
        """End the running jobs and their commands. A model that is still loading is not waited for."""
        closing = asyncio.gather(*(session.close() for session in self._sessions.values()))
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(closing, CLOSING_SECONDS)

    def _session(self, session_id: str) -> EditorSession:
        if session_id not in self._sessions:
            raise acp.RequestError(NOT_FOUND, f"no session {session_id!r} is open")
        return self._sessions[session_id]

    def _add(self, path: Path, workspace: Path, mcp_servers: Sequence[object] | None) -> EditorSession:
        with _explained(INTERNAL_ERROR):
            load_settings(self._flags, workspace)  # a fault in them is said now
        link = Link(self._client, path.stem, self._abilities)
        session = EditorSession(link, path, workspace, self._flags, self._mode, self._own_server)
        if mcp_servers:
            session.remarks.append(NO_MCP)
        self._sessions[path.stem] = session
        asyncio.get_running_loop().call_later(OFFER_SECONDS, session.offer_commands)
        return session

    def _earlier(self, cwd: str, session_id: str, mcp_servers: Sequence[object] | None) -> EditorSession:
        workspace, session = _workspace(cwd), self._sessions.get(session_id)
        if session and session.workspace == workspace:
            return session
        found = [(path, header) for path, header in catalog.conversations() if path.stem == session_id]
        if not found:
            raise acp.RequestError(
                NOT_FOUND, f"there is no conversation {session_id!r}: `miniagent traces` lists them"
            )
        for path, header in found:
            if header.workspace == str(workspace):
                return self._add(path, workspace, mcp_servers)
        raise acp.RequestError(
            INVALID_PARAMS, f"that conversation belongs to another folder, {found[0][1].workspace}"
        )


def _workspace(cwd: str) -> Path:
    if not (os.path.isabs(cwd) and os.path.isdir(cwd)):
        raise acp.RequestError(INVALID_PARAMS, f"{cwd!r} is not the absolute path of a folder")
    return Path(cwd).resolve()


def _modes(session: EditorSession) -> schema.SessionModeState:
    modes = [schema.SessionMode(id=id, name=name, description=what) for id, (name, what) in MODES.items()]
    return schema.SessionModeState(current_mode_id=session.mode, available_modes=modes)


def _listed(workspace: str | None, start: int) -> schema.ListSessionsResponse:
    found = catalog.conversations(workspace)
    sessions = []
    for path, header in found[start : start + PAGE]:
        with contextlib.suppress(MiniagentError, OSError):  # one damaged trace must not hide the others
            changed = datetime.fromtimestamp(path.stat().st_mtime, UTC).isoformat(timespec="seconds")
            sessions.append(
                schema.SessionInfo(
                    session_id=path.stem, cwd=header.workspace, title=catalog.title(path), updated_at=changed
                )
            )
    following = str(start + PAGE) if len(found) > start + PAGE else None
    return schema.ListSessionsResponse(sessions=sessions, next_cursor=following)


async def serve(flags: Mapping[str, Any], mode: Mode) -> int:
    """Until the editor closes the connection or sends a signal. Returns the exit code."""
    server, signals = EditorServer(flags, mode), []
    serving = asyncio.create_task(acp.run_agent(cast(acp.Agent, server)))

    def stop(number: int) -> None:
        signals.append(number)
        serving.cancel()

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, stop, number)
    try:
        with contextlib.suppress(asyncio.CancelledError):
            await serving
    finally:
        await server.close()
    return 128 + signals[0] if signals else 0
