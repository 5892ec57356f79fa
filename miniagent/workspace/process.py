"""Running one command: closed input, bounded output, and no process left behind."""

import codecs
import contextlib
import os
import re
import select
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from miniagent.errors import Cancelled
from miniagent.secrets import is_secret_variable

POLL_SECONDS = 0.05
LAST_WORDS_SECONDS = 0.5  # bounded, because a daemon that left the group may go on writing
KEPT_BYTES = 2 * 2**20  # of the start of the output, and as much again of its end
SHOWN_BYTES = 2**16  # of what came since the screen last looked
MAX_LOG_BYTES = 16 * 2**20
# What would run the user's start-up code, change how bash behaves, or colour the output.
_ODD = re.compile(
    r"BASH_ENV|SHELLOPTS|BASHOPTS|BASH_FUNC_.*|CDPATH|GLOBIGNORE|POSIXLY_CORRECT|GREP_OPTIONS|TMOUT"
    r"|FORCE_COLOR|CLICOLOR_FORCE|GIT_DIR|GIT_WORK_TREE|GIT_INDEX_FILE|GIT_CONFIG_(?:COUNT|KEY_.*|VALUE_.*)"
    r"|GIT_CONFIG_PARAMETERS|MINIAGENT_.*"
)
_PLAIN = {
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "EDITOR": "true",
    "GIT_EDITOR": "true",
    "GIT_TERMINAL_PROMPT": "0",
    "TERM": "dumb",
    "NO_COLOR": "1",
    "PYTHONUNBUFFERED": "1",
    "PYTHONDONTWRITEBYTECODE": "1",  # Python trusts a cached file of the same size and second
}


class Finished(NamedTuple):
    code: int | None  # None: it timed out
    output: str


class Interrupted(Cancelled):
    """A command was stopped by the cancel signal or Ctrl-C."""

    def __init__(self, output: str) -> None:
        self.output = output


def withheld_variables(passed: Collection[str] = ()) -> list[str]:
    """The user's variables that hold secrets, apart from those that the user lets through."""
    return [
        name for name, value in os.environ.items() if name not in passed and is_secret_variable(name, value)
    ]


def environment(passed: Collection[str] = ()) -> dict[str, str]:
    """The user's environment without secrets, and without what makes commands wait or misbehave."""
    withheld = withheld_variables(passed)
    kept = {
        name: value for name, value in os.environ.items() if not (name in withheld or _ODD.fullmatch(name))
    }
    return kept | _PLAIN


class Capture:
    """Reads a command's output as it comes, in bounded memory, and copies it to `log` if there is one."""

    def __init__(self, descriptor: int, log: Path | None = None) -> None:
        self._head, self._tail, self._unseen, self._dropped = bytearray(), bytearray(), bytearray(), 0
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._log = log.open("xb", buffering=0) if log else None
        self._lock, self._given_up = threading.Lock(), threading.Event()
        self._reader = threading.Thread(target=self._read, args=(descriptor,), daemon=True)
        self._reader.start()

    def news(self) -> str:
        """What has come since the last call."""
        with self._lock:
            unseen, self._unseen = self._unseen, bytearray()
        return self._decoder.decode(unseen)

    def finish(self) -> None:
        self._reader.join(LAST_WORDS_SECONDS)
        self._given_up.set()

    def text(self) -> str:
        with self._lock:
            if not self._dropped:
                return (self._head + self._tail).decode(errors="replace")
            head, tail = (part.decode(errors="replace") for part in (self._head, self._tail))
            return f"{head}\n[…]\n{tail.rstrip()}\n[{self._dropped:,} bytes from the middle were not kept]"

    def _read(self, descriptor: int) -> None:
        ready = select.poll()
        ready.register(descriptor, select.POLLIN)
        with open(descriptor, "rb", buffering=0) as pipe, self._log or contextlib.nullcontext():
            while not self._given_up.is_set():
                if not ready.poll(1000):
                    continue
                chunk = pipe.read(2**16)
                if not chunk:
                    return
                self._keep(chunk)
                self._copy(chunk)

    def _keep(self, chunk: bytes) -> None:
        with self._lock:
            self._unseen += chunk
            del self._unseen[:-SHOWN_BYTES]
            (self._head if len(self._head) < KEPT_BYTES else self._tail).extend(chunk)
            excess = max(0, len(self._tail) - KEPT_BYTES)
            del self._tail[:excess]
            self._dropped += excess

    def _copy(self, chunk: bytes) -> None:
        if self._log is None:
            return
        with contextlib.suppress(OSError):  # a full disk must not block the command
            if self._log.tell() > MAX_LOG_BYTES:
                self._log.seek(0)
                self._log.truncate()
                self._log.write(b"[earlier output was dropped]\n" + self._tail)
            else:
                self._log.write(chunk)


def wait_for(
    has_ended: Callable[[float], bool],
    stop: Callable[[], object],
    capture: Capture,
    timeout: float,
    cancel: threading.Event | None = None,
    show: Callable[[str], None] | None = None,
) -> bool:
    """Follow a command, then `stop` whatever is left of it. False: it timed out. Raises Interrupted."""
    deadline, ended, cancel = time.monotonic() + timeout, False, cancel or threading.Event()
    try:
        while not ended and time.monotonic() < deadline and not cancel.is_set():
            ended = has_ended(POLL_SECONDS)
            if show and not ended and (news := capture.news()):
                show(news)
    except KeyboardInterrupt:
        cancel.set()
    finally:
        stop()
        capture.finish()
    if show and (news := capture.news()):
        show(news)
    if cancel.is_set() and not ended:
        raise Interrupted(capture.text())
    return ended


def run(
    argv: Sequence[str],
    cwd: Path,
    env: Mapping[str, str],
    timeout: float,
    cancel: threading.Event | None = None,
    show: Callable[[str], None] | None = None,
) -> Finished:
    """Run a program unconfined. When it ends or times out, its whole process group is ended."""
    with (
        subprocess.Popen(
            argv,
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        ) as process,
        contextlib.ExitStack() as group,
    ):

        def has_ended(seconds: float) -> bool:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(seconds)
            return process.returncode is not None

        assert process.stdout
        group.enter_context(tethered(process.pid))
        capture = Capture(os.dup(process.stdout.fileno()))
        if not wait_for(has_ended, group.close, capture, timeout, cancel, show):
            return Finished(None, capture.text())
    return Finished(
        process.returncode if process.returncode >= 0 else 128 - process.returncode, capture.text()
    )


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
