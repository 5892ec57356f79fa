"""Ranking the files by what the index holds, so that only the best few need be read."""

import functools
import heapq
import math
import posixpath
import re
import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import takewhile

from miniagent.finder import git
from miniagent.finder.clues import Clues, Mention
from miniagent.finder.index import Index
from miniagent.finder.terms import count_terms, declared_term, whole_term
from miniagent.structure.file_kinds import is_test_file

Scores = dict[str, float]  # by path
Holders = Mapping[int, Mapping[str, int]]  # for each term, how often each file has it

# The weights of the signals, which docs/finder.md explains.
TEXT, TITLE, PATH, NAMES = 1.0, 0.7, 0.5, 0.3
MENTION, FRAME, MODULE, RECENT = 0.8, 0.4, 0.3, 0.1
FOLDER = 0.5  # a word in a folder's name, against one in the file's
DEMOTED = 0.4
MOST = 1.5  # of one signal, for a demoted file
HALF_LIFE = 100  # commits
NEWEST_FILES = 10
COPYING_NS = 60 * 10**9  # as long as copying a project may take
MAX_NAMESAKES = 2  # a path that fits more files names none
SATURATION, LENGTH_MATTERS = 1.2, 0.75  # BM25's usual k1 and b

_NOT_THE_PRODUCT = re.compile(
    r"^(?:example|sample)/"  # further down it may be a package's name, as in Java's com/example/
    r"|(?:^|/)(?:docs?|documentation|examples|samples|bench(?:es|marks?)?|testing|spec|fixtures?"
    r"|_?vendor(?:ed)?|third[_-]?party|extern(?:als?)?|deps|dist|build|generated)/"
    r"|\.(?:md|mdx|rst|txt|adoc|tex|json|csv|tsv|xml|log)$|(?:^|/)(?-i:[A-Z_-]+)$",
    re.IGNORECASE,
)
_STANDS_FOR_ITS_FOLDER = ("__init__", "index", "mod")


def standing(path: str) -> float:
    """Tests, docs, data and others' code repeat a request's words, and are seldom what it is about."""
    return DEMOTED if _NOT_THE_PRODUCT.search(path) or is_test_file(path) else 1.0


def rarity(holders: int, among: int) -> float:
    """BM25's inverse document frequency."""
    return math.log(1 + (among - holders + 0.5) / (holders + 0.5))


def saturated(count: int, relative_length: float) -> float:
    """From 0 to 1: a term's tenth use says less than its first, and less in a long text."""
    return count / (count + SATURATION * (1 - LENGTH_MATTERS + LENGTH_MATTERS * relative_length))


def rank_files(index: Index, clues: Clues, holders: Holders, mentions: Mapping[str, list[Mention]]) -> Scores:
    """The files that have any of the request's terms, or that it names."""
    signals = [
        (TEXT, _by_text(index, clues.terms, holders)),
        (TITLE, _by_text(index, dict.fromkeys(clues.title, 1.0), holders)),
        (PATH, _by_path(index, clues)),
        (NAMES, _by_names(index, clues)),
        (MENTION, dict.fromkeys(named_outright(mentions), 1.0)),
        (FRAME, {path: 1.0 for path in mentions if any(each.line for each in mentions[path])}),
        (MODULE, _by_modules(index, clues)),
    ]
    scores: Scores = defaultdict(float)
    for weight, signal in signals:
        for path, score in _scaled(signal).items():
            scores[path] += weight * score
    for signal in (_by_commits(index), _by_file_times(index)):
        for path, score in _scaled(signal).items():
            if path in scores:
                scores[path] += RECENT * score
    return scores


def _scaled(scores: Scores) -> Scores:
    """So that the best of the product's own files has 1, and signals can be added."""
    ranked = sorted(scores, key=scores.__getitem__, reverse=True)
    best = next((path for path in ranked if standing(path) == 1), None) or next(iter(ranked), "")
    return {path: min(MOST, score / scores[best]) for path, score in scores.items()}


def _by_text(index: Index, terms: Mapping[int, float], holders: Holders) -> Scores:
    files = index.files
    usual_length = statistics.fmean(file.length for file in files.values())
    scores: Scores = defaultdict(float)
    for term in terms:
        weight = terms[term] * rarity(len(holders[term]), len(files))
        for path, count in holders[term].items():
            scores[path] += weight * saturated(count, files[path].length / usual_length)
    return scores


