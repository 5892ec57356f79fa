"""`miniagent resume`: go on with a trace, also under other settings."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from miniagent.agent.check import Check, task_check
from miniagent.agent.conversation import CANNOT_CONFINE, Conversation, open_agent
from miniagent.agent.launch import Place
from miniagent.agent.recorded import recorded_settings
from miniagent.cli import options
from miniagent.cli.ui.converse import at_terminal, converse
from miniagent.cli.ui.one_job import OneJob, one_job, refuse_commands
from miniagent.cli.ui.switching import show_resumed
from miniagent.cli.ui.talk import TalkScreen
from miniagent.errors import MiniagentError
from miniagent.history.events import Reply
from miniagent.secrets import MaskError, ToUser
from miniagent.task.spec import load_task
from miniagent.trace import catalog
from miniagent.trace.store import read_trace
from miniagent.workspace.sandbox import confinement


@click.command()
@click.argument("name", metavar="[TRACE]", required=False)
@click.option("--prompt", "-p", "text", metavar="TEXT", help="Say this, do the job and exit.")
@options.check
@options.cwd
@options.permissions
@options.agent
@options.as_json
def resume(
    name: str | None,
    text: str | None,
    check: str | None,
    cwd: Path | None,
    yes: bool,
    read_only: bool,
    as_json: bool,
    **flags: Any,
) -> None:
    """Continue TRACE, or the last one of this folder. Its settings hold unless options change them."""
    path = catalog.locate(name) if name else _last((cwd or Path()).resolve())
    trace = read_trace(path)
    header, workspace = trace.header, (cwd if cwd and name else Path(trace.header.workspace)).resolve()
    if header.source not in ("run", "chat"):
        raise MiniagentError(f"{path} was made by `{header.source}`: only runs and conversations resume")
    if not workspace.is_dir():
        raise MiniagentError(f"its folder {workspace} is gone: name the new place with --cwd")
    refuse_commands(text or "", workspace)
    task, mode = load_task(header.task) if header.task else None, options.mode(yes, read_only)
    if task and mode != "read_only" and workspace.parent == catalog.task_copies().resolve():
        mode = "yes" if yes else "copy"  # a task runs unasked only on miniagent's own copy
    elif task and not yes and not confinement():  # its check would run unasked
        raise MiniagentError(CANNOT_CONFINE)

    @contextlib.contextmanager
    def open_conversation(screen: OneJob | TalkScreen) -> Iterator[Conversation]:
        settings = recorded_settings(
            trace, catalog.is_own(path), flags, None if task else workspace, screen.say
        )
        place = Place(workspace, settings.network, mode, hidden=[task.folder] if task else [])
        played = sum(1 for event in trace.events if isinstance(event, Reply) and event.kept)
        reference = task.reference[played:] if task else None
        with open_agent(settings, place, screen, resume=path, reference=reference) as conversation:
            show_resumed(conversation, screen)
            yield conversation

    if header.source == "chat" and not (text or as_json or check) and at_terminal():
        converse(workspace, open_conversation)
        return
    # The command in a stranger's trace is not the user's own, and a new request has its own aim.
    recorded_check = header.check if check is None and not text and catalog.is_own(path) else ""
    with one_job(yes=yes, as_json=as_json, answer_only=not task) as job:
        job.events += trace.events
        with open_conversation(job) as conversation:
            checked: Check | str | None = check
            if recorded_check:
                checked = _real_check(recorded_check, conversation)
            elif task and check is None:
                checked = task_check(task, workspace, conversation.settings.check_retries)
            end = conversation.send(text, checked) if text else conversation.go_on(checked)
        job.finish(end, header, path)


def _real_check(recorded: str, conversation: Conversation) -> str:
    try:
        return conversation.secrets.unmask(recorded, ToUser())
    except MaskError:
        raise MiniagentError(
            f"the run's check, `{recorded}`, held a secret that the trace does not keep, and that is "
            "not in the environment or a key file now. Give the command again with --check"
        ) from None


def _last(here: Path) -> Path:
    """The newest trace of this very folder, or of a task that was run from it."""
    found = [(path, header) for path, header in catalog.known() if header.source in ("run", "chat")]
    if not found:
        raise MiniagentError("there is no trace to resume yet")
    for path, header in found:
        if here == Path(header.workspace) or (
            header.task and path.parent in (here, here / catalog.TASK_TRACES)
        ):
            return path
    path, header = next((item for item in found if here.is_relative_to(item[1].workspace)), found[0])
    raise MiniagentError(
        f"nothing has been run in {here}. To go on with another folder's run, name it: "
        f"`miniagent resume {path.stem}` works in {header.workspace}, and `miniagent traces` lists them all"
    )
