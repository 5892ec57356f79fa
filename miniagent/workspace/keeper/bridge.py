"""Joining a connection from outside the sandbox to a port inside it."""

import contextlib
import socket
import threading


def bridge(descriptor: int, port: int) -> None:
    """Returns when both sides have finished."""
    with socket.socket(fileno=descriptor) as caller:
        for host in ("127.0.0.1", "::1"):
            with contextlib.suppress(OSError), socket.create_connection((host, port)) as server:
                back = threading.Thread(target=_copy, args=(server, caller))
                back.start()
                _copy(caller, server)
                back.join()
                return


def _copy(source: socket.socket, target: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while data := source.recv(2**16):
            target.sendall(data)
    with contextlib.suppress(OSError):
        target.shutdown(socket.SHUT_WR)
