"""What `bench paired`, `bench run` and `fork` share: reaching the model, progress and the report."""

import contextlib
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, get_args

import click
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

from miniagent.agent.connect import SCRIPTED, connect
from miniagent.agent.conversation import CANNOT_CONFINE
from miniagent.cli import options
from miniagent.cli.ui import terminal
from miniagent.config import Rule, Settings, load_settings
from miniagent.errors import MiniagentError
from miniagent.history.messages import Json
from miniagent.report import study as pages
from miniagent.study import pool
from miniagent.study.arms import Arm
from miniagent.study.cluster import cluster
from miniagent.study.folder import RULES, StudyFolder, identities, open_folder, revisions_of
from miniagent.study.outcome import RunOutcome
from miniagent.study.paired import Paired
from miniagent.study.whole_tasks import Whole
from miniagent.task.spec import Task
from miniagent.text.words import plural
from miniagent.wire.chat import digest
from miniagent.workspace.files import write_atomically
from miniagent.workspace.sandbox import confinement

# What the cells of one study must agree on. The address may change, as it does after a pre-emption.
SAME = (
    "tokenizer",
    "max_reply",
    "temperature",
    "tool_calls",
    "network",
    "thinking",
    "check_retries",
    "attempts",
    "top_p",
    "top_k",
    "presence_penalty",
    "profile",
    "thinking_limit",
    "send_reasoning",
    "fresh_attempts",
    "without",
)

tasks = click.argument("names", metavar="[TASK]...", nargs=-1)
common = options.together(
    options.tuning,
    click.option(
        "--base-url",
        "urls",
        metavar="URL",
        multiple=True,
        help="The server. Repeat it for several with one model.",
    ),
    options.model,
    click.option("--seed", type=int, metavar="N", help="The first seed (0)."),
    options.check_retries,
    options.attempts,
    options.without,
    options.network,
    click.option(
        "--out",
        "-o",
        type=click.Path(file_okay=False, path_type=Path),
        help="The study's folder. The same command resumes it.",
    ),
    click.option("--yes", "-y", is_flag=True, help="Go on even if commands cannot be confined."),
    options.as_json,
)
scale = options.together(
    click.option("--jobs", "-j", type=click.IntRange(1, 256), metavar="N", help="Cells at a time (1)."),
    click.option("--scheduler", metavar="ADDRESS", help="Run the cells on this Dask scheduler's workers."),
)


def say(text: str) -> None:
    terminal.console(stderr=True).print(terminal.plain(text), style="dim")


def settings_of(urls: Sequence[str], flags: dict[str, Any]) -> list[Settings]:
    """One for each endpoint."""
    return [load_settings(flags | {"base_url": url}) for url in urls] or [load_settings(flags)]


def without_feedback(flags: dict[str, Any]) -> dict[str, Any]:
    """Compact-Bench's agents never hear of the check, so a paired study's do so only when asked."""
    return flags | {"check_retries": flags["check_retries"] or 0}


@contextlib.contextmanager
def served(endpoints: Sequence[Settings], *, yes: bool, remote: bool = False) -> Iterator[pool.Serving]:
    """Check each endpoint now, or start a server. A cluster's may be out of this machine's reach."""
    if not (yes or remote or confinement()):
        raise MiniagentError(CANNOT_CONFINE)
    first = endpoints[0]
    values = first.model_dump(mode="json", include={"model", "window", *SAME})
    if first.model == SCRIPTED:
        yield pool.Serving(values, SCRIPTED, [None], yes=yes)
    elif remote:
        if not (first.base_url and first.model):
            raise MiniagentError("--scheduler needs --base-url and --model, as the workers see them")
        yield pool.Serving(values, first.model, [settings.base_url for settings in endpoints], yes=yes)
    else:
        with contextlib.ExitStack() as stack:
            backends = [stack.enter_context(connect(settings, None, say)) for settings in endpoints]
            setups = [backend.setup for backend in backends]
            if len(models := {setup.model for setup in setups}) > 1:
                raise MiniagentError(f"the servers have different models: {', '.join(sorted(models))}")
            if (setup := setups[0]).embedded:
                values |= {
                    "model": setup.served_as,
                    "tokenizer": setup.ruler.name if setup.ruler.sha256 else None,
                }
                values |= {"max_reply": setup.max_reply, "window": setup.window}
            urls, own_key = [setup.base_url for setup in setups], backends[0].key if setup.embedded else None
            yield pool.Serving(values, setup.model, urls, yes=yes, own_key=own_key)


