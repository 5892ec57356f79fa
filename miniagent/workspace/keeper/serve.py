"""The keeper's loop. Orders come on standard input, which is a socket, and reports go back on it."""

import contextlib
import errno
import json
import os
import select
import signal
import socket
import sys
import time
from typing import Any, NoReturn

from miniagent.workspace.keeper import kernel, naming, seccomp, watch
from miniagent.workspace.keeper.ports import listeners
from miniagent.workspace.keeper.rules import LENGTH_BYTES, MCP_DESCRIPTOR, Rules

IS_LINUX = sys.platform == "linux"
IGNORED = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)  # a model's `pkill python` is not meant for it
POLL_MILLISECONDS = 500


def main() -> None:
    method, (paths, network, reading) = sys.argv[1], json.loads(sys.argv[2])
    rules = Rules(tuple(map(tuple, paths)), network, reading)
    keeper = Keeper(rules, method)
    try:
        keeper.serve()
    finally:
        keeper.end_all()


class Keeper:
    def __init__(self, rules: Rules, method: str) -> None:
        self._watcher = None
        if IS_LINUX:
            if method == "namespaces":
                kernel.isolate(rules)
            if method in ("namespaces", "landlock"):
                kernel.restrict(rules, isolated=method == "namespaces")
            kernel.adopt_orphans()
            watcher = watch.SystemCallWatcher(rules, isolated=method != "landlock")
            if watcher.calls and _can_watch():
                self._watcher = watcher
            elif method == "landlock":
                raise OSError("Landlock alone cannot hold the network, and seccomp is not to be had")
        self._line = socket.socket(fileno=0)
        self._commands: dict[int, int] = {}  # by pid, the number that miniagent gave each
        self._listeners: dict[int, int] = {}  # by seccomp descriptor, the same
        self._overlapped = False  # the last command started while another ran
        self._ready = select.poll()
        self._has_own_network = method in ("bwrap", "namespaces") and not rules.network
        self._jobs: set[int] = set()  # the pids of background jobs
        self._ports: list[int] = []  # on which they listen, as last reported

    def serve(self) -> None:
        woken, waker = os.pipe()
        os.set_blocking(waker, False)
        signal.set_wakeup_fd(waker, warn_on_full_buffer=False)
        for number in (signal.SIGCHLD, *IGNORED):
            signal.signal(number, lambda number, frame: None)
        self._ready.register(woken, select.POLLIN)
        self._ready.register(self._line, select.POLLIN)
        self._report(watches=self._watcher is not None, has_own_pids=os.getpid() == 1)
        while True:
            for descriptor, events in self._ready.poll(POLL_MILLISECONDS):
                if descriptor == woken:
                    os.read(woken, 4096)
                elif descriptor in self._listeners:
                    self._judge(descriptor, events)
                elif not self._obey():
                    return
            self._reap()
            self._report_ports()

    def end_all(self) -> None:
        for pid in self._commands:
            _kill_group(pid)
        _end_children()

    def _report(self, **facts: Any) -> None:
        self._line.sendall(json.dumps(facts).encode() + b"\n")

    def _obey(self) -> bool:
        """Carry out one order. False when miniagent is gone."""
        length, descriptors, _, _ = socket.recv_fds(self._line, LENGTH_BYTES, 2)
        if not length:
            return False
        size, data = int.from_bytes(length, "big"), b""
        while len(data) < size and (piece := self._line.recv(size - len(data))):
            data += piece
        order = json.loads(data)
        if "port" in order:
            self._bridge(order["port"], descriptors[0])
        elif descriptors:
            self._start(order, *descriptors)
        else:
            for pid, number in self._commands.items():
                if number == order["number"]:
                    _kill_group(pid)
        return True

    def _report_ports(self) -> None:
        self._jobs &= self._commands.keys()
        watched = self._jobs and self._has_own_network
        ports = sorted({port for port, _ in listeners()}) if watched else []
        if ports != self._ports:
            self._ports = ports
            self._report(ports=ports)

    def _bridge(self, port: int, caller: int) -> None:
        if os.fork() == 0:
            try:
                self._line.close()
                from miniagent.workspace.keeper.bridge import bridge  # with threading, which is slow to load

                bridge(caller, port)
            finally:
                os._exit(0)
        os.close(caller)

    def _start(self, order: dict[str, Any], output: int, mcp_line: int | None = None) -> None:
        ours, its = socket.socketpair()
        if self._watcher:
            self._watcher.begin()
        pid = os.fork()
        if pid == 0:
            self._become(order, output, mcp_line, its)
        its.close()
        os.close(output)
        if mcp_line is not None:
            os.close(mcp_line)
        with ours:  # it closes when the shell starts, so by then the process group is there
            for listener in socket.recv_fds(ours, 1, 1)[1]:
                os.set_inheritable(listener, False)
                self._listeners[listener] = order["number"]
                self._ready.register(listener, select.POLLIN)
        self._overlapped = bool(self._commands)
        self._commands[pid] = order["number"]
        if order["lasting"]:
            self._jobs.add(pid)
        self._report(number=order["number"], pid=pid)

    def _become(
        self, order: dict[str, Any], output: int, mcp_line: int | None, keeper: socket.socket
    ) -> NoReturn:
        try:
            os.setsid()
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            os.dup2(output, 1)
            os.dup2(output, 2)
            os.close(output)
            if mcp_line is not None:
                os.dup2(mcp_line, MCP_DESCRIPTOR)
                os.close(mcp_line)
            for number in (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGQUIT):
                signal.signal(number, signal.SIG_DFL)
            os.chdir(order["folder"])
            if self._watcher:
                socket.send_fds(keeper, [b"."], [seccomp.pause_calls(self._watcher.calls)])
            os.execve(order["shell"], ["bash", "-c", order["command"]], order["environment"])
        except OSError as error:
            os.write(2, f"the shell could not start: {error}\n".encode(errors="replace"))
        finally:
            os._exit(126)

    def _judge(self, listener: int, events: int) -> None:
        if not events & select.POLLIN:  # the last process of its command has ended
            self._ready.unregister(listener)
            del self._listeners[listener]
            os.close(listener)
            return
        assert self._watcher
        with contextlib.suppress(FileNotFoundError, InterruptedError):  # the caller has been killed
            call, error = seccomp.receive(listener), None
            try:
                if call.name in watch.QUESTIONS:
                    error = 0 if self._watcher.could_write_if_allowed(call) else None
                elif attempt := self._watcher.judge(call):
                    error = watch.ERRORS[attempt.kind]
                    if not watch.is_incidental(call, attempt):
                        named = (
                            naming.change_meant(call, attempt.target) if attempt.kind == "write" else attempt
                        )
                        self._report(number=self._listeners[listener], attempt=named)
            except (OSError, ValueError, OverflowError):  # what cannot be looked at is not allowed
                error = errno.EPERM
            while self._watcher.made:
                self._report(number=self._listeners[listener], made=self._watcher.made.pop())
            seccomp.answer(listener, call, error)

    def _reap(self) -> None:
        ended = _collect()
        for pid in ended.keys() & self._commands.keys():
            number = self._commands.pop(pid)
            left_running = _kill_group(pid)
            # Beside another command, a stray may be that one's.
            if not self._commands and _end_children() and not self._overlapped:
                left_running = True
            code = os.waitstatus_to_exitcode(ended[pid])
            self._report(number=number, code=code if code >= 0 else 128 - code, left_running=left_running)


def _can_watch() -> bool:
    """Some containers already listen to system calls, and a process can have only one listener."""
    pid = os.fork()
    if pid == 0:
        try:
            seccomp.pause_calls(())
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(pid, 0)[1] == 0


def _collect() -> dict[int, int]:
    """The children that have ended, each with its status."""
    ended = {}
    with contextlib.suppress(ChildProcessError):
        while (child := os.waitpid(-1, os.WNOHANG))[0]:
            ended[child[0]] = child[1]
    return ended


def _kill_group(pid: int) -> bool:
    try:
        os.killpg(pid, signal.SIGKILL)
    except (ProcessLookupError, PermissionError):
        return False
    return True


def _end_children() -> bool:
    """End what has left its process group, which only Linux hands to the keeper. Returns whether any had."""
    found, deadline = False, time.monotonic() + 2
    while IS_LINUX and time.monotonic() < deadline:
        try:
            os.waitpid(-1, os.WNOHANG)
        except ChildProcessError:
            break
        found = True
        for name in filter(str.isdigit, os.listdir("/proc")):
            with contextlib.suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as file:
                if int(file.read().rpartition(b")")[2].split()[1]) == os.getpid():
                    os.kill(int(name), signal.SIGKILL)
        time.sleep(0.002)
    return found
