"""Completing `/commands` and `@paths` at the prompt."""

import os
import re
import shlex
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document

from miniagent.cli.ui.desk import COMMANDS, Desk
from miniagent.cli.ui.escaping import plain

MAX_FILES, MAX_OFFERED = 50_000, 50
FRESH_SECONDS = 10
THINKING_WORDS = ("show", "hide", "on", "off", "low", "medium", "high")
_NOT_ENTERED = {"node_modules", "__pycache__", "venv", "target", "dist", "build"}
_MENTION = re.compile(r'(?:^|\s)(@(?:"[^"\n]*|[^\s"]*))$')


class Mentions(Completer):
    def __init__(self, workspace: Path, desk: Desk) -> None:
        self._workspace, self._desk = workspace, desk
        self._files: list[str] = []
        self._listed_at: float | None = None

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        before = document.text_before_cursor
        if re.fullmatch(r"/[\w:-]*", before):
            for name, what in (COMMANDS | self._desk.own_commands).items():
                if name.startswith(before.lower()):
                    yield Completion(name, -len(before), display_meta=plain(what))
        elif typed := re.fullmatch(r"/thinking +(\w*)", before):
            yield from (
                Completion(word, -len(typed[1])) for word in THINKING_WORDS if word.startswith(typed[1])
            )
        elif typed := re.fullmatch(r"/diff (?:.* )?([\w./][^\s\"]*)", before):
            for path in self._matching(typed[1])[:MAX_OFFERED]:
                yield Completion(shlex.quote(path), -len(typed[1]), display=path)
        elif mention := _MENTION.search(before[-500:]):
            for path in self._matching(mention[1].lstrip('@"'))[:MAX_OFFERED]:
                yield Completion(_written(path), -len(mention[1]), display=path)

    def _matching(self, typed: str) -> list[str]:
        """What the typed folder holds, then any file of the project whose path has the typed text."""
        folder, start = os.path.split(typed)
        try:
            entries = sorted(
                islice(os.scandir(self._workspace / folder), MAX_FILES), key=lambda entry: entry.name
            )
        except (OSError, ValueError):
            entries = []
        paths = [
            os.path.join(folder, entry.name) + ("/" if os.path.isdir(entry) else "")
            for entry in entries
            if entry.name.lower().startswith(start.lower()) and (start or not entry.name.startswith("."))
        ]
        if start:
            found = [path for path in self._all_files() if typed.lower() in path.lower()]
            paths += sorted(
                found, key=lambda path: (start.lower() not in os.path.basename(path).lower(), len(path))
            )
        return [path for path in dict.fromkeys(paths) if path.isprintable()]

    def _all_files(self) -> list[str]:
        if self._listed_at is None or time.monotonic() - self._listed_at > FRESH_SECONDS:
            self._files, self._listed_at = list(islice(_walk(self._workspace), MAX_FILES)), time.monotonic()
        return self._files


def _walk(workspace: Path) -> Iterator[str]:
    for folder, folders, names in os.walk(workspace):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name not in _NOT_ENTERED)
        place = os.path.relpath(folder, workspace)
        yield from (os.path.normpath(os.path.join(place, name)) for name in names)


def _written(path: str) -> str:
    if re.fullmatch(r"[\w./~-]+", path):
        return f"@{path}"
    return f'@"{path}' if path.endswith("/") else f'@"{path}"'
