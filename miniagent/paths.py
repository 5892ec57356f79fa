"""Where miniagent keeps its data and settings, and where a project has its files."""

import contextlib
import os
import unicodedata
from collections import deque
from collections.abc import Iterator
from pathlib import Path

import platformdirs

from miniagent.errors import MiniagentError

MAX_SAVED_BYTES = 2**20  # of a file of settings, rules, a command or a skill
MAX_SEARCHED = 20_000  # entries
_NOT_SEARCHED = (".git", "node_modules", ".venv", "venv", "site-packages", "__pycache__")


def data_folder() -> Path:
    """Where miniagent keeps what must not land in a user's project."""
    return (
        Path(os.environ.get("MINIAGENT_HOME") or platformdirs.user_data_dir("miniagent"))
        .expanduser()
        .absolute()
    )


def cache_folder() -> Path:
    """Where commands' package caches are. On macOS this path has no space, unlike the data folder's."""
    if os.environ.get("MINIAGENT_HOME"):
        return data_folder() / "caches"
    return Path(platformdirs.user_cache_dir("miniagent")) / "packages"


def folded(name: str) -> str:
    """The same for all spellings of a name that macOS takes for one file."""
    return unicodedata.normalize("NFC", name).casefold()


def private_folder(path: Path) -> Path:
    """Make a folder, and any missing above it, for its owner alone."""
    for folder in (*reversed(path.parents), path):
        if not folder.is_dir():
            folder.mkdir(mode=0o700, exist_ok=True)
    return path


def user_file() -> Path:
    folder = os.environ.get("MINIAGENT_HOME") or platformdirs.user_config_dir("miniagent")
    return in_any_case(Path(folder).expanduser().absolute() / "config.toml")


def in_any_case(path: Path) -> Path:
    """The file as its folder spells it, so that Linux finds what a Mac would."""
    try:
        names = [name for name in os.listdir(path.parent) if name.lower() == path.name.lower()]
    except OSError:
        return path
    return path if path.name in names or not names else path.with_name(min(names))


def read_saved_text(path: Path) -> str:
    """A small file that a person has written."""
    try:
        if path.stat().st_size > MAX_SAVED_BYTES:
            raise MiniagentError(f"cannot read {path}: it is larger than the limit of 1 MB")
        text = path.read_text("utf-8-sig")
        if "\0" in text:  # English in UTF-16 with no mark is valid UTF-8
            raise UnicodeError
    except UnicodeError:
        raise MiniagentError(f"cannot read {path}: save it as UTF-8") from None
    except OSError as error:
        raise MiniagentError(f"cannot read {path}: {error.strerror}") from None
    return text


def bundled_root() -> Path:
    """Where `tasks` and `traces/examples` are: inside a wheel, or beside the package in a checkout."""
    package = Path(__file__).parent
    return package / "bundled" if (package / "bundled").is_dir() else package.parent


def files_by_depth(root: Path) -> Iterator[os.DirEntry[str]]:
    """A project's own files, nearest the top first, as far as a quick search reaches."""
    pending, looked_at = deque([str(root)]), 0
    while pending and looked_at < MAX_SEARCHED:
        with contextlib.suppress(OSError), os.scandir(pending.popleft()) as entries:
            for entry in entries:
                looked_at += 1
                if not entry.is_dir(follow_symlinks=False):
                    yield entry
                elif entry.name not in _NOT_SEARCHED:
                    pending.append(entry.path)
