"""Confining this process with what Linux has: Landlock, inside namespaces where those are allowed."""

import ctypes
import fcntl
import os
import socket
import struct
from collections.abc import Iterator, Sequence

from miniagent.workspace.keeper.rules import Rules, is_inside

libc = ctypes.CDLL(None, use_errno=True)

# These calls have one number on every processor.
MOUNT_SETATTR, LANDLOCK_CREATE, LANDLOCK_ADD, LANDLOCK_RESTRICT = 442, 444, 445, 446
NEW_MOUNTS, NEW_IPC, NEW_USER, NEW_PIDS, NEW_NETWORK = 1 << 17, 1 << 27, 1 << 28, 1 << 29, 1 << 30
MS_NOSUID_NODEV_NOEXEC, MS_BIND, MS_REC, MS_PRIVATE = 0b1110, 1 << 12, 1 << 14, 1 << 18
AT_FDCWD, AT_RECURSIVE, MOUNT_READ_ONLY = -100, 0x8000, 1
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
PR_SET_CHILD_SUBREAPER, PR_SET_NO_NEW_PRIVS, CAPABILITY_VERSION = 36, 38, 0x20080522

# Landlock's rights, and the version of its interface that brought each later one.
WRITE_FILE, READ_FILE, TRUNCATE = 1 << 1, 1 << 2, 1 << 14
CHANGE_FOLDER = sum(1 << bit for bit in range(4, 14))  # remove, make and move entries
SCOPE_SOCKETS_AND_SIGNALS = 0b11
OLDEST_VERSION, TRUNCATE_VERSION, SCOPE_VERSION = 2, 3, 6
DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/tty", "/dev/ptmx", "/dev/pts", "/dev/shm")


def checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def system_call(*arguments: int | bytes | None) -> int:
    values = [ctypes.c_long(value) if isinstance(value, int) else value for value in arguments]
    return checked(libc.syscall(*values))


def adopt_orphans() -> None:
    """A daemon that leaves its process group becomes this process's child, so it can be found."""
    checked(libc.prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))


def isolate(rules: Rules) -> None:
    """Go on as the first process of new namespaces, in which files look as the rules say."""
    user, group = os.geteuid(), os.getegid()
    kinds = NEW_MOUNTS | NEW_IPC | NEW_PIDS | (0 if rules.network else NEW_NETWORK)
    if libc.unshare(kinds) < 0:  # only root may do it without a user namespace
        checked(libc.unshare(kinds | NEW_USER))
        maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
        for name, text in maps.items():
            with open(f"/proc/self/{name}", "w") as file:
                file.write(text)
    if first := os.fork():
        os.close(0)  # the line to miniagent, which must close when the first process ends
        os.waitpid(first, 0)
        os._exit(0)
    if not rules.network:
        with socket.socket() as any_socket:
            fcntl.ioctl(any_socket, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    _lay_out(rules)


def _lay_out(rules: Rules) -> None:
    _mount("none", "/", "", MS_REC | MS_PRIVATE)
    _mount("proc", "/proc", "proc", MS_NOSUID_NODEV_NOEXEC)
    # Opened first, since a hidden folder may soon cover them.
    sources = {path: os.open(path, os.O_PATH) for path, _ in rules.paths}
    _mount("tmpfs", "/dev/shm", "tmpfs", 0)
    for path, right in rules.paths:
        source = f"/proc/self/fd/{sources[path]}"
        if not os.path.exists(path):
            os.makedirs(path if os.path.isdir(source) else os.path.dirname(path), exist_ok=True)
            if not os.path.isdir(source):
                os.mknod(path)
        if right != "hide":
            _mount(source, path, "", MS_BIND | MS_REC)
        elif os.path.isdir(path):
            _mount("tmpfs", path, "tmpfs", 0)
        else:
            _mount("/dev/null", path, "", MS_BIND)
    for descriptor in sources.values():
        os.close(descriptor)
    _set_read_only("/", True)
    _set_read_only("/dev/shm", False)
    for path, right in rules.paths:
        _set_read_only(path, right != "write")


def _mount(source: str, target: str, kind: str, flags: int) -> None:
    names = [os.fsencode(name) for name in (source, target, kind)]
    checked(libc.mount(*names, ctypes.c_ulong(flags), None))


def _set_read_only(path: str, read_only: bool) -> None:
    to_set, to_clear = (MOUNT_READ_ONLY, 0) if read_only else (0, MOUNT_READ_ONLY)
    change = struct.pack("4Q", to_set, to_clear, 0, 0)
    depth = AT_RECURSIVE if read_only else 0
    system_call(MOUNT_SETATTR, AT_FDCWD, os.fsencode(path), depth, change, len(change))


def restrict(rules: Rules, *, isolated: bool) -> None:
    """Landlock for this process and all that it starts. Even root keeps no power to get around it."""
    version = system_call(LANDLOCK_CREATE, None, 0, 1)
    if version < OLDEST_VERSION:
        raise OSError("this kernel's Landlock cannot move a file between folders")
    file_rights = READ_FILE | WRITE_FILE | (TRUNCATE if version >= TRUNCATE_VERSION else 0)
    scopes = SCOPE_SOCKETS_AND_SIGNALS if version >= SCOPE_VERSION else 0
    handled = struct.pack("3Q", file_rights | CHANGE_FOLDER, 0, scopes)
    ruleset = system_call(LANDLOCK_CREATE, handled, len(handled), 0)
    hidden = [] if isolated else rules.having("hide")
    grants = [(path, READ_FILE) for path in ("/", *rules.having("read"))]
    grants += [(path, file_rights | CHANGE_FOLDER) for path in (*rules.having("write"), *DEVICES)]
    for top, rights in grants:
        for path in _all_but(top, hidden):
            _grant(ruleset, path, rights if os.path.isdir(path) else rights & file_rights)
    forbid_new_privileges()
    checked(libc.capset(struct.pack("Ii", CAPABILITY_VERSION, 0), bytes(24)))
    system_call(LANDLOCK_RESTRICT, ruleset, 0)
    os.close(ruleset)


def forbid_new_privileges() -> None:
    checked(libc.prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))


def _all_but(top: str, hidden: Sequence[str]) -> Iterator[str]:
    """Landlock can only add rights, so a folder is hidden by granting everything beside it."""
    below = [path for path in hidden if path != top and is_inside(path, top)]
    if not below:
        yield top
    elif os.access(top, os.R_OK):
        for entry in list(os.scandir(top)):
            if entry.path not in below and not entry.is_symlink():
                yield from _all_but(entry.path, below)


def _grant(ruleset: int, path: str, rights: int) -> None:
    try:
        descriptor = os.open(path, os.O_PATH)
    except OSError:  # it is gone, or was never this user's to reach
        return
    system_call(LANDLOCK_ADD, ruleset, 1, struct.pack("=Qi", rights, descriptor), 0)
    os.close(descriptor)
