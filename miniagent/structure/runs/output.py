"""What the readers of all runners share: lines, sections, counts and the project's own paths."""

import glob
import os
import posixpath
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from urllib.parse import unquote

from miniagent.structure.runs.results import Place

LINE_CHARACTERS = 2000
MESSAGE_LINES = 40
PRINTED_LINES = 2
SOURCE_BYTES = 1_000_000
SEARCHES, SUBFOLDERS = 200, 300  # for the files that are not where a runner says

_COLOUR = re.compile(r"\x1b\[[0-9;?]{0,40}[A-Za-z]")
_COUNT = re.compile(r"\b(\d{1,9}) ([a-z]+)")
_LIBRARY_FOLDERS = {"..", "site-packages", "dist-packages", "node_modules", ".venv", ".tox", ".cargo"}


def lines_of(text: str) -> list[str]:
    plain = _COLOUR.sub("", text.removeprefix("\ufeff"))
    return [line[:LINE_CHARACTERS].rstrip() for line in plain.split("\n")]


def sections(lines: Iterable[str], heading: re.Pattern[str]) -> list[tuple[re.Match[str], list[str]]]:
    """Each heading, with the lines up to the next."""
    found: list[tuple[re.Match[str], list[str]]] = []
    for line in lines:
        if match := heading.fullmatch(line):
            found.append((match, []))
        elif found:
            found[-1][1].append(line)
    return found


def ended_by(lines: Iterable[str], summary: re.Pattern[str]) -> Iterator[tuple[list[str], re.Match[str]]]:
    """Each summary, with the lines since the last."""
    body: list[str] = []
    for line in lines:
        if match := summary.fullmatch(line):
            yield body, match
            body = []
        else:
            body.append(line)


def until(lines: Sequence[str], end: re.Pattern[str]) -> list[str]:
    """The lines before the first that begins with `end`."""
    return list(lines[: next((at for at, line in enumerate(lines) if end.match(line)), len(lines))])


def counts_in(summary: str) -> dict[str, int]:
    """Reads a summary such as "2 failed, 3 passed"."""
    return {word: int(number) for number, word in _COUNT.findall(summary)}


def as_message(lines: Iterable[str]) -> str:
    return textwrap.dedent("\n".join([line for line in lines if line.strip()][:MESSAGE_LINES]))


def as_printed(lines: Iterable[str]) -> str:
    return "\n".join([line.strip() for line in lines if line.strip()][-PRINTED_LINES:])


class Project:
    """Tells the project's own files from those of its libraries."""

    def __init__(self, root: Path) -> None:
        self.root = root
        # On macOS a runner prints /private/var/… for a root in /var/…
        self._prefixes = [f"{folder}/" for folder in (os.path.realpath(root), root)]
        self.misnumbered: set[str] = set()
        self._found: dict[str, str] = {}
        self._files: dict[str, list[str]] = {}

    def path(self, printed: str) -> str | None:
        if printed.startswith("file://"):
            printed = unquote(printed.removeprefix("file://"))
        path = posixpath.normpath(printed)
        for prefix in self._prefixes:
            path = path.removeprefix(prefix)
        if path.startswith(("/", "<", "node:")) or _LIBRARY_FOLDERS.intersection(path.split("/")):
            return None
        if path not in self._found and len(self._found) < SEARCHES and not printed.startswith("/"):
            self._found[path] = self._find(path)
        return self._found.get(path, path)

    def _find(self, path: str) -> str:
        """After `cd backend`, a runner's paths begin there."""
        if self.has(path):
            return path
        found = [f"{folder}/{path}" for folder in self._subfolders if self.has(f"{folder}/{path}")]
        return found[0] if len(found) == 1 else path

    @cached_property
    def _subfolders(self) -> list[str]:
        found = chain.from_iterable(glob.iglob(depth, root_dir=self.root) for depth in ("*/", "*/*/"))
        own = (folder[:-1] for folder in found if not _LIBRARY_FOLDERS.intersection(folder.split("/")))
        return list(islice(own, SUBFOLDERS))

    def places(self, frames: Iterable[Place]) -> tuple[Place, ...]:
        """Those of the frames that are the project's own."""
        return tuple(frame._replace(path=path) for frame in frames if (path := self.path(frame.path)))

    def has(self, path: str) -> bool:
        return os.path.isfile(self.root / path)

    def _read(self, path: str) -> list[str]:
        try:
            if not self.has(path) or (self.root / path).stat().st_size > SOURCE_BYTES:
                return []
            return (self.root / path).read_text("utf-8", "replace").split("\n")
        except OSError:
            return []

    def lines(self, path: str) -> list[str]:
        """Empty for a file that is missing or very large."""
        if path not in self._files:
            self._files[path] = self._read(path)
        return self._files[path]

    def source(self, place: Place) -> str:
        """For the runners whose output alone does not tell an assertion from a log line or a panic."""
        return "".join(self.lines(place.path)[place.line - 1 : place.line])[:LINE_CHARACTERS]

    def check_position(self, place: Place, column: int) -> None:
        """A position that its file does not have shows that a tool rewrote the file before it ran."""
        line = self.source(place)
        width = len(line.encode("utf-16-le")) // 2  # as JavaScript counts
        if self.lines(place.path) and len(line) < LINE_CHARACTERS and column > width + 1:
            self.misnumbered.add(place.path)
