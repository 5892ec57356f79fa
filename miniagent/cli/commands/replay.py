"""`miniagent replay`: check a trace with no server."""

import dataclasses
from collections import Counter, defaultdict

import click
from rich.text import Text

from miniagent.cli import options
from miniagent.cli.ui import terminal
from miniagent.session import replay as checking
from miniagent.text.words import plural
from miniagent.trace import catalog
from miniagent.trace.store import read_trace

CHECKS = ("request", "decisions", "count")
STYLES = {"match": "green", "mismatch": "bold red", "unverifiable": "yellow"}
ALTERED = "the trace was changed after it was written (a checksum fails)"


@click.command()
@click.argument("name", metavar="TRACE")
@click.option(
    "--tokenizer",
    metavar="T",
    help="Where the recorded tokenizer is now: a folder, a GGUF file or a name to fetch.",
)
@options.as_json
def replay(name: str, tokenizer: str | None, as_json: bool) -> None:
    """For every turn of TRACE, check that the request rebuilds to its hash, that the compactor decides
    the same, and that the local count equals the server's."""
    trace = read_trace(catalog.locate(name))
    rows = checking.replay(trace, tokenizer)
    wrong = [row.turn for row in rows if row.mismatch]
    tallies = {check: Counter(getattr(row, check) for row in rows) for check in CHECKS}
    for row in rows:
        if row.altered:
            row.notes.append(ALTERED)
    if as_json:
        result = {
            "ok": not wrong,
            "mismatched_turns": wrong,
            "scripted": trace.setup.scripted,
            "torn": trace.torn,
        }
        terminal.print_json(result | {"totals": tallies, "turns": [dataclasses.asdict(row) for row in rows]})
    else:
        _print(rows, tallies, scripted=trace.setup.scripted, torn=trace.torn)
    click.get_current_context().exit(1 if wrong else 0)


def _print(
    rows: list[checking.CheckedTurn], tallies: dict[str, Counter[str]], *, scripted: bool, torn: bool
) -> None:
    console, notes = terminal.console(), defaultdict[str, list[int]](list)
    table = terminal.table(">turn", ">local", ">server", *CHECKS, "compaction")
    for row in rows:
        about = "~" if row.estimated else ""
        local = "" if row.local_tokens is None else f"{about}{row.local_tokens:,}"
        outcomes = [Text(getattr(row, check), STYLES[getattr(row, check)]) for check in CHECKS]
        server = "" if row.server_tokens is None else f"{row.server_tokens:,}"
        table.add_row(str(row.turn), local, server, *outcomes, terminal.plain(" ".join(row.layers)))
        for note in dict.fromkeys(row.notes):
            notes[note].append(row.turn)
    console.print(table)
    console.print()
    for note, turns in notes.items():
        console.print(terminal.plain(f"{_turns(turns)}: {note}"))
    if scripted:
        console.print("The replies in this trace are scripted.")
    if torn:
        console.print("The last line was cut short, as by a kill, and is left out.")
    if wrong := [row.turn for row in rows if row.mismatch]:
        console.print(f"Mismatch at {_turns(wrong)}.", style=STYLES["mismatch"])
    else:
        unknown = sum(tally["unverifiable"] for tally in tallies.values())
        console.print(
            f"{plural(len(rows), 'turn')}: {3 * len(rows) - unknown} checks passed, {unknown} unverifiable."
        )


def _turns(numbers: list[int]) -> str:
    runs: list[list[int]] = []
    for number in numbers:
        if runs and runs[-1][-1] == number - 1:
            runs[-1][1:] = [number]
        else:
            runs.append([number])
    noun = "turns" if len(numbers) > 1 else "turn"
    return f"{noun} " + ", ".join("-".join(map(str, run)) for run in runs)
