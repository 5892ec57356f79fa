"""miniagent import"""

from pathlib import Path

import click

from miniagent.cli.ui.terminal import plain
from miniagent.history.events import Compaction, Reply, Request, Sidechain
from miniagent.trace.importers import open_log
from miniagent.trace.store import write_trace


@click.command("import")
@click.argument("log", type=click.Path(path_type=Path))
@click.option(
    "-o", "--output", required=True, metavar="TRACE", type=click.Path(path_type=Path), help="The new trace."
)
def import_(log: Path, output: Path) -> None:
    """Convert another agent's log to a trace.

    LOG is a Claude Code session, a Codex rollout, a Pi session, an OpenCode export, an ATIF trajectory or a
    list of OpenAI chat messages, gzipped or not. view, compare and bench also take these directly.
    """
    trace = open_log(log)
    write_trace(output, trace.events)
    turn, sizes, lines = 0, {}, []
    for event in trace.events:
        if isinstance(event, Request):
            turn += 1
        elif isinstance(event, Reply) and event.usage:
            sizes[turn] = event.usage.prompt_tokens
        elif isinstance(event, Compaction):
            before, after = (f"{size:,}" if size else "?" for size in (event.before, event.after))
            lines.append(f"Compacted before turn {turn + 1}: {before} → {after} tokens")
    if sizes:
        largest = max(sizes, key=sizes.__getitem__)
        lines.insert(0, f"Largest context: {sizes[largest]:,} tokens, at turn {largest}")
    if sides := sum(isinstance(event, Sidechain) for event in trace.events):
        lines.append(f"Sidechains, kept apart: {sides}")
    for name in ("skipped", "repaired"):
        if isinstance(counts := trace.header.notes.get(name), dict):
            lines.append(
                f"{name.title()}: {', '.join(f'{kind} ({count})' for kind, count in counts.items())}"
            )
    kind = trace.header.source.removeprefix("import:")
    click.echo(plain("\n".join([f"Wrote {output}: {kind}, {turn:,} turn{'s' * (turn != 1)}", *lines])))
