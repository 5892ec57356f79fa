"""The record: what the history establishes, read once, message by message. Notes are written from it."""

import posixpath
import re
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple, TypeVar

from miniagent.compaction.boundaries import opening_length
from miniagent.compaction.record import results, shell
from miniagent.compaction.record.calls import (
    Action,
    Edit,
    Plan,
    Read,
    Run,
    Search,
    Touch,
    Write,
    command_of,
    of_tool,
)
from miniagent.compaction.record.details import Details
from miniagent.compaction.record.file_text import KnownFiles, Line
from miniagent.history.messages import Call, Message, arguments_of, as_text
from miniagent.text.failures import failure_lines
from miniagent.text.shorten import shorten

KEPT = 200  # of each kind of item; older ones are in the archive
T = TypeVar("T")

_TEST = re.compile(r"test|spec\b|check|lint|build|\b(?:make|tox|tsc|mypy|jest|cargo|gcc|clang|repro\w*)\b")
_FENCE = re.compile(r"```(?:bash|sh|shell)\n(.*?)\n```", re.DOTALL)
_OBSERVATION = re.compile(r"<returncode>|<tool_response>|observation:", re.IGNORECASE)
_HIT = re.compile(r"(?:([^\s:]{1,300}?\.\w{1,9})[:-])?([0-9]{1,7})[:-]")
_RULE = re.compile(
    r"\b(?:never|always|must|don'?t|do not|not?|only|instead|avoid|keep|leave)\b|不|别|必须", re.I
)


class Item(NamedTuple):
    at: int  # its message's index in the history
    turn: int
    text: str


class FileChange(NamedTuple):
    at: int
    path: str
    action: Edit | Write | Touch
    error: str  # empty when it was made


class CommandResult(NamedTuple):
    """A command's last result."""

    at: int
    turn: int
    command: str
    code: int | None
    failures: list[str]  # the failure lines and those that explain them, best first
    order: list[int]  # where each of them stood
    last_line: str
    is_test: bool
    changes: int  # how many changes had been made by then

    @property
    def failed(self) -> bool:
        return bool(self.code or self.failures)


