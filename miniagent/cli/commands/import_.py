"""miniagent import"""

from collections.abc import Iterator
from pathlib import Path

import click

from miniagent.cli.ui.terminal import plain
from miniagent.history.events import Compaction, Reply, Request, Sidechain
from miniagent.text.words import plural
from miniagent.trace.importers import open_log
from miniagent.trace.importers.to_events import EDIT_LAYER
from miniagent.trace.store import Trace, check_new, write_trace


@click.command("import")
@click.argument("log", type=click.Path(path_type=Path))
@click.option(
    "-o", "--output", required=True, metavar="TRACE", type=click.Path(path_type=Path), help="The new trace."
)
def import_(log: Path, output: Path) -> None:
    """Convert another agent's log to a trace.

    LOG is a log of Claude Code, Codex, Pi, OpenHands or mini-swe-agent, an OpenCode export, an ATIF
    trajectory or a list of OpenAI chat messages. It may be packed with gzip or zstd. view, compare and
    bench also take these directly.
    """
    check_new(output)
    trace = open_log(log)
    write_trace(output, trace.events)
    click.echo(plain("\n".join(_report(trace, output))))


def _report(trace: Trace, output: Path) -> Iterator[str]:
    turn, edits, sidechains = 0, 0, 0
    sizes: dict[int, int] = {}  # by turn
    compactions = []
    for event in trace.events:
        if isinstance(event, Request):
            turn += 1
        elif isinstance(event, Reply) and event.usage:
            sizes[turn] = event.usage.prompt_tokens
        elif isinstance(event, Sidechain):
            sidechains += 1
        elif isinstance(event, Compaction) and event.layer == EDIT_LAYER:
            edits += 1
        elif isinstance(event, Compaction):
            before, after = (f"{size:,}" if size else "?" for size in (event.before, event.after))
            compactions.append(f"Compacted before turn {turn + 1}: {before} → {after} tokens")
    yield f"Wrote {output}: {trace.header.source.removeprefix('import:')}, {plural(turn, 'turn')}"
    if sizes:
        largest = max(sizes, key=lambda turn: sizes[turn])
        yield f"Largest context: {sizes[largest]:,} tokens, at turn {largest}"
    yield from compactions
    if edits:
        yield f"Other changes that the agent made to its context: {edits}"
    if sidechains:
        yield f"Sidechains, kept apart: {sidechains}"
    for name in ("skipped", "repaired"):
        counts = trace.header.notes.get(name)
        if isinstance(counts, dict):
            yield f"{name.title()}: " + ", ".join(f"{kind} ({count})" for kind, count in counts.items())
