"""The record: what the history establishes, read once, message by message. Notes are written from it."""

import re
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from miniagent.compaction.boundaries import opening_length
from miniagent.compaction.record import log
from miniagent.compaction.record.calls import CHANGES, Edit, Insert, ProposedPlan, Read, Search, Touch
from miniagent.compaction.record.checks import JOB_CHECK, CommandResult, Invocation, Results, invocation
from miniagent.compaction.record.details import Details
from miniagent.compaction.record.file_tracker import FileTracker, Moment
from miniagent.compaction.record.log import Deed, Remark, Step
from miniagent.compaction.record.outcome import CallOutcome, outcome_of
from miniagent.compaction.record.user_words import UserWords
from miniagent.history.messages import Call, Message, as_text
from miniagent.text.failures import failure_lines
from miniagent.text.rarity import rare_lines
from miniagent.text.shorten import shorten

KEPT_STEPS = 200  # older ones are in the archive
KEPT_CUES = 30
FENCED_COMMAND = 6000  # characters at a reply's end, in which a command is looked for
SHORT_REQUEST = 2000  # characters: a longer message is pasted text, whose details the user did not choose

_FENCE = re.compile(r"```(?:bash|sh|shell)\n(.*?)\n```", re.DOTALL)
_OBSERVATION = re.compile(r"<returncode>|<tool_response>|observation:", re.IGNORECASE)
_IN_TEXT = "in the text"  # the id of a command that an agent writes in its reply, whose output a user sends
_UNKNOWN_CALL = Call(id="", name="a call", arguments="{}")


class Dated(NamedTuple):
    at: int  # its message's index in the history
    step: int
    text: str


