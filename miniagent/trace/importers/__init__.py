"""Opening any agent's log as a trace. Each format is a module with `recognise` and `read`."""

from collections.abc import Iterable
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from miniagent.errors import MiniagentError, explain
from miniagent.history.events import FORMAT, Event
from miniagent.history.fold import Context
from miniagent.history.messages import Json
from miniagent.trace.importers import (
    atif,
    claude_code,
    codex,
    messages,
    mini_swe_agent,
    opencode,
    opencode_2,
    openhands,
    pi,
)
from miniagent.trace.importers.builder import Builder
from miniagent.trace.importers.log_file import Corrupt, Source, is_trace, read_source
from miniagent.trace.importers.other_files import KNOWN
from miniagent.trace.store import Trace, read_trace
from miniagent.trace.upgrade import upgrade

FORMATS = {
    "atif": atif,
    "opencode": opencode,
    "opencode-2": opencode_2,
    "pi": pi,
    "codex": codex,
    "claude-code": claude_code,
    "openhands": openhands,
    "mini-swe-agent": mini_swe_agent,
    "messages": messages,
}


def open_log(path: Path) -> Trace:
    """A trace, or another agent's log read as one. The format is told from the content."""
    if is_trace(path):
        return read_trace(path)
    source = openhands.read_folder(path) if path.is_dir() else read_source(path)
    log = Builder()
    # The readers take each field as they expect it. Whatever that raises is reported here, with its place.
    try:
        return Trace(_events(source, log), torn=source.torn is not None, size=source.size)
    except Corrupt:
        raise
    except ValidationError as error:
        cause = explain(error)
    except KeyError as error:
        cause = f"{error} is missing"
    except RecursionError:
        cause = "nested too deeply"
    except (AttributeError, TypeError, IndexError):
        cause = "a field has the wrong type"
    except ValueError as error:
        cause = str(error)
    raise MiniagentError(f"{log.file or path}{log.place and ', '}{log.place}: {cause}")


def _events(source: Source, log: Builder) -> list[Event]:
    match source.document:
        case [{"type": _} as first, *_] if "role" not in first:  # a log's lines, gathered into one array
            source = Source(source.path, source.document)
    exported = source.document["events"] if source.has("events") else source.lines
    if isinstance(exported, list):
        match next((record for record in exported if record is not None), None):
            case {"type": "trace", **header}:
                unit = "line" if exported is source.lines else "event"
                return _own_events(header.get("format"), log.each(unit, exported))
    for name, format in FORMATS.items():
        if format.recognise(source):
            format.read(source, log)
            if source.torn:
                log.repaired[f"line {source.torn} is cut short, and left out"] = 1
            if not log.items and not log.system_prompt:
                raise Corrupt(f"{source.path} is a {name} log with no messages in it")
            return log.events(name)
    raise Corrupt(f"{source.path} is in none of the formats that can be read: {KNOWN}")


def _own_events(stored_format: object, records: Iterable[Json]) -> list[Event]:
    """A JSON export, or a trace that was gzipped or written out again."""
    if not isinstance(stored_format, int) or not 1 <= stored_format <= FORMAT:
        raise MiniagentError(f"trace format {stored_format!r} is unknown here: upgrade miniagent")
    adapter: TypeAdapter[Event] = TypeAdapter(Event)
    events, context = [], Context()
    for record in records:
        fields = {key: record[key] for key in record if key != "sum"}
        events.append(adapter.validate_python(upgrade(fields, stored_format)))
        context.apply(events[-1])
    return events
