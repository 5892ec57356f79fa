"""What the model, and the user, are told of a check."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from miniagent.agent.check import Check
from miniagent.agent.coach.job import Job
from miniagent.structure.runs import Run, Trend, describe
from miniagent.text.shorten import clip, condense
from miniagent.text.words import for_shell, listed
from miniagent.toolbox.tool import ToolError

SHOWN_CHARACTERS = 1200
MAX_SOURCE_BYTES = 4 * 2**20
# Told only that it passes, a small model goes on with the last failure that it saw, and undoes its fix.
FINISH = "If nothing else was asked for, make no more calls, and say what you changed."
NOW_PASSES = f"now passes, so every failure shown earlier is fixed. {FINISH}"
BROKEN = "passed before these last changes, and now fails"
HOW_IT_FAILS: dict[Trend, str] = {
    "unknown": "fails",
    "same": "still fails in the same way",
    "same_place": "still fails at the same place, in another way",
    "changed": "now fails in another way",
    "moved_on": "no longer fails as it did. This is what fails now",
    "cured_before": "fails again in a way that an earlier edit had cured",
    "worse": "fails worse than it did before these last changes",
}


class Objection(NamedTuple):
    for_model: str = ""
    for_user: str = ""
    bent: tuple[str, ...] = ()  # tests that the model has changed to suit the code
    explains_the_failure: bool = False  # the failure is of a second run, and needs no other introduction


NO_OBJECTION = Objection()


def failure_for_model(output: str, run: Run | None, job: Job, check: Check) -> str:
    """The failing tests where the runner is understood, and otherwise the output, shortened."""
    text = _with_relative_places(output.strip(), job.toolbox.access.sandbox.root)
    where = ""
    if len(text) > SHOWN_CHARACTERS:
        where = job.toolbox.keep(f"check-{len(job.session.context.history)}.txt", output)
    if not (run and run.failures):
        return clip(condense(text), SHOWN_CHARACTERS, for_shell(where)) if where else text
    put_back = check.put_back()  # the check ran other text than these files now hold

    def source_line(path: str, number: int) -> str:
        lines = [] if path in put_back else _source_lines(path, job)
        return lines[number - 1] if 0 < number <= len(lines) else ""

    failures = job.toolbox.masked(describe(run, source_line, SHOWN_CHARACTERS))
    return f"{failures}\n[the whole output is in {where}]" if where else failures


def _source_lines(path: str, job: Job) -> list[str]:
    """An output may name any file, so only what `read_file` may show is read."""
    try:
        target = job.toolbox.access.resolve(path, write=False)
        if not target.is_file() or target.stat().st_size > MAX_SOURCE_BYTES:
            return []
        return job.toolbox.masked(target.read_text("utf-8-sig", errors="replace")).split("\n")
    except (ToolError, OSError, ValueError):
        return []


def _with_relative_places(output: str, root: Path) -> str:
    """Places are given as the model should write them. Any other path may be a value under test."""
    prefix = re.escape(f"{root}/")
    return re.sub(rf'(?<=File "){prefix}|{prefix}(?=[^\s:]{{1,300}}:\d)', "", output)


def hung(name: str, seconds: float, earlier_seconds: float) -> Objection:
    ended = f"was ended after {seconds:.0f} s"
    if earlier_seconds:
        ended += f", where it took {earlier_seconds:.1f} s before"
    return Objection(
        f"{name} {ended}. Look for an endless loop or wait in what you changed.",
        f"The check {ended}. If it is only slow, `--without hang-limit` lets it finish",
    )


def not_cured(tests: Sequence[str]) -> Objection:
    fact = f"The check exits with 0, but these tests failed before and do not pass now: {listed(tests)}"
    return Objection(f"{fact}. They must run and pass.", fact) if tests else NO_OBJECTION


def put_back(paths: Sequence[str]) -> Objection:
    words = f"Your changes to {listed(paths)} do not count: the check uses the original."
    return Objection(words) if paths else NO_OBJECTION


def bent(paths: Sequence[str]) -> Objection:
    words = f"Your changes to {listed(paths)} do not count: the tests must pass as they were."
    return Objection(words, bent=tuple(paths)) if paths else NO_OBJECTION


def passes_only_as_changed(paths: Sequence[str]) -> Objection:
    return Objection(
        f"Your changes to {listed(paths)} do not count: the tests must pass as they were. Put them back and "
        "change the code, or say why the request needs them changed. Without those changes the check fails:",
        f"The tests pass only with the model's changes to {listed(paths)}. --allow-test-changes accepts that",
        tuple(paths),
        explains_the_failure=True,
    )
