"""The way to the editor from the agent's thread. The protocol's connection lives in an event loop."""

import asyncio
import threading
from collections.abc import Sequence
from concurrent.futures import CancelledError, Future, wait
from contextlib import suppress
from typing import Any

import acp
from acp import schema

POLL_SECONDS = 0.05  # how soon a question is dropped once its job is cancelled


class Link:
    def __init__(
        self, client: acp.Client, session_id: str, abilities: schema.ClientCapabilities | None
    ) -> None:
        self._client, self._session_id = client, session_id
        self._loop = asyncio.get_running_loop()
        declared = abilities.session if abilities else None
        self.shows_notices = bool(declared and declared.notices is not None)
        self.shows_compactions = bool(declared and declared.compaction is not None)

    def post(self, update: Any) -> Future[None]:
        """Send without waiting, as the event loop's own thread must."""
        sending = self._client.session_update(session_id=self._session_id, update=update)
        return asyncio.run_coroutine_threadsafe(sending, self._loop)

    def send(self, update: Any) -> None:
        """Returns once it is written, so updates keep their order. An editor that has gone misses it."""
        with suppress(OSError, CancelledError):
            self.post(update).result()

    def ask(
        self,
        call: schema.ToolCallUpdate,
        options: Sequence[schema.PermissionOption],
        cancelled: threading.Event,
    ) -> str | None:
        """The id of the option that the user chose, or None when the question was withdrawn."""
        asking = self._client.request_permission(
            session_id=self._session_id, tool_call=call, options=list(options)
        )
        future = asyncio.run_coroutine_threadsafe(asking, self._loop)
        while not wait([future], POLL_SECONDS).done:
            if cancelled.is_set():
                future.cancel()
                return None
        outcome = future.result().outcome
        return outcome.option_id if isinstance(outcome, schema.AllowedOutcome) else None
