"""The tests as they were before the job, which must pass unless the user lets the model change them."""

import os
import re
from collections.abc import Iterator, Sequence

from miniagent.agent.coach import wishes
from miniagent.agent.coach.job import Job
from miniagent.history.events import Baseline
from miniagent.structure.code import Definition, definitions, language_of
from miniagent.structure.commands import commands_in
from miniagent.structure.file_kinds import chooses_tests, has_a_tests_name, is_test_file
from miniagent.structure.runs import Run
from miniagent.workspace.snapshots.entries import ABSENT, FileKind
from miniagent.workspace.undo.jobs import Change
from miniagent.workspace.undo.within_a_job import Versions

_CHECKING_SCRIPT = re.compile(r"(?:^|[_.-])(?:check|verify|validate|audit|ci)s?(?:$|[_.-])", re.IGNORECASE)


class EarlierTests:
    def __init__(self, job: Job, command: str) -> None:
        self.job = job
        words = (word for part in commands_in(command) or () for word in part.words)
        self._named_by_check = {os.path.basename(word) for word in words}

    def versions(self, baseline: Baseline | None, now: Run | None) -> Versions:
        """What must be put back for a check that passes to count. Empty when it counts as it is."""
        settings_matter = bool(baseline and baseline.failed and not _are_seen_to_pass(baseline, now))
        versions: Versions = {}
        needs_a_run = False
        for path, change in self._changed(allowed=False).items():
            if self._is_test(path, change) or (settings_matter and chooses_tests(path)):
                if change.before == ABSENT:  # left out beside the others, since it may need their changes
                    versions[path] = None
                    needs_a_run |= chooses_tests(path)
                elif change.before.kind == FileKind.FILE:
                    versions[path] = (self.job.work.contents(change.before), change.before.mode)
                    needs_a_run = True
            elif source := self._with_earlier_inline_tests(path, change):
                versions[path], needs_a_run = (source, change.before.mode), True
        return versions if needs_a_run else {}

    def bent_where_they_failed(self, first: Run) -> list[str]:
        """Files that have lost a line at which a test failed before the job."""
        changed, work, bent = self._changed(allowed=False), self.job.work, set()
        for place in (case.place for case in first.failures if not case.loading):
            if place and place.path in changed and self._is_test(place.path, changed[place.path]):
                change = changed[place.path]
                line = "".join(work.text(change.before).split("\n")[place.line - 1 : place.line])
                if line.strip() not in work.text(change.after):
                    bent.add(place.path)
        return sorted(bent)

    def not_cured(self, baseline: Baseline, now: Run) -> list[str]:
        """Tests that failed before the job, and that still fail or are skipped though the check passes."""
        verdicts = {case.name: case.verdict for case in now.cases}
        fewer_ran = now.skipped and now.ran is not None and now.ran < (baseline.ran or 0)
        unnamed = "skipped" if fewer_ran and "skipped" not in verdicts.values() else "passed"
        free = [os.path.splitext(os.path.basename(path))[0] for path in self.allowed_changes()]
        names = [name for name in baseline.failed if verdicts.get(name, unnamed) != "passed"]
        return [name for name in names if not any(stem in name for stem in free)]

    def allowed_changes(self) -> list[str]:
        changed = self._changed(allowed=True).items()
        return [path for path, change in changed if change.before != ABSENT and self._is_test(path, change)]

    def _changed(self, *, allowed: bool) -> dict[str, Change]:
        files = self.job.work.files() or {}
        return {path: change for path, change in files.items() if self._is_allowed(path, change) == allowed}

    def _is_allowed(self, path: str, change: Change) -> bool:
        """The user approved an edit on seeing it, asked for the change, or has since changed the file too."""
        work, access = self.job.work, self.job.toolbox.access
        if access.sandbox.root / path in access.approved or work.was_changed_by_others(path, change):
            return True
        if change.before == ABSENT and wishes.names(work.request, path):
            return True
        return wishes.asks_to_change(work.request, path)

    def _is_test(self, path: str, change: Change) -> bool:
        name = os.path.basename(path)
        if name in self._named_by_check:  # it may be a test, or the very file that is to be fixed
            return is_test_file(path) or bool(_CHECKING_SCRIPT.search(name))
        if not is_test_file(path):
            return False
        if has_a_tests_name(path) or not wishes.names(self.job.work.request, path):
            return True
        # Such as django/test/client.py, which is code for others' tests.
        defined = definitions(path, self.job.work.text(change.before))
        return not defined or any(definition.is_test for definition in defined)

    def _with_earlier_inline_tests(self, path: str, change: Change) -> bytes | None:
        """The present code with the earlier tests."""
        old_tests = _inline_tests(path, self.job.work.text(change.before))
        text = self.job.work.text(change.after)
        if not (old_tests and text) or _inline_tests(path, text) == old_tests:
            return None
        lines = text.split("\n")
        for test in reversed(list(_outermost_tests(path, text))):
            lines[test.first - 1 : test.last] = old_tests.pop(test.qualified, [])
        removed = [line for test_lines in old_tests.values() for line in test_lines]
        return "\n".join([*lines, *removed]).encode(errors="surrogateescape")


def touches_tests(job: Job, changed: dict[str, Change]) -> bool:
    for path, change in changed.items():
        before, after = (_inline_tests(path, job.work.text(entry)) for entry in (change.before, change.after))
        if is_test_file(path) or before != after:
            return True
    return False


def _are_seen_to_pass(baseline: Baseline, now: Run | None) -> bool:
    """By name where the runner names the tests that pass, and otherwise by their number."""
    if now is None or now.failures:
        return False
    passed: Sequence[str] = [case.name for case in now.cases if case.verdict == "passed"]
    if passed:
        return set(baseline.failed) <= set(passed)
    return bool(baseline.ran and now.ran and now.ran >= baseline.ran)


def _inline_tests(path: str, text: str) -> dict[str, list[str]]:
    lines = text.split("\n")
    return {test.qualified: lines[test.first - 1 : test.last] for test in _outermost_tests(path, text)}


def _outermost_tests(path: str, text: str) -> Iterator[Definition]:
    """Only Rust keeps tests beside the code, and marks them beyond doubt."""
    covered = 0
    for definition in definitions(path, text) if language_of(path) == "rust" else ():
        if definition.is_test and definition.first > covered:
            covered = definition.last
            yield definition
