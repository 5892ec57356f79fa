"""What the model has before it. Only a file that it knows whole may be written anew."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from miniagent.history.messages import Message


@dataclass
class _Known:
    digest: int  # of the bytes that it has now, as far as the model can know
    read: str  # the result that showed it, or "" when the model made the file
    in_view: bool


class KnownFiles:
    def __init__(self) -> None:
        self._files: dict[Path, _Known] = {}
        self._in_view: list[str] = []  # the last request's messages, and the code that was shown since
        self._reads: list[tuple[str, str]] = []  # the path and text of each read in the last request

    def has_in_view(self, code: str) -> bool:
        return any(code in text for text in self._in_view)

    def files_shown_with(self, quotation: str) -> list[str]:
        """Those in which the model has these words before it, whatever their white space."""
        wanted = " ".join(quotation.split())
        return list(dict.fromkeys(path for path, text in self._reads if wanted in " ".join(text.split())))

    def note_shown(self, code: str) -> None:
        self._in_view.append(code)

    def knows(self, path: Path, data: bytes) -> bool:
        known = self._files.get(path)
        return known is not None and known.in_view and known.digest == hash(data)

    def is_own(self, path: Path) -> bool:
        return path in self._files and not self._files[path].read

    def note_read(self, path: Path, data: bytes, shown: str) -> None:
        """A read counts once a request has held it."""
        if not self.knows(path, data) or self._files[path].read:
            self._files[path] = _Known(hash(data), shown, in_view=False)

    def note_edit(self, path: Path, before: bytes, after: bytes) -> None:
        known = self._files.get(path)
        if known and known.digest == hash(before):
            known.digest = hash(after)

    def note_created(self, path: Path, data: bytes) -> None:
        self._files[path] = _Known(hash(data), "", in_view=True)

    def note_request(self, messages: Sequence[Message]) -> None:
        """A compaction may have cut or dropped a read."""
        self._in_view = [message.content for message in messages if message.role != "assistant"]
        self._reads = [
            (message.result.path, message.content)
            for message in messages
            if message.result and message.result.lines and not message.result.wrote
        ]
        results = [message.content for message in messages if message.role == "tool"]
        for known in self._files.values():
            known.in_view = not known.read or any(known.read in text for text in results)
