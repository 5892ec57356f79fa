"""What the model is told of its background jobs."""

from collections.abc import Callable, Sequence

from miniagent.agent.inbox import Inbox
from miniagent.history.messages import Message, arguments_of
from miniagent.text.shorten import uncoloured
from miniagent.text.words import for_shell
from miniagent.workspace.background import BackgroundJob

LAST_LINES, LAST_CHARACTERS = 8, 600
MASKED_CHARACTERS = 2**16  # far more than is shown, since half a secret is not recognised
ALL_ENDED = "[miniagent] Your background jobs have all ended. Start them again if you need them."
STOPPED_CODES = (130, 137, 143)  # by Ctrl-C or `kill`, so its last lines explain nothing


def end_of(job: BackgroundJob, mask: Callable[[str], str]) -> str:
    code = job.command.code
    if code in STOPPED_CODES:
        return f"[miniagent] The background job `{job.name}` has been stopped (exit code {code})."
    lines = mask(uncoloured(job.command.capture.text()[-MASKED_CHARACTERS:])).strip().split("\n")
    last = "\n".join(lines[-LAST_LINES:])[-LAST_CHARACTERS:]
    output = f" {for_shell(str(job.log))} ends:\n{last}" if last else ""
    return f"[miniagent] The background job `{job.name}` has ended with exit code {code}.{output}"


def after_rewind(inbox: Inbox, history: Sequence[Message]) -> None:
    """No job runs now. The model hears of that only if it still knows of one."""
    for letter in inbox.drain():
        if letter.origin != "background":
            inbox.post(*letter)
    if seem_to_run(history):
        inbox.post(ALL_ENDED, "background")


def seem_to_run(history: Sequence[Message]) -> bool:
    """Whether the model has heard of more starts than ends."""
    running, starts = 0, set[str]()
    for message in history:
        starts |= {call.id for call in message.calls if arguments_of(call).get("background") is True}
        result = message.result
        if message.call_id in starts and result and result.status == "ok" and result.exit_code is None:
            running += 1
        elif message.origin == "background":
            running = 0 if message.content == ALL_ENDED else running - 1
    return running > 0
