"""Running one command: closed input, bounded output, and no process left behind."""

import codecs
import contextlib
import os
import re
import selectors
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from miniagent.errors import Cancelled
from miniagent.text.secrets import SECRET_NAME

POLL_SECONDS = 0.05
KEPT_BYTES = 2 * 2**20  # of the start of the output, and as much again of its end
# What would run the user's start-up code, change how bash behaves, or colour the output.
_ODD = re.compile(
    r"BASH_ENV|ENV|SHELLOPTS|BASHOPTS|BASH_FUNC_.*|CDPATH|GLOBIGNORE|POSIXLY_CORRECT|GREP_OPTIONS|TMOUT"
    r"|FORCE_COLOR|CLICOLOR_FORCE|GIT_DIR|GIT_WORK_TREE|GIT_INDEX_FILE|(?:MINIAGENT|OPENAI)_.*|GIT_CONFIG_.*"
)
_PLAIN = {
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "EDITOR": "true",
    "GIT_EDITOR": "true",
    "GIT_TERMINAL_PROMPT": "0",
}


class Finished(NamedTuple):
    code: int | None  # None: it timed out
    output: str


class Interrupted(Cancelled):
    """A command was stopped by the cancel signal or Ctrl-C."""

    def __init__(self, output: str) -> None:
        self.output = output


def environment() -> dict[str, str]:
    """The user's environment without keys, and without what makes commands wait or misbehave."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not (SECRET_NAME.search(name) or _ODD.fullmatch(name))
    }
    # Python trusts a cached file of the same size and second, which hides a quick edit.
    return (
        kept
        | _PLAIN
        | {"TERM": "dumb", "NO_COLOR": "1", "PYTHONDONTWRITEBYTECODE": "1", "PYTHONUNBUFFERED": "1"}
    )


def run(
    argv: Sequence[str],
    cwd: Path,
    env: Mapping[str, str],
    timeout: float,
    cancel: threading.Event | None = None,
    show: Callable[[str], None] | None = None,
) -> Finished:
    """Return when the command itself ends or times out; either way, end its whole process group."""
    with subprocess.Popen(
        argv,
        cwd=cwd,
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    ) as process:
        assert process.stdout
        output, cancel = _Output(process.stdout.fileno(), show), cancel or threading.Event()
        with tethered(process.pid):
            deadline = time.monotonic() + timeout
            try:
                while process.poll() is None and time.monotonic() < deadline and not cancel.is_set():
                    if output.read(POLL_SECONDS) == b"":
                        with contextlib.suppress(subprocess.TimeoutExpired):
                            process.wait(POLL_SECONDS)
            except KeyboardInterrupt:
                cancel.set()
            code = process.poll()
        # Bounded, because a daemon that left the group may go on writing.
        deadline = time.monotonic() + 0.5
        while output.read(0) and time.monotonic() < deadline:
            pass
        if cancel.is_set():
            raise Interrupted(output.text())
        return Finished(code if code is None or code >= 0 else 128 - code, output.text())


@contextlib.contextmanager
def tethered(group: int) -> Iterator[None]:
    """End a process group on leaving, and also if miniagent is killed outright."""
    watcher = None
    try:
        # This shell's input closes however we end. Its own session keeps Ctrl-C away from it.
        watch, quiet = ["/bin/sh", "-c", f"read _; kill -s KILL -- -{group}"], subprocess.DEVNULL
        watcher = subprocess.Popen(
            watch, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True
        )
        yield
    finally:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(group, signal.SIGKILL)
        if watcher:
            watcher.kill()
            watcher.communicate()


class _Output:
    def __init__(self, descriptor: int, show: Callable[[str], None] | None) -> None:
        self._show = show
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._descriptor = descriptor
        self._selector = selectors.PollSelector()
        self._selector.register(descriptor, selectors.EVENT_READ)
        self._head, self._tail, self._dropped = bytearray(), bytearray(), 0

    def read(self, wait: float) -> bytes | None:
        """The next chunk: empty at the end, None when there is none yet."""
        if not self._selector.select(wait):
            return None
        chunk = os.read(self._descriptor, 2**16)
        if self._show and chunk:
            self._show(self._decoder.decode(chunk))
        (self._head if len(self._head) < KEPT_BYTES else self._tail).extend(chunk)
        if (excess := len(self._tail) - KEPT_BYTES) > 0:
            del self._tail[:excess]
            self._dropped += excess
        return chunk

    def text(self) -> str:
        if not self._dropped:
            return (self._head + self._tail).decode(errors="replace")
        head, tail = (part.decode(errors="replace") for part in (self._head, self._tail))
        return f"{head}\n[…]\n{tail.rstrip()}\n[{self._dropped:,} bytes from the middle were not kept]"
