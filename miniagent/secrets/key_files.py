"""The secrets that a workspace holds in `.env` and key files."""

import contextlib
import os
import re
import secrets
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from miniagent.paths import data_folder, files_by_depth, private_folder
from miniagent.secrets.forms import Span, find_secrets
from miniagent.secrets.masks import MASK, Secrets, is_distinctive, places_of, secrets_of_variable
from miniagent.secrets.names import looks_random

MAX_BYTES = 2**20
SEARCH_SECONDS = 30  # between searches, unless there is reason for one
MAX_REMEMBERED = 1000  # values, since every text is searched for each

_ENV_FILE = re.compile(r"\.env(?:[._-].*|rc)?|.*\.env|\.dev\.vars|\.flaskenv", re.IGNORECASE)
_KEY_FILE = re.compile(
    r".*\.(?:pem|key|p8|ppk|secret|token|tfvars)|id_(?:rsa|dsa|ecdsa|ed25519)\w*|\.(?:netrc|npmrc|pypirc|pgpass)"
    r"|\.?(?:git-)?(?:credentials|secrets?)(?:\.(?:json|ya?ml|toml|ini|txt))?|\.?(?:api[_-]?key|token)(?:\.txt)?",
    re.IGNORECASE,
)
_TEMPLATE = re.compile(r"example|sample|template|\.dist$", re.IGNORECASE)
_SETTING = re.compile(
    r"""^[ \t#]*(?:export[ \t]+)?([A-Za-z_][\w.-]*)[ \t]*=[ \t]*"""
    r"""(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|(.*?)(?:[ \t]+#.*)?$)""",
    re.MULTILINE,
)
_PATH = re.compile(r"[\w./~-]+")
_LETTERS_AND_DIGITS = re.compile(r"(?=.*\d)(?=.*[A-Za-z]).{8,}")
_SWITCH = re.compile(r"\d{0,5}|true|false|yes|no|on|off|null|none", re.IGNORECASE)


def is_key_file(name: str) -> bool:
    return bool(_ENV_FILE.fullmatch(name) or _KEY_FILE.fullmatch(name)) and not _TEMPLATE.search(name)


def mask_salt() -> bytes:
    """This user's own, so that a resumed conversation gets the masks that it had."""
    path = data_folder() / "salt"
    try:
        if not path.exists():
            private_folder(path.parent)
            with contextlib.suppress(FileExistsError), path.open("xb") as file:
                file.write(secrets.token_bytes(16))
        return path.read_bytes()
    except OSError:
        return secrets.token_bytes(16)


