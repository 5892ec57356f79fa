"""A shell confined to the workspace, with bubblewrap on Linux and sandbox-exec on macOS."""

import os
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from miniagent.workspace import process

_BWRAP = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--unshare-pid", "--unshare-ipc"]
_BWRAP += ["--die-with-parent", "--cap-drop", "ALL"]


@cache
def confinement() -> str:
    """The program that confines commands here, or "" when none works."""
    name = "sandbox-exec" if sys.platform == "darwin" else "bwrap"
    options = [*_BWRAP, "--unshare-net"] if name == "bwrap" else ["-p", "(version 1)(allow default)"]
    try:
        subprocess.run([name, *options, "/bin/sh", "-c", ":"], capture_output=True, check=True, timeout=10)
    except (OSError, subprocess.SubprocessError):
        return ""
    return name


class Sandbox:
    """Commands write only to `root` and a temporary folder, and reach the network only when allowed.

    They cannot read the `hidden` folders, apart from `root` and the `readable` folders inside them.
    """

    def __init__(
        self, root: Path, *, network: bool = False, hidden: Sequence[Path] = (), readable: Sequence[Path] = ()
    ) -> None:
        self.root, self.network = root.resolve(), network
        self.hidden = [path.resolve() for path in hidden]
        self.readable = [path.resolve() for path in readable]
        self._scratch = tempfile.TemporaryDirectory(prefix="miniagent-", ignore_cleanup_errors=True)
        self.scratch = Path(self._scratch.name).resolve()

    def run(
        self,
        command: str,
        timeout: float,
        cancel: threading.Event | None = None,
        show: Callable[[str], None] | None = None,
    ) -> process.Finished:
        shell = [
            shutil.which("bash") or "/bin/bash",
            "-c",
            os.fsdecode(command.encode()),
        ]  # UTF-8 in any locale
        wrapper = [] if not confinement() else self._bwrap() if confinement() == "bwrap" else self._seatbelt()
        env = process.environment() | {"TMPDIR": str(self.scratch), "PWD": str(self.root)}
        return process.run([*wrapper, *shell], self.root, env, timeout, cancel, show)

    def close(self) -> None:
        self._scratch.cleanup()

    def _protected(self) -> list[Path]:
        # Git runs what these name the next time the user, unconfined, types a git command.
        return [path for name in ("hooks", "config") if (path := self.root / ".git" / name).exists()]

    def _bwrap(self) -> list[str]:
        argv = ["bwrap", *_BWRAP, *([] if self.network else ["--unshare-net"])]
        # The host's sockets (Docker, D-Bus) would lead out of the sandbox.
        for socket in (Path("/run/user"), Path("/run/dbus"), Path("/run/docker.sock")):
            if socket.exists():
                argv += (
                    ["--tmpfs", str(socket)] if socket.is_dir() else ["--ro-bind", "/dev/null", str(socket)]
                )
        mounts = [(path, "--tmpfs") for path in self.hidden if path.is_dir()]
        mounts += [(self.root, "--bind"), (self.scratch, "--bind")]
        mounts += [(path, "--ro-bind-try") for path in (*self.readable, *self._protected())]
        # Outer folders first, so that the innermost rule for a path is the one that holds.
        for path, option in sorted(mounts, key=lambda mount: len(mount[0].parts)):
            argv += [option, str(path)] if option == "--tmpfs" else [option, str(path), str(path)]
        return [*argv, "--chdir", str(self.root)]

    def _seatbelt(self) -> list[str]:
        rules = [("deny file-read-data", path) for path in self.hidden]
        rules += [
            ("allow file-read-data file-write*", path) for path in (self.root, self.scratch, Path("/dev"))
        ]
        rules += [("allow file-read-data", path) for path in self.readable]
        rules += [("deny file-write*", path) for path in self._protected()]
        rules.sort(key=lambda rule: len(rule[1].parts))  # the last matching rule holds
        profile = "(version 1)(allow default)(deny file-write*)" + ("" if self.network else "(deny network*)")
        argv = ["sandbox-exec"]
        # Paths go in as parameters, so that no character in one can be read as a rule.
        for number, (rule, path) in enumerate(rules):
            profile += f'({rule} (subpath (param "P{number}")))'
            argv += ["-D", f"P{number}={path}"]
        return [*argv, "-p", profile]
