"""What the readers of all runners share: lines, sections, counts and the project's own paths."""

import os
import posixpath
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

from miniagent.structure.runs.results import Place

LINE_CHARACTERS = 2000
MESSAGE_LINES = 40
PRINTED_LINES = 2
SOURCE_BYTES = 1_000_000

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


def indentation(line: str) -> int:
    return len(line) - len(line.lstrip())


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
        self._files: dict[str, list[str]] = {}

    def path(self, printed: str) -> str | None:
        if printed.startswith("file://"):
            printed = unquote(printed.removeprefix("file://"))
        path = posixpath.normpath(printed)
        for prefix in self._prefixes:
            path = path.removeprefix(prefix)
        if path.startswith(("/", "<", "node:")) or _LIBRARY_FOLDERS.intersection(path.split("/")):
            return None
        return path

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

    def source(self, place: Place) -> str:
        """For the runners whose output alone does not tell an assertion from a log line or a panic."""
        if place.path not in self._files:
            self._files[place.path] = self._read(place.path)
        return "".join(self._files[place.path][place.line - 1 : place.line])[:LINE_CHARACTERS]
