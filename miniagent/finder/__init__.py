"""Finding the code that a request is about, with no model. docs/finder.md has the rules."""

from miniagent.finder.index import Index
from miniagent.finder.units import Found, Unit
from miniagent.finder.words import from_words

__all__ = ["Found", "Index", "Unit", "from_words"]
