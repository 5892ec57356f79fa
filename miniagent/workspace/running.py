"""Miniagent's end of the line to a keeper, and the commands that run there."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from itertools import count
from pathlib import Path
from typing import Any

from miniagent.errors import MiniagentError
from miniagent.workspace.confine import Method, wrapper
from miniagent.workspace.forward import PortForwarder
from miniagent.workspace.keeper.rules import LENGTH_BYTES, Rules
from miniagent.workspace.process import Capture, Finished, environment, wait_for

PACKAGE = Path(__file__).resolve().parent.parent
_START = "import sys; sys.path.append(sys.argv.pop()); import miniagent.workspace.keeper.serve as s; s.main()"
PATIENCE_SECONDS = 10
KILLED = 128 + signal.SIGKILL


class Command:
    """One that has been started. The keeper's reports fill it in."""

    def __init__(self, keeper: "KeeperLine", number: int, capture: Capture) -> None:
        self.keeper, self.number, self.capture = keeper, number, capture
        self.pid = 0  # as other commands see it
        self.code: int | None = None
        self.left_running = False  # it ended before processes of its own, which were then ended
        self.attempt: tuple[str, ...] | None = None  # the first thing it was kept from: its kind and targets
        self.made: set[Path] = set()  # in the scratch folder, by a reading command that is watched
        self.started, self.ended = threading.Event(), threading.Event()

    def follow(
        self, timeout: float, cancel: threading.Event | None, show: Callable[[str], None] | None
    ) -> Finished:
        """Wait for its end, and stop it at the time limit. Raises Interrupted."""
        ended = wait_for(self.ended.wait, self.stop, self.capture, timeout, cancel, show)
        return Finished(self.code if ended else None, self.capture.text())

    def stop(self) -> None:
        if not self.ended.is_set():
            self.keeper.order({"number": self.number})
            self.ended.wait(PATIENCE_SECONDS)


class KeeperLine:
    def __init__(self, method: Method, rules: Rules) -> None:
        self._line, its_end = socket.socketpair()
        python = [os.path.realpath(sys.executable), "-I", "-S", "-c", _START]
        with its_end:
            self._process = subprocess.Popen(
                [*wrapper(method, rules), *python, method, json.dumps(rules), str(PACKAGE.parent)],
                stdin=its_end.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                cwd="/",
                env=environment(),
                start_new_session=True,
            )
        self._reports = self._line.makefile("rb")
        self._commands: dict[int, Command] = {}
        self._numbers, self._sending = count(1), threading.Lock()
        greeting = self._reports.readline()
        if not greeting:
            complaint = self._process.communicate()[1].decode(errors="replace").strip().rpartition("\n")[2]
            self._reports.close()
            self._line.close()
            raise MiniagentError(f"the sandbox did not start: {complaint}")
        facts = json.loads(greeting)
        self.watches: bool = facts["watches"]
        self._has_own_pids: bool = facts["has_own_pids"]
        self.forwarder = PortForwarder(lambda port, caller: self.order({"port": port}, caller.fileno()))
        self._reader = threading.Thread(target=self._read_reports, daemon=True)
        self._reader.start()

    @property
    def alive(self) -> bool:
        return self._reader.is_alive()

    @property
    def busy(self) -> bool:
        return bool(self._commands)

    def start(
        self,
        shell: str,
        text: str,
        folder: Path,
        variables: Mapping[str, str],
        log: Path | None = None,
        mcp_line: int | None = None,
    ) -> Command:
        reading_end, writing_end = os.pipe()
        command = Command(self, next(self._numbers), Capture(reading_end, log))
        self._commands[command.number] = command
        order = {"shell": shell, "command": text, "folder": str(folder), "environment": dict(variables)}
        descriptors = [writing_end] if mcp_line is None else [writing_end, mcp_line]
        try:
            self.order({"number": command.number, "lasting": log is not None, **order}, *descriptors)
        finally:
            os.close(writing_end)
        if not command.started.wait(PATIENCE_SECONDS):
            raise MiniagentError("the sandbox does not answer")
        return command

    def order(self, order: Mapping[str, Any], *descriptors: int) -> None:
        data = json.dumps(order).encode()
        with self._sending, contextlib.suppress(ConnectionError):  # the reader deals with a dead keeper
            length = len(data).to_bytes(LENGTH_BYTES, "big")
            if descriptors:
                socket.send_fds(self._line, [length], descriptors)
            else:  # macOS has failed to receive an empty list of them
                self._line.sendall(length)
            self._line.sendall(data)

    def close(self) -> None:
        """End the keeper, and with it every command."""
        with contextlib.suppress(OSError):
            self._line.shutdown(socket.SHUT_WR)
        try:
            self._process.communicate(timeout=PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.communicate()
        self._reader.join()
        self._reports.close()
        self._line.close()

    def _read_reports(self) -> None:
        with contextlib.suppress(ConnectionError):
            for line in self._reports:
                self._take(json.loads(line))
        self.forwarder.mirror(())
        for command in list(self._commands.values()):
            if command.pid and not self._has_own_pids:  # the keeper was killed, and they live on
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(command.pid, signal.SIGKILL)
            self._take({"number": command.number, "code": KILLED, "left_running": False})

    def _take(self, report: Mapping[str, Any]) -> None:
        if "ports" in report:
            self.forwarder.mirror(report["ports"])
            return
        command = self._commands.get(report["number"])
        if command is None:
            return
        if "pid" in report:
            command.pid = report["pid"]
        elif "made" in report:
            command.made.add(Path(report["made"]))
        elif "attempt" in report:
            command.attempt = command.attempt or tuple(report["attempt"])
        else:
            command.code, command.left_running = report["code"], report["left_running"]
            del self._commands[command.number]
            command.ended.set()
        command.started.set()
