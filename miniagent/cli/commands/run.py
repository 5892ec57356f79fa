"""`miniagent run`: a task folder, or one job in the user's own folder."""

import secrets
import select
import sys
from pathlib import Path
from typing import Any

import click

from miniagent.agent.check import task_check
from miniagent.agent.connect import Backend
from miniagent.agent.conversation import CANNOT_CONFINE, open_agent
from miniagent.agent.launch import Place
from miniagent.cli import options
from miniagent.cli.ui.escaping import plain
from miniagent.cli.ui.one_job import OneJob, one_job, refuse_commands
from miniagent.config import load_settings
from miniagent.errors import MiniagentError
from miniagent.history.archive import Archive
from miniagent.paths import private_folder
from miniagent.structure.runners import detect_test_command
from miniagent.task.prepare import prepare, remove
from miniagent.task.spec import Task, bundled, load_task
from miniagent.text.shorten import clip
from miniagent.text.words import for_shell
from miniagent.toolbox.grants import Grants
from miniagent.toolbox.permissions import Mode
from miniagent.trace.catalog import TASK_TRACES, task_copies, trace_name
from miniagent.trace.store import check_new, new_header
from miniagent.workspace.sandbox import confinement

MAX_PIPED = 16 * 2**20


@click.command()
@click.argument("folder", metavar="[TASK]", required=False)
@click.option(
    "--prompt", "-p", "text", metavar="TEXT", help="Do this in the current folder. Piped input is added."
)
@options.check
@options.cwd
@options.permissions
@options.agent
@options.trace
@options.as_json
def run(
    folder: str | None,
    text: str | None,
    check: str | None,
    cwd: Path | None,
    yes: bool,
    read_only: bool,
    trace: Path | None,
    as_json: bool,
    **flags: Any,
) -> None:
    """Run TASK on a copy of its workspace and check the result, or do one job given with -p."""
    if (folder is None) == (text is None):
        raise MiniagentError('give either a task folder or -p "TEXT"')
    if trace:
        check_new(trace)
    mode = options.mode(yes, read_only)
    if folder is not None and check is not None:
        raise MiniagentError("--check goes with -p: a task has its own check")
    if folder is not None and cwd:
        raise MiniagentError("--cwd goes with -p: a task runs on a copy of its own workspace")
    if text and text.lower().split()[:1] == ["/permissions"]:  # for miniagent itself, so it needs no model
        click.echo(plain(Grants(cwd or Path()).review(" ".join(text.split()[1:]))))
        return
    refuse_commands(text or "", cwd or Path())
    with one_job(yes=yes, as_json=as_json, answer_only=folder is None) as job:
        if folder is None:
            _one_job(job, text or "", check, (cwd or Path()).resolve(), mode, trace, flags)
        else:
            _task(job, load_task(folder), "copy" if mode == "ask" else mode, trace, flags)


def _task(job: OneJob, chosen: Task, mode: Mode, path: Path | None, flags: dict[str, Any]) -> None:
    if mode == "read_only" and not confinement():  # its set-up and its check would run all the same
        raise MiniagentError(CANNOT_CONFINE)
    settings = load_settings(flags)
    workspace = private_folder(task_copies()) / secrets.token_hex(4)
    path = path or TASK_TRACES / trace_name(f"{chosen.name}-{settings.strategy}")
    # A bundled task is named so that another installation finds it too.
    is_bundled = chosen.folder.is_relative_to(bundled().resolve())
    name = f"tasks/{chosen.folder.relative_to(bundled().resolve())}" if is_bundled else str(chosen.folder)
    header = new_header("run", task=name, workspace=str(workspace))
    place = Place(workspace, settings.network, mode, hidden=[chosen.folder])
    reference = chosen.reference or None
    with open_agent(settings, place, job, path=path, header=header, reference=reference) as conversation:
        try:
            prepare(chosen, workspace)
            conversation.warm_up()
            end = conversation.send(chosen.prompt, task_check(chosen, workspace, settings.check_retries))
        finally:
            if not conversation.agent:
                remove(workspace)
    job.finish(end, header, path)


def _one_job(
    job: OneJob,
    text: str,
    check: str | None,
    workspace: Path,
    mode: Mode,
    path: Path | None,
    flags: dict[str, Any],
) -> None:
    settings = load_settings(flags, workspace, job.say)
    text, piped = "" if text == "-" else text, _piped(job)
    if not text.strip() and not piped:
        raise MiniagentError("-p needs some text, or piped input")
    archive = Archive()
    place = Place(workspace, settings.network, mode, archive=archive.folder)
    with open_agent(settings, place, job, path=path) as conversation:
        mask = conversation.secrets.mask
        conversation.header = new_header("run", workspace=str(workspace), check=mask(check or ""))
        if text and piped:
            piped = _fitted(mask(piped), conversation.backend, archive)
        end = conversation.send(text, check, piped=piped)
        tests = detect_test_command(workspace) if end.status == "done" and end.changed and not check else None
        if tests and job.offer_check(tests):
            end = conversation.go_on(tests)
    job.finish(end, conversation.header, conversation.path)


def _piped(job: OneJob) -> str:
    if not sys.stdin or sys.stdin.isatty():
        return ""
    try:
        if not select.select([sys.stdin], [], [], 2)[0]:
            job.say("Waiting for piped input to end (add </dev/null if there is none)")
    except (OSError, ValueError):  # not a real descriptor, so it cannot block
        pass
    data = sys.stdin.buffer.read(MAX_PIPED + 1)
    if len(data) > MAX_PIPED:
        raise MiniagentError(
            f"piped input is over the limit of {MAX_PIPED >> 20} MB: save it and name the file"
        )
    return data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n").strip("\n")


def _fitted(piped: str, backend: Backend, archive: Archive) -> str:
    """The task stays in every request, so piped input gets at most a third of the budget."""
    ruler, room = backend.ruler(backend.setup), (backend.setup.budget or 0) // 3
    if len(piped) <= 8 * room and ruler.text(piped) <= room:
        return piped
    where, limit = for_shell(archive.keep("input.txt", piped)), 4 * room
    while ruler.text(clip(piped, limit, where)) > room and limit > 300:
        limit = limit * 3 // 4
    return clip(piped, limit, where)
