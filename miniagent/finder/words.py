"""From the words of a request to the code that it is about."""

import heapq

from miniagent.finder.choosing import MAX_TRIED
from miniagent.finder.clues import read_clues
from miniagent.finder.evidence import is_evident, relative_rarities
from miniagent.finder.excerpts import excerpts
from miniagent.finder.file_ranks import (
    declaring_the_title,
    mentioned,
    named_outright,
    rank_files,
    rarity,
    standing,
)
from miniagent.finder.index import PATIENCE, Index
from miniagent.finder.unit_ranks import Match, match_units
from miniagent.finder.units import Found

FILES_READ, BYTES_READ = 15, 1_500_000  # of the best files, to rank their units
FILES_SHOWN, FILES_NAMED = 5, 8
BEST_TEXT, BEST_WORDING, BEST_NAME = 0.5, 0.4, 0.3  # what a file gains by its best units
FILE_MATTERS = 2  # the power of a file's score in its units' scores
FAR_BEHIND = 0.15  # of the best score. What has less would only distract
UNITS_WEIGHED = 5  # for evidence


def from_words(index: Index, text: str) -> Found:
    """Empty when the words point to no code clearly."""
    if not read_clues(text).has_a_subject:
        return Found()  # without waiting for the index
    found, is_sure = search(index, text)
    return found if is_sure else Found()


def search(index: Index, text: str, patience: float | None = PATIENCE) -> tuple[Found, bool]:
    """The best matches, and whether they are more than chance."""
    index.refresh(patience)
    if not index.files:
        return Found(), False
    clues = read_clues(text)
    holders = {term: index.holding(term) for term in clues.terms}
    rarities = {term: rarity(len(holders[term]), len(index.files)) for term in holders}
    mentions = mentioned(index, clues)
    named = named_outright(mentions) | declaring_the_title(index, clues)

    def standing_of(path: str) -> float:
        return 1 if path in named else standing(path)

    scores = rank_files(index, clues, holders, mentions)
    read = _worth_reading(index, {path: scores[path] * standing_of(path) for path in scores})
    matches = match_units(index, read, clues, rarities, mentions)
    files = {path: (scores[path] + _gain(path, matches)) * standing_of(path) for path in read}
    paths = sorted(files, key=files.__getitem__, reverse=True)
    paths = [path for path in paths if files[path] >= FAR_BEHIND * files[paths[0]]][:FILES_NAMED]
    shown = [path for path in paths[:FILES_SHOWN] if path == paths[0] or standing_of(path) == 1]
    best = _best_units(matches, {path: files[path] for path in shown})

    units = []
    for match in best:
        pointed_at = [mention.line for mention in mentions.get(match.unit.path, ())]
        units += excerpts(match.unit, index.lines(match.unit.path), rarities, pointed_at)
    relative = relative_rarities(holders, len(index.files))
    return Found(units, paths), any(is_evident(match, clues, relative) for match in best[:UNITS_WEIGHED])


def _worth_reading(index: Index, scores: dict[str, float]) -> list[str]:
    paths: list[str] = []
    size = 0
    for path in heapq.nlargest(FILES_READ, scores, key=scores.__getitem__):
        if size < BYTES_READ or len(paths) < FILES_SHOWN:
            paths.append(path)
            size += index.files[path].stamp.size
    return paths


def _gain(path: str, matches: list[Match]) -> float:
    """Words that stand together say more than the same words all over a file."""
    own = [match for match in matches if match.unit.path == path]
    text = max((match.text for match in own), default=0)
    wording = max((match.wording for match in own), default=0)
    name = max((match.name for match in own), default=0) + max((match.name_words for match in own), default=0)
    return BEST_TEXT * text + BEST_WORDING * wording + BEST_NAME * name


def _best_units(matches: list[Match], files: dict[str, float]) -> list[Match]:
    def score(match: Match) -> float:
        return match.score * files.get(match.unit.path, 0) ** FILE_MATTERS

    best = heapq.nlargest(MAX_TRIED, matches, key=score)
    return [match for match in best if score(match) > FAR_BEHIND * score(best[0])]
