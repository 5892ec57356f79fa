"""Letting the user's browser reach a background job that listens on the sandbox's own network."""

import contextlib
import select
import socket
import threading
from collections.abc import Callable, Collection

POLL_SECONDS = 0.2


class PortForwarder:
    def __init__(self, hand_over: Callable[[int, socket.socket], None]) -> None:
        """`hand_over` passes a connection on to that port inside the sandbox."""
        self._hand_over = hand_over
        self._open: dict[int, tuple[threading.Event, threading.Thread]] = {}  # by port

    @property
    def ports(self) -> list[int]:
        return sorted(self._open)

    def mirror(self, ports: Collection[int]) -> None:
        """Listen on these ports of the loopback address, and no others. One that is taken is left."""
        for port in self._open.keys() - set(ports):
            closed, thread = self._open.pop(port)
            closed.set()
            thread.join()  # a restarted server wants the port again at once
        for port in set(ports) - self._open.keys():
            with contextlib.suppress(OSError):
                listener, closed = socket.create_server(("127.0.0.1", port)), threading.Event()
                thread = threading.Thread(target=self._accept, args=(listener, port, closed), daemon=True)
                thread.start()
                self._open[port] = (closed, thread)

    def _accept(self, listener: socket.socket, port: int, closed: threading.Event) -> None:
        with listener:
            while not closed.is_set():
                if select.select([listener], [], [], POLL_SECONDS)[0]:
                    with contextlib.suppress(OSError), listener.accept()[0] as caller:
                        self._hand_over(port, caller)
