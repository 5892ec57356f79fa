"""`miniagent compare`."""

from typing import Any

import click
from rich.console import Console

from miniagent.cli import lab_shared, options
from miniagent.cli.ui import terminal

Data = dict[str, Any]
SHOWN = 5  # of the run's own compactions


@click.command()
@click.argument("name", metavar="TRACE")
@click.option(
    "--budget",
    type=options.POSITIVE,
    metavar="N",
    help="The strategies' budget and the peers' window. Default: the trace's, or else 8000.",
)
@click.option("--turn", type=options.POSITIVE, metavar="N", help="The request to examine. Default: the last.")
@click.option(
    "--strategy",
    "names",
    metavar="A,B,C",
    multiple=True,
    callback=lab_shared.names,
    help="Only these, with the lines that each loses. Default: all.",
)
@options.tuning
@options.tokenizer
@lab_shared.model
@options.as_json
def compare(
    name: str,
    budget: int | None,
    turn: int | None,
    names: list[str],
    tuning: dict[str, str],
    tokenizer: str | None,
    base_url: str | None,
    model: str | None,
    as_json: bool,
) -> None:
    """Try every peer's trigger and estimator, and every strategy, on one history.

    TRACE is a trace or another agent's log.
    """
    from miniagent.compaction.registry import make_policy, strategies
    from miniagent.lab.compare import Lab
    from miniagent.trace.catalog import locate
    from miniagent.trace.importers import open_log

    chosen = names or [name for name in strategies() if name != "none"]
    for strategy in chosen:
        make_policy(strategy, tuning)
    trace = open_log(locate(name))
    budget = budget or trace.setup.budget or 8000
    lab = Lab(trace, tokenizer, tuning)
    report: Data = lab.overview() | {"budget": budget, "triggers": lab.triggers(budget)}
    report["estimators"] = lab.estimators(turn)
    progress = terminal.console(stderr=True)
    with lab_shared.summariser(base_url, model) as lab.summarise, progress.status("Trying the strategies"):
        report["strategies"] = [lab.what_if(name, budget, turn) for name in chosen]
    if as_json:
        terminal.print_json(report | {"curves": lab.curves})
        return
    out = terminal.console()
    _overview(out, report)
    _triggers(out, report)
    _estimators(out, report["estimators"])
    _strategies(out, report["strategies"], detail=bool(names))


def _number(value: int | None) -> str:
    return "-" if value is None else f"{value:,}"


def _line(text: str, width: int) -> str:
    text = terminal.plain(" ".join(text.split()))
    return text if len(text) <= width else text[: width - 1] + "…"


def _overview(out: Console, report: Data) -> None:
    scripted = ", scripted: no model wrote these replies" if report["scripted"] else ""
    out.print(f"Turns: {report['turns']}{scripted}")
    out.print(f"Ruler: {terminal.plain(report['ruler'])}")
    peak, window = report["largest_request"], report["window"]
    room = f"{peak['tokens'] / (window or report['budget']):.0%} of the {'window' if window else 'budget'}"
    out.print(f"Largest request: turn {peak['turn']}, {peak['tokens']:,} tokens by {peak['source']}, {room}")
    if result := report["largest_result"]:
        start = f"Largest result: turn {result['turn']}, {result['tokens']:,} tokens, "
        out.print(start + _line(result["call"], 80 - len(start)))
    for made in report["compactions"][:SHOWN]:
        sizes = f"{_number(made['before'])} → {_number(made['after'])}"
        out.print(f"Compacted before turn {made['turn']}: {sizes} ({terminal.plain(made['layer'])})")
    if (more := len(report["compactions"]) - SHOWN) > 0:
        out.print(f"Compactions not shown: {more}")


def _triggers(out: Console, report: Data) -> None:
    curve = "the recorded, compacted curve" if report["compactions"] else "this curve"
    out.print(f"\nTriggers on {curve}, with a window of {report['budget']:,}", style="bold")
    table = terminal.table("peer", "ruler", "rule", ">line", ">fires before")
    for row in report["triggers"]:
        fires = f"turn {row['fires']}" if row["fires"] else "never"
        table.add_row(row["name"], row["ruler"], row["rule"], _number(row["line"]), fires)
    table.padding, table.collapse_padding = (0, 1, 0, 0), True
    out.print(table)
    for row in report["triggers"]:
        if row["fires"] is None:
            out.print(f"{row['name']}: {row['why']}.")
    if small := [row["name"] for row in report["triggers"] if row["line"] <= 0]:
        out.print(f"{', '.join(small)}: the reserve fills the window, so any reading fires.")


def _estimators(out: Console, report: Data) -> None:
    real = (
        f"{report['real']:,} by {report['source']}" if report["real"] else "no real count: give --tokenizer"
    )
    out.print(f"\nEstimators on turn {report['turn']} ({real})", style="bold")
    table = terminal.table("estimator", ">tokens", ">error", ">error on growth")
    for row in report["rows"]:
        errors = ("-" if row[key] is None else f"{row[key]:+.0%}" for key in ("error", "growth_error"))
        table.add_row(row["name"], _number(row["tokens"]), *errors)
    out.print(table)


def _mark(item: Data) -> str:
    if item["kept"] is None:
        return "-"
    kept = item["of"] - len(item["missing"])
    return "kept" if item["kept"] else f"{kept}/{item['of']}" if kept else "LOST"


def _strategies(out: Console, rows: list[Data], *, detail: bool) -> None:
    turn, before, budget = (rows[0][key] for key in ("turn", "before", "budget"))
    out.print(f"\nStrategies on turn {turn}: {before:,} tokens uncompacted, budget {budget:,}", style="bold")
    table = terminal.table("strategy", ">tokens", "fits", "task", "user", "source", "failure", "edits")
    for row in rows:
        name = f"{row['strategy']}*" if row["stand_in"] else row["strategy"]
        fits = "yes" if row["fits"] else "NO"
        table.add_row(name, _number(row["tokens"]), fits, *map(_mark, row["checklist"]))
    out.print(table)
    out.print("2/5: two of five lines are there. -: there was nothing to lose.")
    if any(row["stand_in"] for row in rows):
        out.print("*: needs a summary, and no model was given. A blank 200 tokens stand in for it.")
    for row in rows:
        for note in filter(None, [row["refusal"], *row["warnings"]]):
            out.print(f"{row['strategy']}: {terminal.plain(note)}.")
        for item in row["checklist"] if detail and not row["refusal"] else ():
            if item["missing"]:
                out.print(f"{row['strategy']} loses, of the {item['item']}:")
                out.print("\n".join(f"  {_line(text, 78)}" for text in item["missing"][:5]))
    out.print("This is arithmetic and evidence. It cannot say how the run would have ended.")
