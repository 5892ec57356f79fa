"""A job's check: running it, and what the model may be told of it."""

import filecmp
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from miniagent.agent.check_trend import Failing, Trend, read_failure, trend_of
from miniagent.agent.fault import how_to_call, how_to_edit
from miniagent.compaction.boundaries import own_words
from miniagent.errors import MiniagentError
from miniagent.session.session import Session
from miniagent.task.check import accept
from miniagent.task.spec import Task
from miniagent.text.failures import is_failure
from miniagent.text.shorten import clip, condense
from miniagent.text.words import for_shell
from miniagent.toolbox.toolbox import Toolbox

QUICK_SECONDS = 10  # a check that takes no longer also runs after each reply that edits
SHOWN_CHARACTERS = 1200
REPEATED_CHARACTERS = 600  # a request up to this long is said again when the check gives no hint
LAST_LOGGED = 2  # lines
# Told only that it passes, a small model goes on with the last failure that it saw, and undoes its fix.
FINISH = "If nothing else was asked for, make no more calls, and say what you changed."
NOW_PASSES = f"now passes, so every failure shown earlier is fixed. {FINISH}"
CURE = "Find the cause, and make the smallest change that removes it."
GO_ON = "So some part of the request is not yet done, or is done wrongly."

_HOW_IT_FAILS: dict[Trend, str] = {
    "unknown": "fails",
    "same": "still fails in the same way",
    "same_place": "still fails at the same place, in another way",
    "changed": "now fails in another way",
    "moved_on": "no longer fails as it did. This is what fails now",
    "cured_before": "fails again in a way that an earlier edit had cured",
    "worse": "fails worse than it did before these last changes",
}
_RULE = re.compile(r"-{20,}|={20,}")
_LIBRARY_FRAME = re.compile(r'^  File "(?:/|<frozen ).*\n(?:    .*\n)*', re.MULTILINE)
_ROUTINE_LOG = re.compile(r"\b(?:DEBUG|INFO|TRACE)\b")


@dataclass(frozen=True)
class Check:
    run: Callable[[], tuple[bool, str]]  # whether it passed, and its output
    retries: int  # how often a failure goes back to the model. With 0 the model never hears of the check
    hidden: bool = False  # the model may learn that it fails, but not what it printed
    put_back: Callable[[], Sequence[str]] = list  # files that the model has changed, and the check restores
    command: str = ""  # named to the model only when it is the user's own


class Checked(NamedTuple):
    passed: bool
    output: str
    words: str  # for the model
    trend: Trend = "unknown"
    shown: str = ""  # the output as the model may have it
    subject: str = ""  # how `words` begins


