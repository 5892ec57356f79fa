"""bash: one command in the sandbox."""

import re
import time
from collections.abc import Sequence
from functools import partial

from miniagent.errors import MiniagentError
from miniagent.history.messages import Result
from miniagent.secrets import ToCommand
from miniagent.text.shorten import uncoloured
from miniagent.text.words import for_shell, listed
from miniagent.toolbox.access import Access
from miniagent.toolbox.likeness import kinds_of
from miniagent.toolbox.obstacles import Obstacle, find_obstacle
from miniagent.toolbox.permissions import Action, Answer
from miniagent.toolbox.reading import READING, try_reading
from miniagent.toolbox.search_output import grouped_search
from miniagent.toolbox.tool import Arguments, Filled, Output, ToolError
from miniagent.workspace import process
from miniagent.workspace.background import MAX_RUNNING, BackgroundJob
from miniagent.workspace.sandbox import Reach, confinement

TIMEOUT, MAX_TIMEOUT = 120, 3600  # seconds
MAX_COMMAND_BYTES = 120_000  # Linux takes 128 KiB in one argument
FIRST_WAIT, QUIET = 3.0, 1.0  # seconds: a background job is watched until it has spoken and fallen quiet
SLOW_TRIAL = 3.0  # seconds. Tests that write only at their end are not run twice each time
INTERRUPTED = (
    "[interrupted by the user, so the outcome of this call is unknown. "
    "Check what it did, and do not simply run it again]"
)
LEFT_RUNNING = "what it left running has been ended: start a server with background=true, and no &"
TAKEN_BACK = (
    "miniagent took back {}, since git would run it outside the sandbox. "
    "Do not try again: tell the user how to install it"
)


class BashArguments(Arguments):
    """Run a command in a new shell in the project folder: cd and export do not last.

    timeout is in seconds. background keeps a server running.
    """

    command: Filled
    timeout: int = TIMEOUT
    background: bool = False


def bash(access: Access, command: str, timeout: int | None = None, background: bool = False) -> Output:
    try:
        real = access.secrets.unmask(command, ToCommand(access.sandbox.root))
        calls = access.mcp.calls_in(real)
    except MiniagentError as error:
        raise ToolError(str(error)) from None
    if len(real.encode()) > MAX_COMMAND_BYTES:
        raise ToolError(f"a command may have {MAX_COMMAND_BYTES:,} bytes: write the text with edit_file")
    if background and calls:
        raise ToolError("mcp does not work in a background job: run it without background")
    if background and len(access.background.running) >= MAX_RUNNING:
        raise ToolError(f"{MAX_RUNNING} background jobs are running: stop one with kill")
    seconds, notes = _time_limit(timeout, background)
    try:
        action, permissions = Action("command", command), access.permissions
        if calls:  # no trial can show what a server would do
            tools = listed([f"{tool} of the MCP server {server}" for server, tool in calls])
            action = action._replace(reason=f"It calls {tools}, outside the sandbox.")
        elif permissions.mode == "read_only":
            return _only_read(access, command, real, seconds, notes, background)
        elif (
            not background
            and permissions.would_ask(action)
            and not kinds_of(command) <= permissions.slow_writers
        ):
            start = time.monotonic()
            trial = try_reading(access, real, seconds)
            if trial.finished:
                return _report(access, command, trial.finished, seconds, notes)
            if time.monotonic() - start > SLOW_TRIAL:
                permissions.slow_writers |= kinds_of(command)
            action = action._replace(reason=trial.reason)
        access.ask(action)
        return _run_allowed(access, command, real, seconds, notes, background)
    except process.Interrupted as stop:
        return Output(_readable(stop.output), Result(status="interrupted"), INTERRUPTED)


def _time_limit(timeout: int | None, background: bool) -> tuple[int, list[str]]:
    """The limit, and a note when it is not the one that was asked for."""
    if timeout is None:
        return TIMEOUT, []
    if background:
        return TIMEOUT, ["timeout does not apply to a background job"]
    seconds = min(timeout, MAX_TIMEOUT) if timeout > 0 else TIMEOUT
    return seconds, [] if seconds == timeout else [f"the timeout was set to {seconds} seconds"]


def _only_read(
    access: Access, command: str, real: str, seconds: int, notes: list[str], background: bool
) -> Output:
    if background or not confinement():
        raise ToolError("not done: the user chose read-only mode, and this command cannot be held to reading")
    running, finished = access.run(real, READING, seconds)
    if running.attempt or find_obstacle(command, *finished, access.sandbox, READING):
        notes.append("the user chose read-only mode: nothing can be written, and there is no network")
    return _report(access, command, finished, seconds, notes)


