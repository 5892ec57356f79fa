"""What is being waited for, and the last lines that it has produced."""

import re
import textwrap
import time
from typing import Literal

from miniagent.cli.ui.escaping import plain

Kind = Literal["answer", "thinking", "reasoning", "output"]  # reasoning is thinking that the user reads
MOST_LINES = {"answer": 12, "thinking": 2, "reasoning": 12, "output": 5}
KEPT_CHARACTERS = 4000
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


class Activity:
    """One thread writes it, and another may draw it."""

    def __init__(self, label: str = "") -> None:
        self.begin(label)

    def begin(self, label: str) -> None:
        """An empty label means that nothing is going on."""
        self.label, self._since = label, time.monotonic()
        self.kind: Kind = "output"
        self._text = ""

    def add(self, piece: str, kind: Kind) -> None:
        earlier = self._text if kind == self.kind else ""
        self.kind, self._text = kind, (earlier + piece)[-KEPT_CHARACTERS:]

    def heading(self) -> str:
        return f"{self.label}, {time.monotonic() - self._since:.0f} s"

    def last_lines(self, width: int, height: int) -> list[str]:
        most, width = max(1, min(MOST_LINES[self.kind], height)), max(10, width - 1)
        lines = _COLOUR.sub("", self._text).strip("\r\n").split("\n")[-most:]
        lines = [plain(line.rstrip("\r").rpartition("\r")[2]).expandtabs() for line in lines]
        if self.kind == "output":
            return [f"  {line}"[:width] for line in lines if line]
        return [row for line in lines for row in textwrap.wrap(line, width)][-most:]
