"""`miniagent show`: one turn's exact request."""

import json

import click

from miniagent.cli import options
from miniagent.cli.ui import terminal
from miniagent.errors import MiniagentError
from miniagent.history.events import Compaction
from miniagent.history.fold import Turn, turns
from miniagent.trace import catalog
from miniagent.trace.importers import open_log
from miniagent.wire import chat, formats


@click.command()
@click.argument("name", metavar="TRACE")
@click.option("--turn", "number", type=int, required=True, metavar="N", help="The turn, from 1.")
@options.as_json
def show(name: str, number: int, as_json: bool) -> None:
    """Print the body of turn N's request as JSON. Its tokens by part, and the compactions before it,
    go to standard error."""
    turn, compactions = _find_turn(name, number)
    body = formats.body(turn.setup, turn.messages, turn.request.options)
    if as_json:
        terminal.print_json(body)
    else:
        # JSON has already escaped the low control codes.
        click.echo(terminal.plain(json.dumps(body, indent=2, ensure_ascii=False), as_json=True))
        _describe(turn, compactions)
    if turn.request.digest is None:
        click.echo(
            "miniagent: rebuilt from another agent's log, which may lack its system prompt and tools",
            err=True,
        )
    elif chat.digest(body) != turn.request.digest:
        click.echo("miniagent: this is not the request that was sent: the trace has been changed", err=True)
        click.get_current_context().exit(1)


def _find_turn(name: str, number: int) -> tuple[Turn, list[tuple[int, Compaction]]]:
    """The turn, and each compaction up to it with the number of the turn that it came before."""
    compactions, count = [], 0
    for turn in turns(open_log(catalog.locate(name)).events):
        compactions += [(turn.number, compaction) for compaction in turn.compactions]
        if turn.number == number:
            return turn, compactions
        count = turn.number
    raise MiniagentError(f"there is no turn {number}: {name} has {count} turns")


def _describe(turn: Turn, compactions: list[tuple[int, Compaction]]) -> None:
    console, setup = terminal.console(stderr=True), turn.setup
    if turn.request.parts:
        console.print(terminal.parts_table(turn.request.parts))
        total = f"turn {turn.number}: {turn.request.tokens or 0:,} tokens"
        if not setup.ruler.exact:
            total += " (estimate)"
        if setup.scripted:
            total += ", scripted run"
        if setup.translated_from:
            total += f", translated from /v1/{setup.translated_from}"
        console.print(terminal.plain(total))
    for before, done in compactions:
        line = f"before turn {before} [{done.layer}] {done.before} → {done.after}: {done.what}"
        console.print(terminal.plain(line))
