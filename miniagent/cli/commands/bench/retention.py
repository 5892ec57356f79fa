"""`miniagent bench retention`."""

from itertools import groupby
from typing import Any, Literal

import click

from miniagent.cli import lab_shared, options
from miniagent.cli.lab_shared import share
from miniagent.cli.ui import terminal

MEASURES = ("sendable", "task", "user", "edit", "failure", "files", "details", "needed")


@click.command()
@lab_shared.paths
@click.option(
    "--budget", type=options.POSITIVE, default=8000, metavar="N", help="Most tokens in a request (8000)."
)
@click.option(
    "--strategy",
    "strategies",
    metavar="A,B,C",
    multiple=True,
    default=["ledger,layered,layered-plain,truncate"],
    callback=lab_shared.names,
    help="Default: ledger, layered, layered-plain and truncate.",
)
@options.tuning
@click.option("--tokenizer", metavar="T", help="A Hugging Face name or a folder. Default: SmolLM2's.")
@click.option(
    "--turns",
    type=click.IntRange(min=0),
    default=150,
    metavar="N",
    help="Use the first N turns of each history (150); 0 for all.",
)
@click.option(
    "--part",
    type=click.Choice(["all", "tuning", "held-out"], case_sensitive=False),
    default="all",
    help="Score only the third of the histories that is held out of tuning, or only the rest.",
)
@click.option(
    "--misses",
    type=click.Choice(["all", *MEASURES], case_sensitive=False),
    is_flag=False,
    flag_value="all",
    metavar="[MEASURE]",
    help="List each miss, of one measure or of all.",
)
@lab_shared.model
@options.as_json
def retention(
    paths: tuple[str, ...],
    budget: int,
    strategies: list[str],
    tuning: dict[str, str],
    tokenizer: str | None,
    turns: int,
    part: Literal["all", "tuning", "held-out"],
    misses: str | None,
    base_url: str | None,
    model: str | None,
    as_json: bool,
) -> None:
    """Feed recorded histories to strategies, and score the evidence kept and the prefill paid.

    PATH is a trace, another agent's log, or a folder of them.
    """
    from miniagent.history.fold import fold
    from miniagent.lab.retention import Retention
    from miniagent.lab.simulate import flat_counter

    listed = {None: (), "all": MEASURES}.get(misses, (str(misses),))
    skipped: list[str] = []
    with lab_shared.summariser(base_url, model) as summarise:
        counter = flat_counter(tokenizer)
        bench = Retention(strategies, budget, counter, tuning, turns or None, listed, summarise, part=part)
        for path, trace in lab_shared.logs(paths, skipped):
            bench.add(str(path), fold(trace.events).history)
    report = bench.report() | {"skipped": skipped}
    if as_json:
        terminal.print_json(report)
    else:
        _print_misses(report)
        _print(report)


def _print(report: dict[str, Any]) -> None:
    from miniagent.lab.retention import COLUMNS

    out, rows, anchor = terminal.console(), report["strategies"], report["anchor_index"]
    turns = f"first {report['turns']} turns" if report["turns"] else "all turns"
    out.print(
        f"Budget {report['budget']:,}: {report['outgrown']} of {report['histories']} histories outgrow it."
    )
    out.print(f"{turns.capitalize()}, without system prompts and tool definitions.")
    out.print(f"Ruler: {terminal.plain(report['ruler'])}.\n")
    table = lab_shared.narrow("strategy", *(f">{name}" for name in COLUMNS))
    for name, row in rows.items():
        prefill = "-" if row["prefill"] is None else f"{row['prefill']:.2f}"
        table.add_row(name, *(share(row[column]) for column in COLUMNS[:-1]), prefill)
    table.add_row("anchor_index", *(share(anchor.get(column)) for column in COLUMNS))
    out.print(table)
    if not report["outgrown"]:
        out.print("\nNothing was scored: lower --budget, or give longer histories.")
        return
    n = next(iter(rows.values()))["n"]
    out.print(
        f"\nScored: {n['sendable']:,} requests, {n['edit']:,} edits, {n['failure']:,} turns after a failure."
    )
    out.print("details counts what the agent went on to use; recurring, every detail so far.")
    if clipped := [name for name, row in rows.items() if row["tuning"].get("clip_chars")]:
        limit = rows[clipped[0]]["tuning"]["clip_chars"]
        out.print(f"Results clipped to {limit:,} characters for {', '.join(clipped)}.")
    for name, row in rows.items():
        if row["summaries"]:
            kind = "blank 200-token stand-ins" if report["summaries"] == "stand-in" else "by the model"
            out.print(
                f"{name}: {row['summaries']:,} summaries, {kind}; "
                f"prefill without them {row['prefill_without_summaries']:.2f}."
            )
        for warning in row["warnings"]:
            out.print(f"{name}: {terminal.plain(warning)}")
    for key, title in (
        ("worst_prefill", "Prefill of the worst history"),
        ("prefill_untrimmed", "Prefill with a cache that cannot be trimmed"),
        ("left_full", "Share of the budget in use after a compaction"),
    ):
        if figures := [f"{name} {row[key]:.2f}" for name, row in rows.items() if row[key] is not None]:
            out.print(f"{title}: {', '.join(figures)}.")
    _print_needed(rows)
    out.print("This measures evidence kept, not tasks solved.")


def _print_needed(rows: dict[str, Any]) -> None:
    from miniagent.lab.judge.labels import KINDS

    labelled = {name: row["needed"] for name, row in rows.items() if row["needed"]}
    if not labelled:
        return
    out = terminal.console()
    count = next(iter(labelled.values()))["all"]["chance"]["n"]
    for moment, title in (("chance", "at a chance turn"), ("worst", "straight after a compaction")):
        table = lab_shared.narrow("strategy", ">all", *(f">{kind}" for kind in KINDS), ">held out")
        for name, needed in labelled.items():
            shares = [needed["all"][moment][column] for column in ("facts", *KINDS)]
            table.add_row(name, *map(share, [*shares, needed["held_out"][moment]["facts"]]))
        out.print(f"\nNeeded facts ({count:,}, model-labelled), {title}:")
        out.print(table)
    out.print()


def _print_misses(report: dict[str, Any]) -> None:
    """A miss that lasts several turns is printed once."""
    for strategy, row in report["strategies"].items():
        for history, misses in groupby(row.get("misses", ()), key=lambda miss: miss["history"]):
            click.echo(terminal.plain(f"{strategy} on {history}"))
            same: dict[tuple[str, ...], list[dict[str, Any]]] = {}
            for miss in misses:
                same.setdefault((miss["measure"], miss["about"], *miss["missing"]), []).append(miss)
            for first, *later in same.values():
                turns = f"turn {first['turn']}" + (f" and {len(later)} later" if later else "")
                about = " ".join(f"{first['measure']} {first['about']}".split())
                if first["missing"] and first["measure"] != "needed":
                    about += f": {len(first['missing'])} of {first['of']} missing"
                    about += f", seen in turn {first['last_seen']}" if first["sendable"] else ", not sendable"
                shown = [f"      {' '.join(text.split())[:150]}" for text in first["missing"][:3]]
                click.echo(terminal.plain("\n".join([f"  {turns}: {about}", *shown])))
            click.echo()
