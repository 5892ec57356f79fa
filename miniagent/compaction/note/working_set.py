"""The working set: which units of which files deserve room in a note, and how they are shown."""

import posixpath
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from itertools import chain, pairwise
from math import inf

from miniagent.compaction.note.rows import rough_tokens
from miniagent.compaction.note.units import LINE_WIDTH, Unit, is_unit, units_of
from miniagent.compaction.record.file_text import KnownFile
from miniagent.compaction.record.record import Record
from miniagent.text.shorten import shorten

MOST_LINES = 6000  # ranked in one compaction, the newest files first
HEADING_TOKENS = 25  # for a file's heading, and the names of what is left out
NAMED = 4  # definitions that are left out

# A unit's worth is about the chance that the next steps need it, for each token that it takes.
READ_FOR = 2  # times its share of the read that showed it, so a narrow read says more of each unit
UNASKED = 0.15  # miniagent showed it, and the model never read it
FAILING = 0.2  # the latest failure names one of its lines
EDITED = 1.0  # the unit was edited
FINISHED = 0.3  # it was read, and since then only its class has been edited
NAMED_ITSELF = 3.0  # the last steps used its name
MENTIONED = 1.0  # for each other name that they used, which no other unit of the file has
NEIGHBOUR = 0.5  # of the worth of the part beside it, in the same definition or between definitions
IN_ITS_PLACE = 0.3  # of the worth of a unit that does not fit, for a smaller one to have its room
TEST = 0.5  # it is a test, which is read more often than it is changed
SCRATCH = 0.1  # its file was written whole, and never read or edited
FADING = 0.5  # the power of its age, in steps, by which worth falls
FILE_FADING = 0.8  # and that of the steps since its file was used
CLUTTER_TOKENS = 150  # what one more piece costs its reader, so that scraps do not come first
LEAST_WORTH = 1e-5  # below it a unit is not shown, whatever the room
IN_USE = 2e-4  # from here it gets room before most of the log does

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{3,60}")
# A plain word counts only where it is written as code.
_CODE_NAME = re.compile(
    r"\b(?=[a-zA-Z]*[_0-9]|.[A-Z]*[a-z]+[A-Z]|(?<=[`.])|\w+[(`])[A-Za-z_]\w{3,60}", re.ASCII
)
_PLACE = re.compile(r'([\w./-]{1,300}\.\w{1,9})(?:", line |:|\()([0-9]{1,7})')


class WorkingSet:
    """Units, of which a note takes the best in one or more goes."""

    def __init__(self, units: Sequence[Unit], kept_whole: Collection[int] = (), kept_text: str = "") -> None:
        """What stays in the request is not shown again: these messages, and this text."""
        self.units = [unit for unit in units if any(line.at not in kept_whole for line in unit.lines)]
        self.ranked = sorted(self.units, key=lambda unit: -unit.worth)
        self.kept_text = kept_text
        self.chosen: set[Unit] = set()

    def take(self, tokens: float, least_worth: float = LEAST_WORTH, *, since: int = 0) -> float:
        """Returns the tokens that it took, for units that were read or edited in step `since` or later."""
        spent = 0.0
        for unit in self.ranked:
            if tokens - spent < HEADING_TOKENS:
                break
            if unit in self.chosen or unit.worth < least_worth or unit.step < since:
                continue
            beside = [other for other in self.chosen if other.file is unit.file]
            cost = unit.tokens if beside else unit.tokens + HEADING_TOKENS + rough_tokens(unit.file.path)
            if spent + cost > tokens:
                least_worth = max(least_worth, unit.worth * IN_ITS_PLACE)
            elif not self._adds_nothing(unit, beside):
                spent += cost
                self.chosen.add(unit)
        return spent

    def _adds_nothing(self, unit: Unit, beside: Sequence[Unit]) -> bool:
        if not unit.text.strip() or (len(unit.lines) > 2 and unit.text.strip() in self.kept_text):
            return True
        if unit.is_docstring:
            return not any(other.owners == unit.owners and other.region is unit.region for other in beside)
        if unit.region.start:
            return False
        # Text that was read twice, once with no line numbers, is known twice.
        known = {line.text for other in (self.chosen if unit.file.mixes else beside) for line in other.lines}
        return all(line.text in known for line in unit.lines)

    def texts(self, *, dated: bool) -> list[str]:
        """One for each file, the longest unused first."""
        files = {unit.file.path: unit.file for unit in self.units if unit in self.chosen}
        return [self._shown(file, dated) for file in sorted(files.values(), key=lambda file: file.used)]

    def _shown(self, file: KnownFile, dated: bool) -> str:
        chosen = [unit for unit in self.units if unit.file is file and unit in self.chosen]
        lines = [line for unit in chosen for line in unit.lines]
        whole = bool(file.whole or file.mixes) and len(lines) == sum(len(one.lines) for one in file.regions)
        extent = "whole" if whole else "parts"
        if dated and not file.mixes:
            first, last = min(line.step for line in lines), max(line.step for line in lines)
            extent += f", step {last}" if first == last else f", steps {first}-{last}"
        rows = [f"--- {file.path} ({extent})"]
        for region in {id(unit.region): unit.region for unit in chosen}.values():
            by_offset = {offset: unit for unit in chosen if unit.region is region for offset in unit.offsets}
            for offset in sorted(by_offset):
                if offset - 1 not in by_offset and not whole:
                    rows = ["\n".join(rows).rstrip(), _mark(by_offset[offset], offset)]
                rows.append(shorten(region.lines[offset].text, LINE_WIDTH))
        named = {owner.qualified for unit in chosen for owner in unit.owners}
        others = [unit.owners[-1].qualified for unit in self.ranked if unit.file is file and unit.owners]
        others = [name for name in dict.fromkeys(others) if name not in named and not file.mixes]
        text = "\n".join(rows).rstrip("\n")
        if others:  # with no count, since the file may hold more than was ever read
            return f"{text}\n[left out: {', '.join(others[:NAMED])} and other lines]"
        ends_the_file = file.whole and chosen[-1].offsets[-1] == len(file.regions[0].lines) - 1
        return text if whole or ends_the_file else f"{text}\n[other lines left out]"


