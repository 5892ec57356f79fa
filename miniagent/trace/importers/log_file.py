"""A log file as JSON values: one document, or one record a line."""

import codecs
import gzip
import json
import os
import stat
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any, cast

from miniagent.errors import MiniagentError
from miniagent.history.messages import Json
from miniagent.trace.importers.other_files import HEAD_BYTES, kind_of

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_BYTES = 2**30
CHUNK_BYTES = 2**20
PACKED_SUFFIXES = (".gz", ".zst")
_GZIP_MAGIC, _ZSTD_MAGIC = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"


class Corrupt(MiniagentError):
    """A fault whose message already names its file and line."""


@dataclass
class Source:
    path: Path
    lines: list[Any]
    """One value a line, None for a blank one. A document is one value, however many lines it takes."""
    size: int = 0  # in bytes, unpacked
    torn: int | None = None  # the number of a last line that was cut short

    @cached_property
    def document(self) -> Any:
        """The file's value, if it has only one."""
        values = [value for value in self.lines if value is not None]
        return values[0] if len(values) == 1 else None

    def has(self, *keys: str) -> bool:
        return isinstance(self.document, dict) and all(key in self.document for key in keys)

    @cached_property
    def records(self) -> list[Json]:
        return [value for value in self.lines if isinstance(value, dict)]

    def numbered(self) -> list[tuple[int, Json]]:
        found = [(number, value) for number, value in enumerate(self.lines, 1) if value is not None]
        for number, value in found:
            if not isinstance(value, dict):
                raise Corrupt(f"{self.path}, line {number}: not a JSON object")
        return found


def unpacked_name(path: Path) -> str:
    return path.stem if path.suffix.lower() in PACKED_SUFFIXES else path.name


def is_trace(path: Path) -> bool:
    """Told from the first bytes, so that a long trace is parsed only once."""
    try:
        if not path.is_file():  # a pipe can be read only once
            return False
        with path.open("rb") as file:
            return b'{"type": "trace"' in file.read(24)
    except OSError:
        return False  # reading it will name the cause


def read_source(path: Path) -> Source:
    try:
        with _opened(path) as file:
            source = _parse(path, file)
            source.size = file.tell()
            return source
    except (OSError, EOFError, zlib.error, zstd.ZstdError) as error:
        raise Corrupt(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None


@contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    """The unpacked bytes, in UTF-8. Their size is checked first, without holding them in memory."""
    with ExitStack() as stack:
        file: IO[bytes] = stack.enter_context(path.open("rb"))
        status = os.fstat(file.fileno())
        _check_size(path, status.st_size)
        if not stat.S_ISREG(status.st_mode):  # a pipe cannot be read twice
            copy = stack.enter_context(tempfile.TemporaryFile())
            copy.writelines(_chunks(path, file))
            file = copy
        file.seek(0)
        magic = file.read(len(_ZSTD_MAGIC))
        file.seek(0)
        if magic.startswith((_GZIP_MAGIC, _ZSTD_MAGIC)):
            unpacked = zstd.ZstdFile(file) if magic == _ZSTD_MAGIC else gzip.GzipFile(fileobj=file)
            file = stack.enter_context(cast(IO[bytes], unpacked))
            for _ in _chunks(path, file):
                pass
            file.seek(0)
        if encoding := _wide_encoding(file):
            copy, decoder = (
                stack.enter_context(tempfile.TemporaryFile()),
                codecs.getincrementaldecoder(encoding)(),
            )
            try:
                copy.writelines(decoder.decode(chunk).encode() for chunk in _chunks(path, file))
            except UnicodeError:
                raise Corrupt(f"{path} begins as {encoding.upper()} text, and does not go on so") from None
            file = copy
            file.seek(0)
        yield file


def _wide_encoding(file: IO[bytes]) -> str:
    """UTF-16, as PowerShell's `>` and Notepad's "Unicode" write it, or UTF-32. Otherwise empty."""
    head = file.read(32)
    file.seek(0)
    encoding = json.detect_encoding(head)
    start = head.decode(encoding, "ignore")[:2]
    is_text = start.isascii() and all(letter.isprintable() or letter.isspace() for letter in start)
    return encoding if is_text and not encoding.startswith("utf-8") else ""


def _chunks(path: Path, file: IO[bytes]) -> Iterator[bytes]:
    size = 0
    while chunk := file.read(CHUNK_BYTES):
        size += len(chunk)
        _check_size(path, size)
        yield chunk


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise Corrupt(f"{path} holds more than the limit of {MAX_BYTES // 2**20:,} MB")


def _parse(path: Path, file: IO[bytes]) -> Source:
    values: list[Any] = []
    started = False
    for number, line in enumerate(file, 1):
        if number == 1:
            line = line.removeprefix(codecs.BOM_UTF8)
        if not line or line.isspace():
            values.append(None)
            continue
        try:
            values.append(json.loads(line))
        except (ValueError, RecursionError) as error:
            if not started:
                return _parse_document(path, file, _fault(path, number, error))
            if line.endswith(b"\n"):
                raise _fault(path, number, error) from None
            return Source(path, values, torn=number)  # the agent may still be writing it
        started = True
    if not started:
        raise Corrupt(f"{path} is empty")
    return Source(path, values)


def _parse_document(path: Path, file: IO[bytes], fault_of_first_line: Corrupt) -> Source:
    file.seek(0)
    data = file.read()
    try:
        return Source(path, [json.loads(data)])
    except (ValueError, RecursionError) as error:
        if kind := kind_of(data[:HEAD_BYTES].removeprefix(codecs.BOM_UTF8)):
            raise Corrupt(f"{path} is {kind}") from None
        if b'\n{"' in data or b'\n{ "' in data:  # records start lines, so this is no indented document
            raise fault_of_first_line from None
        if isinstance(error, json.JSONDecodeError) and _ends_early(error):
            raise Corrupt(f"{path} is cut short: it ends in the middle of its JSON") from None
        raise _fault(path, getattr(error, "lineno", 1), error) from None


def _ends_early(error: json.JSONDecodeError) -> bool:
    """What is left is nothing, an open string, or the start of a word such as `true`."""
    rest = error.doc[error.pos :].strip()
    in_a_word = any(word.startswith(rest) for word in ("true", "false", "null", "-", "."))
    return in_a_word or error.msg.startswith("Unterminated string")


def _fault(path: Path, line: int, error: Exception) -> Corrupt:
    if isinstance(error, UnicodeDecodeError):
        line += error.object[: error.start].count(b"\n")
        return Corrupt(f"{path}, line {line}: not UTF-8 text")
    if isinstance(error, RecursionError):
        return Corrupt(f"{path}, line {line}: nested too deeply")
    if isinstance(error, json.JSONDecodeError) and error.msg == "Extra data":
        return Corrupt(f"{path}, line {line}: more follows a whole JSON value. Put each record on one line")
    cause = "a number is too long"
    if isinstance(error, json.JSONDecodeError):
        cause = f"{error.msg.removesuffix(' at')} at column {error.colno}"
    return Corrupt(f"{path}, line {line}: not valid JSON ({cause})")
