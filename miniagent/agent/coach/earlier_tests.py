"""The tests as they were before the job, which must pass unless the user lets the model change them."""

import os
import re
from collections.abc import Iterator, Sequence

from miniagent.agent.coach.plain import Job
from miniagent.structure.code import Definition, definitions
from miniagent.structure.commands import commands_in
from miniagent.structure.file_kinds import chooses_tests, is_test_file
from miniagent.structure.runs import Run
from miniagent.workspace.snapshots.entries import ABSENT, FileKind, TreeEntry
from miniagent.workspace.undo.jobs import Change

Versions = dict[str, tuple[bytes, int] | None]
"""The bytes and mode that each path had, or None when there was no such file."""

_CHECKING_SCRIPT = re.compile(r"(?:^|[_.-])(?:check|verify|validate|audit|ci)s?(?:$|[_.-])", re.IGNORECASE)

# The user's wish is English, so only plain wishes are recognised. Any other needs --allow-test-changes.
_CLAUSE_END = re.compile(r"[.;!?](?:\s|$)|\n|\bbut\b")
_DENIAL = re.compile(r"\b(?:not|never|without|no|avoid|instead of|rather than)\b|n['’]?t\b", re.IGNORECASE)
_CHANGE = (
    r"(?:update|change|edit|modify|adjust|adapt|correct|rewrite|remove|delete|drop|rename|migrate|port|skip)"
)
_WHICH = (
    r"(?:(?:the|its|their|all|any|this|that|these|those|my|our|existing|failing|old|outdated|wrong|unit) )*"
)
_TESTS = r"(?:tests?|assertions?|expected values?|expectations?|snapshots?|specs?|test_\w+)(?![\w/-]|\.\w)"


def earlier_tests(job: Job, command: str) -> Versions:
    """Empty when the model has only added files of tests, or changed what it was allowed to."""
    changed = {path: change for path, change in (job.work.files() or {}).items() if not is_allowed(job, path)}
    scripts = _checking_scripts(command)
    versions: Versions = {}
    for path, change in changed.items():
        if is_test_file(path) or path in scripts:
            versions |= _as_it_was(job, path, change)
        elif source := _with_earlier_inline_tests(job, path, change):
            versions[path] = (source, change.before.mode)
    # New tests are left out beside the others, since they may need what was added to those.
    return versions if any(versions[path] or chooses_tests(path) for path in versions) else {}


def runner_settings(job: Job) -> Versions:
    versions: Versions = {}
    for path, change in (job.work.files() or {}).items():
        if chooses_tests(path) and not is_allowed(job, path):
            versions |= _as_it_was(job, path, change)
    return versions


def changed_where_they_failed(job: Job, versions: Versions, earlier: Run) -> bool:
    """Whether a line at which one of the earlier tests fails is no longer in its file."""
    files = job.work.files() or {}
    for place in (case.place for case in earlier.failures):
        version = versions.get(place.path) if place else None
        if place and version:
            line = version[0].decode(errors="surrogateescape").split("\n")[place.line - 1 : place.line]
            if "".join(line).strip() not in _text(job, files[place.path].after):
                return True
    return False


def may_change_some_tests(job: Job) -> bool:
    return any(is_test_file(path) and is_allowed(job, path) for path in job.work.files() or ())


def touches_tests(job: Job, changed: dict[str, Change]) -> bool:
    for path, change in changed.items():
        if is_test_file(path):
            return True
        before, after = (_tests_in(path, _text(job, entry)) for entry in (change.before, change.after))
        if before != after:
            return True
    return False


def is_allowed(job: Job, path: str) -> bool:
    """Whether the user approved an edit of this file on seeing it, or asked for the change."""
    access = job.toolbox.access
    return access.sandbox.root / path in access.approved or asks_to_change(job.work.request, path)


def asks_to_change(request: Sequence[str], path: str) -> bool:
    file = rf"[`'\"@]?(?:\S*/)?{re.escape(os.path.basename(path))}\b"
    wishes = [
        rf"\b{_CHANGE} {_WHICH}(?:{_TESTS}|{file})",
        rf"\bfix {file}(?!\W*(?:so|by)\b)",
        rf"\b{_CHANGE}\b.* (?:including|and)(?: in)? {_WHICH}(?:{_TESTS}|{file})(?: too| as well)?\W*$",
        rf"(?:\b{_TESTS}|{file})\W? (?:itself )?(?:is|are) (?:wrong|incorrect|outdated|out of date)\b",
    ]
    clauses = [clause for text in request for clause in _CLAUSE_END.split(text) if len(clause) < 1000]
    found = [(clause, re.search("|".join(wishes), clause, re.IGNORECASE)) for clause in clauses]
    return any(wish and not _DENIAL.search(clause[: wish.start()]) for clause, wish in found)


def _checking_scripts(command: str) -> set[str]:
    """A check may also name the very file that is to be fixed, so the name must say what it is."""
    words = [os.path.normpath(word) for part in commands_in(command) or () for word in part.words if word]
    return {word for word in words if _CHECKING_SCRIPT.search(os.path.basename(word))}


def _as_it_was(job: Job, path: str, change: Change) -> Versions:
    if change.before == ABSENT:
        return {path: None}
    if change.before.kind != FileKind.FILE:
        return {}
    return {path: (job.work.changes.snapshots.store.read(change.before.id), change.before.mode)}


def _with_earlier_inline_tests(job: Job, path: str, change: Change) -> bytes | None:
    """Rust keeps its tests beside the code. This is the present code with the earlier tests."""
    old_tests = _tests_in(path, _text(job, change.before))
    text = _text(job, change.after)
    if not (old_tests and text) or _tests_in(path, text) == old_tests:
        return None
    lines = text.split("\n")
    for definition in reversed(list(_outermost_tests(path, text))):
        lines[definition.first - 1 : definition.last] = old_tests.pop(definition.qualified, [])
    removed = [line for test in old_tests.values() for line in test]
    return "\n".join([*lines, *removed]).encode(errors="surrogateescape")


def _tests_in(path: str, text: str) -> dict[str, list[str]]:
    lines = text.split("\n")
    return {test.qualified: lines[test.first - 1 : test.last] for test in _outermost_tests(path, text)}


def _outermost_tests(path: str, text: str) -> Iterator[Definition]:
    covered = 0
    for definition in definitions(path, text):
        if definition.is_test and definition.first > covered:
            covered = definition.last
            yield definition


def _text(job: Job, entry: TreeEntry) -> str:
    if entry.kind != FileKind.FILE:
        return ""
    return job.work.changes.snapshots.store.read(entry.id).decode(errors="surrogateescape")
