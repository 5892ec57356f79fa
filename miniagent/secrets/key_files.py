"""The secrets that a workspace holds in `.env` and key files."""

import contextlib
import json
import os
import re
import secrets
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from miniagent.paths import data_folder, private_folder
from miniagent.secrets.destinations import Destination
from miniagent.secrets.forms import Span, find_secrets
from miniagent.secrets.masks import UNREADABLE, Secrets, is_distinctive, places_of, secrets_of_variable
from miniagent.secrets.names import ENV_FILE, EVERYDAY_VALUES, NameKind, is_key_file, kind_of, looks_random
from miniagent.secrets.own_names import OwnNames

MAX_BYTES = 2**20
SEARCH_SECONDS = 30  # between searches, unless there is reason for one
MAX_REMEMBERED = 1000  # values, since every text is searched for each

_SETTING = re.compile(
    r"""^[ \t#]*(?:export[ \t]+)?([A-Za-z_][\w.-]*)[ \t]*=[ \t]*"""
    r"""(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|(.*?)(?:[ \t]+#.*)?$)""",
    re.MULTILINE,
)
_PATH = re.compile(r"[\w./~-]+")
_LETTERS_AND_DIGITS = re.compile(r"(?=.*\d)(?=.*[A-Za-z]).{8,}")
_SWITCH = re.compile(r"\d{0,5}|true|false|yes|no|on|off|null|none", re.IGNORECASE)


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
        self._own_names = OwnNames(self._root)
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

    def _put_back(self, match: re.Match[str], destination: Destination) -> str:
        """The value is going to a place where nothing need mark it as a secret."""
        with self._lock:
            self._refresh()
            value = super()._put_back(match, destination)
            if value != match[0] and is_distinctive(value):
                self._remember(value)
        return value

    def _is_own_name(self, value: str) -> bool:
        return value in self._own_names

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
            for value in self._remembered:
                if value in text and not self._is_own_name(value):
                    spans += places_of(value, text)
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
                if after.isalnum() or not (named or alone):
                    continue
                sets_a_secret = named and kind_of(name) != NameKind.ORDINARY
                if sets_a_secret or not (value.lower() in EVERYDAY_VALUES or self._is_own_name(value)):
                    yield start, stop

    def _refresh(self) -> None:
        if time.monotonic() >= self._next_search:
            self._next_search = time.monotonic() + SEARCH_SECONDS
            for path in [*_hidden_files_above(self._root), *self._own_names.list_files()]:
                self.notice(path)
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
                    for text in _readings(path.read_bytes()):
                        self._learn(path, text)

    def _learn(self, path: Path, text: str) -> None:
        if any(path.name == name or path == (self._root / name).resolve() for name in self._reveal):
            self._revealed.add(text)
            return
        self._know(text[start:stop] for start, stop in find_secrets(text))
        if not ENV_FILE.fullmatch(path.name):
            if len(text.split()) == 1:  # the whole file is the key
                self._know([text.strip()])
            return
        for match in _SETTING.finditer(text):
            name, value = match[1], match[2] or match[3] or match[4] or ""
            if name in self._reveal:
                self._revealed.add(value)
                continue
            first, *further = value.split("\n")
            self._know(secrets_of_variable(name, value))
            self._know(line for line in further if len(line) >= 16 and not line.startswith("-----"))
            if looks_random(first):
                self._know([first])
            if not _SWITCH.fullmatch(first.strip()):
                self._settings.add((name, first.strip()))
                self._register(first.strip())


def _readings(data: bytes) -> set[str]:
    """A file's text in its own encoding, and as masks see it when a command prints its bytes."""
    decoded = data.decode(json.detect_encoding(data), errors="replace")
    printed = UNREADABLE.sub("", data.decode("utf-8-sig", errors="replace"))
    return {re.sub(r"\r\n?", "\n", text) for text in (decoded, printed)}


def _hidden_files_above(root: Path) -> Iterator[Path]:
    """As far as the repository's top."""
    top = next((folder for folder in (root, *root.parents) if os.path.exists(folder / ".git")), root)
    for folder in root.parents:
        if folder.is_relative_to(top):
            yield from folder.glob(".*")
