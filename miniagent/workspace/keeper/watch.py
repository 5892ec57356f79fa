"""Judging a command's system calls.

A command that should only read is watched, so that its try to write is known even when it hides the error.
Without namespaces every command is watched, for what Landlock leaves open: modes, times and the network.
"""

import ctypes
import errno
import ipaddress
import os
import re
import socket
import stat
import sys
from typing import Literal, NamedTuple

from miniagent.workspace.keeper.kernel import AT_FDCWD, libc
from miniagent.workspace.keeper.ports import listeners
from miniagent.workspace.keeper.rules import TOOL_CACHES, Rules, is_inside
from miniagent.workspace.keeper.seccomp import Paused

MAX_PATH = 4096
# Which arguments name each file that a call changes: its folder's descriptor, and its path.
_Places = list[tuple[int | None, int | None]]
_BY_PATH: _Places = [(None, 0)]
_IN_FOLDER: _Places = [(0, 1)]
_BY_DESCRIPTOR: _Places = [(0, None)]
_BEYOND_LANDLOCK: dict[str, _Places] = {
    **dict.fromkeys(("chmod", "chown", "lchown", "utime", "utimes", "truncate"), _BY_PATH),
    **dict.fromkeys(("setxattr", "lsetxattr", "removexattr", "lremovexattr"), _BY_PATH),
    **dict.fromkeys(("fchmodat", "fchownat", "futimesat", "utimensat"), _IN_FOLDER),
    **dict.fromkeys(("fchmod", "fchown", "fsetxattr", "fremovexattr"), _BY_DESCRIPTOR),
}
_CHANGES: dict[str, _Places] = {
    **_BEYOND_LANDLOCK,
    **dict.fromkeys(("open", "creat", "mkdir", "mknod", "rmdir", "unlink"), _BY_PATH),
    **dict.fromkeys(("openat", "mkdirat", "mknodat", "unlinkat"), _IN_FOLDER),
    **dict.fromkeys(("rename", "link"), [(None, 0), (None, 1)]),  # noqa: RUF024
    **dict.fromkeys(("renameat", "renameat2", "linkat"), [(0, 1), (2, 3)]),  # noqa: RUF024
    "symlink": [(None, 1)],
    "symlinkat": [(1, 2)],
}
# These ask whether a file may be written. After the path comes what is asked.
QUESTIONS = {"access": (None, 0), "faccessat": (0, 1), "faccessat2": (0, 1)}
_ADDRESS_ARGUMENT = {"connect": 1, "sendto": 4}
_NAME_SERVICES = ("/run/nscd", "/run/systemd/userdb", "/var/lib/sss")  # `ls -l` asks these for owners
# What test runners keep in $TMPDIR from one run to the next.
_RUNNERS_OWN = re.compile(
    rf"{re.escape(TOOL_CACHES)}|pytest-of-.*|jest(?:_\w+)?|(?:node|v8)-compile-cache.*|tsx-\d+|hsperfdata_.*"
)
_VITEST_CACHE = re.compile(r"/node_modules/\.vite(?:$|/vitest(?:/|$))")
_OWN_FILES = {
    "/proc/self": "",
    "/proc/thread-self": "",
    "/dev/fd": "/fd",
    "/dev/stdout": "/fd/1",
    "/dev/stderr": "/fd/2",
}


class Attempt(NamedTuple):
    """Something that a command was kept from doing."""

    kind: Literal["write", "connect", "signal"]
    target: str = ""


ERRORS = {"write": errno.EROFS, "connect": errno.ENETUNREACH, "signal": errno.EPERM}


