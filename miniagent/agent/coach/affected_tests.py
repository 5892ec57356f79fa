"""After an edit, running the part of a slow check that the edit is likely to affect."""

from collections.abc import Sequence
from pathlib import PurePosixPath

from miniagent.agent.check import command_check
from miniagent.agent.coach.job import Job
from miniagent.agent.coach.runner import Runner
from miniagent.finder.terms import whole_term
from miniagent.structure.file_kinds import has_a_tests_name
from miniagent.structure.runs import Run
from miniagent.structure.runs.narrowing import narrowed
from miniagent.text.words import listed
from miniagent.workspace.checking import Patience

MOST_FILES = 4
MOST_SECONDS = 20


class AffectedTests:
    def __init__(self, job: Job, command: str) -> None:
        self.job, self.command = job, command
        self._is_too_slow = False

    def after_edits(self, edited: Sequence[str], last_run: Run) -> str:
        """What to tell the model, if anything. It is never a verdict: only the whole check gives one."""
        files = self._files(edited, last_run)
        command = None if self._is_too_slow else narrowed(self.command, last_run.runner, files)
        if command is None:
            return ""
        part = command_check(command, self.job.toolbox.access, retries=1)
        reading = Runner(part, self.job).read_within(Patience(total=MOST_SECONDS))
        self._is_too_slow = bool(reading.hangs)
        if reading.hangs or not reading.run:
            return ""
        subject = f"The check was run with only {listed(files)}"
        if reading.run.failures:
            return f"{subject}, and fails:\n{reading.shown}"
        if reading.passed and reading.run.ran:
            return f"{subject}, and passes. The whole check runs when you have finished."
        return ""

    def _files(self, edited: Sequence[str], last_run: Run) -> list[str]:
        """Those that failed or were edited, then those that are named after an edited module or use it."""
        failing = [case.place.path for case in last_run.failures if case.place]
        self.job.index.refresh()
        namesakes, users = [], []
        for module in map(_module_name, edited):
            namesakes += [path for path in self.job.index.paths if module in PurePosixPath(path).stem]
            mentions = self.job.index.holding(whole_term(module))
            users += sorted(mentions, key=mentions.__getitem__, reverse=True)
        candidates = dict.fromkeys([*failing, *edited, *sorted(namesakes, key=len), *users])
        return list(filter(has_a_tests_name, candidates))[:MOST_FILES]


def _module_name(path: str) -> str:
    file = PurePosixPath(path)
    return file.parent.name if file.stem in ("__init__", "index") and file.parent.name else file.stem
