"""`miniagent bench`: the group of measures."""

import click

from miniagent.cli import Lazy

MEASURES = {
    "retention": "Score the evidence that strategies keep, with no model.",
    "paired": "Count the tasks that compaction breaks, with your model.",
    "run": "Run whole tasks across strategies, budgets and seeds.",
    "swe": "Convert SWE-bench instance records to tasks.",
}


@click.group(cls=Lazy, summaries=MEASURES, package=__name__)
def bench() -> None:
    """Measure strategies: the evidence they keep, and the tasks solved."""
