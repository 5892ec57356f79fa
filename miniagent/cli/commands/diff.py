"""`miniagent diff`: what the agent changed in this folder."""

import os
from pathlib import Path

import click

from miniagent.cli import options
from miniagent.cli.ui import terminal
from miniagent.cli.ui.live_run import diff_text
from miniagent.trace.last_job import NotFound, find_last, reading


@click.command()
@click.argument("paths", metavar="[PATH]...", nargs=-1)
@click.option("--stat", is_flag=True, help="Only count the lines that were added and removed.")
@options.cwd
def diff(paths: tuple[str, ...], stat: bool, cwd: Path | None) -> None:
    """Show what the agent changed in its last conversation here, less what has been undone."""
    here, console = (cwd or Path()).resolve(), terminal.console()
    try:
        with reading(find_last(here, "undo", mention_lost=False)) as changes:
            text = changes.diff([Path(os.path.normpath(here / path)) for path in paths], stat=stat)
    except NotFound:
        text = ""
    if not text:
        click.echo(terminal.plain(f"The agent has changed no file in {', '.join(paths) or here}."))
    elif console.is_terminal:
        console.print(diff_text(text), soft_wrap=True)
    else:
        click.echo(terminal.plain(text))  # with its tabs, so that it can be applied
