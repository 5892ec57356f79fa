"""The record: what the history establishes, read once, message by message. Notes are written from it."""

import re
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from miniagent.compaction.boundaries import opening_length
from miniagent.compaction.record import log
from miniagent.compaction.record.checks import JOB_CHECK, CommandResult, Invocation, Results, invocation
from miniagent.compaction.record.file_tracker import FileTracker, Moment
from miniagent.compaction.record.log import Deed, Remark, Step
from miniagent.compaction.record.outcome import CallOutcome, outcome_of
from miniagent.compaction.record.user_words import UserWords
from miniagent.history.messages import Call, Message
from miniagent.structure.actions import CHANGES, Edit, Insert, ProposedPlan, Read, Run, Search, Touch
from miniagent.structure.outputs import cut_output
from miniagent.text.failures import failure_lines
from miniagent.text.shorten import shorten
from miniagent.text.words import listed

KEPT_STEPS = 200  # older ones are in the archive
KEPT_CUES = 30
FENCED_COMMAND = 6000  # characters at a reply's end, in which a command is looked for
EVENT_WIDTH = 500  # characters

_FENCE = re.compile(r"```(?:bash|sh|shell)\n(.*?)\n```", re.DOTALL)
_OBSERVATION = re.compile(r"<returncode>|<tool_response>|observation:", re.IGNORECASE)
_IN_TEXT = "in the text"  # the id of a command that an agent writes in its reply, whose output a user sends
_UNKNOWN_CALL = Call(id="", name="a call", arguments="{}")


