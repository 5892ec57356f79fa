"""What a note asks of the workspace, where there is one. agent/observer.py answers."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Literal

from miniagent.compaction.engine import Resources
from miniagent.compaction.record.file_text import KnownFile, Line, Region
from miniagent.history.messages import Frozen, Text
from miniagent.structure.code import Definition

CHANGES, TEXT = "changes", "text"  # the kinds of question
NOT_IN_HISTORY = -1  # stands for a message's index, in a line that only the disk has shown
NEVER = 0  # and for its step
TELLING = 10  # characters, from which a line is likely to be the only one of its kind


class ChangedFile(Frozen):
    path: Text
    kind: Literal["added", "changed", "removed"]
    by_agent: bool = True
    lines: tuple[int, int] | None = None  # added and removed
    written_after: int | None = None  # the index of the message that was the newest when it was last written


class NetChanges(Frozen):
    """How the workspace differs from what it was when the conversation began."""

    files: tuple[ChangedFile, ...] = ()
    more: int = 0  # that are not listed


class Span(Frozen):
    """Lines that a note would like to show. They may have moved, so one of them is quoted."""

    start: int | None
    length: int
    anchor: Text = ""
    anchor_offset: int = 0


class TextQuestion(Frozen):
    files: dict[Text, tuple[Span, ...]]


class FileText(Frozen):
    line_count: int
    stretches: dict[int, tuple[Text, ...]]  # by the number of the first line
    definitions: tuple[Definition, ...] = ()  # those that the stretches touch


class TextAnswer(Frozen):
    files: dict[Text, FileText] = {}  # one that is gone, or is no text, is left out


def net_changes(resources: Resources) -> NetChanges | None:
    answer = resources.observe(CHANGES, {}) if resources.observe else None
    return None if answer is None else NetChanges.model_validate(answer)


def files_on_disk(
    resources: Resources, wanted: Sequence[tuple[KnownFile, list[Span]]]
) -> list[KnownFile] | None:
    """The files with their text as it is now, or None when there is no workspace."""
    question = TextQuestion(files={file.path: tuple(spans) for file, spans in wanted})
    answer = resources.observe(TEXT, question.model_dump(mode="json")) if resources.observe else None
    if answer is None:
        return None
    texts = TextAnswer.model_validate(answer).files
    return [_refreshed(file, texts[file.path]) for file, _ in wanted if file.path in texts]


def _refreshed(file: KnownFile, text: FileText) -> KnownFile:
    """Each line keeps its date if the history showed it. One that is not telling takes that of the last."""
    seen = (line for region in (*file.outdated, *file.regions) for line in region.lines)
    known = {line.text: line for line in sorted(seen, key=lambda line: line.at)}
    copies = Counter(chain(*text.stretches.values()))
    regions = []
    for start, texts in text.stretches.items():
        lines: list[Line] = []
        last = Line("", NOT_IN_HISTORY, NEVER)
        for line_text in texts:
            is_telling = len(line_text.strip()) >= TELLING and copies[line_text] == 1
            if is_telling or not lines or line_text not in known:
                last = known.get(line_text) or Line("", NOT_IN_HISTORY, NEVER)
            lines.append(last._replace(text=line_text))
        regions.append(Region(start, lines))
    whole = len(regions) == 1 and len(regions[0].lines) == text.line_count
    return replace(file, regions=regions, outdated=[], whole=whole, definitions=text.definitions)
