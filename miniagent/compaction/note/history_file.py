"""The whole history as one text file, which notes point into by line number."""

from collections.abc import Sequence

from miniagent.errors import MiniagentError
from miniagent.history.archive import Archive
from miniagent.history.messages import Message, as_text
from miniagent.text.words import for_shell

NAME = "history.txt"


class HistoryFile:
    def __init__(self) -> None:
        self.starts = [1]  # the line at which each message begins, and then the next one will
        self._bytes = 0

    def save(self, history: Sequence[Message], archive: Archive) -> str:
        """Add what is new, and give the file's path."""
        path = archive.folder / NAME
        try:
            if archive.write and (not path.is_file() or path.stat().st_size != self._bytes):
                self.starts, self._bytes = [1], 0
                archive.keep(NAME, "")
            texts = [
                f"=== {message.role}\n{as_text(message)}\n" for message in history[len(self.starts) - 1 :]
            ]
            if archive.write:
                with path.open("ab") as file:
                    self._bytes += file.write("".join(texts).encode())
        except OSError as error:
            raise MiniagentError(f"cannot write {path}: {error.strerror}") from None
        for text in texts:
            self.starts.append(self.starts[-1] + text.count("\n"))
        return for_shell(str(path))
