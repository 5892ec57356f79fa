"""All that a note is written from: the record, what stays in the request, and what the disk says."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from miniagent.compaction.engine import Resources
from miniagent.compaction.note import disk
from miniagent.compaction.note.disk import NetChanges, Span
from miniagent.compaction.note.units import Unit, units_of
from miniagent.compaction.note.working_set import WorkingSet, failure_places, ranked_units, same_file
from miniagent.compaction.record.file_text import KnownFile
from miniagent.compaction.record.record import Record

AROUND_FAILURE = 5  # lines on each side of one that a failure names


@dataclass
class FileTexts:
    instructions: list[Unit]  # of the documents that the user said to follow, from the top
    source: list[Unit]
    from_disk: bool = False


@dataclass
class Facts:
    record: Record
    kept: Collection[int]  # the history's messages that stay in the request, by index
    kept_whole: Collection[int]  # those of them from which nothing was cut
    kept_text: str
    line_of: Sequence[int]  # where each message begins in the history file
    files: FileTexts
    changes: NetChanges | None = None  # None: there is no workspace, or it cannot say
    wish: str = ""  # what the user asked a compaction to keep
    checkpoint: str = ""  # the model's own account


def file_texts(record: Record, resources: Resources, kept_whole: Collection[int], tokens: int) -> FileTexts:
    """The history says which parts matter, and the disk what they hold."""
    known = list(record.tracker.files.recent.values())
    wanted = _wanted(known, record, kept_whole, tokens) if resources.observe else []
    on_disk = disk.files_on_disk(resources, wanted)
    return _ranked(known, record) if on_disk is None else replace(_ranked(on_disk, record), from_disk=True)


def _ranked(files: Sequence[KnownFile], record: Record) -> FileTexts:
    named = {
        file.path: file
        for name in (*reversed(record.user.instruction_files), "SKILL.md")
        for file in files
        if file.opened and not file.edited and any(same_file(path, name) for path in (file.path, *file.mixes))
    }
    instructions = [unit for file in named.values() for unit in units_of(file)]
    return FileTexts(instructions, ranked_units([file for file in files if file.path not in named], record))


def _wanted(
    known: Sequence[KnownFile], record: Record, kept_whole: Collection[int], tokens: int
) -> list[tuple[KnownFile, list[Span]]]:
    """As much as a note could show. Text that may be out of date still says which parts were of interest."""
    by_path = {file.path: replace(file, regions=[*file.outdated, *file.regions]) for file in known}
    for mixed in [by_path.pop(file.path) for file in known if file.mixes]:
        for path in mixed.mixes:  # the disk will tell which of its lines are whose
            file = by_path.get(path, KnownFile(path))
            by_path[path] = replace(
                file,
                regions=[*file.regions, *mixed.regions],
                read_sizes=file.read_sizes | mixed.read_sizes,
                opened=True,
                used=max(file.used, mixed.used),
            )
    files = list(by_path.values())
    texts = _ranked(files, record)
    wanted: dict[str, tuple[KnownFile, list[Span]]] = {}
    for working_set in (WorkingSet(texts.instructions), WorkingSet(texts.source, kept_whole)):
        working_set.take(tokens)
        for unit in working_set.units:
            if unit in working_set.chosen:
                wanted.setdefault(unit.file.path, (unit.file, []))[1].append(unit.span)
    for path, line in failure_places(record):
        unread = KnownFile(path, opened=True, used=record.step)
        file = next((file for file in files if same_file(file.path, path)), unread)
        span = Span(start=max(1, line - AROUND_FAILURE), length=2 * AROUND_FAILURE + 1)
        wanted.setdefault(file.path, (file, []))[1].append(span)
    return list(wanted.values())
