"""`miniagent bench run`."""

import re
from pathlib import Path
from typing import Any

import click

from miniagent.cli import options, study_shared
from miniagent.errors import MiniagentError
from miniagent.study.arms import SUMMARY_ONLY, parse_arms
from miniagent.study.whole_tasks import Whole
from miniagent.task.spec import find_tasks


def _sizes(ctx: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> list[int]:
    words = [word.strip() for value in values for word in value.split(",")]
    if not all(re.fullmatch(r"[1-9][0-9]{2,8}", word) for word in words):  # 8,000 is one number to a person
        raise click.BadParameter("write budgets as plain numbers, as in 4000,8000")
    return list(map(int, words))


@click.command()
@study_shared.tasks
@click.option(
    "--strategy",
    "written",
    metavar="A,B,C",
    multiple=True,
    default=["ledger,layered,truncate"],
    show_default=True,
    help="Strategies, each followed by any KEY=VALUE.",
)
@click.option(
    "--budget",
    "budgets",
    metavar="N,N",
    multiple=True,
    default=["8000"],
    callback=_sizes,
    help="Budgets (8000).",
)
@click.option("--seeds", type=click.IntRange(1, 100), default=1, metavar="N", help="How many seeds (1).")
@click.option(
    "--max-turns", "steps", type=options.POSITIVE, default=40, metavar="N", help="For one run (40)."
)
@study_shared.common
@study_shared.scale
def run(
    names: tuple[str, ...],
    written: tuple[str, ...],
    budgets: list[int],
    seeds: int,
    steps: int,
    tuning: dict[str, str],
    urls: tuple[str, ...],
    out: Path | None,
    jobs: int | None,
    scheduler: str | None,
    yes: bool,
    as_json: bool,
    **flags: Any,
) -> None:
    """Run whole tasks across strategies, budgets and seeds.

    TASK is a task or a folder of tasks. Default: the bundled ones.
    """
    tasks, arms = find_tasks(names or ["tasks"]), parse_arms(written, budgets, tuning)
    if unfit := [arm.kind for arm in arms if arm.kind in SUMMARY_ONLY]:
        raise MiniagentError(f"{unfit[0]} replaces a history, so it is an arm of `bench paired` alone")
    endpoints = study_shared.settings_of(urls, flags)
    seed, method = endpoints[0].seed or 0, {"the kind of study": "run", "--max-turns": steps}
    with (
        study_shared.served(endpoints, yes=yes, remote=bool(scheduler)) as serving,
        study_shared.folder_for(out, serving, tasks, arms, method) as folder,
    ):
        study = Whole(folder, tasks, arms, range(seed, seed + seeds), steps)
        report = study_shared.carry_out(study, serving, jobs, scheduler)
        report["predictions"] = list(map(str, study.write_predictions(f"miniagent+{serving.model}")))
    study_shared.finish(report, as_json)
