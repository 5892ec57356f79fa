"""Reading and writing a trace: one JSON event a line, each with a checksum."""

import contextlib
import fcntl
import json
import os
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from miniagent import __version__
from miniagent.errors import MiniagentError, explain
from miniagent.history.events import FORMAT, Event, Header, Setup
from miniagent.history.fold import Context
from miniagent.history.messages import Json
from miniagent.paths import private_folder
from miniagent.trace.upgrade import upgrade
from miniagent.wire.chat import digest

MAX_LINE = 256 * 2**20


@dataclass
class Trace:
    events: list[Event]
    altered: list[int] = field(default_factory=list)
    """Positions of the events whose checksum fails: changed since, or following a removed line."""
    torn: bool = False
    """The last line was cut short, as by a crash, and is left out."""
    size: int = 0  # bytes up to the end of the last whole event
    checksum: str = ""  # of that event

    @property
    def header(self) -> Header:
        assert isinstance(self.events[0], Header)
        return self.events[0]

    @property
    def setup(self) -> Setup:
        """The settings in force at the end."""
        return next((event for event in reversed(self.events) if isinstance(event, Setup)), Setup())


def new_header(source: str, **fields: Any) -> Header:
    created = datetime.now(UTC).isoformat(timespec="seconds")
    return Header(format=FORMAT, created=created, version=__version__, source=source, **fields)


def to_json(event: Event) -> Json:
    # Defaults are left out, so a default in events.py is part of the format.
    return {"type": event.type, **event.model_dump(mode="json", exclude_defaults=True)}


@cache
def _events() -> TypeAdapter[Event]:
    return TypeAdapter(Event)


def _checksum(previous: str, data: Json) -> str:
    return digest([previous, data])[:12]


def read_header(path: Path) -> Header:
    return read_trace(path, limit=1).header


def read_trace(path: Path, limit: int | None = None) -> Trace:
    """The trace at `path`, or its first `limit` events."""
    trace, context = Trace([]), Context()
    try:
        with path.open("rb") as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE), b""), 1):
                try:
                    if line.strip():
                        _read_line(line, trace, context)
                except MiniagentError as error:
                    raise MiniagentError(f"{path}, line {number}: {error}") from None
                if len(trace.events) == limit:
                    break
                if not trace.torn:
                    trace.size += len(line)
    except OSError as error:
        raise MiniagentError(f"cannot read {path}: {error.strerror}") from None
    if not trace.events:
        raise MiniagentError(f"{path} is empty")
    return trace


def _read_line(line: bytes, trace: Trace, context: Context) -> None:
    if len(line) == MAX_LINE:
        raise MiniagentError(f"the line is longer than the limit of {MAX_LINE // 2**20} MB")
    try:
        data = json.loads(line)
    except (ValueError, RecursionError):
        if trace.events and not line.endswith(b"\n"):
            trace.torn = True
            return
        data = None
    if not trace.events:
        if not isinstance(data, dict) or data.get("type") != "trace":
            raise MiniagentError("not a miniagent trace (`miniagent import` reads other agents' logs)")
        if data.get("format") not in range(1, FORMAT + 1):
            raise MiniagentError(f"trace format {data.get('format')!r} is unknown here: upgrade miniagent")
    if not isinstance(data, dict):
        raise MiniagentError("the line is not a JSON object")
    recorded = str(data.pop("sum", ""))
    try:
        if recorded != _checksum(trace.checksum, data):
            trace.altered.append(len(trace.events))
        event = _events().validate_python(upgrade(data, trace.header.format if trace.events else FORMAT))
    except ValidationError as error:
        raise MiniagentError(explain(error)) from None
    except RecursionError:
        raise MiniagentError("the line is nested too deeply") from None
    context.apply(event)  # so that a trace which opens also folds
    trace.events.append(event)
    trace.checksum = recorded


def check_new(path: Path) -> None:
    # An empty file, as mktemp leaves, holds nothing to lose.
    if os.path.lexists(path) and not (path.is_file() and path.stat().st_size == 0):
        raise MiniagentError(f"{path} already exists, and a trace is never overwritten: choose another name")


class Writer:
    """Appends to one trace, which it holds against other writers. Use `create` or `reopen`."""

    def __init__(self, path: Path, descriptor: int) -> None:
        self.path = path
        self._descriptor = descriptor
        self._end = (0, "")  # size and checksum, changed together so that Ctrl-C cannot part them
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
            raise MiniagentError(f"{path} is being written by another miniagent") from None

    @classmethod
    def create(cls, path: Path, events: Sequence[Event]) -> "Writer":
        """A new trace, readable by its owner alone, that appears with `events` in it or not at all."""
        check_new(path)
        try:
            private_folder(path.parent)
            descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".", suffix=".tmp")
            writer = cls(path, descriptor)
            try:
                writer.append(events)
                os.rename(draft, path)
            finally:
                Path(draft).unlink(missing_ok=True)
        except OSError as error:
            raise MiniagentError(f"cannot write the trace {path}: {error.strerror}") from None
        return writer

    @classmethod
    def reopen(cls, path: Path) -> tuple["Writer", Trace]:
        try:
            writer = cls(path, os.open(path, os.O_RDWR))
        except OSError as error:
            raise MiniagentError(f"cannot continue the trace {path}: {error.strerror}") from None
        try:
            trace = read_trace(path)
            writer._end = (trace.size, trace.checksum)
            os.ftruncate(writer._descriptor, trace.size)
            if os.pread(writer._descriptor, 1, trace.size - 1) != b"\n":
                writer._write(b"\n", trace.checksum)
        except BaseException:
            writer.close()
            raise
        return writer, trace

    def append(self, events: Iterable[Event]) -> None:
        checksum, lines = self._end[1], []
        for event in events:
            data = to_json(event)
            checksum = _checksum(checksum, data)
            lines.append(json.dumps({**data, "sum": checksum}, ensure_ascii=False) + "\n")
        self._write("".join(lines).encode(), checksum)

    def _write(self, data: bytes, checksum: str) -> None:
        size, written = self._end[0], 0
        try:
            while written < len(data):
                written += os.pwrite(self._descriptor, data[written:], size + written)
            self._end = (size + written, checksum)
        except OSError as error:
            raise MiniagentError(
                f"cannot write the trace {self.path}: {error.strerror}. The steps before this one are in it"
            ) from None
        finally:
            if self._end[0] == size:  # take back half an event
                with contextlib.suppress(OSError):
                    os.ftruncate(self._descriptor, size)

    def close(self) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)
            self._descriptor = -1


def write_trace(path: Path, events: Sequence[Event]) -> None:
    Writer.create(path, events).close()