class SystemCallWatcher:
    def __init__(self, rules: Rules, *, isolated: bool) -> None:
        self._rules = rules
        self._own_sockets: set[str] = set()
        self._earlier: list[str] = []
        self.made: list[str] = []  # new entries of the scratch folder, for the keeper to report
        self.calls: set[str] = set()
        if rules.reading:
            self.calls |= {*_CHANGES, *_ADDRESS_ARGUMENT, "kill"}
        if rules.reading and isolated:  # Landlock alone leaves the answers as they are
            self.calls |= set(QUESTIONS)
        if not isolated:
            self.calls |= set(_BEYOND_LANDLOCK)
        if not isolated and not rules.network:
            self.calls |= {*_ADDRESS_ARGUMENT, "socket", "listen"}

    def begin(self) -> None:
        """A reading command may make scratch files, and not change those that were there before it."""
        if self._rules.reading:
            folders = [top for top in self._rules.having("write") if os.path.basename(top) != TOOL_CACHES]
            entries = [(top, name) for top in folders for name in os.listdir(top)]
            self._earlier = [
                os.path.join(top, name) for top, name in entries if not _RUNNERS_OWN.fullmatch(name)
            ]

    def judge(self, call: Paused) -> Attempt | None:
        """What the call would do that it may not."""
        if call.name in _CHANGES:
            paths = [_path_of(call, *place) for place in _CHANGES[call.name]]
            barred = [path for path in paths if not self._may_change(call, path)]
            return Attempt("write", os.path.realpath(barred[0])) if barred else None
        if call.name in _ADDRESS_ARGUMENT:
            return self._judge_address(call)
        if call.name == "listen":
            self._own_sockets.add(os.readlink(f"/proc/{call.pid}/fd/{call.arguments[0]}"))
            return None
        if call.name == "socket":  # only TCP can be held to this machine by watching `connect`
            family, kind = call.arguments[0], call.arguments[1] & 0xF
            is_tcp = family in (socket.AF_INET, socket.AF_INET6) and kind == socket.SOCK_STREAM
            return None if is_tcp or family in (socket.AF_UNIX, socket.AF_NETLINK) else Attempt("connect")
        return None if _signals_its_own(call) else Attempt("signal")

    def could_write_if_allowed(self, call: Paused) -> bool:
        """Whether only the read-only mount of the workspace would make the answer no.

        The caller is then told yes, as it would be once allowed. If it goes on to write, that is seen.
        """
        folder_at, path_at = QUESTIONS[call.name]
        path = _path_of(call, folder_at, path_at)
        real = os.path.realpath(path)
        if not any(is_inside(real, folder) for folder in self._rules.having("read")):
            return False
        # Linux looks at the file's own permissions first, and at the mount last.
        refused = libc.access(os.fsencode(path), ctypes.c_int(call.arguments[path_at + 1]))
        return bool(refused) and ctypes.get_errno() == errno.EROFS

    def _may_change(self, call: Paused, path: str) -> bool:
        real = os.path.realpath(path)
        if call.name.startswith("mkdir") and os.path.isdir(path):
            return True
        if call.name in ("open", "openat", "creat") and _is_stream(path, real):
            return True
        if is_inside(real, "/dev/shm") and not self._rules.reading:
            return True
        if call.name.startswith(("unlink", "rename", "lchown")) or _leaves_links(call):
            real = os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
            real = os.path.normpath(real)
        is_earlier = any(is_inside(real, earlier) for earlier in self._earlier)
        if self._rules.right_at(real) != "write" or is_earlier:
            return False
        is_at_the_top = os.path.dirname(real) in self._rules.having("write")
        if self._rules.reading and is_at_the_top and not os.path.lexists(real):
            self.made.append(real)
        return True

    def _judge_address(self, call: Paused) -> Attempt | None:
        position = _ADDRESS_ARGUMENT[call.name]
        if not call.arguments[position]:
            return None
        address = _memory(call.pid, call.arguments[position], min(call.arguments[position + 1], MAX_PATH))
        family = int.from_bytes(address[:2], sys.byteorder)
        if family == socket.AF_UNIX and self._rules.reading:
            name = os.fsdecode(address[2:].partition(b"\0")[0])
            path = os.path.realpath(os.path.join(f"/proc/{call.pid}/cwd", name))
            harmless = any(is_inside(path, folder) for folder in _NAME_SERVICES)
            return None if harmless or self._may_change(call, path) else Attempt("connect", name)
        if family not in (socket.AF_INET, socket.AF_INET6):
            return None
        host = ipaddress.ip_address(address[4:8] if family == socket.AF_INET else address[8:24])
        host, port = getattr(host, "ipv4_mapped", None) or host, int.from_bytes(address[2:4], "big")
        if not self._rules.reading and (host.is_loopback or host.is_unspecified):
            serving = {name for number, name in listeners() if number == port}
            if serving <= self._own_sockets:
                return None
        return Attempt("connect", f"{host} port {port}")


def is_incidental(call: Paused, attempt: Attempt) -> bool:
    """`git diff` refreshes the index when it can, and Vitest its cache. Both are right when they cannot."""
    if _VITEST_CACHE.search(attempt.target) and not call.name.startswith(("unlink", "rmdir")):
        return os.path.basename(os.readlink(f"/proc/{call.pid}/exe")) in ("node", "nodejs", "bun")
    if not attempt.target.endswith("/index.lock"):
        return False
    with open(f"/proc/{call.pid}/cmdline", "rb") as file:
        return not {b"diff", b"status", b"describe"}.isdisjoint(file.read().split(b"\0")[:6])


def _path_of(call: Paused, folder_at: int | None, path_at: int | None) -> str:
    """A path that means to the keeper what the argument means to the caller."""
    process = f"/proc/{call.pid}"
    descriptor = AT_FDCWD if folder_at is None else ctypes.c_int(call.arguments[folder_at]).value
    folder = f"{process}/cwd" if descriptor == AT_FDCWD else f"{process}/fd/{descriptor}"
    if path_at is None or not call.arguments[path_at]:
        return folder
    path = os.fsdecode(_memory(call.pid, call.arguments[path_at], MAX_PATH).partition(b"\0")[0])
    for name, meaning in _OWN_FILES.items():
        if is_inside(path, name):
            return process + meaning + path.removeprefix(name)
    return os.path.join(folder, path)


def _leaves_links(call: Paused) -> bool:
    """Whether it has AT_SYMLINK_NOFOLLOW, as when `tar` dates a link that points outside."""
    position = {"utimensat": 3, "fchownat": 4}.get(call.name)
    return position is not None and bool(call.arguments[1]) and bool(call.arguments[position] & 0x100)


def _is_stream(path: str, real: str) -> bool:
    """A device such as /dev/null, or a pipe that the command already holds."""
    if not os.path.exists(path):
        return False
    mode = os.stat(path).st_mode
    return stat.S_ISCHR(mode) or (stat.S_ISFIFO(mode) and is_inside(real, "/proc"))


def _signals_its_own(call: Paused) -> bool:
    target = ctypes.c_int(call.arguments[0]).value
    try:
        return target == 0 or (target != -1 and os.getsid(abs(target)) == os.getsid(call.pid))
    except ProcessLookupError:  # perhaps a background job, which a reading command cannot see
        return False


def _memory(pid: int, address: int, size: int) -> bytes:
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as file:
        return os.pread(file.fileno(), size, address)
