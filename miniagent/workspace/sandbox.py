"""A shell confined to the workspace. docs/sandbox.md says what it may reach, and why."""

import os
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from miniagent.errors import MiniagentError
from miniagent.paths import private_folder
from miniagent.workspace import own_command, process
from miniagent.workspace.caches import cache_variables, project_cache, reading_folders, reading_variables
from miniagent.workspace.confine import Method, system_temporary_folders, wrapper
from miniagent.workspace.keeper.rules import TOOL_CACHES, Right, Rules
from miniagent.workspace.repository import find_repository
from miniagent.workspace.running import PACKAGE, Command, KeeperLine

METHODS: tuple[Method, ...] = (
    ("sandbox-exec",) if sys.platform == "darwin" else ("bwrap", "namespaces", "landlock")
)
# The host's sockets (Docker, D-Bus, tmux) would lead out of the sandbox.
_WAYS_OUT = ("/run/user", "/run/dbus", "/run/docker.sock", f"/tmp/tmux-{os.getuid()}")
# A detached gc would be ended with its command, and tracking a branch writes git's settings.
_GIT_SETTINGS = {
    "gc.autoDetach": "false",
    "maintenance.autoDetach": "false",
    "branch.autoSetupMerge": "false",
}
LONGEST_TEMPORARY_PATH = 32  # bytes. A socket's whole path may have 104 on macOS, whose $TMPDIR takes 56


@cache
def works(candidate: Method) -> bool:
    rules = Rules((), network=False)
    try:
        if words := wrapper(candidate, rules):  # quicker than starting a keeper
            subprocess.run([*words, "/bin/sh", "-c", ":"], capture_output=True, check=True, timeout=10)
        else:
            KeeperLine(candidate, rules).close()
    except (OSError, MiniagentError, subprocess.SubprocessError):
        return False
    return True


def method() -> Method:
    """The first way to confine commands that works here, or "" when none does."""
    return next((candidate for candidate in METHODS if works(candidate)), "")


def confinement() -> str:
    """What confines commands here, as traces record it, or "" when nothing does."""
    return "landlock" if method() == "namespaces" else method()


def _new_scratch() -> "tempfile.TemporaryDirectory[str]":
    """Its path leaves room for the sockets that programs such as multiprocessing make in it."""
    is_short = len(os.fsencode(os.path.realpath(tempfile.gettempdir()))) <= LONGEST_TEMPORARY_PATH
    parent = "/tmp" if not is_short and os.access("/tmp", os.W_OK) else None
    return tempfile.TemporaryDirectory(prefix="miniagent-", dir=parent, ignore_cleanup_errors=True)


class Reach(NamedTuple):
    """How one command's rights differ from the sandbox's."""

    reading: bool = False  # no network, and nothing to write but new scratch files
    network: bool = False
    writable: tuple[Path, ...] = ()


USUAL = Reach()


