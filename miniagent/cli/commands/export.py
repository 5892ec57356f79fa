"""miniagent export"""

import json
import os
from pathlib import Path

import click

from miniagent.errors import MiniagentError
from miniagent.trace.catalog import locate
from miniagent.trace.export import EXPORTS
from miniagent.trace.importers import open_log
from miniagent.trace.importers.log_file import is_trace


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
    text = json.dumps(EXPORTS[format](open_log(trace := locate(trace))), indent=2)
    if output is None:
        click.echo(text)
    else:
        save(output, text + "\n", inputs=[trace])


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