def _by_path(index: Index, clues: Clues) -> Scores:
    """The request's words in a file's name and, for less, in its folders' names."""
    terms_in = functools.cache(lambda text: clues.terms.keys() & count_terms(text))
    matches: dict[int, Scores] = defaultdict(dict)
    for path in index.files:
        folder, _, name = module_of(path).rpartition("/")
        for term in terms_in(folder):
            matches[term][path] = FOLDER
        for term in terms_in(name):
            matches[term][path] = 1.0
    scores: Scores = defaultdict(float)
    for term, matching in matches.items():
        weight = clues.terms[term] * rarity(len(matching), len(index.files))
        for path, share in matching.items():
            scores[path] += share * weight
    return scores


def _by_names(index: Index, clues: Clues) -> Scores:
    """A name's weight is shared among the files that declare it, and is less if many files use it."""
    scores: Scores = defaultdict(float)
    for name, weight in clues.names.items():
        if "." not in name and (declaring := index.holding(declared_term(name))):
            share = weight * rarity(len(index.holding(whole_term(name))), len(index.files)) / len(declaring)
            for path in declaring:
                scores[path] += share
    return scores


def _by_modules(index: Index, clues: Clues) -> Scores:
    """Dotted names, such as `shop.cart.Item` for src/shop/cart.py."""
    dotted = {name for name in clues.names if "." in name}
    return {path: 1.0 for path in index.files if ".".join(module_of(path).split("/")[-2:]) in dotted}


def _by_commits(index: Index) -> Scores:
    scores: Scores = defaultdict(float)
    for age, paths in enumerate(git.recent_commits(index.root)):
        for path in paths:
            scores[path] += 0.5 ** (age / HALF_LIFE)
    return {path: math.log1p(score) for path, score in scores.items()}


def _by_file_times(index: Index) -> Scores:
    """The few files that were written last, unless they came with most others, as in a fresh copy."""
    times = {path: file.stamp.modified_ns for path, file in index.files.items()}
    since = statistics.median_low(times.values()) + COPYING_NS
    newest = heapq.nlargest(NEWEST_FILES, times, key=times.__getitem__)
    return {path: 1 - place / NEWEST_FILES for place, path in enumerate(newest) if times[path] > since}


def mentioned(index: Index, clues: Clues) -> dict[str, list[Mention]]:
    """The files that the request means by its paths. The longest common ending decides."""
    by_name = defaultdict(list)
    for path in index.files:
        by_name[path.rpartition("/")[2]].append(path)
    found = defaultdict(list)
    for mention in clues.mentions:
        shared = {path: _shared_ending(mention.parts, path.split("/")) for path in by_name[mention.parts[-1]]}
        longest = max(shared.values(), default=0)
        best = [path for path in shared if shared[path] == longest]
        # The name alone does not make /usr/lib/json/decoder.py this project's src/web/decoder.py.
        best = [path for path in best if longest >= min(2, len(mention.parts), path.count("/") + 1)]
        for path in best if len(best) <= MAX_NAMESAKES else ():
            found[path].append(mention)
    return dict(found)


def named_outright(mentions: Mapping[str, list[Mention]]) -> set[str]:
    """A traceback names every file that it passes through, and those do not count."""
    is_one_place = sum(map(len, mentions.values())) == 1
    return {path for path in mentions if is_one_place or any(not each.line for each in mentions[path])}


def declaring_the_title(index: Index, clues: Clues) -> set[str]:
    """Files that alone declare an identifier of the first line, as in "test_refund is flaky"."""
    names = [name for name in clues.code if whole_term(name) in clues.title]
    declaring = [index.holding(declared_term(name)) for name in names if len(count_terms(name)) > 1]
    return {path for paths in declaring if len(paths) == 1 for path in paths}


def module_of(path: str) -> str:
    module = posixpath.splitext(path)[0]
    folder, _, name = module.rpartition("/")
    return folder if folder and name in _STANDS_FOR_ITS_FOLDER else module


def _shared_ending(one: Sequence[str], other: Sequence[str]) -> int:
    pairs = zip(reversed(one), reversed(other), strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
