"""All that a note is written from: the record, what stays in the request, and what the disk says."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from miniagent.compaction.engine import Resources
from miniagent.compaction.note import disk
from miniagent.compaction.note.disk import NetChanges, Span
from miniagent.compaction.note.working_set import (
    AROUND_FAILURE,
    WorkingSet,
    failure_places,
    in_reading_order,
    ranked_blocks,
    same_file,
)
from miniagent.compaction.record.file_text import KnownFile
from miniagent.compaction.record.record import Record


@dataclass
class Facts:
    record: Record
    kept: Collection[int]  # the history's messages that stay in the request, by index
    kept_whole: Collection[int]  # those of them from which nothing was cut
    kept_text: str
    line_of: Sequence[int]  # where each message begins in the history file
    instructions: WorkingSet
    source: WorkingSet
    changes: NetChanges | None = None  # None: there is no workspace, or it cannot say
    wish: str = ""  # what the user asked a compaction to keep
    checkpoint: str = ""  # the model's own account

    @property
    def from_disk(self) -> bool:
        return not self.source.dated


def working_sets(
    record: Record, resources: Resources, kept_whole: Collection[int], note_tokens: int
) -> tuple[WorkingSet, WorkingSet]:
    """The instructions and the source. The history says which parts matter, and the disk what they hold."""
    known = list(record.tracker.files.recent.values())
    on_disk = (
        disk.files_on_disk(resources, _wanted(known, record, note_tokens)) if resources.observe else None
    )
    instructions, source = _parted(known if on_disk is None else on_disk, record)
    dated = on_disk is None
    return (
        WorkingSet(in_reading_order(instructions), kept_whole, dated=dated),
        WorkingSet(ranked_blocks(source, record), kept_whole, dated=dated),
    )


def _parted(files: Sequence[KnownFile], record: Record) -> tuple[list[KnownFile], list[KnownFile]]:
    """The files that the user named as instructions, the newest first, and the others."""
    instructions: list[KnownFile] = []
    for name in reversed(record.user.instruction_files):
        for file in files:
            is_read_only = file.opened and not file.edited
            is_named = any(same_file(path, name) for path in (file.path, *file.mixes))
            if is_read_only and is_named and not any(file is one for one in instructions):
                instructions.append(file)
    return instructions, [file for file in files if not any(file is one for one in instructions)]


def _wanted(known: Sequence[KnownFile], record: Record, tokens: int) -> list[tuple[KnownFile, list[Span]]]:
    """As much as a note could show. Text that may be out of date still says which parts were of interest."""
    by_path = {file.path: replace(file, regions=[*file.outdated, *file.regions]) for file in known}
    for mixed in [by_path.pop(file.path) for file in known if file.mixes]:
        for path in mixed.mixes:  # the disk will tell which of its lines are whose
            file = by_path.get(path, KnownFile(path))
            regions = [*file.regions, *mixed.regions]
            by_path[path] = replace(file, regions=regions, opened=True, used=max(file.used, mixed.used))
    files = list(by_path.values())
    instructions, source = _parted(files, record)
    wanted: dict[str, tuple[KnownFile, list[Span]]] = {}
    for blocks in (in_reading_order(instructions), ranked_blocks(source, record)):
        for block in WorkingSet(blocks, (), dated=False).best(tokens):
            wanted.setdefault(block.file.path, (block.file, []))[1].append(block.span)
    for path, line in failure_places(record):
        unread = KnownFile(path, opened=True, used=record.step)
        file = next((file for file in files if same_file(file.path, path)), unread)
        span = Span(start=max(1, line - AROUND_FAILURE), length=2 * AROUND_FAILURE + 1)
        wanted.setdefault(file.path, (file, []))[1].append(span)
    return list(wanted.values())
