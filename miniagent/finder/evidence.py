"""Whether a request is about some code at all. Every text has a best match, and most are chance."""

from collections.abc import Mapping

from miniagent.finder.clues import GRAMMAR, THE_JOB, Clues
from miniagent.finder.file_ranks import Holders, module_of, rarity
from miniagent.finder.terms import count_terms, whole_term
from miniagent.finder.unit_ranks import Match

ENOUGH = 1.6  # more than any one plain word has
IN_A_NAME = 1.5  # the weight of a word in a unit's name or its file's, against one in its text
AS_CODE = 3.0  # and of one that the request writes as code
COMMON = 0.45  # the least rarity of a word, since even common ones seldom meet by chance
FEWEST_FILES = 100  # in a smaller project, a word is not common for being in a few files


def relative_rarities(holders: Holders, files: int) -> dict[int, float]:
    """1 for a term that one file has, and near 0 for one that all have."""
    among = max(files, FEWEST_FILES)
    return {term: rarity(max(1, len(holding)), among) / rarity(1, among) for term, holding in holders.items()}


def is_evident(match: Match, clues: Clues, rarities: Mapping[int, float]) -> bool:
    if match.place or any(len(_telling(phrase)) >= 2 for phrase in match.phrases):
        return True
    subject = clues.terms.keys() - THE_JOB
    own_name = match.unit.name.rpartition(".")[2]
    file_name = module_of(match.unit.path).rpartition("/")[2]
    for name in clues.names.keys() & {own_name, file_name}:
        is_the_subject = whole_term(name) in subject and len(subject) <= 2
        if name in clues.code or is_the_subject:
            return True
    named = subject & count_terms(f"{match.unit.name} {file_name}").keys()
    written_as_code = {whole_term(name) for name in clues.code}
    evidence = 0.0
    for term in named | (subject & match.terms):
        weight = AS_CODE if term in written_as_code else IN_A_NAME if term in named else 1
        evidence += weight * max(COMMON, rarities[term])
    return evidence >= ENOUGH


def _telling(phrase: tuple[str, ...]) -> set[int]:
    return set(map(whole_term, phrase)) - GRAMMAR - THE_JOB
