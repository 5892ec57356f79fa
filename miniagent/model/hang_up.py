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
        self._request = threading.local()  # each thread has one at a time, and cancels no other's
        http.event_hooks["request"].append(self._follow)

    def _follow(self, request: httpx2.Request) -> None:
        if hasattr(self._request, "sockets"):
            request.extensions["trace"] = self._note_socket

    def _note_socket(self, step: str, facts: dict[str, Any]) -> None:
        if step.endswith(("connect_tcp.complete", "connect_unix_socket.complete", "start_tls.complete")):
            self._request.sockets.append(facts["return_value"].get_extra_info("socket"))

    @contextlib.contextmanager
    def when(self, cancel: threading.Event) -> Iterator[None]:
        finished, sockets = threading.Event(), list[socket.socket]()
        self._request.sockets = sockets

        def watch() -> None:
            while not finished.wait(POLL_SECONDS):
                if cancel.is_set() and sockets:
                    with contextlib.suppress(OSError):
                        sockets[-1].shutdown(socket.SHUT_RDWR)

        threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            finished.set()
            del self._request.sockets
