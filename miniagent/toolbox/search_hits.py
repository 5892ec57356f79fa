"""Reading what grep, rg or git grep printed. Each line is compared with its file, so nothing is guessed."""

import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from miniagent.structure.commands import Command, commands_in, pipelines
from miniagent.toolbox.access import Access
from miniagent.toolbox.tool import ToolError

MAX_LINES = 20_000
MAX_BYTES = 64 * 2**20  # of all the files with hits
MAX_PATH = 400
MAX_COMPLAINTS = 5

_SEARCHERS = {"grep", "egrep", "fgrep", "rg"}
# With only these, a search prints each line that matches, whole and in order.
_PLAIN_OPTION = re.compile(
    r"-[rRiEFPGwIHsSeu]+|-[gt].*|--|--(?:include|exclude|exclude-dir|glob|type|colou?r)(?:=.*)?"
    r"|--(?:recursive|ignore-case|no-heading|fixed-strings|word-regexp|extended-regexp|hidden)"
)
_NUMBER = re.compile(r"([1-9][0-9]{0,7})([:-])")
_SEPARATOR = re.compile("[:-]")
_COMPLAINT = re.compile(r"(?:[ef]?grep|rg): |Binary file .* matches$")


class Search(NamedTuple):
    folder: str  # in which it runs
    words: tuple[str, ...]  # after the program's name


class Hit(NamedTuple):
    path: str  # from the project's folder. It is empty when the search has one file, and does not name it
    number: int
    is_match: bool  # and not only near one
    text: str  # masked


class Hits(NamedTuple):
    by_file: dict[str, list[Hit]]  # by the file's path from the project's folder, in the order printed
    data: dict[str, bytes]
    complaints: list[str]  # the program's own, such as of a folder that does not exist


def search_in(line: str) -> Search | None:
    """The search of a line that prints nothing else, though it may keep only some of the hits."""
    commands = commands_in(line)
    if not commands or any(command.within or command.writes for command in commands):
        return None
    stages, *others = pipelines(commands)
    folder = ""
    while others and stages[0].program == "cd" and stages[0].literal == (True, True):
        folder = posixpath.join(folder, stages[0].words[1])
        stages, *others = others
        if stages[0].program == "exit" and others:
            stages, *others = others
    if others and not (stages[-1].followed_by == "||" and len(others) == 1):
        return None
    if len(stages) > 1 and stages[1].program == "xargs":
        stages = stages[1:]
    words = _search_words(stages[0])
    return None if words is None or not all(map(_only_keeps_lines, stages[1:])) else Search(folder, words)


def _search_words(command: Command) -> tuple[str, ...] | None:
    words = command.runs
    if command.program in _SEARCHERS:
        return words[1:]
    if command.program in ("xargs", "find"):
        return next((words[at + 1 :] for at, word in enumerate(words) if word in _SEARCHERS), None)
    words = tuple(word for word in words if word != "--no-pager")
    return words[2:] if command.program == "git" and words[1:2] == ("grep",) else None


def _only_keeps_lines(command: Command) -> bool:
    options = [word for word in command.runs if word.startswith("-")]
    if command.program == "head":
        return all(re.fullmatch(r"-n?[0-9]*", word) for word in options)
    return command.program in _SEARCHERS and all(re.fullmatch("-[viEFwe]+", word) for word in options)


def hits_in(access: Access, search: Search, output: str) -> Hits | None:
    """None unless each line is a file's own, and each file's lines come together and in order."""
    lines = output.split("\n")
    if len(lines) > MAX_LINES:
        return None
    reader = _Reader(access, search)
    found: list[tuple[int, str, Hit]] = []
    complaints: list[str] = []
    for at, line in enumerate(lines):
        if read := reader.read(line):
            found.append((at, *read))
        elif _COMPLAINT.match(line) and len(complaints) < MAX_COMPLAINTS:
            complaints.append(line)
        elif line != "--":
            return None
    # Masked as it was printed, since a file's name may be what marks a secret.
    masked = access.secrets.mask(output).split("\n")
    by_file: dict[str, list[Hit]] = {}
    for at, path, hit in found:
        start = len(lines[at]) - len(hit.text)
        if masked[at][:start] != lines[at][:start]:
            return None
        by_file.setdefault(path, []).append(hit._replace(text=masked[at][start:]))
    return Hits(by_file, reader.data, complaints) if by_file else None


class _Reader:
    def __init__(self, access: Access, search: Search) -> None:
        self.data: dict[str, bytes] = {}
        self._access, self._folder = access, search.folder
        self._is_plain = all(_PLAIN_OPTION.fullmatch(word) for word in search.words if word.startswith("-"))
        self._bytes_left = MAX_BYTES
        self._printed: str | None = None  # the present file's name, as the search prints it
        self._path = ""
        self._lines: Sequence[str] = ()
        self._last = 0
        self._operands = [word for word in search.words if self._is_file(word)]

    def read(self, line: str) -> tuple[str, Hit] | None:
        """The file's path, and the hit."""
        if self._printed is not None and (hit := self._in_present_file(line)):
            return self._path, hit
        for printed, name in self._names_at_start(line):
            if self._open(printed, name) and (hit := self._in_present_file(line)):
                return self._path, hit
        return None

    def _names_at_start(self, line: str) -> Iterator[tuple[str, str]]:
        """A name may hold colons and hyphens itself."""
        for separator in _SEPARATOR.finditer(line, 1, MAX_PATH):
            if self._is_file(name := line[: separator.start()]):
                yield name, name
        if len(self._operands) == 1 and not self.data:
            yield "", self._operands[0]

    def _is_file(self, name: str) -> bool:
        return os.path.isfile(os.path.join(self._access.sandbox.root, self._folder, name))

    def _open(self, printed: str, name: str) -> bool:
        try:
            target = self._access.resolve(posixpath.join(self._folder, name), write=False)
            path = self._access.name_of(target)
            self._bytes_left -= target.stat().st_size
            if path in self.data or self._bytes_left < 0:
                return False
            self.data[path] = target.read_bytes()
        except (ToolError, OSError):
            return False
        self._printed, self._path, self._last = printed, path, 0
        self._lines = self.data[path].decode(errors="replace").split("\n")
        return True

    def _in_present_file(self, line: str) -> Hit | None:
        printed = self._printed or ""
        if not line.startswith((f"{printed}:", f"{printed}-") if printed else ""):
            return None
        rest = line[len(printed) + 1 :] if printed else line
        path = self._path if printed else ""
        if self._is_plain:  # so the lines have no numbers, and equal lines are printed in their order
            numbers = range(self._last + 1, len(self._lines) + 1) if printed else ()
            hit = next((Hit(path, number, True, rest) for number in numbers if self._has(number, rest)), None)
        elif numbered := _NUMBER.match(rest):
            hit = Hit(path, int(numbered[1]), numbered[2] == ":", rest[numbered.end() :])
        else:
            return None
        if hit is None or hit.number <= self._last or not self._has(hit.number, hit.text):
            return None
        self._last = hit.number
        return hit

    def _has(self, number: int, text: str) -> bool:
        """rg leaves out a byte-order mark, and grep does not."""
        if number > len(self._lines):
            return False
        return self._lines[number - 1].removeprefix("\ufeff").rstrip("\r") == text.removeprefix("\ufeff")
