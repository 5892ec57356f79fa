"""A job's check: running it, and what the model may be told of it."""

import filecmp
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from miniagent.agent.repetition import without_noise
from miniagent.errors import MiniagentError
from miniagent.task.check import accept
from miniagent.task.spec import Task
from miniagent.text.failures import is_failure
from miniagent.text.shorten import clip, condense
from miniagent.text.words import for_shell
from miniagent.toolbox.toolbox import Toolbox

QUICK_SECONDS = 10  # a check that takes no longer also runs after each reply that edits
SHOWN_CHARACTERS = 1200
# Told only that it passes, a small model goes on with the last failure that it saw, and undoes its fix.
NOW_PASSES = (
    "now passes, so every failure shown earlier is fixed. "
    "If nothing else was asked for, make no more calls, and say what you changed."
)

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


class Checker:
    """One job's use of its check."""

    def __init__(self, check: Check, toolbox: Toolbox) -> None:
        self.check, self.retries_left = check, check.retries
        self._toolbox = toolbox
        self._seconds = 0.0
        self._failures: list[set[str]] = []  # the failure lines of each earlier run
        self._passed: bool | None = None  # the last time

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
        name = f"The check (`{self.check.command}`)" if self.check.command else "The check"
        passed_before, self._passed = self._passed, passed
        if passed:
            return Checked(passed, output, f"{name} {NOW_PASSES if passed_before is False else 'passes.'}")
        if put_back := self.check.put_back():
            name = f"Your changes to {', '.join(put_back)} do not count: the check uses the original. It"
        if self.check.hidden or not self.check.retries or not output.strip():
            return Checked(passed, output, f"{name} fails.")
        shown = output.strip()
        if len(shown) > SHOWN_CHARACTERS:
            where = self._toolbox.keep(f"check-{number}.txt", output)
            shown = clip(condense(_without_chatter(shown)), SHOWN_CHARACTERS, for_shell(where))
        return Checked(passed, output, f"{name} {self._how_it_fails(output, passed_before)}:\n{shown}")

    def _how_it_fails(self, output: str, passed_before: bool | None) -> str:
        """A small model does not notice by itself that an edit helped, or took back one that had."""
        now = {without_noise(line).strip() for line in output.split("\n") if is_failure(line)}
        earlier, self._failures = self._failures, [*self._failures, now]
        if passed_before:
            return "passed before these last changes, and now fails"
        if not earlier or not now:
            return "fails"
        if now == earlier[-1]:
            return "still fails in the same way"
        if now in earlier:
            return "fails again in a way that an earlier edit had cured"
        if earlier[-1] - now:
            return "no longer fails as it did. This is what fails now"
        return "fails in more ways than before"


def _without_chatter(output: str) -> str:
    """Routine log lines say nothing of why a check failed, unless they are all there is."""
    kept = [line for line in output.split("\n") if is_failure(line) or not _ROUTINE_LOG.search(line[:200])]
    return "\n".join(kept) if any(map(is_failure, kept)) else output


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