class Checker:
    """One job's use of its check."""

    def __init__(self, check: Check, toolbox: Toolbox) -> None:
        self.check, self.retries_left = check, check.retries
        self.name = f"The check (`{check.command}`)" if check.command else "The check"
        self.edited: set[str] = set()  # in this job
        self.last: Checked | None = None
        self._toolbox = toolbox
        self._seconds = 0.0
        self._failures: list[Failing] = []

    @property
    def guides_the_work(self) -> bool:
        """Whether it is worth running before the model says that it has finished."""
        return self.check.retries > 0 and not self.check.hidden and self._seconds <= QUICK_SECONDS

    def run(self, number: int) -> Checked:
        """`number`, the place in the history, names the archive file of a long output."""
        start = time.monotonic()
        passed, output = self.check.run()
        self._seconds = time.monotonic() - start
        output = self._toolbox.masked(output)
        if passed:
            words = NOW_PASSES if self.last and not self.last.passed else "passes."
            self.last = Checked(passed, output, f"{self.name} {words}")
        else:
            self.last = self._failed(output, number)
        return self.last

    @property
    def is_telling(self) -> bool:
        """Whether the last failure means anything to a model that has not yet begun.

        Output that reports no error, from a command that it is not told, only draws it away from the task.
        """
        shown = self.last.shown if self.last else ""
        return _reports_error(shown) or bool(shown and self.check.command)

    def standing(self, session: Session) -> str:
        """The last failure, for a model that has no earlier one before it. What it reads last, it does."""
        assert self.last
        shown = self.last.shown
        failure = f"{self.last.subject} must pass, and now it fails:\n{shown}" if shown else self.last.words
        if not session.setup.profile.fresh_attempts:  # a larger model may have more to do than one fix
            return f"{failure}{how_to_call(session.setup)}"
        if _reports_error(shown):
            return f"{failure}\n\n{CURE}{how_to_edit(session.setup)}"
        request = next(filter(None, map(own_words, reversed(session.context.history))), "")
        again = f" It was:\n{request}" if 0 < len(request) <= REPEATED_CHARACTERS else ""
        return f"{failure}\n\n{GO_ON}{again}{how_to_call(session.setup)}"

    def _failed(self, output: str, number: int) -> Checked:
        name = self.name
        if put_back := self.check.put_back():
            name = f"Your changes to {', '.join(put_back)} do not count: the check uses the original. It"
        if self.check.hidden or not self.check.retries or not output.strip():
            return Checked(False, output, f"{name} fails.")
        local = _with_relative_places(output.strip(), self._toolbox.access.sandbox.root)
        failing = read_failure(local, self.edited)
        trend = trend_of(failing, self._failures)
        self._failures.append(failing)
        how = _HOW_IT_FAILS[trend]
        if self.last and self.last.passed:
            trend, how = "unknown", "passed before these last changes, and now fails"
        shown = self._shortened(local, output, number)
        return Checked(False, output, f"{name} {how}:\n{shown}", trend, shown, name)

    def _shortened(self, text: str, whole: str, number: int) -> str:
        lines = [line for line in text.split("\n") if not _RULE.fullmatch(line)]
        if len(text) <= SHOWN_CHARACTERS:
            return "\n".join(lines) or text
        where = self._toolbox.keep(f"check-{number}.txt", whole)
        kept = _LIBRARY_FRAME.sub("", "\n".join(_without_chatter(lines)))
        return clip(condense(kept), SHOWN_CHARACTERS, for_shell(where))


def _with_relative_places(output: str, root: Path) -> str:
    """Places are given as the model should write them. Any other path may be a value under test."""
    prefix = re.escape(f"{root}/")
    return re.sub(rf'(?<=File "){prefix}|{prefix}(?=[^\s:]{{1,300}}:\d)', "", output)


def _reports_error(output: str) -> bool:
    return any(map(is_failure, output.split("\n")))


def _without_chatter(lines: list[str]) -> list[str]:
    """Of routine log lines only the last before the first failure stay, since they hold its real values."""
    first = next((at for at, line in enumerate(lines) if is_failure(line)), None)
    if first is None:
        return lines
    logged = [at for at, line in enumerate(lines) if _ROUTINE_LOG.search(line[:200]) and not is_failure(line)]
    dropped = set(logged) - set([at for at in logged if at < first][-LAST_LOGGED:])
    # A log line may have taken a test's name with it, and left its verdict alone on the next line.
    return [
        line for at, line in enumerate(lines) if at not in dropped and line not in ("ok", "FAIL", "ERROR")
    ]


def task_check(task: Task, workspace: Path, retries: int, hidden: Sequence[Path] = ()) -> Check:
    """A task's check is never named to the model, since the command itself may hold the answer."""

    def put_back() -> list[str]:
        originals = {name: task.folder / "workspace" / name for name in task.protect}
        return [
            name
            for name, original in originals.items()
            if original.is_file() and not _same(original, workspace / name)
        ]

    has_hidden_tests = (task.folder / "hidden").is_dir()
    return Check(lambda: accept(task, workspace, hidden), retries, has_hidden_tests, put_back)


def _same(original: Path, now: Path) -> bool:
    return now.is_file() and filecmp.cmp(original, now, shallow=False)


def command_check(command: str, toolbox: Toolbox, retries: int) -> Check:
    if not command.strip():
        raise MiniagentError("--check needs a command")
    return Check(lambda: toolbox.run_check(command), retries, command=toolbox.masked(command))
