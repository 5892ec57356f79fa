"""The units of a file's known text, which a note shows whole or not at all."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import groupby
from math import inf

from miniagent.compaction.note.disk import Span
from miniagent.compaction.note.rows import rough_tokens
from miniagent.compaction.record.file_text import KnownFile, Line, Region
from miniagent.structure.code import Definition, definitions, docstring_lines
from miniagent.text.shorten import shorten

LONGEST_FUNCTION, LONGEST_TYPE = 70, 25  # lines. A longer one is shown in parts
SHORTEST_BLOCK, LONGEST_BLOCK = 5, 20  # lines of such a part, or of what lies between definitions
LINE_WIDTH = 1000  # characters
GAP_TOKENS = 6


@dataclass(eq=False)
class Unit:
    file: KnownFile
    region: Region
    offsets: list[int]  # of its lines in the region
    owners: Sequence[
        Definition
    ]  # those that it is or lies in, outermost first, with the region's line numbers
    is_docstring: bool = False
    worth: float = 1

    @cached_property
    def lines(self) -> list[Line]:
        return [self.region.lines[offset] for offset in self.offsets]

    @cached_property
    def text(self) -> str:
        return "\n".join([shorten(line.text, LINE_WIDTH) for line in self.lines])

    @cached_property
    def tokens(self) -> float:
        return rough_tokens(self.text) + GAP_TOKENS

    @cached_property
    def step(self) -> int:
        """The last in which any of it was read or edited."""
        return max(line.step for line in self.lines)

    def holds(self, number: int) -> bool:
        return self.region.start is not None and number - self.region.start in self.offsets

    @property
    def span(self) -> Span:
        first, last = self.offsets[0], self.offsets[-1]
        longest = max(self.offsets, key=lambda offset: len(self.region.lines[offset].text.strip()))
        return Span(
            start=self.region.start and self.region.start + first,
            length=last - first + 1,
            anchor=self.region.lines[longest].text.strip()[:80],
            anchor_offset=longest - first,
        )


def is_unit(found: Definition) -> bool:
    longest = LONGEST_FUNCTION if found.kind in ("function", "method", "test") else LONGEST_TYPE
    return found.last - found.first < longest


def units_of(file: KnownFile) -> list[Unit]:
    """In the order of the file."""
    regions = sorted(file.regions, key=lambda region: region.start or inf)
    return [unit for region in regions for unit in _units(file, region)]


def _units(file: KnownFile, region: Region) -> Iterator[Unit]:
    texts = [line.text for line in region.lines]
    if file.definitions is None:
        found = _definitions(file.mixes[0] if file.mixes else file.path, "\n".join(texts))
    else:
        shift = (region.start or 1) - 1
        found = [each._replace(first=each.first - shift, last=each.last - shift) for each in file.definitions]
    owners: list[tuple[Definition, ...]] = [()] * len(texts)
    for each in found:
        inside = range(max(0, each.first - 1), min(len(texts), each.last))
        if inside and not any(map(is_unit, outer := owners[inside.start])):
            owners[inside.start : inside.stop] = [(*outer, each)] * len(inside)
    for offset in range(1, len(texts)):  # blank lines go with what they follow
        if not texts[offset].strip():
            owners[offset] = owners[offset - 1]
    documented = docstring_lines(texts)
    for inside_of, run in groupby(range(len(texts)), owners.__getitem__):
        offsets = list(run)
        if docstring := [offset for offset in offsets if offset in documented]:
            yield Unit(file, region, docstring, inside_of, is_docstring=True)
        code = [offset for offset in offsets if offset not in documented]
        blocks = [code] if inside_of and is_unit(inside_of[-1]) else _blocks(code, texts)
        yield from (Unit(file, region, block, inside_of) for block in blocks if block)


@lru_cache(maxsize=256)
def _definitions(path: str, text: str) -> list[Definition]:
    return definitions(path, text)


def _blocks(offsets: Sequence[int], texts: Sequence[str]) -> Iterator[list[int]]:
    """Parted at blank lines where there are any."""
    block: list[int] = []
    for offset in offsets:
        block.append(offset)
        if len(block) >= (LONGEST_BLOCK if texts[offset].strip() else SHORTEST_BLOCK):
            yield block
            block = []
    yield block
