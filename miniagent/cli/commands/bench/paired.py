"""`miniagent bench paired`."""

from pathlib import Path
from typing import Any

import click

from miniagent.cli import options, study_shared
from miniagent.config import load_settings
from miniagent.study.arms import parse_arms
from miniagent.study.paired import Paired
from miniagent.task.spec import find_tasks


@click.command()
@study_shared.tasks
@click.option(
    "--arm",
    "--strategy",
    "written",
    metavar="A,B@N,C",
    multiple=True,
    default=["ledger,layered,truncate,anchor_index,one-line"],
    show_default=True,
    help="A strategy, STRATEGY@BUDGET, summary, anchor_index or one-line, each followed by any KEY=VALUE.",
)
@click.option(
    "--budget", type=options.POSITIVE, default=8000, metavar="N", help="For arms without one (8000)."
)
@click.option(
    "--lead-steps", type=options.POSITIVE, default=10, metavar="N", help="Most steps in phase A (10)."
)
@click.option(
    "--steps", type=options.POSITIVE, default=8, metavar="N", help="Most steps in PRE and POST (8)."
)
@click.option("--scripted-lead", is_flag=True, help="Phase A plays the task's reference actions.")
@click.option("--then", default="", metavar="TEXT", help="Tell PRE and POST this before their first step.")
@click.option("--rerun-pre", is_flag=True, help="Run PRE again for each arm.")
@click.option("--no-reruns", is_flag=True, help="Report the first seed. The other two can be added later.")
@study_shared.common
@study_shared.scale
def paired(
    names: tuple[str, ...],
    written: tuple[str, ...],
    budget: int,
    lead_steps: int,
    steps: int,
    scripted_lead: bool,
    then: str,
    rerun_pre: bool,
    no_reruns: bool,
    tuning: dict[str, str],
    urls: tuple[str, ...],
    out: Path | None,
    jobs: int | None,
    scheduler: str | None,
    yes: bool,
    as_json: bool,
    **flags: Any,
) -> None:
    """Continue each task from one point, with the full history and with a compacted one, and count the
    tasks that compaction breaks.

    TASK is a task or a folder of tasks. Default: the bundled ones.
    """
    tasks, arms = find_tasks(names or ["tasks"]), parse_arms(written, [budget], tuning)
    # The finder would bring back code that an arm has lost, and so hide the loss.
    flags["without"] = ("finder", *load_settings({"without": flags["without"]}).without)
    endpoints = study_shared.settings_of(urls, study_shared.without_feedback(flags))
    seed = endpoints[0].seed or 0
    method = {"the kind of study": "paired", "--lead-steps": lead_steps, "--steps": steps, "--seed": seed}
    method |= {"--scripted-lead": scripted_lead, "--then": then}
    with (
        study_shared.served(endpoints, yes=yes, remote=bool(scheduler)) as serving,
        study_shared.folder_for(out, serving, tasks, arms, method) as folder,
    ):
        study = Paired(
            folder, tasks, arms, lead_steps, steps, seed, rerun_pre, scripted_lead, then, not no_reruns
        )
        report = study_shared.carry_out(study, serving, jobs, scheduler)
    study_shared.finish(report, as_json)
