"""miniagent export"""

import json
import os
import re
from pathlib import Path

import click

from miniagent.errors import MiniagentError
from miniagent.trace.catalog import locate
from miniagent.trace.export import EXPORTS
from miniagent.trace.importers import open_log
from miniagent.trace.importers.log_file import is_trace
from miniagent.workspace.outputs import save_output

_OWN_START = re.compile(
    r'\{\n  "events": \[\n    \{\n      "type": "trace"'
    r'|\{\n  "schema_version": "ATIF[^"]*",\n  "session_id": "[0-9a-f]{32}",\n  "agent"'
    r'|\[\n  \{\n    "role": "system",\n    "content": "You are a coding agent'
)


@click.command()
@click.argument("trace", type=click.Path(path_type=Path))
@click.option(
    "--format",
    "format",
    type=click.Choice(list(EXPORTS), case_sensitive=False),
    default="json",
    show_default=True,
    help="json: every event. messages: the whole uncompacted history. atif: an ATIF trajectory.",
)
@click.option(
    "-o", "--output", metavar="FILE", type=click.Path(path_type=Path), help="Default: standard output."
)
def export(trace: Path, format: str, output: Path | None) -> None:
    """Write a trace, or another agent's log, as one JSON value."""
    path = locate(trace)
    text = json.dumps(EXPORTS[format](open_log(path)), indent=2) + "\n"
    if output is None:
        click.echo(text, nl=False)
    else:
        save_output(output, text, lambda head: _is_export(head, text), inputs=[path])


def _is_export(head: bytes, text: str) -> bool:
    """A list of messages has no mark of its maker, so it is known by starting as the new one does."""
    start = head.decode(errors="replace")
    return bool(_OWN_START.match(start)) or text.startswith(start.removesuffix("\n]\n"))


def save(path: Path, text: str, *, inputs: list[Path]) -> None:
    """Write a file that can be made again, but never over what it was made from, or over a trace."""
    if path.exists() and (any(path.samefile(other) for other in inputs) or is_trace(path)):
        raise MiniagentError(f"{path} is a trace or an input, and is never overwritten: choose another name")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # It holds what the trace holds, so it is as private as the trace.
        with open(
            path, "w", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, 0o600)
        ) as file:
            file.write(text)
    except OSError as error:
        raise MiniagentError(f"cannot write {path}: {error.strerror}") from None
