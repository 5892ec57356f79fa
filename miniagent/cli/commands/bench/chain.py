"""`miniagent bench chain`."""

import click

from miniagent.cli import lab_shared, options
from miniagent.cli.lab_shared import share
from miniagent.cli.ui import terminal


@click.command()
@lab_shared.paths
@options.as_json
def chain(paths: tuple[str, ...], as_json: bool) -> None:
    """Score the summaries of real compactions against the five requests that followed each.

    PATH is a trace, another agent's log, or a folder of them.
    """
    from miniagent.lab.chain import report, score

    skipped: list[str] = []
    scores = {str(path): score(trace.events) for path, trace in lab_shared.logs(paths, skipped)}
    result = report(scores)
    result["skipped"] = skipped
    if as_json:
        terminal.print_json(result)
        return
    out = terminal.console()
    out.print(f"Histories: {result['histories']}. With a compaction: {result['compacted']}.")
    if not result["boundaries"]:
        return
    table = terminal.table("boundary", ">n", ">unscorable", ">retention", ">without the summary")
    for row in [*result["positions"], {"position": "all"} | result["all"]]:
        counts = (str(row[key]) for key in ("position", "n", "unscorable"))
        table.add_row(*counts, share(row["retention"]), share(row["without_summary"]))
    out.print("", table, "", sep="\n")
    out.print("retention: the share of details in the next five requests that the summary holds.")
    out.print("Those requests hold the summary too; the last column leaves it out of them.")
    for reason, count in result["unscorable"].items():
        out.print(f"Unscorable, {reason}: {count}.")
