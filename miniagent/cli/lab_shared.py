"""What `bench retention` and `compare` share."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click
from rich.table import Table

from miniagent.cli import options
from miniagent.cli.ui import terminal

if TYPE_CHECKING:
    from miniagent.compaction.engine import Summariser
    from miniagent.history.messages import Message
    from miniagent.trace.store import Trace

paths = click.argument("paths", metavar="PATH...", nargs=-1, required=True)
model = options.together(
    click.option("--base-url", metavar="URL", help="A server to write summaries. Default: blank stand-ins."),
    click.option("--model", metavar="M", help="The model that writes them."),
)


@contextlib.contextmanager
def summariser(base_url: str | None, model: str | None) -> Iterator["Summariser | None"]:
    """Only when asked for by a flag: a log's text goes to no server unasked."""
    if not (base_url or model):
        yield None
        return
    from miniagent.agent.connect import connect
    from miniagent.agent.summariser import ask_for_summary
    from miniagent.config import load_settings

    def say(text: str) -> None:
        terminal.console(stderr=True).print(terminal.plain(text))

    faults = []
    with connect(load_settings({"base_url": base_url, "model": model}), None, say) as backend:

        def summarise(messages: Sequence["Message"], limit: int) -> str | None:
            summary = ask_for_summary(backend.model, backend.setup, messages, limit)
            if not summary.usable:
                faults.append(summary.error or "it was empty or cut off")
            return summary.usable

        yield summarise
    if faults:
        say(f"Summaries that failed and were done without: {len(faults)}. The last: {faults[-1]}")


def names(ctx: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> list[str]:
    """A list given with commas, or by repeating the option."""
    found = [name.strip().lower() for value in values for name in value.split(",") if name.strip()]
    if values and not found:
        raise click.BadParameter("give at least one name")
    return list(dict.fromkeys(found))


def logs(given: Sequence[str], skipped: list[str]) -> Iterator[tuple[Path, "Trace"]]:
    """Each log, with progress on standard error: a bar on a terminal, a line each elsewhere."""
    from rich.progress import track

    from miniagent.lab.logs import find, read
    from miniagent.trace.catalog import locate

    files, errors = find([locate(name) for name in given]), terminal.console(stderr=True)

    def skip(reason: str) -> None:
        skipped.append(reason)
        errors.print(f"skipped: {terminal.plain(reason)}")

    opened = read(files, skip)
    if errors.is_terminal:
        yield from track(opened, "Scoring", total=len(files), console=errors, transient=True)
        return
    for number, (path, trace) in enumerate(opened, 1):
        errors.print(f"[{number + len(skipped)}/{len(files)}] {terminal.plain(path.name)}")
        yield path, trace


def share(value: float | None) -> str:
    """Only a whole share reads 1.00."""
    if value is None:
        return "-"
    return f"{value:.2f}" if value >= 1 else f"{min(value, 0.999):.3f}".removeprefix("0")


def narrow(*columns: str) -> Table:
    """One space between columns, so that ten of them fit in 80."""
    table = terminal.table(*columns)
    table.padding = (0, 0)
    return table
