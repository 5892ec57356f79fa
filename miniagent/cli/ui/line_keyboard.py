"""The prompt for a terminal that cannot move its cursor."""

import os
import select
import sys
import threading
from collections.abc import Callable

from miniagent.cli.ui.desk import Desk
from miniagent.cli.ui.escaping import plain

POLL_SECONDS = 0.1


class LineKeyboard:
    def __init__(self, desk: Desk) -> None:
        self.screen, self._desk, self._stopped = sys.stdout, desk, threading.Event()
        self.draft = ""  # the terminal holds a line until it is whole
        desk.changed, desk.give_back = self._prompt, lambda text: print(f"Not sent: {plain(text)}")
        desk.ring = lambda: print("\a" if sys.stdout.isatty() else "", end="", flush=True)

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
                    self._desk.give_back(line)

    def stop(self) -> None:
        self._stopped.set()

    def _prompt(self) -> None:
        for number, choice in enumerate(self._desk.choices, 1):
            print(f"{number:>3}  {plain(choice)}")
        print(f"{plain(self._desk.question)} > ".lstrip(), end="", flush=True)

    def _take(self, typed: str) -> None:
        if not typed:
            self._stopped.set()
        elif typed.strip() and self._desk.question and not self._desk.is_local(typed.strip()):
            self._desk.answer(typed.strip())
        elif typed.strip():
            self._desk.submit(typed.strip())
        elif self._desk.question and self._desk.is_optional:
            self._desk.answer("")
