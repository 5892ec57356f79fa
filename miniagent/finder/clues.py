"""What the words of a request offer a search: terms, names, paths and wording."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from miniagent.finder.terms import count_terms, whole_term
from miniagent.structure.code import language_of

MAX_CHARACTERS = 20_000  # of a longer request, the start and the end are read
MAX_TERMS = 250
TITLE_WEIGHT = 3  # of the first line, which says what the rest is about
PLAIN_NAME = 0.3  # the weight of a word that is not written as code
MAX_TITLE = 300  # characters
PHRASE = 4  # words in a row that two texts do not share by chance

_GRAMMAR = """a about after again all also am an and any are as at be because been before being but by can
cannot could did do does doesn doing don done each else even for from had has have he here how i if in into
is isn it its just let like ll me more most much must my no not now of ok okay on one only or other our out
over own re really same see seem shall should so some still such sure than that the their them then there
these they thing this those though through to too up us ve very want was way we well were what when where
whether which while who why will with without would yes yet you your"""
# These speak of the job and not of the project. They help to rank code, and are no reason to show any.
_THE_JOB = """add anything branch broken bug build change check clean code commit continue current diff
error everything explain fail failure file find first fix folder get git give go good great hello help hi
issue last lint look make merge need new next nice output pass please problem project pull push rebase repo
repository revert review right run show something start stop summarise summarize summary tell test thank
think try undo update use work write wrong"""
GRAMMAR = frozenset(map(whole_term, _GRAMMAR.split()))
THE_JOB = frozenset(map(whole_term, _THE_JOB.split()))

_WORD = re.compile(r"\w+")
_UNSPACED = re.compile(r"[\u2e80-\ud7ff]+")  # Chinese, Japanese and Korean run into the names beside them
_NAME = re.compile(r"(?<!\w)[^\W\d]\w*+(?:(?:\.|::|#|->)[^\W\d]\w*+)*+")
_LOOKS_LIKE_CODE = re.compile(r"_|[a-z][A-Z]|[A-Z]{2}[a-z]{2}|[.:#>]")
_FLAG = re.compile(r"(?<![\w-])--(\w+(?:-\w+)+)")  # code calls --dry-run dry_run
_BACKTICKS = re.compile(r"`([^`\n]+)`")
# As Python, pytest, Node, Go, Rust, Java and compilers write a place, and as GitHub links to one.
_PLACE = re.compile(
    r"""(?:\bat\ (?:[\w$]+\.)*+(?P<caller>\w+)\ ?\()?"""
    r"""(?<![\w./\\-])(?P<path>[\w./\\-]*\w\.[A-Za-z]\w{0,9})(?![\w/\\])"""
    r"""(?:(?:",\ line\ |:|\#L)(?P<line>\d{1,7})(?:,?:?\ in\ (?P<function>\w+))?)?"""
)


class Mention(NamedTuple):
    """A path in a request, perhaps as another machine has it."""

    parts: tuple[str, ...]
    line: int  # or 0
    function: str  # or ""


class Clues(NamedTuple):
    terms: dict[int, float]  # each with its weight
    title: frozenset[int]  # those of the first line
    names: dict[str, float]  # what may name a definition or a module: one word, or two as "URL.navigate"
    code: frozenset[str]  # those of the names that are written as code
    mentions: list[Mention]
    phrases: frozenset[tuple[str, ...]]

    @property
    def has_a_subject(self) -> bool:
        return bool(self.code or self.terms.keys() - THE_JOB)


def read_clues(text: str) -> Clues:
    if len(text) > MAX_CHARACTERS:
        text = f"{text[: MAX_CHARACTERS // 2]}\n{text[-MAX_CHARACTERS // 2 :]}"
    text = _UNSPACED.sub(r" \g<0> ", text)
    text = _FLAG.sub(lambda flag: flag[1].replace("-", "_"), text)
    title = text.strip().partition("\n")[0][:MAX_TITLE]
    with_title = text + f"\n{title}" * (TITLE_WEIGHT - 1)
    counts = Counter(count_terms(with_title))
    terms = {term: _weight(count) for term, count in counts.most_common(MAX_TERMS) if term not in GRAMMAR}
    in_title = frozenset(terms.keys() & count_terms(title))
    code = _written_as_code(text)
    names: dict[str, float] = {}
    for name, count in Counter(_NAME.findall(with_title)).most_common():
        for part in _parts(name):
            if part in code or whole_term(part) not in GRAMMAR:
                weight = _weight(count) * (1 if part in code else PLAIN_NAME)
                names[part] = max(weight, names.get(part, 0))
    names = dict(Counter(names).most_common(MAX_TERMS))
    return Clues(terms, in_title, names, code, _mentions(text), frozenset(phrases_of(text)))


def phrases_of(text: str) -> Iterator[tuple[str, ...]]:
    """Punctuation is passed over, so a message still matches when its source breaks it across lines."""
    words = _WORD.findall(text)
    return zip(*(words[start:] for start in range(PHRASE)), strict=False)


def _weight(count: int) -> float:
    return 1 + math.log(count)


def _parts(name: str) -> list[str]:
    words = _WORD.findall(name)
    if language_of(name):  # a file's name, whose suffix names nothing
        words.pop()
    return [*words, *map(".".join, pairwise(words))]


def _written_as_code(text: str) -> frozenset[str]:
    names = [name for quoted in _BACKTICKS.findall(text) for name in _NAME.findall(quoted)]
    for match in _NAME.finditer(text):
        if _LOOKS_LIKE_CODE.search(match[0]) or text.startswith("(", match.end()):
            names.append(match[0])
    return frozenset(part for name in names for part in _parts(name))


def _mentions(text: str) -> list[Mention]:
    found = (
        Mention(
            tuple(re.split(r"[/\\]+", place["path"])),
            int(place["line"] or 0),
            place["function"] or place["caller"] or "",
        )
        for place in _PLACE.finditer(text)
    )
    return list(dict.fromkeys(found))