class Sandbox:
    """Commands write only to `root`, its repository's git folders, `writable`, a cache and a scratch folder.

    They cannot read the `hidden` folders, apart from `root` and the `readable` folders inside them.
    Without `in_repository`, a `.git` in `root` is a folder like any other, and one above it is not written.
    """

    def __init__(
        self,
        root: Path,
        *,
        network: bool = False,
        hidden: Sequence[Path] = (),
        readable: Sequence[Path] = (),
        writable: Sequence[Path] = (),
        pass_env: Sequence[str] = (),
        keep_cache: bool = False,
        in_repository: bool = True,
        with_mcp: bool = False,
    ) -> None:
        self.root, self.network, self.pass_env = root.resolve(), network, pass_env
        self.hidden = [path.resolve() for path in hidden]
        self.readable = [path.resolve() for path in readable]
        self.lent: list[Path] = []
        self.writable = [path.resolve() for path in writable]
        self.repository = find_repository(self.root) if in_repository else None
        if self.repository and any(self._parts_from_root(folder) for folder in self.hidden):
            self.repository = None
        self.controls = self.repository.controls() if self.repository else []
        self._scratch = _new_scratch()
        self.scratch = Path(self._scratch.name).resolve()
        self.cache = project_cache(self.top).resolve() if keep_cache else self.scratch / ".cache"
        self.cache.mkdir(exist_ok=True)
        self._tool_caches = (self.cache if keep_cache else self.scratch) / TOOL_CACHES
        self._programs = own_command.install(self.scratch, self.root, with_mcp=with_mcp)
        if keep_cache:  # made now, since a background job's sandbox cannot be given it later
            self.readable.append(private_folder(own_command.index_folder(self.root)).resolve())
        self._keepers: dict[Rules, tuple[KeeperLine, list[int]]] = {}

    @property
    def top(self) -> Path:
        """The repository's root, or without one the workspace."""
        return self.repository.top if self.repository else self.root

    def lend(self, places: Sequence[Path]) -> None:
        """Let both commands and `read_file` read these, though they are outside the project."""
        self.lent += places
        self.readable += [path for path in places if any(map(path.is_relative_to, self.hidden))]

    def run(
        self,
        command: str,
        timeout: float,
        cancel: threading.Event | None = None,
        show: Callable[[str], None] | None = None,
        reach: Reach = USUAL,
    ) -> process.Finished:
        return self.start(command, reach).follow(timeout, cancel, show)

    def start(
        self, command: str, reach: Reach = USUAL, log: Path | None = None, mcp_line: int | None = None
    ) -> Command:
        """Start a command. It lasts until it ends, is stopped, or the sandbox closes."""
        rules = self.rules(reach)
        text = os.fsdecode(command.encode())  # UTF-8 in any locale
        shell = shutil.which("bash") or "/bin/bash"
        return self.keeper(rules).start(shell, text, self.root, self._environment(rules), log, mcp_line)

    def close(self) -> None:
        while self._keepers:
            self._keepers.popitem()[1][0].close()
        self._scratch.cleanup()

    def rules(self, reach: Reach = USUAL) -> Rules:
        changed = [self.root, self.cache, *(self.repository.git_folders if self.repository else ())]
        hidden = [*(Path(name).resolve() for name in _WAYS_OUT), *self.hidden]
        rights: dict[Path, Right] = dict.fromkeys(hidden, "hide")
        pythons = (Path(prefix).resolve() for prefix in (sys.base_prefix, sys.prefix))
        for needed in (PACKAGE, *pythons):  # by the keeper, and by `miniagent find`
            if any(map(needed.is_relative_to, self.hidden)) and not needed.is_relative_to(self.root):
                rights[needed] = "read"
        rights |= dict.fromkeys([*self.readable, *changed], "read")
        if reach.reading:  # named, so that the keeper knows where a command could write once allowed
            rights |= dict.fromkeys([*self.writable, *reach.writable], "read")
            rights |= dict.fromkeys(reading_folders(self._tool_caches, self.root), "write")
        if not reach.reading:
            temporary = map(Path, system_temporary_folders())
            rights |= dict.fromkeys([*changed, *temporary], "write")
            # An opened control gets no rule of its own: git replaces its settings, and a mount cannot be.
            opened = [*self.writable, *reach.writable]
            rights |= {path: "write" for path in opened if path not in self.controls}
            rights |= {path: "read" for path in self.controls if path not in opened}
        rights |= {self.scratch: "write", self._programs: "read"}  # the path starts with these programs
        rights |= _ways_to(self.hidden, rights)
        paths = sorted(filter(os.path.exists, rights), key=lambda path: len(path.parts))
        network = (self.network or reach.network) and not reach.reading
        return Rules(tuple((str(path), rights[path]) for path in paths), network, reach.reading)

    def keeper(self, rules: Rules) -> KeeperLine:
        """A keeper serves until one of its paths is replaced, as git's settings are at each change."""
        inodes = [os.stat(path).st_ino for path, _ in rules.paths]
        for its_rules, (keeper, its_inodes) in list(self._keepers.items()):
            outdated = its_rules.reading == rules.reading and (its_rules, its_inodes) != (rules, inodes)
            if not keeper.alive or (outdated and not keeper.busy):
                self._keepers.pop(its_rules)[0].close()
        if rules not in self._keepers:
            self._keepers[rules] = (KeeperLine(method(), rules), inodes)
        return self._keepers[rules][0]

    def _parts_from_root(self, folder: Path) -> bool:
        """Whether a folder holds the workspace and not its repository, as one of a task's copy may."""
        return self.root.is_relative_to(folder) and not self.top.is_relative_to(folder)

    def _environment(self, rules: Rules) -> dict[str, str]:
        variables = process.environment(self.pass_env) | {"TMPDIR": str(self.scratch), "PWD": str(self.root)}
        variables["PATH"] = f"{self._programs}{os.pathsep}{variables.get('PATH', os.defpath)}"
        if not method():
            return variables
        # fnm puts Node on the path through a link in /run/user.
        folders = variables["PATH"].split(os.pathsep)
        folders = [os.path.realpath(name) if name.startswith(_WAYS_OUT) else name for name in folders]
        variables["PATH"] = os.pathsep.join(folders)
        variables |= cache_variables(self.cache, variables, network=rules.network)
        variables.pop("NPM_CONFIG_CACHE", None)
        if rules.reading:  # even `git status` writes the index
            variables |= reading_variables(self._tool_caches, self.root, variables) | {
                "GIT_OPTIONAL_LOCKS": "0"
            }
        variables["GIT_CONFIG_COUNT"] = str(len(_GIT_SETTINGS))
        for number, (key, value) in enumerate(_GIT_SETTINGS.items()):
            variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return variables


def _ways_to(hidden: Sequence[Path], rights: dict[Path, Right]) -> dict[Path, Right]:
    """Writable folders above hidden ones. With a rule of its own, none can be moved away and made anew."""
    ways: dict[Path, Right] = {}
    for folder in {parent for path in hidden for parent in path.parents} - rights.keys():
        if next((rights[outer] for outer in folder.parents if outer in rights), "read") == "write":
            ways[folder] = "write"
    return ways
