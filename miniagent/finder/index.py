"""What the finder knows of a project's files. Words are counted at once, and a file is parsed on demand."""

import threading
import time
from array import array
from bisect import bisect_left
from collections.abc import Sequence
from pathlib import Path

from miniagent.finder import cache
from miniagent.finder.cache import Counted
from miniagent.finder.own_files import MAX_FILE_BYTES, Stamp, TooLarge, own_files
from miniagent.finder.terms import count_terms, declared_terms
from miniagent.finder.units import Unit, divide
from miniagent.paths import cache_folder, data_folder, user_file
from miniagent.structure.code import Definition, definitions
from miniagent.workspace.own_command import index_folder
from miniagent.workspace.snapshots.entries import read_regular

MAX_BYTES = 500 * 2**20  # of all files
PATIENCE = 30.0  # seconds that a job waits for the index. A local model's turn of searching takes longer
MINIFIED_WIDTH = 2000  # bytes in the average line


class Index:
    def __init__(self, root: Path, hidden: Sequence[Path] = (), *, borrowed: Path | None = None) -> None:
        """miniagent's own folders stay out, and so do the `hidden` ones.

        A command in the sandbox cannot write a cache, so it starts from a `borrowed` one.
        """
        self.root = root.resolve()
        self.refusal = ""  # why the folder is not searched, if it is not
        own = [data_folder(), cache_folder(), user_file().parent]
        self._hidden = {str(folder.resolve()) for folder in (*own, *hidden)}
        self._folder, self._may_save = borrowed or index_folder(self.root), borrowed is None
        self._files: dict[str, Counted] = {}
        self._parsed: dict[str, tuple[int, list[Definition]]] = {}
        self._worker: threading.Thread | None = None
        self._counted: dict[str, Counted] = {}  # the worker's, with the files that have no terms
        self._started = 0.0
        self._is_refreshed = False
        if Path.home().resolve().is_relative_to(self.root):
            self.refusal = "it is, or holds, your home folder"

    def start(self) -> None:
        """Refresh in the background."""
        if not self.refusal and not self.is_busy:
            self._worker = threading.Thread(target=self._update, daemon=True)
            self._started = time.monotonic()
            self._worker.start()

    def refresh(self, patience: float | None = PATIENCE) -> None:
        """Take in the files that have come, gone or changed.

        Nobody waits for a refresh that is `patience` seconds old. It goes on, and `is_busy` says so.
        """
        self._wait(patience)  # an earlier refresh may have passed a file before it changed
        self.start()
        self._wait(patience)
        self._is_refreshed = True

    @property
    def is_busy(self) -> bool:
        return self._worker is not None and self._worker.is_alive()

    @property
    def files(self) -> dict[str, Counted]:
        """By their paths from the root, as of the last refresh."""
        if not self._is_refreshed:
            self.refresh()
        return self._files

    @property
    def paths(self) -> list[str]:
        return list(self.files)

    def holding(self, term: int) -> dict[str, int]:
        """The files that have a term, and how often."""
        found = {}
        for path, (_, _, terms, counts) in self.files.items():
            place = bisect_left(terms, term)
            if place < len(terms) and terms[place] == term:
                found[path] = counts[place]
        return found

    def lines(self, path: str) -> list[str]:
        """As they are now. A file that is not in the index has none."""
        text = self._read(path) if path in self.files else ""
        return text.removesuffix("\n").split("\n") if text else []

    def definitions(self, path: str) -> list[Definition]:
        text = "\n".join(self.lines(path))
        if path not in self._parsed or self._parsed[path][0] != hash(text):
            self._parsed[path] = (hash(text), definitions(path, text))
        return self._parsed[path][1]

    def units(self, path: str) -> list[Unit]:
        """In the file's order, without overlap: a class is divided into its methods and the rest."""
        return divide(path, self.lines(path), self.definitions(path))

    def _wait(self, patience: float | None) -> None:
        if self._worker:
            self._worker.join(None if patience is None else self._started + patience - time.monotonic())
        if not self.is_busy:  # only here, so that the files never change under a search
            self._files = {path: file for path, file in self._counted.items() if file.terms}

    def _update(self) -> None:
        try:
            stamps = dict(own_files(self.root, self._hidden))
            if sum(stamp.size for stamp in stamps.values()) > MAX_BYTES:
                raise TooLarge(f"its files hold over {MAX_BYTES // 2**20} MB")
        except TooLarge as error:
            self.refusal, self._counted = str(error), {}
            return
        earlier = self._counted or cache.load(self._folder)
        self._counted = {
            path: earlier[path]
            if path in earlier and earlier[path].stamp == stamp
            else self._count(path, stamp)
            for path, stamp in stamps.items()
        }
        if self._may_save and self._counted != earlier:
            cache.save(self._folder, self._counted)

    def _count(self, path: str, stamp: Stamp) -> Counted:
        text = self._read(path)
        counts = count_terms(text) | dict.fromkeys(declared_terms(text), 1)
        terms = sorted(counts)
        return Counted(
            stamp, sum(counts.values()), array("I", terms), array("I", map(counts.__getitem__, terms))
        )

    def _read(self, path: str) -> str:
        try:
            data = read_regular(f"{self.root}/{path}", MAX_FILE_BYTES)
        except OSError:
            return ""
        if b"\0" in data or len(data) > MINIFIED_WIDTH * (data.count(b"\n") + 1):
            return ""
        return data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
