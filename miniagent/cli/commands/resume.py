"""`miniagent resume`: go on with a trace, also under other settings."""

import sys
from pathlib import Path
from typing import Any

import click

from miniagent.agent import launch
from miniagent.agent.check import task_check
from miniagent.agent.conversation import open_agent
from miniagent.agent.recorded import recorded_settings
from miniagent.cli import options
from miniagent.cli.ui.run_report import Job
from miniagent.errors import MiniagentError
from miniagent.history.events import Reply, Request
from miniagent.task.spec import load_task
from miniagent.text.words import plural
from miniagent.trace import catalog
from miniagent.trace.store import read_trace


@click.command()
@click.argument("name", metavar="[TRACE]", required=False)
@click.option("--prompt", "-p", "text", metavar="TEXT", help="Say this, do the job and exit.")
@options.check
@options.cwd
@options.yes
@options.agent
@options.as_json
def resume(
    name: str | None,
    text: str | None,
    check: str | None,
    cwd: Path | None,
    yes: bool,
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
    chosen = load_task(header.task) if header.task else None
    talk = header.source == "chat" and not (text or as_json) and bool(sys.stdin and sys.stdin.isatty())
    # A task runs unasked only on miniagent's own copy.
    copy = bool(chosen) and workspace.parent == catalog.task_copies().resolve()
    job = Job(as_json=as_json, answer_only=not (chosen or talk))
    settings = recorded_settings(
        trace, catalog.is_own(path), flags, None if chosen else workspace, job.screen.say
    )
    played = sum(isinstance(event, Reply) and event.kept for event in trace.events)
    place = launch.Place(
        workspace,
        settings.network,
        "yes" if yes else "copy" if copy else "ask",
        hidden=[chosen.folder] if chosen else [],
    )
    job.screen.events += trace.events
    job.screen.turn = sum(isinstance(event, Request) for event in trace.events)
    reference = chosen.reference[played:] if chosen else None
    with open_agent(settings, place, job.screen, resume=path, reference=reference) as conversation:
        agent = conversation.agent
        assert agent
        said = [item for item in agent.session.context.history if item.role == "user" and not item.synthetic]
        job.screen.say(f"Resumed in {workspace} after {plural(job.screen.turn, 'turn')}", "dim")
        job.screen.say("".join(f"> {item.content[:300]}" for item in said[-1:]), "dim")
        if talk:
            from miniagent.cli.commands.chat import converse

            converse(job, conversation)
            return
        # The command in a stranger's trace is not the user's own, and a new request has its own aim.
        if check is None and header.check and not text and catalog.is_own(path):
            check = header.check
        checked = task_check(chosen, workspace, settings.check_retries) if chosen and check is None else check
        end = conversation.send(text, checked) if text else conversation.go_on(checked)
    job.finish(end, header, path)


def _last(here: Path) -> Path:
    """The newest trace of this folder or of a task run from it, or else the newest of all."""
    found = [(path, header) for path, header in catalog.known() if header.source in ("run", "chat")]
    if not found:
        raise MiniagentError("there is no trace to resume yet")
    for path, header in found:
        if here.is_relative_to(header.workspace) or (header.task and path.is_relative_to(here)):
            return path
    return found[0][0]
