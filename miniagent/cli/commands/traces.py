"""`miniagent traces`: the recorded runs."""

from datetime import datetime
from itertools import islice
from pathlib import Path

import click

from miniagent.cli import options
from miniagent.cli.ui import terminal
from miniagent.errors import MiniagentError
from miniagent.history.events import Header
from miniagent.history.messages import Json
from miniagent.text.words import plural
from miniagent.trace import catalog
from miniagent.trace.store import read_trace
from miniagent.trace.totals import totals


@click.command()
@click.option(
    "--limit", type=options.POSITIVE, default=20, show_default=True, metavar="N", help="How many to list."
)
@options.as_json
def traces(limit: int, as_json: bool) -> None:
    """List your traces, newest first."""
    rows = [_row(path, header) for path, header in islice(catalog.known(), limit)]
    console = terminal.console()
    if as_json:
        terminal.print_json({"traces": rows})
        return
    for row in rows:
        console.print(terminal.plain(Path(row["trace"]).stem), style="bold", soft_wrap=True)
        status = f"{row['status']} (scripted)" if row["scripted"] else row["status"]
        facts = f"  {status}, {plural(row['turns'], 'turn')}: {row['asked']}"
        console.print(terminal.plain(facts), no_wrap=True, overflow="ellipsis")
    where = (
        "resume, replay and show take these names; --json gives the paths."
        if rows
        else "There are no traces yet."
    )
    console.print(terminal.plain(where), style="dim", soft_wrap=True)


def _row(path: Path, header: Header) -> Json:
    changed = datetime.fromtimestamp(path.stat().st_mtime).astimezone().isoformat(timespec="seconds")
    row = {"trace": str(path), "changed": changed, "source": header.source, "workspace": header.workspace}
    try:
        events = read_trace(path).events
    except MiniagentError as error:
        return row | {"status": "unreadable", "scripted": False, "turns": 0, "asked": str(error)}
    figures = totals(events)
    row |= {"status": figures.status, "asked": catalog.first_request(events)[:120]}
    return row | {"scripted": figures.scripted, "turns": figures.turns}
