"""`miniagent redo`: bring back what the last undo took."""

from pathlib import Path

import click

from miniagent.cli import options
from miniagent.cli.commands import undo


@click.command()
@options.cwd
@undo.yes
def redo(cwd: Path | None, yes: bool) -> None:
    """Bring back everything that the last undo here removed or overwrote. Repeat to go on."""
    undo.reverse_last("redo", cwd, yes)
