"""The sections that say where the work stands: the last results, and the files that have changed."""

import posixpath
from collections.abc import Sequence
from itertools import islice

from miniagent.compaction.note.disk import ChangedFile
from miniagent.compaction.note.facts import Facts
from miniagent.compaction.note.rows import Row, fitting, rough_tokens
from miniagent.compaction.note.steps_log import quoted
from miniagent.compaction.note.working_set import same_file
from miniagent.compaction.record.checks import CommandResult
from miniagent.text.shorten import shorten
from miniagent.text.words import plural

MOST_CHECKS = 3
FRESH_STEPS = 5  # for which a failure is shown even though it is no check, or a later run has passed
RESULT_CHARS = (1800, 1200, 800, 550, 350, 200, 0)  # the sizes to try for the first result's output
FAILURE_CHARS, OTHER_CHARS = 400, 200
MOST_FILES = 300
MOST_NAMED_SINCE = 4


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
    return result.at in facts.kept and all(line in facts.kept_text for line in result.failures[:12])


def result_rows(facts: Facts, tokens: float) -> list[Row]:
    """The first has what room it needs, unless it passed or is out of date."""
    rows: list[Row] = []
    for result in last_results(facts):
        most = FAILURE_CHARS * (1 + len(result.failures) // 2) if result.failed and not rows else OTHER_CHARS
        for limit in (limit for limit in RESULT_CHARS if limit <= most):
            output = quoted(result.output, limit, facts.line_of[result.at])
            if result.outdated_by and limit:
                named = sorted(
                    (line for line in result.failures[:3] if line[:3] != "___"), key=result.output.find
                )
                output = "> … " + " … ".join(line.strip() for line in named[:: max(1, len(named) - 1)])
            row = Row((result.at,), f"{_heading(result, facts)}\n{output}".strip())
            if rough_tokens(row.text) <= tokens:
                rows.append(row)
                tokens -= rough_tokens(row.text)
                break
    return rows


def _heading(result: CommandResult, facts: Facts) -> str:
    heading = f"{result.command} [{f'{result.status}, ' if result.status else ''}step {result.step}]"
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
            label = f"Since put back by {shorten(written.put_back_by, 40)}: "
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
    for step, restores in facts.record.tracker.unnamed[-1:] if rows else ():
        what = "put some of these back" if restores else "changed other files too"
        rows.append(Row((len(groups),), f"(Step {step} may have {what}.)"))
    return rows


def _listed(paths: Sequence[str], tokens: float) -> str:
    """As many as fit, with their common folder named once."""
    common = posixpath.commonprefix(paths).rpartition("/")[0] if len(paths) > 2 else ""
    names = [path.removeprefix(f"{common}/") if common else path for path in paths]
    if rough_tokens(f"{common} {', '.join(names)}") + len(names) > tokens:
        common, names = "", [f"…/{posixpath.basename(path)}" if "/" in path else path for path in paths]
    rows = fitting((Row((), name) for name in names), tokens - rough_tokens(common))
    text = ", ".join(row.text for row in rows)
    if rows and len(rows) < len(paths):
        text += f" ({plural(len(paths) - len(rows), 'other file')})"
    return f"in {common}/: {text}" if common and rows else text