def _mark(unit: Unit, offset: int) -> str:
    """Where a stretch begins."""
    place = f"from line {unit.region.start + offset}" if unit.region.start else "a part"
    around = [owner for owner in unit.owners if owner.first <= offset and not unit.file.mixes]
    return f"[{place}, in {around[-1].qualified}]" if around else f"[{place}]"


def failure_places(record: Record) -> list[tuple[str, int]]:
    """The files and lines that the latest failure names, while it stands."""
    failure = record.results.latest_failure
    if failure is None or failure.outdated_by:
        return []
    places = _PLACE.findall("\n".join(failure.failures))
    return list(dict.fromkeys((posixpath.normpath(path), int(line)) for path, line in places))[:4]


def ranked_units(files: Iterable[KnownFile], record: Record) -> list[Unit]:
    """The files' units, each with its worth."""
    said, written = _mentions(record, edits=False), _mentions(record, edits=True)
    units: list[Unit] = []
    lines_left = MOST_LINES
    for file in sorted(files, key=lambda file: -file.used):
        if lines_left > 0:
            own = units_of(file)
            lines_left -= sum(len(unit.offsets) for unit in own)
            _weigh(own, record, said, written)
            units += own
    return units


def _weigh(units: Sequence[Unit], record: Record, said: dict[str, float], written: dict[str, float]) -> None:
    """Of one file. An edit's own words say nothing of the unit that it changed."""
    units_with = Counter(chain.from_iterable(_names(unit.text) for unit in units))
    length, places = sum(len(unit.lines) for unit in units), failure_places(record)
    edited = [unit for unit in units if any(line.at in unit.file.edits_at for line in unit.lines)]
    finished = {(id(unit.region), unit.owners[0]) for unit in edited if unit.owners}
    for unit in units:
        file, newest = unit.file, max(unit.lines, key=lambda line: line.at)
        chance = min(1, READ_FOR * len(unit.lines) / file.read_sizes.get(newest.at, length))
        if unit in edited:
            chance = EDITED
        elif unit.owners and (id(unit.region), unit.owners[0]) in finished:
            chance *= FINISHED
        mentions = said if unit in edited else written
        chance += MENTIONED * min(
            1, sum(mentions.get(name, 0) / units_with[name] for name in _names(unit.text))
        )
        if unit.owners and (is_unit(owner := unit.owners[-1]) or owner.kind != "class"):
            chance += NAMED_ITSELF * said.get(owner.name, 0)
        chance *= TEST if unit.owners and unit.owners[-1].is_test else 1
        chance *= UNASKED if newest.at in file.unasked_at else 1
        chance *= 1 if file.opened or file.edits_at else SCRATCH
        chance /= (record.step - newest.step + 1) ** FADING * (record.step - file.used + 1) ** FILE_FADING
        if any(unit.holds(line) and same_file(file.path, path) for path, line in places):
            chance += FAILING
        unit.worth = min(chance / (unit.tokens + CLUTTER_TOKENS), LEAST_WORTH if unit.is_docstring else inf)
    code = [unit for unit in units if not unit.is_docstring]
    for before, unit in chain(pairwise(code), pairwise(reversed(code))):
        if before.region is unit.region and before.owners == unit.owners:
            unit.worth = max(unit.worth, before.worth * NEIGHBOUR * min(1, before.tokens / unit.tokens))


def same_file(one: str, other: str) -> bool:
    return one == other or one.endswith(f"/{other}") or other.endswith(f"/{one}")


def _mentions(record: Record, *, edits: bool) -> dict[str, float]:
    """How strongly the last steps used each name. One among few counts for more, and so does a recent one."""
    mentions: dict[str, float] = {}
    for cue in record.cues:
        names = _CODE_NAME.findall(cue.text[:3000]) if edits or not cue.is_edit else []
        names = list(dict.fromkeys(names))
        strength = min(1, (20 / (len(names) + 1)) ** 0.5) / (record.step - cue.step + 1)
        for name in names:
            mentions[name] = max(strength, mentions.get(name, 0))
    return mentions


@lru_cache(maxsize=4096)
def _names(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(_NAME.findall(text)))
