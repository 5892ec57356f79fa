"""A project's own names, which are no secret even where a password or a setting equals one."""

import contextlib
import os
import re
from pathlib import Path

from miniagent.paths import files_by_depth
from miniagent.secrets.forms import find_secrets
from miniagent.secrets.names import looks_chosen, looks_random

MAX_FILE_BYTES = 2**20
MAX_SEARCHED_BYTES = 64 * 2**20  # of source, for one word

_NAME = re.compile(r"[\w./ -]{1,200}")
_SEPARATORS = re.compile(r"[\W_]+")
_SOURCE = re.compile(
    r".*\.(?:py|pyi|[cm]?[jt]sx?|vue|svelte|go|rs|java|kt|scala|[ch](?:pp|c|h)?|cs|m|rb|swift|php|p[lm]|lua"
    r"|exs?|dart|sql|html|css|proto|graphql)|Makefile"
)
_MANIFESTS = ("pyproject.toml", "package.json", "Cargo.toml")
_DECLARED_NAME = re.compile(r"""^[ \t{]*"?name"? *[=:] *["']([^"'\n]+)["']""", re.MULTILINE)


class OwnNames:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._paths = ""
        self._sources: list[str] = []
        self._in_source: dict[str, bool] = {}

    def list_files(self) -> list[Path]:
        """Look at the project anew."""
        files = [entry.path for entry in files_by_depth(self._root)]
        sources = [path for path in files if _SOURCE.fullmatch(os.path.basename(path))]
        if sources != self._sources:
            self._in_source = {word: True for word, found in self._in_source.items() if found}
        names = [str(self._root), *files, *_declared_names(self._root)]
        self._paths, self._sources = "\n".join(map(_in_words, names)), sources
        return [Path(path) for path in files]

    def __contains__(self, value: str) -> bool:
        if not _NAME.fullmatch(value) or looks_random(value):
            return False
        if _in_words(value) in self._paths or os.path.lexists(self._root / value):
            return True
        if looks_chosen(value) or value.isdigit():  # in source, this is the password itself
            return False
        if value not in self._in_source:
            self._in_source[value] = self._is_in_source(value)
        return self._in_source[value]

    def _is_in_source(self, word: str) -> bool:
        searched = 0
        for path in self._sources:
            with contextlib.suppress(OSError):
                if os.path.isfile(path) and (size := os.path.getsize(path)) <= MAX_FILE_BYTES:
                    searched += size
                    if _uses(Path(path).read_bytes().decode(errors="replace"), word):
                        return True
            if searched > MAX_SEARCHED_BYTES:
                break
        return False


def _declared_names(root: Path) -> list[str]:
    """What the project calls itself, which need not be any folder's name."""
    names = []
    for path in (root / manifest for manifest in _MANIFESTS):
        with contextlib.suppress(OSError):
            if path.is_file() and path.stat().st_size <= MAX_FILE_BYTES:
                names += _DECLARED_NAME.findall(path.read_text("utf-8-sig", errors="replace"))[:1]
    return names


def _in_words(path: str) -> str:
    """So that `shop.settings` and `Shop` are both found in `shop/settings.py`."""
    return _SEPARATORS.sub("/", f"/{path}/").lower()


def _uses(source: str, word: str) -> bool:
    """A string that holds only the word may be the password itself, as may what is written like one."""
    if word not in source:
        return False
    escaped = re.escape(word)
    places = re.finditer(rf"""(?<![^\W_])(?!(?<=["'`]){escaped}["'`]){escaped}(?![^\W_])""", source)
    secret = {position for start, stop in find_secrets(source) for position in range(start, stop)}
    return any(place.start() not in secret for place in places)
