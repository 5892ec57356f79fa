"""Ranking the units of the best files."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from miniagent.finder.clues import Clues, Mention, phrases_of
from miniagent.finder.file_ranks import MOST, rarity, saturated, standing
from miniagent.finder.index import Index
from miniagent.finder.terms import count_terms
from miniagent.finder.units import Unit

# The weights of the signals, which docs/finder.md explains.
TEXT, NAME, NAME_WORDS, WORDING, FRAME, LINE = 1.0, 0.3, 0.4, 0.6, 0.4, 2.0
BETWEEN = 0.6  # what lies between definitions is mostly imports and prose
USUAL_LENGTH = 120  # terms in a unit
UNSEEN_UNITS = 5  # so that a word is not common for being in the only unit of a file
HALF_SURE = 3  # shared phrases


class Match(NamedTuple):
    """How one unit meets a request."""

    unit: Unit
    terms: frozenset[int]  # that both have
    phrases: frozenset[tuple[str, ...]]
    is_between: bool
    text: float = 0  # each signal is from 0 to about 1
    name: float = 0
    name_words: float = 0
    wording: float = 0
    place: float = 0  # FRAME or LINE, if the request points at the unit

    @property
    def score(self) -> float:
        by_name = NAME * self.name + NAME_WORDS * self.name_words
        by_words = TEXT * self.text + by_name + WORDING * self.wording
        return by_words * (BETWEEN if self.is_between else 1) + self.place


def match_units(
    index: Index,
    paths: Sequence[str],
    clues: Clues,
    rarities: Mapping[int, float],
    mentions: Mapping[str, list[Mention]],
) -> list[Match]:
    """`rarities` are those of the request's terms in the project."""
    matches = [
        match for path in paths for match in _match_file(index, path, clues, rarities, mentions.get(path, []))
    ]
    return _among_the_others(matches, clues)


def _match_file(
    index: Index, path: str, clues: Clues, rarities: Mapping[int, float], mentions: Sequence[Mention]
) -> Iterator[Match]:
    lines = index.lines(path)
    texts = {unit: "\n".join(lines[unit.first - 1 : unit.last]) for unit in index.units(path)}
    counts = {unit: count_terms(text) for unit, text in texts.items()}
    shared = {unit: frozenset(clues.terms.keys() & counts[unit]) for unit in texts}
    # A word that is all over a file has led to the file, and cannot tell its units apart.
    holders = Counter(chain.from_iterable(shared.values()))
    weights = {
        term: clues.terms[term] * math.sqrt(rarities[term] * rarity(holders[term], len(texts) + UNSEEN_UNITS))
        for term in holders
    }
    holding_definitions = {unit.name.rpartition(".")[0] for unit in texts if unit.name}
    own_names = {_own_name(unit) for unit in texts}
    pointing = LINE if sum(bool(mention.line) for mention in clues.mentions) == 1 else FRAME
    for unit, text in texts.items():
        length = sum(counts[unit].values()) / USUAL_LENGTH
        in_name = clues.terms.keys() & count_terms(unit.name)
        yield Match(
            unit,
            shared[unit],
            clues.phrases.intersection(phrases_of(text)),
            is_between=unit.name in holding_definitions,
            text=sum(weights[term] * saturated(counts[unit][term], length) for term in shared[unit]),
            name_words=sum(clues.terms[term] * rarities[term] for term in in_name),
            place=pointing if any(_points_at(mention, unit, own_names) for mention in mentions) else 0,
        )


def _among_the_others(matches: list[Match], clues: Clues) -> list[Match]:
    """A name or a phrase that many units have says little of each."""
    namesakes = Counter(_own_name(match.unit) for match in matches)
    phrase_holders = Counter(phrase for match in matches for phrase in match.phrases)
    weighed = []
    for match in matches:
        own, with_class = _own_name(match.unit), ".".join(match.unit.name.split(".")[-2:])
        name = clues.names.get(own, 0) / math.sqrt(namesakes[own])
        name += clues.names.get(with_class, 0) if with_class != own else 0
        phrases = sum(1 / phrase_holders[phrase] for phrase in match.phrases)
        weighed.append(match._replace(name=name, wording=phrases / (phrases + HALF_SURE)))
    product = [match for match in weighed if standing(match.unit.path) == 1]
    text = _best([match.text for match in product], [match.text for match in weighed])
    name = _best([match.name for match in product], [match.name for match in weighed])
    words = _best([match.name_words for match in product], [match.name_words for match in weighed])
    return [
        match._replace(
            text=min(MOST, match.text / text),
            name=min(MOST, match.name / name),
            name_words=min(MOST, match.name_words / words),
        )
        for match in weighed
    ]


def _best(in_product: list[float], anywhere: list[float]) -> float:
    return max(in_product, default=0) or max(anywhere, default=0) or 1


def _own_name(unit: Unit) -> str:
    return unit.name.rpartition(".")[2]


def _points_at(mention: Mention, unit: Unit, own_names: set[str]) -> bool:
    """A frame's function is trusted before its line, which may be another version's."""
    if mention.function and mention.function in own_names:
        return mention.function == _own_name(unit)
    return unit.first <= mention.line <= unit.last
