"""`miniagent fork`: paired continuation for one turn of one real run."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from miniagent.agent.recorded import recorded_settings
from miniagent.cli import options, study_shared
from miniagent.cli.ui import terminal
from miniagent.errors import MiniagentError
from miniagent.history.events import Reply
from miniagent.history.messages import Json
from miniagent.paths import data_folder
from miniagent.study import fork as forking
from miniagent.study.arms import parse_arms
from miniagent.study.paired import Paired
from miniagent.task.spec import Task, bundled, load_task
from miniagent.trace import catalog
from miniagent.trace.store import Trace, read_trace
from miniagent.wire.chat import digest


@click.command()
@click.argument("name", metavar="TRACE")
@click.option(
    "--turn", type=int, required=True, metavar="N", help="Continue from before this turn's request."
)
@click.option(
    "--strategy",
    "--arm",
    "written",
    metavar="S",
    multiple=True,
    default=["ledger"],
    help="As in bench paired.",
)
@click.option("--budget", type=options.POSITIVE, metavar="N", help="Default: the trace's.")
@click.option("--steps", type=options.POSITIVE, default=8, metavar="N", help="Most steps in each arm (8).")
@click.option("--check", metavar="COMMAND", help="Exit 0 accepts. Default: the task's, if it was a task.")
@study_shared.common
def fork(
    name: str,
    turn: int,
    written: tuple[str, ...],
    budget: int | None,
    steps: int,
    check: str | None,
    yes: bool,
    tuning: dict[str, str],
    urls: tuple[str, ...],
    out: Path | None,
    as_json: bool,
    **flags: Any,
) -> None:
    """Continue TRACE from a turn twice, in a copy of its files: with the full history, and compacted."""
    path = catalog.locate(name)
    trace, own = read_trace(path), catalog.is_own(path)
    if trace.header.source not in ("run", "chat"):
        raise MiniagentError(f"{path} was made by `{trace.header.source}`: only runs and conversations fork")
    before = trace.events[: forking.position_of(trace, turn)]
    arms = parse_arms(written, [budget or trace.setup.budget or 8000], tuning)
    given = study_shared.without_feedback(flags) | {"strategy": "none", "budget": None}
    endpoints = [
        recorded_settings(trace, own, given | {"base_url": url}, None, study_shared.say)
        for url in urls or [None]
    ]
    seed, origin = endpoints[0].seed or 0, digest([event.model_dump(mode="json") for event in before])[:8]
    method = {
        "the kind of study": "fork",
        "the run": origin,
        "--steps": steps,
        "--seed": seed,
        "--check": check,
    }
    with tempfile.TemporaryDirectory() as scratch, study_shared.served(endpoints, yes=yes) as serving:
        chosen = _task(trace, own, Path(scratch))
        chosen = replace(chosen, check=check or chosen.check)
        # It holds the user's files, so it stays out of their project.
        out = out or data_folder() / "forks" / digest([method, serving.model, serving.settings])[:8]
        serving = serving._replace(hidden=[Path(trace.header.workspace)] if own else [])
        with study_shared.folder_for(out, serving, [chosen], arms, method) as folder:
            study = Paired(folder, [chosen], arms, steps=steps, seed=seed)
            lead = study.lead(chosen)
            if folder.outcome(lead) is None:
                folder.store(lead, forking.lead_from(trace, turn, lead, own=own))
            report = study_shared.carry_out(study, serving, 1, None)
    if not as_json:
        _print(report["tasks"][chosen.name]["arms"], out)
    study_shared.finish(report, as_json, tables=False)


def _task(trace: Trace, own: bool, scratch: Path) -> Task:
    name = trace.header.task
    if not name:
        (scratch / "run").mkdir()
        return Task("run", scratch / "run", prompt="", check="")
    # A task's set-up command runs unconfined, so a trace from elsewhere may name only a bundled one.
    return load_task(name if own else bundled() / Path(name).name.replace("..", ""))


def _print(squares: Json, folder: Path) -> None:
    out = terminal.console()
    for label, square in squares.items():
        verdict = square["verdict"].replace("unchecked", "no verdict without --check")
        out.print(terminal.plain(f"\n{label}: {verdict}"), style="bold")
        for side in ("pre", "post"):
            path = folder / square["seeds"][0][side]["trace"]
            out.print(terminal.plain(f"  {side.upper()}  {path}"), soft_wrap=True)
            for event in read_trace(path).events:
                if isinstance(event, Reply) and event.kept and (message := event.message):
                    for line in [f"{call.name} {call.arguments}" for call in message.calls] or [
                        message.content
                    ]:
                        out.print(terminal.plain(f"    {' '.join(line.split())[:74]}"), style="dim")
