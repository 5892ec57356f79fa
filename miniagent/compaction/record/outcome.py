"""What became of one call: from its typed result where it has one, and otherwise from its text."""

import re
from dataclasses import dataclass

from miniagent.compaction.record import results
from miniagent.history.messages import Call, Message, arguments_of
from miniagent.structure.actions import CHANGES, Action, Read, Run, Search, command_of, of_tool
from miniagent.structure.commands_actions import of_command

_LISTS = re.compile(r"(?:ls|find|tree|wc|git (?:status|log))(?: |$)")


@dataclass
class CallOutcome:
    command: str | None  # None: the call is no shell command
    actions: list[Action]
    text: str  # what it printed, without its tool's wrapping
    status: str = ""  # in words for the note; empty when there is nothing to say
    failed: bool = False
    done: bool = True  # false: it read and changed nothing
    unknown: bool = False  # it was stopped, and may have done part of its work
    running: bool = False  # its result came before it ended
    user_words: str = ""  # said in declining it

    @property
    def runs(self) -> list[Run]:
        return [action for action in self.actions if isinstance(action, Run)]

    @property
    def looks(self) -> list[Read | Search]:
        return [action for action in self.actions if isinstance(action, Read | Search)]

    @property
    def only_looks(self) -> bool:
        """Whether it does no more than read, search and list."""
        listings = [run for run in self.runs if _LISTS.match(" ".join(run.words[:2]))]
        return bool(self.actions) and len(self.looks) + len(listings) == len(self.actions)

    @property
    def only_reads(self) -> list[Read]:
        """Its reads, if it does nothing else but list."""
        return [look for look in self.looks if isinstance(look, Read)] if self.only_looks else []

    @property
    def only_searches(self) -> bool:
        return self.only_looks and bool(self.looks) and not self.only_reads


def outcome_of(call: Call, message: Message) -> CallOutcome:
    """A call with no name is a command that the agent wrote in its text."""
    arguments = arguments_of(call)
    command = command_of(arguments) if call.name else call.arguments
    actions = of_tool(call.name, arguments) if command is None else of_command(command)
    outcome = CallOutcome(command, actions, results.unwrapped(message.content))
    if message.result is None:
        _guess_status(outcome, message.content)
        return outcome
    status, code = message.result.status, message.result.exit_code
    outcome.failed = status != "ok"
    outcome.done = status not in ("refused", "declined", "unasked")
    outcome.unknown = status in ("timed_out", "interrupted")
    outcome.user_words = message.result.user_words
    outcome.status = _STATUSES[status] if code is None else f"exit {code}"
    if status == "ok" and code is None and arguments.get("background"):
        outcome.status, outcome.running = _RUNNING, True
    if status == "failed":
        _doubt_failed_command(outcome, code)
    return outcome


def _doubt_failed_command(outcome: CallOutcome, code: int | None) -> None:
    """A program's failure says nothing of the reads and changes around it. With no program, they failed."""
    if outcome.runs:
        return
    if any(isinstance(action, CHANGES) for action in outcome.actions):
        outcome.unknown = True
    elif code == 1 and outcome.actions and isinstance(outcome.actions[-1], Search):
        outcome.status, outcome.failed = "", False  # that is how a search says that nothing matched
    else:
        outcome.done = False


_RUNNING = "still running then"
_STATUSES = {
    "ok": "",
    "failed": "failed",
    "timed_out": "timed out",
    "interrupted": "interrupted, so its outcome is unknown",
    "refused": "FAILED",
    "declined": "not done: the user declined",
    "unasked": "not done: it needed approval",
}


def _guess_status(outcome: CallOutcome, content: str) -> None:
    words = results.declined(outcome.text)
    if words is not None:
        outcome.status, outcome.user_words = _STATUSES["declined"], words
        outcome.failed, outcome.done = True, False
        return
    changes = [action for action in outcome.actions if isinstance(action, CHANGES)]
    if changes:
        refused = results.change_refused(outcome.text, [change.path for change in changes])
    else:
        refused = bool(outcome.actions) and results.look_refused(outcome.text)
    if outcome.command is None:
        outcome.failed, outcome.done = refused, not refused
        outcome.status = _STATUSES["refused"] if refused else ""
        return
    if results.timed_out(content):
        outcome.status, outcome.failed, outcome.unknown = _STATUSES["timed_out"], True, True
        return
    if results.still_running(content):
        outcome.status, outcome.running = _RUNNING, True
        return
    code = results.exit_code(content)
    outcome.status = "" if code is None else f"exit {code}"
    outcome.failed = bool(code)
    if refused and not outcome.runs:
        outcome.done = False
    elif code:
        _doubt_failed_command(outcome, code)
