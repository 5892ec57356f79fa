"""The ways to confine commands, and which of them works here."""

import contextlib
import os
import re
import socket
import subprocess
import sys
from functools import cache
from typing import Literal

from miniagent.workspace.keeper.ports import listeners
from miniagent.workspace.keeper.rules import Rules

Method = Literal["bwrap", "namespaces", "landlock", "sandbox-exec", ""]
"""`namespaces` is Landlock inside namespaces that the keeper makes, and `landlock` is Landlock alone."""

_BWRAP = ["bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--cap-drop", "ALL"]
_BWRAP += ["--unshare-pid", "--as-pid-1", "--unshare-ipc"]
_SEATBELT_RIGHTS = {
    "hide": ["deny file-read-data file-write*"],
    "read": ["allow file-read-data", "deny file-write*"],
    "write": ["allow file-read-data file-write*"],
}
# These act through other processes, which no profile confines: `open`, `osascript`, `defaults`, `launchctl`.
_SEATBELT_SERVICES = (
    "(deny lsopen)(deny appleevent-send)(deny user-preference-write)(deny job-creation)"
    "(deny signal)(allow signal (target same-sandbox))"
    '(deny process-exec (literal "/bin/launchctl"))'  # it can start and unload jobs without creating one
)
# Apple's git and python3 keep a cache there, even when they only read.
_SEATBELT_XCRUN = '(allow file-write* (regex #"^/private/var/folders/[^/]+/[^/]+/T/xcrun_db"))'
# Apple's bash 3.2 ignores $TMPDIR. It keeps a here-document here, if it finds the folder itself writable.
_SEATBELT_HERE_DOCUMENTS = (
    '(allow file-write-data (literal "/private/var/tmp"))'
    '(allow file-write* (regex #"^/private/var/tmp/sh-thd-[0-9]+$"))'
)
_SEATBELT_LISTENING = '(allow network-bind (local ip "*:*"))(allow network-inbound (local ip "*:*"))'


def wrapper(method: Method, rules: Rules) -> list[str]:
    """The words that go before the keeper's own. With Landlock the keeper confines itself."""
    if method == "bwrap":
        return _bwrap(rules)
    if method == "sandbox-exec":
        return seatbelt(rules, set() if rules.network or rules.reading else listening_ports())
    return []


def _bwrap(rules: Rules) -> list[str]:
    words = [*_BWRAP, *([] if rules.network else ["--unshare-net"])]
    for path, right in rules.paths:
        if right != "hide":
            words += ["--bind" if right == "write" else "--ro-bind", path, path]
        elif os.path.isdir(path):
            words += ["--tmpfs", path]
        else:
            words += ["--ro-bind", os.devnull, path]
    for path in rules.having("hide"):  # or what is written there would vanish without an error
        if rules.right_at(path) == "hide":
            words += ["--remount-ro", path]
    return words


def seatbelt(rules: Rules, taken_ports: set[int] | None) -> list[str]:
    """`taken_ports` belong to the Mac's own services, which share the loopback address with commands.

    When they are not known, every port is closed.
    """
    profile = '(version 1)(allow default)(deny file-write*)(allow file-write* (subpath "/dev"))'
    profile += _SEATBELT_XCRUN + _SEATBELT_HERE_DOCUMENTS + _SEATBELT_SERVICES
    if not rules.network:
        profile += "(deny network*)"
    if not rules.network and not rules.reading:
        profile += _SEATBELT_LISTENING
        if taken_ports is not None:
            profile += '(allow network-outbound (remote ip "localhost:*"))'
        for port in sorted(taken_ports or ()):
            profile += f'(deny network-outbound (remote ip "localhost:{port}"))'
    words = ["sandbox-exec"]
    for number, (path, right) in enumerate(rules.paths):
        # Paths go in as parameters, so that no character in one can be read as a rule.
        words += ["-D", f"P{number}={path}"]
        place = f'(subpath (param "P{number}"))'
        profile += "".join(f"({rule} {place})" for rule in _SEATBELT_RIGHTS[right])
        if right == "write" and not rules.reading:
            profile += f"(allow network-bind network-inbound (local unix-socket {place}))"
            profile += f"(allow network-outbound (remote unix-socket {place}))"
    return [*words, "-p", profile]


def listening_ports() -> set[int] | None:
    """The TCP ports of the user's own servers, or None when the system hides them."""
    return _ports_by_netstat() if sys.platform == "darwin" else {port for port, _ in listeners()}


def _ports_by_netstat() -> set[int] | None:
    """macOS 27 is reported to filter the listing, so it is believed only if it shows a port opened for it."""
    with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", 0)) as witness:
        table, port = _printed("/usr/sbin/netstat", "-anp", "tcp"), witness.getsockname()[1]
        ports = {int(listed) for listed in re.findall(r"\.(\d+) +\S+ +LISTEN", table)}
        if port in ports:
            return ports - {port}
    return None


@cache
def system_temporary_folders() -> list[str]:
    """Apple's `mktemp`, git and compilers write in these, whatever $TMPDIR says."""
    if sys.platform != "darwin":
        return []
    folders = [_printed("/usr/bin/getconf", f"DARWIN_USER_{kind}_DIR").strip() for kind in ("TEMP", "CACHE")]
    return [os.path.realpath(folder) for folder in folders if folder]


def _printed(*command: str) -> str:
    try:
        return subprocess.run(command, capture_output=True, text=True, timeout=10).stdout
    except (OSError, subprocess.SubprocessError):
        return ""
