"""`miniagent undo`: take back the last job's changes in this folder."""

import contextlib
import sys
from pathlib import Path

import click

from miniagent.agent.going_back import Declined, reverse
from miniagent.cli import options
from miniagent.cli.ui import terminal
from miniagent.errors import MiniagentError
from miniagent.session.session import Session
from miniagent.tokens.estimate import Estimate
from miniagent.trace.last_job import NotFound, find_last
from miniagent.trace.store import Writer
from miniagent.workspace.reports import Direction, Report
from miniagent.workspace.undo import Changes

yes = click.option("-y", "--yes", is_flag=True, help="Do not ask, even when something is in doubt.")


@click.command()
@options.cwd
@yes
def undo(cwd: Path | None, yes: bool) -> None:
    """Take back what the agent changed in its last job here, by edits or commands. Repeat to go on.

    Whatever is removed or overwritten is kept, and `miniagent redo` brings it back.
    """
    reverse_last("undo", cwd, yes)


def reverse_last(direction: Direction, cwd: Path | None, yes: bool) -> None:
    console, context = terminal.console(), click.get_current_context()
    try:
        found = find_last((cwd or Path()).resolve(), direction)
    except NotFound as reason:
        console.print(terminal.plain(str(reason)), soft_wrap=True)
        context.exit(1)
    try:
        writer, trace = Writer.reopen(found.trace)
    except MiniagentError as error:
        raise MiniagentError(f"{error}. If that conversation is still open, use /{direction} there") from None
    session = Session(writer, lambda setup: Estimate())
    changes = Changes(
        found.root, session.record, trace.events, apart=[found.trace], former_root=found.former_root
    )
    with contextlib.closing(writer), contextlib.closing(changes):
        session.load(trace.events)
        session.listeners.append(changes.apply)
        changes.recover()
        at_terminal = sys.stdin and sys.stdin.isatty() and sys.stdout.isatty()

        def confirm(plan: Report) -> bool:
            console.print(terminal.plain(plan.for_user(planned=True)), soft_wrap=True)
            return click.confirm("Go ahead?")

        try:
            report = reverse(direction, changes, session, confirm if at_terminal and not yes else None)
        except Declined:
            console.print("Nothing was changed.")
            context.exit(1)
    said = report.for_user() if report else f"There is nothing to {direction}."
    console.print(terminal.plain(said), soft_wrap=True)
    context.exit(0 if report and report.complete else 1)
