"""A workspace's states, as trees in a git directory of miniagent's own. The user's git is never touched."""

import contextlib
import hashlib
import json
import os
import stat
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from miniagent.errors import MiniagentError
from miniagent.paths import data_folder, private_folder
from miniagent.workspace.files import write_atomically

MAX_FILES, MAX_FILE_BYTES, MAX_TOTAL_BYTES = 100_000, 32 * 2**20, 2 * 2**30
PULSE_SECONDS = 0.1
# In each tree: what git would forget (unusual modes) and what was left out.
NOTES = ".miniagent-snapshot"
_CACHES = [".venv/", "venv/", "node_modules/", "__pycache__/", ".*_cache/", ".tox/"]
_LINK = 0o120000


class File(NamedTuple):
    blob: str
    mode: int


ABSENT = File("", 0)


class Tree(NamedTuple):
    files: dict[str, File]
    skipped: list[str]  # ignored folders (ending in "/") and files too large

    def covers(self, path: str) -> bool:
        """Whether the file's absence from `files` means that it did not exist."""
        return path in self.files or not any(
            path == name or (name.endswith("/") and path.startswith(name)) for name in self.skipped
        )


class Snapshots:
    def __init__(self, root: Path) -> None:
        self.root = Path(os.path.realpath(root))
        self.folder = data_folder() / "snapshots" / hashlib.sha256(bytes(self.root)).hexdigest()[:16]
        self.tree = lru_cache(maxsize=4)(self._tree)
        self._edited: set[str] = set()

    def cover(self, name: str) -> None:
        """Store this file from now on, even in an ignored folder."""
        self._edited.add(name)

    def take(self) -> str:
        """Store the workspace as it is."""
        with FileLock(private_folder(self.folder) / "lock"):
            if not (self.folder / "info" / "attributes").exists():
                self._create()
            (self.folder / "index.lock").unlink(missing_ok=True)  # left by a kill
            modes, skipped = self._survey()
            stale = set(self._names("ls-files", "-z")) - set(modes)
            self._git("update-index", "--force-remove", "-z", "--stdin", data=_joined(stale))
            self._git(
                "update-index", "--add", "--remove", "--replace", "-z", "--stdin", data=_joined(set(modes))
            )
            unusual = {name: mode for name, mode in modes.items() if mode not in (0o644, 0o755, _LINK)}
            absent = [name for name in self._edited if name not in modes and name not in skipped]
            notes = json.dumps(
                {"modes": unusual, "skipped": sorted(skipped), "absent": sorted(absent)}, sort_keys=True
            )
            blob = self._git("hash-object", "-w", "--stdin", data=notes.encode()).decode().strip()
            self._git("update-index", "--add", "--cacheinfo", f"100644,{blob},{NOTES}")
            return self._git("write-tree").decode().strip()

    def _tree(self, name: str) -> Tree:
        files = {}
        for entry in self._names("ls-tree", "-r", "-z", "--end-of-options", name):
            details, _, path = entry.partition("\t")
            mode, _, blob = details.split()
            files[path] = File(blob, _LINK if mode == "120000" else int(mode, 8) & 0o777)
        notes = json.loads(self.read(files.pop(NOTES)))
        files |= {
            path: File(files[path].blob, mode) for path, mode in notes["modes"].items() if path in files
        }
        return Tree(files | dict.fromkeys(notes["absent"], ABSENT), notes["skipped"])

    def read(self, file: File) -> bytes:
        return self._git("cat-file", "blob", file.blob) if file.blob else b""

    def put(self, target: Path, file: File) -> None:
        """Make `target` that file, or remove it for ABSENT."""
        if file == ABSENT or file.mode == _LINK:
            target.unlink(missing_ok=True)
        if file.mode == _LINK:
            target.parent.mkdir(parents=True, exist_ok=True)
            target.symlink_to(os.fsdecode(self.read(file)))
        elif file != ABSENT:
            write_atomically(target, self.read(file), file.mode)

    def export(self, name: str, folder: Path) -> None:
        """Write a tree's files into an empty folder."""
        for path, file in self.tree(name).files.items():
            self.put(folder / path, file)

    @contextlib.contextmanager
    def pulse(self) -> Iterator[None]:
        """Keep a file's time current, so that a killed step's changes can be told from later ones."""
        done = threading.Event()

        def beat() -> None:
            with contextlib.suppress(OSError):
                (self.folder / "pulse").touch()
                while not done.wait(PULSE_SECONDS):
                    (self.folder / "pulse").touch()

        threading.Thread(target=beat, daemon=True).start()
        try:
            yield
        finally:
            done.set()

    def changed_after_pulse(self, path: str) -> bool:
        try:
            return (self.root / path).lstat().st_ctime > (
                self.folder / "pulse"
            ).stat().st_mtime + 1.5 * PULSE_SECONDS
        except OSError:
            return False

    def _create(self) -> None:
        self._git("init", "--quiet", "--template=")
        info = private_folder(self.folder / "info")
        (info / "exclude").write_text("\n".join(_CACHES))
        # Whatever the repository's attributes say, store the bytes as they are.
        (info / "attributes").write_text("* -text -filter -ident -working-tree-encoding\n")

    def _survey(self) -> tuple[dict[str, int], set[str]]:
        """The files to store, with their modes, and what is left out."""
        modes, skipped, total = {}, set(), 0
        own = data_folder().resolve()
        inside = f"{own.relative_to(self.root)}/" if own.is_relative_to(self.root) else NOTES
        for name in (*self._listing(""), *self._edited):
            if name.endswith("/"):
                skipped.add(name)
                continue
            if name.startswith((inside, NOTES)) or (name in self._edited and self.behind_link(name)):
                continue
            with contextlib.suppress(OSError):
                status = (self.root / name).lstat()
                if stat.S_ISLNK(status.st_mode):
                    modes[name] = _LINK
                elif status.st_size > MAX_FILE_BYTES or not os.access(self.root / name, os.R_OK):
                    skipped.add(name)
                elif stat.S_ISREG(status.st_mode):
                    modes[name], total = status.st_mode & 0o7777, total + status.st_size
            if len(modes) > MAX_FILES or total > MAX_TOTAL_BYTES:
                raise MiniagentError(
                    f"the folder holds over {MAX_FILES:,} files or {MAX_TOTAL_BYTES >> 30} GB"
                )
        return modes, skipped

    def behind_link(self, name: str) -> bool:
        parent = (self.root / name).parent
        return Path(os.path.realpath(parent)) != parent

    def _listing(self, prefix: str) -> Iterator[str]:
        """Every file, ignored ones too, and the ignored folders by name. Nested repositories are entered."""
        with tempfile.TemporaryDirectory() as empty:
            others = ("ls-files", "-z", "--others", "--exclude-standard")
            where = {"GIT_WORK_TREE": str(self.root / prefix), "GIT_INDEX_FILE": f"{empty}/index"}
            ignored = self._names(*others, "--ignored", "--directory", **where)
            kept = self._names(*others, **where)
        yield from (prefix + name for name in ignored)
        for name in kept:
            yield from self._listing(prefix + name) if name.endswith("/") else [prefix + name]

    def _names(self, *arguments: str, **variables: str) -> list[str]:
        return [
            os.fsdecode(name) for name in self._git(*arguments, data=b"", **variables).split(b"\0") if name
        ]

    def _git(self, *arguments: str, data: bytes = b"", **variables: str) -> bytes:
        root = self.root if self.root.is_dir() else self.folder
        env = {"PATH": os.environ.get("PATH", os.defpath), "GIT_CONFIG_NOSYSTEM": "1", "LC_ALL": "C"}
        env |= {"GIT_DIR": str(self.folder), "GIT_WORK_TREE": str(root)} | variables
        try:
            command = ["git", *arguments]
            return subprocess.run(
                command,
                cwd=env["GIT_WORK_TREE"],
                env=env,
                input=data,
                capture_output=True,
                check=True,
                timeout=120,
            ).stdout
        except FileNotFoundError:
            raise MiniagentError("git is not installed, or the snapshots were deleted") from None
        except subprocess.SubprocessError as error:
            cause = (getattr(error, "stderr", None) or b"it took too long").decode(errors="replace").strip()
            raise MiniagentError(f"git {arguments[0]} failed: {cause[:200]}") from None


def _joined(names: set[str]) -> bytes:
    return b"".join(os.fsencode(name) + b"\0" for name in sorted(names))