class Dated(NamedTuple):
    at: int  # its message's index in the history
    step: int
    text: str
    is_edit: bool = False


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
                self.user.hear(at, message, self.steps[-1] if self.steps else None, is_task=at < task_length)
        self.read = len(history)
        return self

    def _cue(self, at: int, text: str, *, is_edit: bool = False) -> None:
        self.cues.append(Dated(at, self.step, text, is_edit))

    def _event(self, at: int, message: Message) -> None:
        """A user message that miniagent wrote."""
        now = Moment(at, self.step)
        if message.origin in ("undo", "taken_back"):
            how = "the user's undo or redo" if message.origin == "undo" else "miniagent"
            for path in message.paths:
                self.tracker.change(Touch(path, how, restores=True), now)
            self.user.add(Remark(at, self.step, "event", _undo_text(message)))
        elif message.origin == "check":
            self._job_check(at, message.content, passed=False)
        elif message.origin in ("shell", "background"):
            self.user.add(Remark(at, self.step, "event", cut_output(message.content.strip(), EVENT_WIDTH)))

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

    def _result(self, at: int, call_id: str, message: Message) -> None:
        if not self.steps:
            self.steps.append(Step(0, at, ""))
        call = self._waiting.pop(call_id, _UNKNOWN_CALL)
        outcome = outcome_of(call, message)
        if outcome.done:
            self._follow(at, outcome, message)
        plans = [action for action in outcome.actions if isinstance(action, ProposedPlan)]
        if plans and outcome.done:
            self._plan(at, plans[0])
        elif not (message.origin == "briefing" and at in self.reads):
            deed = self._deed(at, call, outcome, message)
            deed.line += log.images_gone(message)
            self.steps[-1].deeds.append(deed)
        if outcome.user_words:
            self._cue(at, outcome.user_words)
            self.user.add(Remark(at, self.step, "refusal", outcome.user_words))
        if message.result and message.result.check_passed is not None:
            self._job_check(at, message.content, passed=message.result.check_passed)

    def _follow(self, at: int, outcome: CallOutcome, message: Message) -> None:
        """Take in what a call read and changed."""
        called, shown = Moment(self.steps[-1].at, self.step), Moment(at, self.step)
        changes = [action for action in outcome.actions if isinstance(action, CHANGES)]
        # What a command printed before it changed a file is out of date at once.
        looks_first = bool(changes and outcome.looks and isinstance(outcome.actions[0], Read | Search))
        for action in outcome.actions:
            if isinstance(action, CHANGES):
                self.tracker.change(Touch(action.path, outcome.status) if outcome.unknown else action, called)
            elif isinstance(action, Run):
                self.tracker.run_script(action.words, called)
            if isinstance(action, Edit):
                self._cue(called.at, f"{action.old[:1000]}\n{action.new[:1000]}", is_edit=True)
            elif isinstance(action, Search):
                self._cue(at, action.pattern)
        if changes and outcome.command is None and message.result is None:
            self.tracker.take_snippet(changes[0].path, outcome.text, called)
        if not outcome.looks or looks_first or outcome.unknown:
            return
        if message.result and message.result.path:
            self.tracker.read_typed(message.result, message.content, shown, asked_for=not message.origin)
        else:
            self.tracker.look(outcome, shown)
        if outcome.only_reads:
            self.reads[at] = outcome.only_reads

    def _plan(self, at: int, plan: ProposedPlan) -> None:
        step = self.steps[-1]
        self._cue(at, plan.text)
        if plan.kind == "thought":
            step.words = f"{step.words}\n{plan.text}".strip()
        elif plan.kind == "proposal":
            self.user.approved = Step(step.number, step.at, f"The user approved this plan:\n{plan.text}")
        else:
            self.to_do = Dated(step.at, self.step, plan.text)

    def _deed(self, at: int, call: Call, outcome: CallOutcome, message: Message) -> Deed:
        patched = outcome.command is not None and "*** Begin Patch" in outcome.command
        by_tool = outcome.command is None or (patched and bool(outcome.actions))
        if by_tool:
            line = log.tool_line(call, outcome.actions, message.result, outcome.text)
        else:
            line = f"$ {log.command_line(outcome.command or '')}"
        identity = hash((call.name, outcome.command or call.arguments, outcome.status, outcome.text))
        deed = Deed(at, identity, f"{line} [{outcome.status}]" if outcome.status else line, "run")
        if outcome.only_looks:
            deed.kind = "search" if outcome.only_searches and outcome.done else "look"
        elif outcome.done and any(isinstance(action, CHANGES) for action in outcome.actions):
            deed.kind = "change"
        if by_tool and deed.kind == "change":
            edits = [action for action in outcome.actions if isinstance(action, Edit)]
            edits += [Edit(one.path, "", one.text) for one in outcome.actions if isinstance(one, Insert)]
            deed.output, deed.edited = log.changed_lines(edits), edits[0].path if edits else ""
        elif not (at in self.reads or outcome.user_words):  # other sections have those
            deed.output = outcome.text.strip("\n")
            # An agent that types into a terminal gets the output of all its calls with the last one.
            may_come_later = bool(self._waiting) and message.result is None and not outcome.status
            if deed.kind == "search" and not deed.output.strip() and not may_come_later:
                deed.line += " (no output)"
            if outcome.done and not (outcome.only_looks or outcome.running):
                ran = [invocation(run.words)._replace(folder=run.folder) for run in outcome.runs]
                deed.result = self._add_result(at, line, outcome.status, ran, deed.output, outcome.failed)
        return deed

    def _job_check(self, at: int, text: str, *, passed: bool) -> None:
        status, output = ("passed", "") if passed else ("failed", text)
        self._add_result(at, JOB_CHECK.capitalize(), status, [Invocation(JOB_CHECK)], output, not passed)

    def _add_result(
        self, at: int, command: str, status: str, ran: Sequence[Invocation], output: str, failed: bool
    ) -> CommandResult:
        lines = output.split("\n")
        failures, others = failure_lines(lines)
        best = (
            [shorten(lines[place]) for place in (*failures[:40], *others[:12])] if failures or failed else []
        )
        result = CommandResult(at, self.step, command, status, failed or bool(best), ran, output, best)
        self.results.add(result)
        if best:
            self._cue(at, "\n".join(best))
        return result


def _undo_text(message: Message) -> str:
    """Its own words, with fewer of its files."""
    what = message.content.partition(":")[0]
    return f"{what}: {listed(message.paths, 5)}"
