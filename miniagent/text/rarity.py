"""Finding the lines that stand out in a repetitive output, whichever tool printed it."""

import re
from collections import Counter
from collections.abc import Sequence
from statistics import median

COMMON_FROM = 3  # lines that hold a word, for it to count as part of a template
STANDS_OUT = 10  # times the rarity of the typical line
LEAST_RARITY = 0.01
WIDTH = 200  # characters of a line that are looked at
MOST_SHAPES = 20_000  # lines that differ in more than their numbers; later ones are not looked at

_WITH_DIGIT = re.compile(r"\b[^\W\d]*\d\w*")
_TOKEN = re.compile(r"\w+|[^\w\s]")


def rare_lines(lines: Sequence[str]) -> list[int]:
    """Positions of the lines that stand out, the rarest first, one for each template.

    A line's template is the line with its numbers and its uncommon words blanked. It is rare when its
    words occur in few other lines and few other lines have its template. Where all lines differ, as in
    source code, none stands out.
    """
    first: dict[str, int] = {}
    copies: Counter[str] = Counter()
    for position, line in enumerate(lines):
        shape = _WITH_DIGIT.sub("0", line[:WIDTH])
        if shape in first or len(first) < MOST_SHAPES:
            first.setdefault(shape, position)
            copies[shape] += 1
    tokens = {shape: _TOKEN.findall(shape) for shape in first}
    lines_with: Counter[str] = Counter()
    for shape, found in tokens.items():
        for token in set(found):
            lines_with[token] += copies[shape]
    templates = {shape: _template(found, lines_with) for shape, found in tokens.items()}
    lines_like: Counter[str] = Counter()
    for shape, template in templates.items():
        lines_like[template] += copies[shape]

    def rarity(shape: str) -> float:
        words = [token for token in tokens[shape] if token[0].isalpha()]
        novelty = sum(1 / lines_with[word] for word in words) / max(1, len(words))
        return novelty / lines_like[templates[shape]]

    rarities = {shape: rarity(shape) for shape in first if shape.strip()}
    if not rarities:
        return []
    typical = median(value for shape, value in rarities.items() for _ in range(copies[shape]))
    chosen: dict[str, int] = {}
    for shape in sorted(rarities, key=lambda shape: -rarities[shape]):
        if rarities[shape] >= max(LEAST_RARITY, STANDS_OUT * typical):
            chosen.setdefault(templates[shape], first[shape])
    return list(chosen.values())


def _template(tokens: Sequence[str], lines_with: Counter[str]) -> str:
    return " ".join(token if lines_with[token] >= COMMON_FROM else "*" for token in tokens)