@dataclass
class Record:
    """A function of the history alone, however often `update` was called on the way."""

    read: int = 0
    turn: int = 0
    asked: dict[str, Item] = field(default_factory=dict)  # the user's later messages
    rules: dict[str, Item] = field(default_factory=dict)  # those of them that forbid or demand
    said: deque[Item] = field(default_factory=lambda: deque(maxlen=KEPT))
    plan: Item | None = None
    changes: deque[FileChange] = field(default_factory=lambda: deque(maxlen=KEPT))
    changed: dict[str, int] = field(default_factory=dict)  # path: the number of its last change
    made: int = 0
    outcomes: dict[str, CommandResult] = field(default_factory=dict)
    latest_failure: CommandResult | None = None
    cues: deque[Item] = field(default_factory=lambda: deque(maxlen=30))  # hints at what comes next
    sources: set[int] = field(default_factory=set)  # results that hold a file's text
    listings: set[int] = field(default_factory=set)  # results of file tools, which may number lines unasked
    files: KnownFiles = field(default_factory=KnownFiles)
    details: Details = field(default_factory=Details)
    _waiting: dict[str, tuple[int, Call]] = field(default_factory=dict)

    def update(self, history: Sequence[Message]) -> "Record":
        task = opening_length(history) if self.read < len(history) else 0
        for at in range(self.read, len(history)):
            message = history[at]
            if message.role == "assistant":
                self._reply(at, message)
            elif message.role == "tool":
                self._result(at, message.call_id or "", message)
            elif "fence" in self._waiting and _OBSERVATION.match(message.content):
                self._result(at, "fence", message)
            elif message.origin == "undo":
                self._undone(at, message.paths)
            elif message.role == "user" and not message.synthetic:
                self._user(Item(at, self.turn, message.content), later=at >= task)
        self.read = len(history)
        return self

    def _user(self, item: Item, *, later: bool) -> None:
        self.cues.append(item)
        self.details.add(item.text, self.turn, written=len(item.text) < 2000)
        if later and item.text.strip():
            _newest(self.asked, item.text, item)
            if _RULE.search(item.text):
                _newest(self.rules, item.text, item)

    def _undone(self, at: int, paths: Sequence[str]) -> None:
        """The files are no longer as the history left them."""
        for path in paths:
            self._change(at, Touch(path, "the user took back the last changes"), "")

    def _reply(self, at: int, message: Message) -> None:
        self.turn += 1
        self._waiting = {call.id: (at, call) for call in message.calls}
        if not message.calls and (fence := _FENCE.search(message.content[-shell.LONGEST :])):
            # Some agents write their command in the text and get its output as a user message.
            self._waiting["fence"] = (at, Call(id="fence", name="", arguments=fence[1]))
        for text in filter(None, [message.reasoning[-2000:], message.content]):
            self.said.append(Item(at, self.turn, text))
            self.cues.append(self.said[-1])
        self.details.add(as_text(message), self.turn, written=True)

    def _result(self, at: int, call_id: str, message: Message) -> None:
        result = message.content
        interrupted = message.result is not None and message.result.status == "interrupted"
        called, call = self._waiting.pop(call_id, (at, Call(id="", name="a call", arguments="{}")))
        arguments = arguments_of(call)
        command = command_of(arguments) if call.name else call.arguments
        actions = of_tool(call.name, arguments) if command is None else shell.of_command(command)
        text, code = results.unwrapped(result), results.exit_code(result)
        self.details.add(text, self.turn, written=False)
        ran = [action for action in actions if isinstance(action, Run)]
        failed = results.refused(text) if command is None else bool(code or results.refused(text)) and not ran
        for action in actions:
            if isinstance(action, Edit | Write | Touch) and interrupted:
                self._change(called, Touch(action.path, "interrupted, so its outcome is unknown"), "")
            elif isinstance(action, Edit | Write | Touch):
                self._change(called, action, (text.strip() or "failed") if failed else "")
            elif isinstance(action, Plan):
                self.plan = Item(called, self.turn, action.text)
                self.cues.append(self.plan)
            elif isinstance(action, Search):
                self.cues.append(Item(called, self.turn, action.pattern))
            elif isinstance(action, Run) and not _TEST.search(action.command):
                self._script(called, action.command)
        if command is None and actions:
            self.listings.add(at)
        looks = [action for action in actions if isinstance(action, Read | Search)]
        if looks and not (failed and len(text) < 300):
            self._look(at, looks, text, alone=len(actions) == 1)
            if not ran:
                self.sources.add(at)
        if command is not None or not actions or (looks and failed):
            shown = command if command is not None else f"{call.name} {call.arguments}"
            self._outcome(at, shown, ran, code if command is not None or not failed else 1, text)

    def _change(self, at: int, action: Edit | Write | Touch, error: str) -> None:
        if not action.path:
            if not error:
                self.made += 1
                for other in self.files.recent.values():
                    if other.edited:
                        other.forget()
            return
        file = self.files.get(action.path)
        file.used = self.turn
        self.changes.append(FileChange(at, file.path, action, shorten(error.split("\n")[0], 160)))
        stamp = Line("", at, self.turn)
        if isinstance(action, Edit):
            self.cues.append(Item(at, self.turn, f"{action.old[:1000]}\n{action.new[:1000]}"))
        if error:
            return
        self.made += 1
        file.edited, file.edits = True, file.edits + isinstance(action, Edit)
        for mixed in (other for other in self.files.recent.values() if file.path in other.mixes):
            if isinstance(action, Edit):
                mixed.edit(action.old, action.new, stamp, everywhere=action.everywhere)
            else:
                mixed.forget()
        self.changed.pop(file.path, None)
        self.changed[file.path] = self.made
        if isinstance(action, Edit):
            file.edit(action.old, action.new, stamp, everywhere=action.everywhere)
        elif isinstance(action, Write):
            file.see(
                1, self._lines(at, action.text.replace("\r\n", "\n").rstrip("\n").split("\n")), whole=True
            )
        else:
            file.forget()

    def _script(self, at: int, command: str) -> None:
        """A script that the agent wrote may itself rewrite files."""
        for word in command.split()[:2]:
            if (file := self.files.find(word)) and file.edited and file.whole:
                for path in shell.written_by("\n".join(line.text for line in file.regions[0].lines)):
                    if self.files.find(path):
                        self._change(at, Touch(path, command), "")

    def _lines(self, at: int, texts: Sequence[str]) -> list[Line]:
        return [Line(text, at, self.turn) for text in texts]

    def _look(self, at: int, looks: Sequence[Action], text: str, *, alone: bool) -> None:
        lines, paged = results.file_lines(text)
        reads = [look for look in looks if isinstance(look, Read)]
        paths = list(dict.fromkeys(look.path for look in looks if isinstance(look, Read | Search)))
        found: list[tuple[str, int, str]] = []
        if len(paths) == 1 and reads:
            file = self.files.get(paths[0])
            file.used, file.opened = self.turn, True
            cut = paged or not alone or "lines cut]" in text or "truncated" in text
            listing = results.numbered(lines)
            if reads[0].whole and not cut and (not listing or listing[0][0] == 1):
                return file.see(1, self._lines(at, [line for _, line in listing] or lines), whole=True)
            if not listing:
                placed = alone and (paged or not cut)
                return file.see(reads[0].start if placed else None, self._lines(at, lines))
            found = [(paths[0], number, line) for number, line in listing]
        elif reads:  # where one file ends and the next begins is not known, so they stay together
            mixes = tuple(dict.fromkeys(self.files.get(read.path).path for read in reads))
            file = self.files.get(f"output of reading {', '.join(map(posixpath.basename, mixes[:4]))}")
            file.used, file.opened, file.mixes = self.turn, True, mixes
            return file.see(None, self._lines(at, [line for _, line in results.numbered(lines)] or lines))
        else:
            hits = [(line, hit) for line in lines[:400] if (hit := _HIT.match(line))]
            only = paths[0] if len(paths) == 1 else ""
            found = [(hit[1] or only, int(hit[2]), line[hit.end() :]) for line, hit in hits if hit[1] or only]
        stretches = groupby(enumerate(found), lambda pair: (pair[1][0], pair[1][1] - pair[0]))
        for (path, _), stretch in stretches:
            rows = [row for _, row in stretch]
            self.files.get(path).see(max(1, rows[0][1]), self._lines(at, [row[2] for row in rows]))

    def _outcome(self, at: int, command: str, ran: Sequence[Run], code: int | None, text: str) -> None:
        lines = text.split("\n")
        failures, others = ([], []) if at in self.sources else failure_lines(lines)
        order = [*failures[:12], *others[:12], *failures[12:40]] if failures or code else []
        last = next((line.strip() for line in reversed(lines) if line.strip()), "")
        key = "; ".join(run.command for run in ran) or command
        outcome = CommandResult(
            at=at,
            turn=self.turn,
            command=shorten(" ".join((key if "<<" in command else command)[:400].split()), 100),
            code=code,
            failures=[shorten(lines[position].rstrip()) for position in order],
            order=order,
            last_line=shorten(last, 100),
            is_test=any(_TEST.search(run.command[:200]) for run in ran),
            changes=self.made,
        )
        _newest(self.outcomes, key, outcome)
        if outcome.failures:
            self.latest_failure = outcome
            self.cues.append(Item(at, self.turn, "\n".join(outcome.failures)))


def _newest(items: dict[str, T], key: str, item: T) -> None:
    items.pop(key, None)
    items[key] = item
    if len(items) > KEPT:
        del items[next(iter(items))]
