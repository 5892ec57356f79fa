"""Opening any agent's log as a trace. Each format is a module with `recognise` and `read`."""

from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from miniagent.errors import MiniagentError, explain
from miniagent.history.events import FORMAT, Event
from miniagent.history.fold import Context
from miniagent.trace.importers import atif, claude_code, codex, messages, opencode, pi
from miniagent.trace.importers.builder import Builder
from miniagent.trace.importers.log_file import Corrupt, Source, is_trace, read_source
from miniagent.trace.store import Trace, read_trace

FORMATS = {
    "atif": atif,
    "opencode": opencode,
    "pi": pi,
    "codex": codex,
    "claude-code": claude_code,
    "messages": messages,
}
KNOWN = "miniagent traces, Claude Code, Codex and Pi logs, OpenCode exports, ATIF and OpenAI message lists"


def open_log(path: Path) -> Trace:
    """A trace, or another agent's log read as one. The format is told from the content."""
    if is_trace(path):
        return read_trace(path)
    source, log = read_source(path), Builder()
    # The readers take each field as they expect it. Whatever that raises is reported here, with its place.
    try:
        return Trace(_events(source, log), torn=source.torn is not None)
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
    exported = source.document["events"] if source.has("events") else source.lines
    match exported:
        case [{"type": "trace"}, *_]:
            return _own_events(exported, "line" if exported is source.lines else "event", log)
    for name, format in FORMATS.items():
        if format.recognise(source):
            format.read(source, log)
            if source.torn:
                log.repaired[f"line {source.torn} is cut short, and left out"] = 1
            if not log.items:
                raise Corrupt(f"{source.path} is a {name} log with no messages in it")
            return log.events(name)
    raise Corrupt(f"{source.path} is in none of the formats that can be read: {KNOWN}")


def _own_events(records: list[dict[str, object]], unit: str, log: Builder) -> list[Event]:
    """A JSON export, or a trace that was gzipped or written out again."""
    if records[0].get("format") != FORMAT:
        raise MiniagentError(f"trace format {records[0].get('format')!r} is unknown here: upgrade miniagent")
    adapter: TypeAdapter[Event] = TypeAdapter(Event)
    events, context = [], Context()
    for record in log.each(unit, records):
        events.append(adapter.validate_python({key: record[key] for key in record if key != "sum"}))
        context.apply(events[-1])
    return events
