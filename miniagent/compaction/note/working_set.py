"""The working set: which parts of which files go in a note, and how they are shown."""

import posixpath
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain, pairwise
from math import inf

from miniagent.compaction.note.disk import Span
from miniagent.compaction.note.rows import Row, rough_tokens
from miniagent.compaction.record.file_text import KnownFile, Line, Region
from miniagent.compaction.record.record import Record
from miniagent.text.shorten import shorten

SHORTEST_BLOCK, LONGEST_BLOCK = 5, 20  # lines
MOST_LINES = 6000  # ranked in one compaction, the newest files first
SMALL_FILE = 4  # blocks: such a file is worth showing, if there is room, however long ago it was read
LINE_WIDTH = 1000  # characters
OUTLINE = 0.04  # of the room, for the definitions in the parts that are left out
GAP_TOKENS, HEADING_TOKENS = 3, 12
AROUND_FAILURE = 5  # lines on each side of one that a failure names

# What multiplies a block's worth.
EDITED = 4  # its file is being edited
SIDELINE = 0.1  # its file was only met in a search, or is a script that was written whole to try something
NEIGHBOUR = 0.4  # it adjoins a block of higher worth, since an edit seldom stops at a block's edge
UNMENTIONED = 0.03  # stands for the mentions of a block whose names nobody has used

# About the worth of a block that nothing has mentioned, in a file of ten blocks that was read a step ago.
LEAST_WORTH = 1e-5  # below it a block is not shown, whatever the room
IN_USE = 10 * LEAST_WORTH  # from here it gets room before the log does

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{3,60}")
_PLACE = re.compile(r'([\w./-]{1,300}\.\w{1,9})(?:", line |:|\()([0-9]{1,7})')
_DEFINITION = re.compile(
    r"\s{0,8}(?:(?:export|pub(?:\(\w+\))?|async|default|public|private|protected|static) )*"
    r"(?:(?:defp?|defmodule|class|fn|func|function|impl|struct|enum|trait|interface) \S"
    r"|(?<=\w )\w+\(.*\{$)"
)


@dataclass(eq=False)
class Block:
    """A few lines of a file, which a note shows together or not at all."""

    file: KnownFile
    region: Region
    offset: int  # of its first line in the region
    lines: list[Line]
    worth: float = 1

    @cached_property
    def text(self) -> str:
        return "\n".join([shorten(line.text, LINE_WIDTH) for line in self.lines])

    @cached_property
    def tokens(self) -> float:
        return rough_tokens(self.text) + GAP_TOKENS

    @property
    def start(self) -> int | None:
        return self.region.start and self.region.start + self.offset

    @property
    def span(self) -> Span:
        offset = max(range(len(self.lines)), key=lambda offset: len(self.lines[offset].text.strip()))
        anchor = self.lines[offset].text.strip()[:80]
        return Span(start=self.start, length=len(self.lines), anchor=anchor, anchor_offset=offset)


def blocks_of(file: KnownFile) -> Iterator[Block]:
    """Parted at blank lines where there are any."""
    for region in sorted(file.regions, key=lambda region: region.start or inf):
        start = 0
        for stop, line in enumerate(region.lines, 1):
            at_a_break = stop - start >= SHORTEST_BLOCK and not line.text.strip()
            if at_a_break or stop - start >= LONGEST_BLOCK or stop == len(region.lines):
                yield Block(file, region, start, region.lines[start:stop])
                start = stop


def failure_places(record: Record) -> list[tuple[str, int]]:
    """The files and lines that the latest failure names, while it stands."""
    failure = record.results.latest_failure
    if failure is None or failure.outdated_by:
        return []
    places = _PLACE.findall("\n".join(failure.failures.values()))
    return list(dict.fromkeys((posixpath.normpath(path), int(line)) for path, line in places))[:4]


