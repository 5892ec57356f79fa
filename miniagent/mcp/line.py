"""The line on which one command's `mcp` reaches miniagent.

It is a descriptor that the command inherits. Unlike a port or a socket's file, that passes every kind of
confinement, and no other command can use it.
"""

import contextlib
import json
import socket
import threading
from collections.abc import Callable, Iterator

MAX_REQUEST_BYTES = 16 * 2**20
PATIENCE_SECONDS = 5  # with a program that does not finish its request, or does not take the answer

Answerer = Callable[[list[str], threading.Event], tuple[int, str]]
"""Takes the words and a signal that the command is over, and gives an exit code and a text."""


@contextlib.contextmanager
def open_line(answer: Answerer) -> Iterator[int]:
    """Yields the command's end of it. Requests are answered one at a time."""
    ours, theirs = socket.socketpair()
    over = threading.Event()
    listener = threading.Thread(target=_listen, args=(ours, answer, over), daemon=True)
    with ours, theirs:
        listener.start()
        try:
            yield theirs.fileno()
        finally:
            over.set()
            theirs.shutdown(socket.SHUT_WR)
            listener.join()


def _listen(line: socket.socket, answer: Answerer, over: threading.Event) -> None:
    while (received := socket.recv_fds(line, 1, 1))[0]:
        for descriptor in received[1]:
            with (
                contextlib.suppress(OSError, ValueError),  # the program has been ended
                socket.socket(fileno=descriptor) as caller,
                caller.makefile("rb") as file,
            ):
                caller.settimeout(PATIENCE_SECONDS)
                words = json.loads(file.readline(MAX_REQUEST_BYTES))
                if not over.is_set():
                    caller.sendall(json.dumps(answer(words, over)).encode() + b"\n")
