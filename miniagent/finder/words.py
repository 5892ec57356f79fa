"""From the words of a request to the code that it is about."""

import re

from miniagent.finder.index import Index
from miniagent.finder.units import Found

_IDENTIFIER = re.compile(r"\b\w*(?:[a-z][A-Z]|\w_\w)\w*|\w+(?=\()")


def from_words(index: Index, text: str) -> Found:
    """Empty when the words point nowhere."""
    index.refresh()
    names = list(dict.fromkeys(_IDENTIFIER.findall(text)))[:20]
    return Found([unit for name in names for unit in index.named(name)])
