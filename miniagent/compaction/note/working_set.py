"""The working set: which parts of which files go in a note, and how they are shown."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain, groupby, pairwise
from math import inf, log

from miniagent.compaction.record.file_text import KnownFile, Line, Region
from miniagent.compaction.record.record import Record
from miniagent.text.shorten import shorten

BLOCK = 10  # lines, typically
OUTLINE = 0.04  # of the allowance, for the definitions in the parts that are left out
LIKELY = -4.7  # a block worth this much repays the prefill of a longer note
MOST_LINES = 6000  # weighed in one compaction, the newest files first

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{3,60}")
_DEFINITION = re.compile(
    r"\s{0,8}(?:(?:export|pub(?:\(\w+\))?|async|default|public|private|protected|static) )*"
    r"(?:(?:defp?|defmodule|class|fn|func|function|impl|struct|enum|trait|interface) \S"
    r"|(?<=\w )\w+\(.*\{$)"
)


@dataclass(eq=False)
class Block:
    file: KnownFile
    region: Region
    offset: int
    lines: list[Line]
    worth: float = 0

    @cached_property
    def text(self) -> str:
        return "\n".join([shorten(line.text, 1000) for line in self.lines])


def weight(text: str) -> int:
    """Roughly proportional to tokens, and cheap: indents cost little, and Chinese much."""
    return len(" ".join(text.split()).encode()) + 4 * text.count("\n") + 4


@lru_cache(maxsize=4096)
def _names(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(_NAME.findall(text)))


def _blocks(file: KnownFile) -> Iterator[Block]:
    """Stretches of a few lines, parted at blank lines where there are any."""
    for region in sorted(file.regions, key=lambda region: region.start or inf):
        start = 0
        for stop, line in enumerate(region.lines, 1):
            size = stop - start
            if (
                stop == len(region.lines)
                or size >= 2 * BLOCK
                or (size >= BLOCK / 2 and not line.text.strip())
            ):
                yield Block(file, region, start, region.lines[start:stop])
                start = stop


class WorkingSet:
    def __init__(self, record: Record, visible: Callable[[int], bool]) -> None:
        """`visible` tells whether a message stays in the request, so that its text need not be repeated."""
        blocks: list[Block] = []
        room = MOST_LINES
        for file in sorted(record.files.recent.values(), key=lambda file: -file.used):
            if room > 0:
                blocks += _blocks(file)
                room -= sum(len(region.lines) for region in file.regions)
        _weigh(blocks, record)
        self.blocks = [block for block in blocks if not all(visible(line.at) for line in block.lines)]
        self._partly_shown = {block.file.path for block in set(blocks) - set(self.blocks)}
        self._ranked = sorted(self.blocks, key=lambda block: -block.worth)

    def render(self, allowance: int, extra: int) -> str:
        """Fills `allowance`, and up to `extra` more with blocks that are likely to be edited."""
        chosen: dict[Block, list[int]] = {}  # and which of its lines
        opened: dict[str, None] = {}

        def take(block: Block, offsets: list[int], text: str) -> bool:
            nonlocal allowance
            cost = weight(text) + 8 + (0 if block.file.path in opened else len(block.file.path) + 30)
            if cost <= allowance:
                allowance -= cost
                chosen[block], opened[block.file.path] = offsets, None
            return block in chosen

        outline = int(allowance * OUTLINE)
        allowance += extra - outline
        for block in self._ranked:
            if extra and block.worth < LIKELY:
                allowance, extra = max(0, allowance - extra), 0
            if allowance < 40:
                break
            take(block, list(range(len(block.lines))), block.text)
        allowance = outline + max(0, allowance - extra)
        for block in self._ranked:
            if allowance < 40:
                break
            if block not in chosen and block.file.path in opened:
                heads = [n for n, line in enumerate(block.lines) if _DEFINITION.match(line.text[:200])]
                if heads:
                    take(block, heads, "\n".join(block.lines[n].text[:200] + " " * 9 for n in heads))
        return "\n".join(text for path in opened for text in self._shown(path, chosen))

    def _shown(self, path: str, chosen: dict[Block, list[int]]) -> Iterator[str]:
        blocks = [block for block in self.blocks if block.file.path == path]
        whole = blocks[0].file.whole and path not in self._partly_shown
        whole = whole and all(len(chosen.get(block, ())) == len(block.lines) for block in blocks)
        yield f"--- {path} ({'whole' if whole else 'parts'})"
        region, following = blocks[0].region if whole else None, 0
        for block in blocks:
            for offset in chosen.get(block, ()):
                place = block.offset + offset
                if block.region is not region or place != following:
                    yield f"@@ {block.region.start + place}" if block.region.start else "@@"
                region, following = block.region, place + 1
                yield shorten(block.lines[offset].text, 1000)


def _weigh(blocks: list[Block], record: Record) -> None:
    """Set each block's worth: the log-odds, for its size, that an edit will soon quote it.

    The weights are rounded from a logistic fit to real histories (docs/evidence.md).
    """
    now = record.turn
    spoken: dict[str, float] = {}
    for cue in record.cues:
        names = _names(cue.text[:3000])
        strength = min(1, (20 / (len(names) + 1)) ** 0.5) / (now - cue.turn + 1)
        spoken.update({name: strength for name in names if strength > spoken.get(name, 0)})
    for _, group in groupby(blocks, lambda block: block.file.path):
        own = list(group)
        file = own[0].file
        interest = (
            0.6 * file.edited
            + 0.4 * log(1 + file.edits)
            - 0.3 * log(now - file.used + 1)
            - 0.3 * log(len(own))
            - 0.9 * (not file.opened)
            - 1.0 * ("test" in posixpath.basename(file.path).lower())
        )
        used = [list(filter(spoken.__contains__, _names(block.text))) for block in own]
        spread = Counter(chain.from_iterable(used))
        for block, found in zip(own, used, strict=True):
            age = now - max(line.turn for line in block.lines)
            meant = 0.03 + sum(spoken[name] / spread[name] for name in found)
            block.worth = interest + 0.33 * log(meant) - 0.45 * log(age + 1) - 0.37 * log(weight(block.text))
    # An edit seldom stops at a block's edge.
    for before, block in chain(pairwise(blocks), pairwise(reversed(blocks))):
        if before.region is block.region:
            block.worth = max(block.worth, before.worth - 0.3)