@dataclass
class Record:
    """A function of the history alone, however often `update` was called on the way."""

    read: int = 0  # messages
    step: int = 0  # replies
    steps: deque[Step] = field(default_factory=lambda: deque(maxlen=KEPT_STEPS))
    user: UserWords = field(default_factory=UserWords)
    to_do: Dated | None = None
    results: Results = field(default_factory=Results)
    tracker: FileTracker = field(default_factory=FileTracker)
    details: Details = field(default_factory=Details)
    cues: deque[Dated] = field(default_factory=lambda: deque(maxlen=KEPT_CUES))  # hints at what comes next
    reads: dict[int, list[Read]] = field(default_factory=dict)  # results that hold only a file's text
    _waiting: dict[str, Call] = field(default_factory=dict)

    def update(self, history: Sequence[Message]) -> "Record":
        task_length = opening_length(history) if self.read < len(history) else 0
        for at in range(self.read, len(history)):
            message = history[at]
            if message.role == "assistant":
                self._reply(at, message)
            elif message.role == "tool":
                self._result(at, message.call_id or "", message)
            elif _IN_TEXT in self._waiting and _OBSERVATION.match(message.content):
                self._result(at, _IN_TEXT, message)
            elif message.role == "user" and message.synthetic:
                self._event(at, message)
            elif message.role == "user":
                self._cue(at, message.content)
                self.details.add(message.content, self.step, written=len(message.content) < SHORT_REQUEST)
                self.user.hear(at, message, self.steps[-1] if self.steps else None, is_task=at < task_length)
        self.read = len(history)
        return self

    def _cue(self, at: int, text: str) -> None:
        self.cues.append(Dated(at, self.step, text))

    def _event(self, at: int, message: Message) -> None:
        """A user message that miniagent wrote."""
        now = Moment(at, self.step)
        if message.origin in ("undo", "taken_back"):
            how = "the user's undo or redo" if message.origin == "undo" else "miniagent"
            for path in message.paths:
                self.tracker.change(Touch(path, how, restores=True), now)
            self.user.add(Remark(at, "event", _undo_text(message)))
        elif message.origin == "check":
            self._job_check(at, message.content, passed=False)
        elif message.origin in ("shell", "background"):
            self.details.add(message.content, self.step, written=False)
            self.user.add(Remark(at, "event", shorten(message.content.strip(), log.SHORT_RESULT)))

    def _reply(self, at: int, message: Message) -> None:
        if message.synthetic and not message.calls:
            return
        self.step += 1
        self.steps.append(Step(self.step, at, log.words_of(message)))
        self._waiting = {call.id: call for call in message.calls}
        fence = None if message.calls else _FENCE.search(message.content[-FENCED_COMMAND:])
        if fence:
            self._waiting[_IN_TEXT] = Call(id=_IN_TEXT, name="", arguments=fence[1])
        for text in (message.reasoning[-2000:], message.content):
            if text:
                self._cue(at, text)
        self.details.add(as_text(message), self.step, written=True)

    def _result(self, at: int, call_id: str, message: Message) -> None:
        if not self.steps:
            self.steps.append(Step(0, at, ""))
        call = self._waiting.pop(call_id, _UNKNOWN_CALL)
        outcome = outcome_of(call, message)
        self.details.add(outcome.text, self.step, written=False)
        if outcome.done:
            self._follow(at, outcome, message)
        plans = [action for action in outcome.actions if isinstance(action, ProposedPlan)]
        if plans and outcome.done:
            self._plan(at, plans[0])
        else:
            deed = self._deed(at, call, outcome)
            deed.line += log.images_gone(message)
            self.steps[-1].deeds.append(deed)
        if outcome.user_words:
            self._cue(at, outcome.user_words)
            self.user.add(Remark(at, "refusal", outcome.user_words))
        if message.result and message.result.check_passed is not None:
            self._job_check(at, message.content, passed=message.result.check_passed)

    def _follow(self, at: int, outcome: CallOutcome, message: Message) -> None:
        """Take in what a call read and changed."""
        called, shown = Moment(self.steps[-1].at, self.step), Moment(at, self.step)
        changes = [action for action in outcome.actions if isinstance(action, CHANGES)]
        reads = [look for look in outcome.looks if isinstance(look, Read)]
        # What a command printed before it changed a file is out of date at once.
        looks_first = bool(changes and outcome.looks and isinstance(outcome.actions[0], Read | Search))
        for change in changes:
            self.tracker.change(Touch(change.path, outcome.status) if outcome.unknown else change, called)
        for action in outcome.actions:
            if isinstance(action, Edit):
                self._cue(at, f"{action.old[:1000]}\n{action.new[:1000]}")
            elif isinstance(action, Search):
                self._cue(at, action.pattern)
        if changes and outcome.command is None and message.result is None:
            self.tracker.take_snippet(changes[0].path, outcome.text, called)
        for run in outcome.runs:
            self.tracker.run_script(run.words, called)
        if not outcome.looks or looks_first or outcome.unknown:
            return
        if message.result and message.result.path:
            self.tracker.read_typed(message.result, message.content, shown)
        else:
            self.tracker.look(outcome, shown)
        if reads and not outcome.runs:
            self.reads[at] = reads

    def _plan(self, at: int, plan: ProposedPlan) -> None:
        step = self.steps[-1]
        self._cue(at, plan.text)
        if plan.kind == "thought":
            step.words = f"{step.words}\n{plan.text}".strip()
        elif plan.kind == "proposal":
            self.user.approved = Step(step.number, step.at, f"The user approved this plan:\n{plan.text}")
        else:
            self.to_do = Dated(step.at, self.step, plan.text)

    def _deed(self, at: int, call: Call, outcome: CallOutcome) -> Deed:
        patched = outcome.command is not None and "*** Begin Patch" in outcome.command
        if outcome.command is None or (patched and outcome.actions):
            line = log.tool_line(call, outcome.actions)
        else:
            line = f"$ {log.command_line(outcome.command)}"
        identity = hash((call.name, outcome.command or call.arguments, outcome.status, outcome.text))
        deed = Deed(at, identity, f"{line} [{outcome.status}]" if outcome.status else line)
        deed.only_looks = outcome.only_looks
        by_tool = not line.startswith("$") and any(isinstance(action, CHANGES) for action in outcome.actions)
        if by_tool and outcome.done:
            edits = [action for action in outcome.actions if isinstance(action, Edit)]
            edits += [Edit(one.path, "", one.text) for one in outcome.actions if isinstance(one, Insert)]
            deed.output, deed.edited = log.changed_lines(edits), edits[0].path if edits else ""
            return deed
        if at in self.reads or outcome.user_words:
            return deed  # a file's text is shown as it is now, and the user's words as theirs
        lines = outcome.text.split("\n")
        failures: dict[int, str] = {}
        if outcome.done and not (deed.only_looks or outcome.running):
            deed.result = self._command_result(at, line, outcome, lines)
            failures = deed.result.failures
        if len(outcome.text) <= log.SHORT_RESULT:
            deed.output = [text.rstrip() for text in lines if text.strip()]
        else:
            deed.output = log.first_lines(lines) if deed.only_looks else log.excerpt(lines, failures)
            deed.lines_in_all = len(lines)
        return deed

    def _command_result(
        self, at: int, line: str, outcome: CallOutcome, lines: Sequence[str]
    ) -> CommandResult:
        invocations = [invocation(run.words) for run in outcome.runs]
        failures = _failures(lines, failed=outcome.failed)
        failed = outcome.failed or bool(failures)
        result = CommandResult(
            at, self.step, line, outcome.status, failed, invocations, failures, log.ending(lines)
        )
        self._add_result(result)
        return result

    def _job_check(self, at: int, text: str, *, passed: bool) -> None:
        lines = text.split("\n")
        failures, ending = ({}, []) if passed else (_failures(lines, failed=True), log.ending(lines))
        status, ran = "passed" if passed else "failed", [Invocation(JOB_CHECK)]
        command = JOB_CHECK.capitalize()
        self._add_result(CommandResult(at, self.step, command, status, not passed, ran, failures, ending))

    def _add_result(self, result: CommandResult) -> None:
        self.results.add(result)
        if result.failures:
            self._cue(result.at, "\n".join(result.failures.values()))


def _failures(lines: Sequence[str], *, failed: bool) -> dict[int, str]:
    """The lines that say what failed, by their positions, the best first."""
    failures, others = failure_lines(lines)
    if failed and not failures:
        failures = rare_lines(lines)[:6]
    if not (failures or failed):
        return {}
    best_first = [*failures[:12], *others[:12], *failures[12:40]]
    return {position: shorten(lines[position].rstrip()) for position in best_first}


def _undo_text(message: Message) -> str:
    """Its own words, with the count of its files in place of their names when there are many."""
    what = message.content.partition(":")[0]
    names = ", ".join(message.paths) if len(message.paths) <= 5 else f"{len(message.paths)} files"
    return f"{what}: {names}"
