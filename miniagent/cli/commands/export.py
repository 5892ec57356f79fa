"""miniagent export"""

import json
import re
from pathlib import Path

import click

from miniagent.trace.catalog import locate
from miniagent.trace.export import EXPORTS
from miniagent.trace.importers import open_log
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
