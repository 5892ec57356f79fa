"""The sections that say where the work stands: the last results, and the files that have changed."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate, islice

from miniagent.compaction.note.disk import ChangedFile
from miniagent.compaction.note.facts import Facts
from miniagent.compaction.note.rows import Row, fitting, rough_tokens
from miniagent.compaction.note.steps_log import FRESH_STEPS
from miniagent.compaction.note.working_set import same_file
from miniagent.compaction.record.checks import CommandResult
from miniagent.text.shorten import shorten
from miniagent.text.words import plural

HEADING = -1  # the place of a result's own row, before its lines
MOST_CHECKS = 4
FIRST_FAILURE_LINES, MORE_FAILURE_LINES, MOST_FAILURE_LINES = 2, 4, 12
MOST_FILES = 300
MOST_NAMED_SINCE = 4
WORTH_NAMING = 60  # characters that naming a common folder once must save


def last_results(facts: Facts) -> list[CommandResult]:
    """The latest failure while it is fresh, then each check that no later run has made out of date."""
    record = facts.record
    chosen = [result for result in reversed(record.results.standing) if result.is_check][:MOST_CHECKS]
    latest = record.results.latest_failure
    if latest and (latest in chosen or record.step - latest.step <= FRESH_STEPS):
        chosen = [latest, *(result for result in chosen if result is not latest)]
    return [result for result in chosen if not _follows_the_note(result, facts)]


def _follows_the_note(result: CommandResult, facts: Facts) -> bool:
    """Whole, or condensed with all its failure lines."""
    if result.at in facts.kept_whole:
        return True
    lines = islice(result.failures.values(), MOST_FAILURE_LINES)
    return result.at in facts.kept and all(line in facts.kept_text for line in lines)


def result_rows(facts: Facts) -> Iterator[Row]:
    """Every result's best lines come before any result's further lines."""
    results = last_results(facts)
    for result in results:
        yield Row((result.at, HEADING), _heading(result, facts))
        for position, line in islice(result.failures.items(), FIRST_FAILURE_LINES):
            yield Row((result.at, position), f"> {line}")
    for result in results:
        failures = [line.strip() for line in result.failures.values()]
        after_failures = max(result.failures, default=0) + 1
        yield from (
            Row((result.at, after_failures), f"> {line}") for line in result.ending if line not in failures
        )
    for result in results:
        most = MOST_FAILURE_LINES if result is results[0] and not result.outdated_by else MORE_FAILURE_LINES
        for position, line in islice(result.failures.items(), FIRST_FAILURE_LINES, most):
            yield Row((result.at, position), f"> {line}")


def _heading(result: CommandResult, facts: Facts) -> str:
    notes = [f"step {result.step}", f"history line {facts.line_of[result.at]}"]
    if result.status:
        notes.insert(0, result.status)
    heading = f"{result.command} [{', '.join(notes)}]"
    if result.outdated_by:
        return f"{heading} OUT OF DATE: {result.rerun()}"
    names = [posixpath.basename(path) for path in _written_since(result, facts)]
    if len(names) > MOST_NAMED_SINCE:
        names[MOST_NAMED_SINCE:] = [f"{len(names) - MOST_NAMED_SINCE} others"]
    return f"{heading} Edited since: {', '.join(names)}" if names else heading


def _written_since(result: CommandResult, facts: Facts) -> list[str]:
    """A file that is new since the run, such as a scratch file, played no part in it."""
    paths = [
        path
        for path, written in facts.record.tracker.written.items()
        if written.certain and written.last > result.at and (written.was_known or written.first < result.at)
    ]
    for file in facts.changes.files if facts.changes else ():
        later = file.written_after is not None and file.written_after >= result.at
        if later and file.kind == "changed" and not any(same_file(path, file.path) for path in paths):
            paths.append(file.path)
    return paths


def net_change_rows(facts: Facts, tokens: float) -> list[Row]:
    if facts.changes is None or not (facts.changes.files or facts.record.tracker.written):
        return []
    files = facts.changes.files
    rows = fitting((Row((rank,), _described(file)) for rank, file in enumerate(files)), tokens)
    unlisted = len(files) - len(rows) + facts.changes.more
    if unlisted:
        rows.append(Row((len(files),), f"({plural(unlisted, 'other file')})"))
    return rows or [Row((0,), "None.")]


def _described(file: ChangedFile) -> str:
    notes = {"added": ["new"], "changed": [], "removed": ["deleted"]}[file.kind]
    if file.kind == "changed" and file.lines:
        notes.append(f"+{file.lines[0]} -{file.lines[1]}")
    if not file.by_agent:
        notes.append("by someone else")
    return f"{file.path} ({', '.join(notes)})" if notes else file.path


def written_rows(facts: Facts, tokens: float) -> list[Row]:
    """Without a workspace, the calls are all that there is to go by."""
    if facts.changes is not None:
        return []
    groups: dict[str, list[str]] = {"": []}
    for path, written in islice(reversed(facts.record.tracker.written.items()), MOST_FILES):
        if written.put_back_by:
            label = f"Since put back, or perhaps so, by {shorten(written.put_back_by, 40)}: "
        elif written.removed:
            label = "Deleted or moved: "
        else:
            label = "" if written.certain else "Perhaps, by a script or formatter: "
        groups.setdefault(label, []).append(path)
    rows = []
    for rank, (label, paths) in enumerate(groups.items()):
        listed = _listed(paths, tokens - rough_tokens(label))
        if listed:
            rows.append(Row((rank,), label + listed))
            tokens -= rough_tokens(label + listed)
    return rows


def _listed(paths: Sequence[str], tokens: float) -> str:
    """As many as fit, with their common folder named once."""
    folders = Counter(folder for path in paths for folder in accumulate(re.findall("[^/]*/", path)))
    savings = {folder: (count - 1) * len(folder) for folder, count in folders.items()}
    common = max(savings, key=lambda folder: savings[folder], default="")
    if savings.get(common, 0) <= WORTH_NAMING:
        common = ""
    named = (Row((path.startswith(common),), path.removeprefix(common)) for path in paths)
    rows = fitting(named, tokens - rough_tokens(common))
    outside = [row.text for row in rows if not row.place[0]]
    inside = [row.text for row in rows if row.place[0]]
    if common and inside:
        inside[0] = f"in {common}: {inside[0]}"
    if rows and len(rows) < len(paths):
        inside.append(f"({plural(len(paths) - len(rows), 'other file')})")
    return ", ".join([*outside, *inside])