def folder_for(
    out: Path | None, serving: pool.Serving, chosen: Sequence[Task], arms: Sequence[Arm], method: Json
) -> contextlib.AbstractContextManager[StudyFolder]:
    fixed = method | {"the model": serving.model}
    fixed |= {f"--{name.replace('_', '-')}": serving.settings[name] for name in SAME}
    fixed[RULES] = sorted(set(get_args(Rule)) - set(serving.settings["without"]))
    name = f"{method['the kind of study']}-{digest([fixed, identities(chosen, ())])[:8]}"
    return open_folder(out or Path("studies") / name, fixed | identities(chosen, arms), revisions_of(arms))


def carry_out(study: Paired | Whole, serving: pool.Serving, jobs: int | None, scheduler: str | None) -> Json:
    """Run what is left of a study, and store its report."""
    folder, console = study.folder, terminal.console(stderr=True)
    done = sum(folder.outcome(cell) is not None for cell in study.plan())
    say(f"{f'Resuming {folder.path} after {done} cells' if done else folder.path}. {study.estimate()}.")

    def tell(text: str) -> None:
        console.print(
            terminal.plain(text), style="dim", soft_wrap=True
        )  # the bar's console, so they do not clash

    columns = (*Progress.get_default_columns()[:2], MofNCompleteColumn(), TimeElapsedColumn())
    with (
        cluster(scheduler, jobs, tell) if scheduler else pool.local(jobs or 1) as workers,
        Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress,
    ):
        bar = progress.add_task("Cells", completed=done, total=len(study.plan()))
        finished = pool.drive(study.plan, folder, workers, serving)
        for number, (cell, outcome, worker) in enumerate(finished, done + 1):
            total = len(study.plan())  # reruns are planned as the outcomes come
            progress.update(bar, completed=number, total=total)
            where = f" on {worker}" if worker else ""
            console.print(terminal.plain(f"[{number}/{total}] {cell.name}{where}: {said(outcome)}"))
    report = study.report()
    write_atomically(folder.path / "report.json", json.dumps(report, indent=2).encode(), 0o600)
    return report | {"folder": str(folder.path), "html": str(pages.write_page(report, folder.path))}


def said(outcome: RunOutcome) -> str:
    if outcome.error:
        return f"error: {outcome.error}"
    word = {True: "pass", False: "fail", None: "no check"}[outcome.passed]
    label = " (scripted)" if outcome.totals.scripted else ""
    return f"{word}, {plural(outcome.totals.turns, 'turn')}{label}"


def finish(report: Json, as_json: bool, *, tables: bool = True) -> None:
    out = terminal.console()
    if as_json:
        terminal.print_json(report)
    else:
        for table in pages.tables(report) if tables else ():
            drawn = terminal.table(*table.columns)
            for row in table.rows:
                drawn.add_row(*map(terminal.plain, row))
            out.print("", drawn)
        if tables:
            out.print(f"\n{pages.LEGEND[report['study']]}{pages.MEANS}", style="dim")
        out.print(terminal.plain("\n".join(["", *pages.remarks(report)])), style="yellow")
        for path in report.get("predictions", ()):
            out.print(terminal.plain(f"Predictions for SWE-bench's harness: {path}"), soft_wrap=True)
        out.print(terminal.plain(f"Model: {report['model']}. Report: {report['html']}"), soft_wrap=True)
    click.get_current_context().exit(1 if report["errors"] else 0)
