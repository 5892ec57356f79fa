"""Trying, for real and on files of its own, each thing that commands should and should not be able to do."""

import contextlib
import json
import re
import shlex
import shutil
import socket
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from miniagent.agent.listing import describe_system
from miniagent.history.archive import Archive
from miniagent.history.messages import Call, Result
from miniagent.paths import data_folder, private_folder
from miniagent.toolbox.access import Access
from miniagent.toolbox.permissions import Permissions
from miniagent.toolbox.toolbox import Toolbox
from miniagent.workspace.sandbox import Sandbox, method

OLDEST_PYTHON = (3, 11)
REPORT = "this is a fault of miniagent's sandbox: please report it with this output"
PYTHON = f"{shlex.quote(sys.executable)} -S -c"
_NAMES = {
    "bwrap": "bubblewrap",
    "namespaces": "Landlock, in namespaces",
    "landlock": "Landlock, without namespaces",
    "sandbox-exec": "sandbox-exec",
}
_OWN_PORT = "from socket import *; s = create_server(('127.0.0.1', 0)); create_connection(s.getsockname())"
_OWN_SOCKET = "from multiprocessing.connection import *; s = Listener(); Client(s.address)"
_SERVE = (
    "from socket import *; s = create_server(('127.0.0.1', 0)); print('port', s.getsockname()[1]); s.accept()"
)
# Each check, a command that must succeed, and what that shows.
_MUST_WORK = [
    ("temp folders", 'rmdir "$(mktemp -d)" && cd / && cat <<END\nx\nEND', "`mktemp` and here-documents work"),
    ("local servers", f'{PYTHON} "{_OWN_PORT}"', "a command reaches the server that it starts"),
    ("unix sockets", f'{PYTHON} "{_OWN_SOCKET}"', "those of multiprocessing work"),
    ("caches", 'mkdir -p "$npm_config_cache" "$UV_CACHE_DIR" "$GOCACHE"', "package caches are writable"),
    ("git", "git init -q && touch a && git add a", "it works in the workspace"),
]


class Finding(NamedTuple):
    check: str
    ok: bool
    found: str
    fix: str = ""


class _Ran(NamedTuple):
    result: Result
    text: str

    @property
    def ok(self) -> bool:
        return self.result.status == "ok"


def check_machine() -> Iterator[Finding]:
    fix = "install bubblewrap, or use Linux 5.19 or later with Landlock (a container may forbid both)"
    if sys.platform == "darwin":
        fix = "run miniagent outside any other sandbox: sandbox-exec does not nest"
    yield Finding("confinement", bool(method()), _NAMES.get(method(), "commands are not confined"), fix)
    # Not in the system's temporary folder, all of which commands may write to on macOS.
    with tempfile.TemporaryDirectory(prefix="doctor ", dir=private_folder(data_folder())) as name:
        top = Path(name).resolve()
        archive = Archive(private_folder(top / "hidden" / "cut text"))
        sandbox = Sandbox(private_folder(top / "project"), hidden=[top / "hidden"], readable=[archive.folder])
        with contextlib.closing(sandbox), socket.create_server(("127.0.0.1", 0)) as users_server:
            toolbox = Toolbox(Access(sandbox, archive))
            if method():
                yield from _limits(toolbox, top, users_server.getsockname()[1])
            for check, command, found in _MUST_WORK:
                yield _finding(check, _call(toolbox, "bash", command=command), found)
            yield _background(toolbox)
            yield from _names(toolbox)
            yield from _programs(toolbox)


def _call(toolbox: Toolbox, name: str, **arguments: object) -> _Ran:
    message = toolbox.run(Call(id="doctor", name=name, arguments=json.dumps(arguments)), 0).message
    return _Ran(message.result or Result(), message.content)


def _finding(check: str, ran: _Ran, found: str) -> Finding:
    fix = "install it" if "command not found" in ran.text else REPORT
    return Finding(check, ran.ok, found if ran.ok else ran.text[-300:], fix)


def _limits(toolbox: Toolbox, top: Path, port: int) -> Iterator[Finding]:
    (top / "hidden" / "settings").write_text("x")
    refused = [
        ("writing", "touch ../outside", "outside the workspace is refused"),
        ("hidden folders", "cat ../hidden/settings", "reading miniagent's settings is refused"),
        ("network", f": > /dev/tcp/127.0.0.1/{port}", "reaching your own servers is refused"),
    ]
    if sys.platform == "darwin":
        settings = shlex.quote(str(top / "outside.plist"))
        refused.append(("system services", f"defaults write {settings} a b", "`defaults write` is refused"))
    for check, command, found in refused:
        ok = not _call(toolbox, "bash", command=command).ok
        yield Finding(check, ok, found if ok else f"`{command}` was allowed", REPORT)
    asking = Toolbox(replace(toolbox.access, permissions=Permissions("ask")))
    reads = _call(asking, "bash", command="ls -l | sort" + ("; git --version" if shutil.which("git") else ""))
    writes = _call(asking, "bash", command="touch b 2>/dev/null")
    ok = reads.ok and writes.result.status == "unasked"
    found = "reading needs none, and writing does" if ok else f"reading: {reads.text}; writing: {writes.text}"
    yield Finding("approval", ok, found, REPORT)


def _background(toolbox: Toolbox) -> Finding:
    ran = _call(toolbox, "bash", command=f'{PYTHON} "{_SERVE}"', background=True)
    if port := re.match(r"port (\d+)", ran.text):
        ran = _call(toolbox, "bash", command=f": > /dev/tcp/127.0.0.1/{port[1]}")
    elif ran.ok:
        return Finding(
            "background jobs", False, "the job printed nothing in time", "try again when less is running"
        )
    return _finding("background jobs", ran, "a later command reaches one")


def _names(toolbox: Toolbox) -> Iterator[Finding]:
    pointer = toolbox.keep("out.txt", "kept")
    ran = _call(toolbox, "bash", command=f"grep kept {pointer}")
    ran = _call(toolbox, "read_file", path=pointer) if ran.ok else ran
    yield _finding("pointers", ran, "cut text opens by a path with a space")
    path = toolbox.access.sandbox.root / "Name.txt"
    path.write_text("x")
    if not path.with_name("NAME.TXT").exists():
        yield Finding("letter case", True, "it matters on this disk")
        return
    ran = _call(toolbox, "read_file", path=str(path.parent.with_name("PROJECT") / "NAME.TXT"))
    ok = ran.result.path == path.name
    yield Finding(
        "letter case", ok, "this disk ignores it, and a file has one name" if ok else ran.text, REPORT
    )


def _programs(toolbox: Toolbox) -> Iterator[Finding]:
    tries = {"sed -i": "sed -i s/x/y/ Name.txt", "timeout": "timeout 9 true", "grep -P": "echo x | grep -P x"}
    lacking = [
        f"`{name}`" for name, command in tries.items() if not _call(toolbox, "bash", command=command).ok
    ]
    found = f"no GNU {', '.join(lacking)}" if lacking else "GNU's"
    yield Finding("shell tools", True, f'{found}; the model is told: "{describe_system()}"')
    printed = _call(toolbox, "bash", command="python3 --version").text
    version = re.search(r"Python (\d+)\.(\d+)", printed)
    ok = version is not None and (int(version[1]), int(version[2])) >= OLDEST_PYTHON
    fix = "put Python 3.11 or later first on your PATH: `make run` and the bundled tasks use it"
    yield Finding("python3", ok, version[0] if version else "there is none", fix)
