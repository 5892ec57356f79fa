"""The prompt for a terminal that cannot move its cursor."""

import os
import select
import sys
import threading
from collections.abc import Callable

from miniagent.cli.ui.desk import Desk, is_local
from miniagent.cli.ui.escaping import plain

POLL_SECONDS = 0.1


class LineKeyboard:
    def __init__(self, desk: Desk) -> None:
        self.screen, self._desk, self._stopped = sys.stdout, desk, threading.Event()
        desk.changed = self._prompt

    def run(self, on_shown: Callable[[], None]) -> None:
        on_shown()
        while not self._stopped.is_set():
            try:
                if select.select([sys.stdin], [], [], POLL_SECONDS)[0]:
                    self._take(os.read(sys.stdin.fileno(), 2**16).decode(errors="replace"))
            except KeyboardInterrupt:
                if self._desk.conversation is None:
                    raise
                for line in self._desk.interrupt():
                    print(f"not sent: {plain(line)}")

    def stop(self) -> None:
        self._stopped.set()

    def _prompt(self) -> None:
        print(f"{plain(self._desk.question)} > ".lstrip(), end="", flush=True)

    def _take(self, typed: str) -> None:
        if not typed:
            self._stopped.set()
        elif typed.strip() and self._desk.question and not is_local(typed.strip()):
            self._desk.answer(typed.strip())
        elif typed.strip():
            self._desk.submit(typed.strip())