class WorkingSet:
    """Some files' blocks in the order in which they deserve room."""

    def __init__(self, blocks: Sequence[Block], shown_elsewhere: Collection[int], *, dated: bool) -> None:
        """`shown_elsewhere`: the messages that stay whole in the request. `dated`: say when it was seen."""
        self.blocks = [
            block for block in blocks if any(line.at not in shown_elsewhere for line in block.lines)
        ]
        self.ranked = sorted(self.blocks, key=lambda block: -block.worth)
        self.dated = dated

    def best(self, tokens: float, least_worth: float = 0) -> list[Block]:
        chosen: list[Block] = []
        texts: dict[str, str] = {}
        for block in self.ranked:
            if tokens < GAP_TOKENS + HEADING_TOKENS or block.worth < max(least_worth, LEAST_WORTH):
                break
            path = block.file.path
            cost = block.tokens if path in texts else block.tokens + HEADING_TOKENS + rough_tokens(path)
            # Text that was read twice, once with no line numbers, is known twice.
            if cost <= tokens and not (self.dated and block.text.strip() in texts.get(path, "")):
                tokens -= cost
                chosen.append(block)
                texts[path] = f"{texts.get(path, '')}\n{block.text}"
        return chosen

    def rows(self, tokens: float) -> list[Row]:
        """One for each file: its best blocks, and the definitions in the others."""
        chosen = {block: list(range(len(block.lines))) for block in self.best(tokens * (1 - OUTLINE))}
        paths = list(dict.fromkeys(block.file.path for block in chosen))
        tokens *= OUTLINE
        for block in self.ranked:
            if tokens < HEADING_TOKENS:
                break
            if block not in chosen and block.file.path in paths:
                heads = [at for at, line in enumerate(block.lines) if _DEFINITION.match(line.text[:200])]
                cost = sum(rough_tokens(block.lines[at].text) + GAP_TOKENS for at in heads)
                if heads and cost <= tokens:
                    chosen[block] = heads
                    tokens -= cost
        return [Row((rank,), self._shown(path, chosen)) for rank, path in enumerate(paths)]

    def _shown(self, path: str, chosen: dict[Block, list[int]]) -> str:
        blocks = [block for block in self.blocks if block.file.path == path and block in chosen]
        file = blocks[0].file
        lines = [block.lines[offset] for block in blocks for offset in chosen[block]]
        whole = file.whole and len(lines) == len(file.regions[0].lines)
        extent = "whole" if whole else "parts"
        if self.dated:
            first, last = min(line.step for line in lines), max(line.step for line in lines)
            extent += f", step {last}" if first == last else f", steps {first}-{last}"
        shown = [f"--- {path} ({extent})"]
        region, following = blocks[0].region if whole else None, 0
        for block in blocks:
            for offset in chosen[block]:
                place = block.offset + offset
                if block.region is not region or place != following:
                    shown.append(f"@@ {block.region.start + place}" if block.region.start else "@@")
                region, following = block.region, place + 1
                shown.append(shorten(block.lines[offset].text, LINE_WIDTH))
        return "\n".join(shown).rstrip("\n")


def in_reading_order(files: Iterable[KnownFile]) -> list[Block]:
    """For instructions, which are read from the top."""
    return [block for file in files for block in blocks_of(file)]


def ranked_blocks(files: Iterable[KnownFile], record: Record) -> list[Block]:
    """The files' blocks, each with its worth.

    A block that a failure names comes first. Otherwise worth is how much the last steps have mentioned
    the block's names, for each token that it takes, and it fades with the steps since the block was seen
    and since its file was used. A file's worth is shared among its blocks, but an edited block has it all.
    """
    mentions, places = _mentions(record), failure_places(record)
    blocks: list[Block] = []
    lines_left = MOST_LINES
    for file in sorted(files, key=lambda file: -file.used):
        if lines_left <= 0:
            break
        own = list(blocks_of(file))
        lines_left -= sum(len(block.lines) for block in own)
        names = [[name for name in _names(block.text) if name in mentions] for block in own]
        blocks_with = Counter(chain.from_iterable(names))
        interest = _interest(file) / (record.step - file.used + 1)
        for block, found in zip(own, names, strict=True):
            mentioned = UNMENTIONED + sum(mentions[name] / blocks_with[name] for name in found)
            edited_here = any(line.at in file.edits_at for line in block.lines)
            age = record.step - max(line.step for line in block.lines)
            block.worth = interest * mentioned / (age + 1) / block.tokens / (1 if edited_here else len(own))
            if file.opened and (edited_here or len(own) <= SMALL_FILE):
                block.worth = max(block.worth, LEAST_WORTH)
        for before, block in chain(pairwise(own), pairwise(reversed(own))):
            if before.region is block.region:
                block.worth = max(block.worth, before.worth * NEIGHBOUR)
        for block in own:
            if any(_holds(block, path, line) for path, line in places):
                block.worth = inf
        blocks += own
    return blocks


def _interest(file: KnownFile) -> float:
    if file.edits_at or (file.edited and file.opened):
        return EDITED
    return 1 if file.opened else SIDELINE


def _holds(block: Block, path: str, line: int) -> bool:
    in_block = block.start is not None and block.start <= line < block.start + len(block.lines)
    return in_block and same_file(block.file.path, path)


def same_file(one: str, other: str) -> bool:
    return one == other or one.endswith(f"/{other}") or other.endswith(f"/{one}")


def _mentions(record: Record) -> dict[str, float]:
    """How strongly the last steps used each name. One among few counts for more, and so does a recent one."""
    mentions: dict[str, float] = {}
    for cue in record.cues:
        names = _names(cue.text[:3000])
        strength = min(1, (20 / (len(names) + 1)) ** 0.5) / (record.step - cue.step + 1)
        for name in names:
            mentions[name] = max(strength, mentions.get(name, 0))
    return mentions


@lru_cache(maxsize=4096)
def _names(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(_NAME.findall(text)))
