"""`miniagent run`: a task folder, or one job in the user's own folder."""

import secrets
import select
import sys
from pathlib import Path
from typing import Any

import click

from miniagent.agent.check import task_check
from miniagent.agent.connect import Backend
from miniagent.agent.conversation import open_agent
from miniagent.agent.launch import Place
from miniagent.cli import options
from miniagent.cli.ui.run_report import Job
from miniagent.config import load_settings
from miniagent.errors import MiniagentError
from miniagent.history.archive import Archive
from miniagent.paths import private_folder
from miniagent.task.prepare import prepare, remove
from miniagent.task.spec import Task, bundled, load_task
from miniagent.text.secrets import without_keys
from miniagent.text.shorten import clip
from miniagent.trace.catalog import TASK_TRACES, own_traces, task_copies, trace_name
from miniagent.trace.store import check_new, new_header

MAX_PIPED = 16 * 2**20


@click.command()
@click.argument("folder", metavar="[TASK]", required=False)
@click.option(
    "--prompt", "-p", "text", metavar="TEXT", help="Do this in the current folder. Piped input is added."
)
@options.check
@options.cwd
@options.yes
@options.agent
@options.trace
@options.as_json
def run(
    folder: str | None,
    text: str | None,
    check: str | None,
    cwd: Path | None,
    yes: bool,
    trace: Path | None,
    as_json: bool,
    **flags: Any,
) -> None:
    """Run TASK on a copy of its workspace and check the result, or do one job given with -p."""
    if (folder is None) == (text is None):
        raise MiniagentError('give either a task folder or -p "TEXT"')
    if trace:
        check_new(trace)
    if folder is None:
        _one_job(
            Job(as_json=as_json, answer_only=True),
            text or "",
            check,
            Place((cwd or Path()).resolve(), mode="yes" if yes else "ask"),
            trace,
            flags,
        )
    elif check is not None:
        raise MiniagentError("--check goes with -p: a task has its own check")
    elif cwd:
        raise MiniagentError("--cwd goes with -p: a task runs on a copy of its own workspace")
    else:
        _task(Job(as_json=as_json), load_task(folder), trace, flags)


def _task(job: Job, chosen: Task, path: Path | None, flags: dict[str, Any]) -> None:
    settings = load_settings(flags)
    workspace = private_folder(task_copies()) / secrets.token_hex(4)
    path = path or TASK_TRACES / trace_name(f"{chosen.name}-{settings.strategy}")
    # A bundled task is named so that another installation finds it too.
    name = f"tasks/{chosen.name}" if chosen.folder.parent == bundled().resolve() else str(chosen.folder)
    header = new_header("run", task=name, workspace=str(workspace))
    place = Place(workspace, settings.network, "copy", hidden=[chosen.folder])
    with open_agent(
        settings, place, job.screen, path=path, header=header, reference=chosen.reference or None
    ) as conversation:
        try:
            prepare(chosen, workspace)
            end = conversation.send(chosen.prompt, task_check(chosen, workspace, settings.check_retries))
        finally:
            if not conversation.agent:
                remove(workspace)
    job.finish(end, header, path)


def _one_job(
    job: Job, text: str, check: str | None, place: Place, path: Path | None, flags: dict[str, Any]
) -> None:
    workspace = place.workspace
    settings = load_settings(flags, workspace, job.screen.say)
    piped = without_keys(_piped(job), settings.api_key)
    if not (text := "" if text == "-" else text).strip() and not piped:
        raise MiniagentError("-p needs some text, or piped input")
    path = path or own_traces() / trace_name(workspace.name)
    header, archive = (
        new_header("run", workspace=str(workspace), check=without_keys(check or "", settings.api_key)),
        Archive(),
    )
    place = place._replace(network=settings.network, archive=archive.folder)
    with open_agent(settings, place, job.screen, path=path, header=header) as conversation:
        text = (
            f"{text}\n\n{_fitted(piped, conversation.backend, archive)}" if text and piped else text or piped
        )
        end = conversation.send(text, check)
    job.finish(end, header, path)


def _piped(job: Job) -> str:
    if not sys.stdin or sys.stdin.isatty():
        return ""
    try:
        if not select.select([sys.stdin], [], [], 2)[0]:
            job.screen.say("Waiting for piped input to end (add </dev/null if there is none)")
    except (OSError, ValueError):  # not a real descriptor, so it cannot block
        pass
    if len(data := sys.stdin.buffer.read(MAX_PIPED + 1)) > MAX_PIPED:
        raise MiniagentError(
            f"piped input is over the limit of {MAX_PIPED >> 20} MB: save it and name the file"
        )
    return data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n").strip("\n")


def _fitted(piped: str, backend: Backend, archive: Archive) -> str:
    """The task stays in every request, so piped input gets at most a third of the budget."""
    ruler, room = backend.ruler(backend.setup), (backend.setup.budget or 0) // 3
    if len(piped) <= 8 * room and ruler.text(piped) <= room:
        return piped
    where, limit = archive.keep("input.txt", piped), 4 * room
    while ruler.text(short := clip(piped, limit, where)) > room and limit > 300:
        limit = limit * 3 // 4
    return short