def _run_allowed(
    access: Access, command: str, real: str, seconds: int, notes: list[str], background: bool
) -> Output:
    """Run it, and again for each obstacle that the user takes away."""
    reach = access.permissions.reach
    while True:
        with access.command_step() as taken_back:
            job = access.background.start(access.sandbox, command, real, reach) if background else None
            goes_on = job is not None and _is_still_running(access, job)
            if job is None:
                running, finished = access.run(real, reach, seconds)
            elif goes_on:
                access.background.keep(job)
            else:
                running = job.command
                finished = running.follow(seconds, access.cancel, partial(access.user.output, access.call))
        if taken_back:
            notes.append(TAKEN_BACK.format(", ".join(taken_back)))
        if job and goes_on:
            return _report_start(job, notes)
        # A server's complaints are not of the sandbox, and a second run would make its call again.
        uses_mcp = access.mcp.is_used_by(real)
        obstacle = None if uses_mcp else find_obstacle(command, *finished, access.sandbox, reach)
        answer = _offer_to_lift(access, command, obstacle, reach, notes) if obstacle else Answer("unasked")
        if obstacle is None or not answer.allows:
            break
        reach = obstacle.widen(reach)
    if background:
        notes.append("the job has already ended")
    if running.left_running and finished.code is not None:
        notes.append("it must stay in the foreground to go on" if background else LEFT_RUNNING)
    output = _report(access, command, finished, seconds, notes)
    return output._replace(result=output.result.model_copy(update={"user_words": answer.words}))


def _offer_to_lift(
    access: Access, command: str, obstacle: Obstacle, reach: Reach, notes: list[str]
) -> Answer:
    """Offer the user another run. Without one, `notes` gets the cause."""
    answer = Answer("unasked")
    if obstacle.kind == "network":
        cause = "miniagent keeps commands off the network"
        remedy = "The user can allow it with --network"
    else:
        cause = "miniagent lets commands write only in the project folder and $TMPDIR"
        remedy = (
            f"The user can add one with --writable {for_shell(str(obstacle.path))}" if obstacle.path else ""
        )
    if obstacle.kind == "network" or (obstacle.path and obstacle.path not in reach.writable):
        answer = access.offer(Action(obstacle.kind, command, obstacle.path, reason=f"{cause}."))
        if answer.choice == "always":
            access.background.stop_all()  # later commands get another sandbox, and could not reach them
        if answer.allows:
            return answer
        if answer.choice == "no":
            remedy = f"The user keeps it so{f', and says: {answer.words}' if answer.words else ''}"
    notes.append(f"{cause}. {remedy}" if remedy else cause)
    return answer


def _is_still_running(access: Access, job: BackgroundJob) -> bool:
    """Give a job time to fail, or to say where it listens."""
    latest = deadline = time.monotonic() + FIRST_WAIT
    try:
        while time.monotonic() < deadline and not access.cancel.is_set():
            if job.command.ended.wait(process.POLL_SECONDS):
                return False
            if news := job.command.capture.news():
                deadline = min(latest, time.monotonic() + QUIET)
                access.user.output(access.call, news)
    except KeyboardInterrupt:
        access.cancel.set()
    return not access.cancel.is_set()


def _report_start(job: BackgroundJob, notes: list[str]) -> Output:
    log, pid = for_shell(str(job.log)), job.command.pid
    state = f"running in the background. Its output goes to {log}, and `kill {pid}` ends it"
    return Output(_readable(job.command.capture.text()), Result(), _bracketed([*notes, state]))


def _report(
    access: Access, command: str, finished: process.Finished, seconds: int, notes: list[str]
) -> Output:
    code, output = finished.code, _readable(finished.output)
    for name in process.withheld_variables(access.sandbox.pass_env):
        if re.search(rf"(?<!\w){re.escape(name)}(?![\w=])", f"{command}\n{output[-4000:] if code else ''}"):
            notes.append(f"${name} is kept from commands. The user can allow it with --pass-env {name}")
    if code is None:
        notes.append(f"timed out after {seconds} s and was ended")
        return Output(output, Result(status="timed_out"), _bracketed(notes))
    result = Result(status="failed" if code else "ok", exit_code=code)
    shown = grouped_search(access, command, output)
    return Output(shown, result, _bracketed([*notes, f"exit code {code}"]), "" if shown == output else output)


def _readable(output: str) -> str:
    if "\0" in output:
        return output.replace("\0", "\ufffd").rstrip("\n") + "\n[this output is binary]"
    return uncoloured(output).rstrip("\n")


def _bracketed(notes: Sequence[str]) -> str:
    return "\n".join(f"[{note}]" for note in notes)
