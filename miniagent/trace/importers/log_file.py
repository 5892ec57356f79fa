"""A log file as JSON values: one document, or one record a line."""

import codecs
import gzip
import json
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from miniagent.errors import MiniagentError
from miniagent.history.messages import Json

MAX_BYTES = 2**30


class Corrupt(MiniagentError):
    """A fault whose message already names its file and line."""


@dataclass
class Source:
    path: Path
    lines: list[Any]
    """One value a line, None for a blank one. A document is one value, however many lines it takes."""
    torn: int | None = None  # the number of a last line that was cut short

    @property
    def document(self) -> Any:
        """The file's value, if it has only one."""
        values = [value for value in self.lines if value is not None]
        return values[0] if len(values) == 1 else None

    def has(self, *keys: str) -> bool:
        return isinstance(document := self.document, dict) and all(key in document for key in keys)

    @property
    def records(self) -> list[Json]:
        return [value for value in self.lines if isinstance(value, dict)]

    def numbered(self) -> list[tuple[int, Json]]:
        found = [(number, value) for number, value in enumerate(self.lines, 1) if value is not None]
        for number, value in found:
            if not isinstance(value, dict):
                raise Corrupt(f"{self.path}, line {number}: not a JSON object")
        return found


def read_source(path: Path) -> Source:
    data = _bytes(path).removeprefix(codecs.BOM_UTF8)
    if not data.strip():
        raise Corrupt(f"{path} is empty")
    try:
        return Source(path, [json.loads(data)])
    except (ValueError, RecursionError) as error:
        fault = _fault(path, getattr(error, "lineno", 1), error)
    lines = data.split(b"\n")
    # An indented document has no record at the start of a line, so the parser's own line number stands.
    if not any(line.startswith((b'{"', b'{ "')) for line in lines):
        raise fault
    source = Source(path, [])
    for number, line in enumerate(lines, 1):
        try:
            source.lines.append(json.loads(line) if line.strip() else None)
        except (ValueError, RecursionError) as error:
            # The agent may still be writing its last line.
            if number < len(lines) or not source.records:
                raise _fault(path, number, error) from None
            source.torn = number
    return source


def _fault(path: Path, line: int, error: Exception) -> Corrupt:
    if isinstance(error, UnicodeDecodeError):
        line += error.object[: error.start].count(b"\n")
        return Corrupt(f"{path}, line {line}: not UTF-8 text")
    if isinstance(error, RecursionError):
        return Corrupt(f"{path}, line {line}: nested too deeply")
    cause = "a number is too long"
    if isinstance(error, json.JSONDecodeError):
        cause = f"{error.msg.removesuffix(' at')} at column {error.colno}"
    return Corrupt(f"{path}, line {line}: not valid JSON ({cause})")


def is_trace(path: Path) -> bool:
    """Told from the first bytes, so that a long trace is parsed only once."""
    try:
        if not path.is_file():  # a pipe can be read only once
            return False
        with path.open("rb") as file:
            return b'{"type": "trace"' in file.read(24)
    except OSError:
        return False  # reading it will name the cause


def _bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            stream = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
            data = bytearray()
            while len(data) <= MAX_BYTES and (chunk := stream.read(2**20)):
                data += chunk
    except (OSError, EOFError, zlib.error) as error:
        raise Corrupt(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
    if len(data) > MAX_BYTES:
        raise Corrupt(f"{path} holds more than the limit of {MAX_BYTES // 2**20:,} MB")
    return bytes(data)
