"""What the finder knows of a project's files. Words are counted at once, and a file is parsed on demand."""

import threading
from array import array
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from miniagent.finder.own_files import MAX_FILE_BYTES, Stamp, own_files
from miniagent.finder.terms import count_terms, whole_term
from miniagent.finder.units import Unit, divide
from miniagent.paths import cache_folder, data_folder, user_file
from miniagent.structure.code import Definition, definitions, language_of
from miniagent.workspace.snapshots.entries import read_regular


class Counted(NamedTuple):
    stamp: Stamp
    terms: "array[int]"
    counts: "array[int]"


class Index:
    def __init__(self, root: Path, hidden: Sequence[Path] = ()) -> None:
        """miniagent's own folders stay out, and so do the `hidden` ones."""
        self.root = root.resolve()
        own = [data_folder(), cache_folder(), user_file().parent]
        self._hidden = {str(folder.resolve()) for folder in (*own, *hidden)}
        self._files: dict[str, Counted] | None = None
        self._parsed: dict[str, tuple[int, list[Definition]]] = {}
        self._lock = threading.Lock()

    def start(self) -> None:
        """Refresh in the background."""
        threading.Thread(target=self.refresh, daemon=True).start()

    def refresh(self) -> None:
        """Take in the files that have come, gone or changed."""
        with self._lock:
            earlier, files = self._files or {}, {}
            for path, stamp in own_files(self.root, self._hidden):
                known = earlier.get(path)
                if known is None or known.stamp != stamp:
                    counts = count_terms(self._read(path))
                    known = Counted(stamp, array("I", counts), array("I", counts.values()))
                if known.terms:
                    files[path] = known
            self._files = files

    @property
    def files(self) -> dict[str, Counted]:
        if self._files is None:
            self.refresh()
        return self._files or {}

    @property
    def paths(self) -> list[str]:
        """From the root, as of the last refresh."""
        return list(self.files)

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

    def named(self, name: str) -> list[Unit]:
        """The whole definitions of "navigate" or "URL.navigate"."""
        wanted = whole_term(name.rpartition(".")[2])
        paths = [path for path, file in self.files.items() if wanted in file.terms and language_of(path)]
        return [
            Unit(path, found.first, found.last, found.qualified)
            for path in paths
            for found in self.definitions(path)
            if f".{found.qualified}".endswith(f".{name}")
        ]

    def _read(self, path: str) -> str:
        try:
            data = read_regular(f"{self.root}/{path}", MAX_FILE_BYTES)
        except OSError:
            return ""
        return "" if b"\0" in data else data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
