"""bash: one command in the sandbox."""

from functools import partial

from miniagent.history.messages import Result
from miniagent.toolbox.access import Access, Action
from miniagent.toolbox.schema import Output
from miniagent.workspace.process import Interrupted
from miniagent.workspace.sandbox import confinement

TIMEOUT, MAX_TIMEOUT = 120, 3600  # seconds
INTERRUPTED = (
    "[interrupted by the user, so the outcome of this call is unknown. "
    "Check what it did, and do not simply run it again]"
)


def bash(access: Access, command: str, timeout: int = TIMEOUT) -> Output:
    timeout = min(timeout, MAX_TIMEOUT) if timeout > 0 else TIMEOUT
    access.ask(Action("command", command))
    try:
        with access.track(None):
            code, output = access.sandbox.run(
                command, timeout, access.cancel, partial(access.user.output, access.call)
            )
    except Interrupted as stop:
        access.cancel.set()
        return Output(stop.output.rstrip("\n"), Result(status="interrupted"), INTERRUPTED)
    output = output.rstrip("\n")
    if "\0" in output:
        output = output.replace("\0", "\ufffd") + "\n[this output is binary]"
    if code and confinement() and ("Read-only file system" in output or "not permitted" in output):
        output += "\n[commands may write only in the project folder and $TMPDIR]"
    if command.rstrip().endswith("&"):
        output += "\n[background processes end with their command: start and use one in a single command]"
    if code is None:
        return Output(output, Result(status="timed_out"), f"[timed out after {timeout} s and was ended]")
    return Output(output, Result(status="failed" if code else "ok", exit_code=code), f"[exit code {code}]")