class WorkspaceSecrets(Secrets):
    """Also masks what the workspace's key files hold, and what it has masked before, wherever that stands."""

    def __init__(self, root: Path, *keys: str | None, reveal: Sequence[str] = ()) -> None:
        """`reveal` names the variables and the files whose values the user lets the model see."""
        super().__init__(*keys, salt=mask_salt())
        self._root, self._reveal = root.resolve(), reveal
        self._revealed = {os.environ[name] for name in reveal if name in os.environ}
        self._settings: set[tuple[str, str]] = set()  # the names and values in .env files
        self._files: dict[Path, tuple[int, int] | None] = {self._root / name: None for name in reveal}
        self._remembered: dict[str, None] = {}  # values that have been masked, the newest last
        self._next_search = 0.0
        self._lock = threading.RLock()  # the prompt and background jobs mask on threads of their own
        self._refresh()

    def notice(self, path: Path) -> None:
        if is_key_file(path.name):
            with self._lock:
                self._files.setdefault(path, None)

    def notice_command(self, command: str) -> None:
        for word in set(_PATH.findall(command)):
            if ("." in word or "/" in word) and is_key_file(os.path.basename(word)):
                self.notice(self._root / os.path.expanduser(word))
                self.search_again()  # the command may have changed its folder

    def search_again(self) -> None:
        """Key files may have been made since the last search."""
        self._next_search = 0.0

    def unmask_command(self, command: str) -> str:
        with self._lock:
            self._remember_masked_in(command)
            return super().unmask_command(command)

    def unmask_for_file(self, text: str, present: str, *, key_file: bool = False) -> str:
        with self._lock:
            unmasked = super().unmask_for_file(text, present, key_file=key_file)
            self._remember_masked_in(text)
        return unmasked

    def _remember_masked_in(self, text: str) -> None:
        """The value is going to a place where nothing need mark it as a secret."""
        for mask in MASK.findall(text):
            if mask in self._values and is_distinctive(self._values[mask]):
                self._remember(self._values[mask])

    def _mask_of(self, value: str) -> str:
        is_plain_setting = any(value == setting for _, setting in list(self._settings))
        if _LETTERS_AND_DIGITS.match(value) and not is_plain_setting:
            self._remember(value)
        return super()._mask_of(value)

    def _remember(self, value: str) -> None:
        with self._lock:
            self._remembered.pop(value, None)
            self._remembered[value] = None
            if len(self._remembered) > MAX_REMEMBERED:
                del self._remembered[next(iter(self._remembered))]

    def _candidates(self, text: str) -> list[Span]:
        with self._lock:
            self._refresh()
            spans = [*super()._candidates(text), *self._setting_spans(text)]
            spans += [span for value in self._remembered for span in places_of(value, text)]
            return [span for span in spans if not self._is_revealed(text[span[0] : span[1]])]

    def _is_revealed(self, value: str) -> bool:
        return value not in self._keys and any(value in revealed for revealed in self._revealed)

    def _setting_spans(self, text: str) -> Iterator[Span]:
        """A value such as a host's name may be in source too, so it is masked only by its name or alone."""
        for name, value in self._settings:
            for start, stop in places_of(value, text):
                before, after = text[max(0, start - len(name) - 12) : start], text[stop : stop + 1]
                named = re.search(rf"(?<!\w){re.escape(name)}[\"']?[ \t]*[=:][ \t]*[\"']?\Z", before)
                alone = len(value) >= 8 and before[-1:] in ("", "\n") and after in ("", "\r", "\n")
                if alone or (named and not after.isalnum()):
                    yield start, stop

    def _refresh(self) -> None:
        if time.monotonic() >= self._next_search:
            self._next_search = time.monotonic() + SEARCH_SECONDS
            for path in _key_files(self._root):
                self._files.setdefault(path, None)
        self.notice(self._root / ".env")
        for path, seen in self._files.items():
            with contextlib.suppress(OSError):  # gone or unreadable: what it held stays masked
                status = path.stat()
                if (
                    (status.st_ctime_ns, status.st_size) != seen
                    and path.is_file()
                    and status.st_size <= MAX_BYTES
                ):
                    self._files[path] = (status.st_ctime_ns, status.st_size)
                    self._learn(path, path.read_text("utf-8-sig", errors="replace"))

    def _learn(self, path: Path, text: str) -> None:
        if any(path.name == name or path == (self._root / name).resolve() for name in self._reveal):
            self._revealed.add(text)
            return
        self._known.update(text[start:stop] for start, stop in find_secrets(text))
        if not _ENV_FILE.fullmatch(path.name):
            if len(text.split()) == 1:  # the whole file is the key
                self._known.add(text.strip())
            return
        for match in _SETTING.finditer(text):
            name, value = match[1], match[2] or match[3] or match[4] or ""
            if name in self._reveal:
                self._revealed.add(value)
                continue
            first, *further = value.split("\n")
            self._known.update(secrets_of_variable(name, value))
            self._known.update(line for line in further if len(line) >= 16 and not line.startswith("-----"))
            if looks_random(first):
                self._known.add(first)
            if not _SWITCH.fullmatch(first.strip()):
                self._settings.add((name, first.strip()))


def _key_files(root: Path) -> Iterator[Path]:
    """In the workspace, and in the folders above it as far as its repository's top."""
    top = next((folder for folder in (root, *root.parents) if os.path.exists(folder / ".git")), root)
    for folder in root.parents:
        if folder.is_relative_to(top):
            yield from (path for path in folder.glob(".*") if is_key_file(path.name))
    yield from (Path(entry.path) for entry in files_by_depth(root) if is_key_file(entry.name))
