"""Being told to stop ends the running command and the server, as Ctrl-C does."""

import contextlib
import os
import signal
from collections.abc import Callable, Iterator
from dataclasses import dataclass


@dataclass
class Stop:
    number: int = signal.SIGINT

    @property
    def exit_code(self) -> int:
        return 128 + self.number


@contextlib.contextmanager
def on_termination(act: Callable[[], None]) -> Iterator[Stop]:
    """Call `act` at the first SIGTERM or SIGHUP, unless it is being ignored, as under `nohup`."""
    stop = Stop()

    def handle(number: int, frame: object) -> None:
        if stop.number == signal.SIGINT:
            stop.number = number
            _leave_dead_terminal()
            act()

    handled = [
        number for number in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(number) == signal.SIG_DFL
    ]
    for number in handled:
        signal.signal(number, handle)
    try:
        yield stop
    finally:
        for number in handled:
            signal.signal(number, signal.SIG_DFL)


def _leave_dead_terminal() -> None:
    for descriptor in (1, 2):
        try:
            os.write(descriptor, b"")
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
