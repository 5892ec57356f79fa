"""The last result of each command, and when a later run makes an earlier one out of date."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

KEPT = 40  # results
MOST_WORDS = 100  # of a command
JOB_CHECK = "the job's check"

_LAUNCHER = re.compile(
    r"\w+=.*|uvx?|poetry|pipenv|pdm|hatch|npx|bunx|bundle|exec|run|env|time|timeout|nice|sudo|[0-9]+[sm]?"
    r"|python[0-9.]*|node|ruby|perl|(?:ba|z)?sh|-.*"
)
_WITH_VERBS = {"cargo", "go", "npm", "pnpm", "yarn", "bun", "mix", "make", "just", "gradle", "gradlew", "mvn"}
_WITH_VERBS |= {"dotnet", "swift", "dbt", "git", "pip", "ruff", "deno", "rake", "docker"}
_CHECKER = re.compile(
    r"test|spec\b|check(?!out)|lint|build|compile|repro|verify|clippy|credo"
    r"|^(?:make|tox|nox|tsc|mypy|pyright|jest|mocha|prove|flake8|gcc|g\+\+|cc|clang|javac|go vet)$"
)
_ANY_TESTS = re.compile(r"(?:make|just|npm|pnpm|yarn|rake) test|tox|nox|(?:run_?)?tests?\.(?:sh|py)")
_EVERYTHING = {"", "tests", "test", "spec", "discover", "run", "all"}  # targets that narrow nothing
_TAKES_A_VALUE = {"--tb", "-n", "-p", "-j", "-W", "--maxfail", "--color", "--reporter", "--timeout"}
_NAMES_A_TEST = re.compile(r"\s*(?:--- )?(?:FAIL(?:ED)?|ERROR)\b:? \S")


class Invocation(NamedTuple):
    """A command less its launchers and options: `uv run pytest -q tests/a.py` is pytest on tests/a."""

    runner: str
    targets: tuple[str, ...] = ()
    folder: str = ""  # empty when the command does not say

    @property
    def is_check(self) -> bool:
        return self.runner != "test" and _CHECKER.search(self.runner) is not None  # not the shell's `test`


def invocation(command: Sequence[str]) -> Invocation:
    words = list(command[:MOST_WORDS])
    while (
        len(words) > 1 and _LAUNCHER.fullmatch(posixpath.basename(words[0])) and words[0] not in ("-c", "-e")
    ):
        words.pop(0)
    if not words or words[0].startswith("-"):  # a script in the command itself
        return Invocation("an inline script", (" ".join(command),))
    runner = posixpath.basename(words[0])
    plain = [
        word
        for before, word in pairwise(words)
        if not word.startswith("-") and before not in _TAKES_A_VALUE and word != "run"
    ]
    if runner in _WITH_VERBS and plain:
        runner = f"{runner} {plain.pop(0)}"
    if runner in ("unittest", "py.test"):
        runner = "pytest"
    targets = [_dotted(word) for word in plain]
    targets += [word for word in words if word.startswith(("--ignore", "--deselect", "--co", "--help"))]
    return Invocation(runner, tuple(target for target in targets if target not in _EVERYTHING))


def _dotted(text: str) -> str:
    """One spelling for tests/a.py::b and tests.a.b."""
    return re.sub(r"(?:\.py\b|::|/|\.)+", ".", text).strip(".")


@dataclass(eq=False)
class CommandResult:
    at: int  # the index in the history of the message that holds it
    step: int
    command: str  # on one line
    status: str  # such as "exit 1", or empty when the history does not say
    failed: bool
    invocations: Sequence[Invocation]
    output: str
    failures: Sequence[str] = ()  # the lines that say what failed, the best first
    outdated_by: "CommandResult | None" = None

    @property
    def is_check(self) -> bool:
        """A checker that was not found has checked nothing."""
        is_missing = any("command not found" in line for line in self.failures)
        return any(ran.is_check for ran in self.invocations) and not is_missing

    @property
    def latest(self) -> "CommandResult":
        """The run that stands in its place, or itself."""
        result = self
        while result.outdated_by:
            result = result.outdated_by
        return result

    def rerun(self) -> str:
        """Words for a result that is out of date."""
        latest = self.latest
        status = "it printed failures" if latest.failures and latest.status == "exit 0" else latest.status
        return f"covered by the run of step {latest.step}" + (f": {status}" if status else "")

    def covers(self, earlier: "CommandResult") -> bool:
        """Whether this run tried again all that the earlier one tried, or all that failed in it."""
        wanted = [ran for ran in earlier.invocations if ran.is_check] or earlier.invocations
        failed_tests = [_dotted(line) for line in earlier.failures if _NAMES_A_TEST.match(line)]
        return bool(wanted) and all(
            any(_repeats(new, old, failed_tests) for new in self.invocations) for old in wanted
        )


def _repeats(new: Invocation, old: Invocation, failed_tests: Sequence[str]) -> bool:
    if len({posixpath.basename(posixpath.normpath(one.folder)) for one in (new, old)} - {"."}) > 1:
        return False
    if (new.runner, new.targets) == (old.runner, old.targets):
        return True
    runners = (new.runner, old.runner)
    wrapped = all("test" in runner for runner in runners) and any(map(_ANY_TESTS.fullmatch, runners))
    if not new.is_check or not (new.runner == old.runner or wrapped):
        return False
    if not new.targets:
        return True

    def tried(name: str) -> bool:
        return any(re.search(rf"(?<!\w){re.escape(target)}(?!\w)", name) for target in new.targets)

    return any(names and all(map(tried, names)) for names in (old.targets, failed_tests))


class Results:
    """The results that no later run has made out of date, oldest first."""

    def __init__(self) -> None:
        self.standing: list[CommandResult] = []
        self.latest_failure: CommandResult | None = None

    def add(self, result: CommandResult) -> None:
        for earlier in self.standing:
            if result.covers(earlier):
                earlier.outdated_by = result
        self.standing = [earlier for earlier in self.standing if not earlier.outdated_by]
        if result.is_check or result.failed:
            self.standing.append(result)
        if len(self.standing) > KEPT:
            self.standing.remove(min(self.standing, key=lambda old: (old.is_check, old.at)))
        if any("command not found" not in line for line in result.failures):
            self.latest_failure = result
