"""Having Linux pause chosen system calls of a command until the keeper has looked at them."""

import ctypes
import errno
import fcntl
import os
import struct
from collections.abc import Collection
from typing import NamedTuple

from miniagent.workspace.keeper.kernel import forbid_new_privileges, system_call

# Each call's number on x86-64 and on 64-bit Arm, which lacks the older calls.
_NUMBERS = {
    "open": (2, None), "creat": (85, None), "openat": (257, 56), "truncate": (76, 45),
    "mkdir": (83, None), "mkdirat": (258, 34), "mknod": (133, None), "mknodat": (259, 33),
    "rmdir": (84, None), "unlink": (87, None), "unlinkat": (263, 35),
    "rename": (82, None), "renameat": (264, 38), "renameat2": (316, 276),
    "link": (86, None), "linkat": (265, 37), "symlink": (88, None), "symlinkat": (266, 36),
    "chmod": (90, None), "fchmod": (91, 52), "fchmodat": (268, 53),
    "chown": (92, None), "lchown": (94, None), "fchown": (93, 55), "fchownat": (260, 54),
    "utime": (132, None), "utimes": (235, None), "futimesat": (261, None), "utimensat": (280, 88),
    "setxattr": (188, 5), "lsetxattr": (189, 6), "fsetxattr": (190, 7),
    "removexattr": (197, 14), "lremovexattr": (198, 15), "fremovexattr": (199, 16),
    "socket": (41, 198), "connect": (42, 203), "listen": (50, 201), "sendto": (44, 206),
    "access": (21, None), "faccessat": (269, 48), "faccessat2": (439, 439),
    "kill": (62, 129), "seccomp": (317, 277),
}  # fmt: skip
_PROCESSORS = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}  # the column above, and its tag
# Newer ways to do the same. Programs fall back to the old ones when told that the kernel lacks these:
# pidfd_send_signal, io_uring_setup, openat2, fchmodat2, setxattrat, removexattrat and file_setattr.
_SAID_TO_BE_MISSING = (424, 425, 437, 452, 463, 466, 469)
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
# These are paused only when that argument has one of those bits, so that reading is never slowed.
_ONLY_WITH = {
    "open": (1, _WRITING),
    "openat": (2, _WRITING),
    "access": (1, os.W_OK),
    "faccessat": (2, os.W_OK),
    "faccessat2": (2, os.W_OK),
}

LOAD, IF_EQUAL, IF_AT_LEAST, IF_ANY_BIT, RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
ALLOW, PAUSE, MISSING = 0x7FFF0000, 0x7FC00000, 0x00050000 | errno.ENOSYS
NUMBER_AT, PROCESSOR_AT, ARGUMENTS_AT, FIRST_X32_CALL = 0, 4, 16, 1 << 30
SET_FILTER, NEW_LISTENER, RECEIVE, SEND, CONTINUE = 1, 8, 0xC0502100, 0xC0182101, 1
_NOTICE = struct.Struct("QIIiIQ6q")


class Paused(NamedTuple):
    ticket: int
    pid: int
    name: str
    arguments: list[int]


def _numbers() -> dict[str, int]:
    if os.uname().machine not in _PROCESSORS:
        raise OSError(f"the system calls of {os.uname().machine} are not known")
    column = _PROCESSORS[os.uname().machine][0]
    return {name: number for name, row in _NUMBERS.items() if (number := row[column]) is not None}


def pause_calls(names: Collection[str]) -> int:
    """From now on these calls wait for whoever reads the descriptor that is returned."""
    numbers = _numbers()
    # A step is its code, how many steps to skip if true, how many if false, and its value.
    steps = [(LOAD, 0, 0, PROCESSOR_AT), (IF_EQUAL, 1, 0, _PROCESSORS[os.uname().machine][1])]
    steps += [(RETURN, 0, 0, MISSING), (LOAD, 0, 0, NUMBER_AT)]
    steps += [(IF_AT_LEAST, 0, 1, FIRST_X32_CALL), (RETURN, 0, 0, MISSING)]
    for number in _SAID_TO_BE_MISSING:
        steps += [(IF_EQUAL, 0, 1, number), (RETURN, 0, 0, MISSING)]
    for name in numbers.keys() & set(names):
        then = [(RETURN, 0, 0, PAUSE)]
        if name in _ONLY_WITH:
            position, bits = _ONLY_WITH[name]
            test = [(LOAD, 0, 0, ARGUMENTS_AT + 8 * position), (IF_ANY_BIT, 0, 1, bits)]
            then = [*test, *then, (RETURN, 0, 0, ALLOW)]
        steps += [(IF_EQUAL, 0, len(then), numbers[name]), *then]
    steps.append((RETURN, 0, 0, ALLOW))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    forbid_new_privileges()
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    return system_call(numbers["seccomp"], SET_FILTER, NEW_LISTENER, program)


def receive(listener: int) -> Paused:
    notice = bytearray(_NOTICE.size)
    fcntl.ioctl(listener, RECEIVE, notice)
    ticket, pid, _, number, _, _, *arguments = _NOTICE.unpack(notice)
    name = next(name for name, known in _numbers().items() if known == number)
    return Paused(ticket, pid, name, arguments)


def answer(listener: int, call: Paused, error: int | None) -> None:
    """End the call with an error number, which is 0 for success. With none, let it go on."""
    flags = CONTINUE if error is None else 0
    fcntl.ioctl(listener, SEND, struct.pack("QqiI", call.ticket, 0, -(error or 0), flags))
