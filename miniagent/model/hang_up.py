"""Ending a request from another thread, so that the server stops working on it too."""

import contextlib
import socket
import threading
from collections.abc import Iterator
from typing import Any

import httpx2

POLL_SECONDS = 0.05


class HangUp:
    """Learns each request's socket. Closing the client instead would not wake a thread that is reading."""

    def __init__(self, http: httpx2.Client) -> None:
        self._socket: socket.socket | None = None
        http.event_hooks["request"].append(self._follow)

    def _follow(self, request: httpx2.Request) -> None:
        request.extensions["trace"] = self._note_socket

    def _note_socket(self, step: str, facts: dict[str, Any]) -> None:
        if step.endswith(("connect_tcp.complete", "start_tls.complete")):
            self._socket = facts["return_value"].get_extra_info("socket")

    @contextlib.contextmanager
    def when(self, cancel: threading.Event) -> Iterator[None]:
        finished = threading.Event()

        def watch() -> None:
            while not finished.wait(POLL_SECONDS):
                if cancel.is_set() and self._socket:
                    with contextlib.suppress(OSError):
                        self._socket.shutdown(socket.SHUT_RDWR)

        threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            finished.set()
