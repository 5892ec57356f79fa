"""`miniagent undo`: take back the last job's changes in this folder."""

import contextlib
from collections.abc import Callable
from pathlib import Path

import click
from rich.console import Console

from miniagent.cli import options
from miniagent.cli.ui import terminal
from miniagent.session.session import Session
from miniagent.tokens.estimate import Estimate
from miniagent.trace import catalog
from miniagent.trace.store import Writer, read_trace
from miniagent.workspace.reports import Direction
from miniagent.workspace.undo import Changes


@click.command()
@options.cwd
def undo(cwd: Path | None) -> None:
    """Take back what the agent changed in its last job here, by edits or commands. Repeat to go on."""
    here, console = (cwd or Path()).resolve(), terminal.console()
    for path, header in catalog.known():
        if header.task or not header.workspace or not here.is_relative_to(header.workspace):
            continue
        if not Changes(here, lambda event: None, read_trace(path).events).pending:
            continue
        writer, trace = Writer.reopen(path)
        with contextlib.closing(writer):
            session = Session(writer, lambda setup: Estimate())
            session.load(trace.events)
            changes = Changes(Path(header.workspace), session.record, trace.events)
            session.listeners.append(changes.apply)
            changes.recover()
            if changes.jobs:
                click.get_current_context().exit(0 if take_back(changes, session, console) else 1)
    console.print(terminal.plain(f"There is nothing to undo in {here}."))
    click.get_current_context().exit(1)


def reverse(
    direction: Direction,
    changes: Changes,
    session: Session,
    console: Console,
    confirm: Callable[[], bool] | None = None,
) -> bool:
    """Undo or redo, and tell both the user and the model. Returns whether all of it was done."""
    report = changes.carry_out(direction)
    if report is None:
        console.print(terminal.plain(f"There is nothing to {direction}."))
        return False
    console.print(terminal.plain(report.for_user()), soft_wrap=True)
    if report.for_model():
        session.tell(report.for_model(), origin="undo", paths=report.paths)
    return report.complete


def take_back(changes: Changes, session: Session, console: Console) -> bool:
    """Undo, and tell both the user and the model. Returns whether everything was restored."""
    undone = changes.undo()
    lines = [f"restored {path}" for path in undone.restored]
    lines += [f"NOT restored {path}: {why}" for path, why in undone.left.items()]
    lines = lines or ["The files were already as before."]
    uncovered = (
        f"{_some(undone.uncovered)} (ignored folders and large files), or " if undone.uncovered else ""
    )
    console.print(terminal.plain("\n".join(lines)), soft_wrap=True)
    console.print(terminal.plain(f"Undo cannot restore {uncovered}git's own state."), style="dim")
    if undone.restored:
        text = f"[undo] The user took back your last changes to: {_some(undone.restored)}"
        session.tell(text, origin="undo", paths=undone.restored)
    return not undone.left


def _some(names: list[str]) -> str:
    return ", ".join(names[:20]) + (f" and {len(names) - 20} more" if len(names) > 20 else "")
