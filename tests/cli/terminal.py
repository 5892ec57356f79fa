"""miniagent in a real pseudo-terminal, read through a terminal emulator."""

import contextlib
import os
import re
import signal
import time

import pexpect
import pyte

from tests.support import MINIAGENT

ROWS, COLUMNS = 200, 120
ESCAPE, CONTROL_C, CONTROL_D, TAB = "\x1b", "\x03", "\x04", "\t"
DOWN, CLEAR = "\x1b[B", "\x15"


def hear_ctrl_c():
    """A shell's background job ignores SIGINT, as `nohup` does SIGHUP, and so would all that they start."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


class Terminal:
    def __init__(self, *arguments, kind="xterm", rows=ROWS, columns=COLUMNS, program=MINIAGENT):
        self.child = pexpect.spawn(
            program[0],
            [*program[1:], *map(str, arguments)],
            env=os.environ | {"TERM": kind},
            encoding="utf-8",
            dimensions=(rows, columns),
            preexec_fn=hear_ctrl_c,
        )
        self._screen, self.bells = pyte.Screen(columns, rows), []
        self._screen.bell = lambda: self.bells.append(True)
        self._stream = pyte.Stream(self._screen)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.child.close(force=True)

    @property
    def text(self):
        rows = self._screen.buffer
        lines = [
            "".join(rows[y][x].data for x in range(max(rows[y], default=-1) + 1))
            for y in range(self._screen.lines)
        ]
        return "\n".join(line.rstrip() for line in lines).rstrip()

    def press(self, keys):
        self.child.send(keys)

    def enter(self, line, expected=""):
        self.press(f"{line}\r")
        self.see(expected)

    def see(self, pattern, seconds=20):
        """Wait until the screen shows a pattern. `$` is the screen's end."""
        deadline = time.monotonic() + seconds
        while not re.search(pattern, self.text, re.DOTALL):
            assert time.monotonic() < deadline, f"{pattern!r} never came:\n{self.text}"
            time.sleep(0.05)
            with contextlib.suppress(pexpect.TIMEOUT, pexpect.EOF):
                self._stream.feed(self.child.read_nonblocking(2**16, 1))

    def exit_code(self):
        self.child.expect(pexpect.EOF, timeout=60)
        self._stream.feed(self.child.before)
        return self.child.wait()
