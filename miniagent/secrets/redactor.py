"""Hiding secrets and home paths for good, in texts that are about to be shared."""

import contextlib
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import quote, quote_plus, unquote

from miniagent.secrets.forms import Span
from miniagent.secrets.homes import WORD_START, paths_of_users, user_names, without_homes
from miniagent.secrets.masks import UNREADABLE, Secrets, is_distinctive, merged, replace_spans
from miniagent.secrets.names import is_secret_value, kind_of, looks_random

HIDDEN = "[redacted]"
SHORTEST = 4  # characters. A shorter value is hidden only where it is written as a secret

_LONG = re.compile(r"(?<![A-Za-z0-9\\])[A-Za-z0-9]{32,}")
_WORD_START = re.compile(WORD_START)


class Redactor:
    """A value that is found in any one of the texts is hidden in all of them."""

    def __init__(self, texts: Iterable[tuple[str, str]] = ()) -> None:
        """Each text comes after the name of its field, which may be empty."""
        self._secrets = Secrets()
        values: set[str] = set()
        names = {Path.home().name}
        for field, text in texts:
            values.update(text[start:stop] for start, stop in self._written_as_secrets(text, field))
            names.update(user_names(text))
        self._homes = paths_of_users(names)
        # By their first characters, so that time does not grow with the number of values.
        self._values: dict[str, set[str]] = {}
        for spelling in {spelling for value in values for spelling in _spellings(value)}:
            if len(spelling) >= SHORTEST:
                self._values.setdefault(spelling[:SHORTEST], set()).add(spelling)
        columns = ("".join(sorted(set(column))) for column in zip(*self._values, strict=True))
        any_start = "".join(f"[{re.escape(column)}]" for column in columns)
        self._starts = re.compile(f"(?={any_start})" if any_start else "(?!)")  # the second matches nowhere

    def hide(self, text: str, field: str = "") -> str:
        spans = merged(text, [*self._written_as_secrets(text, field), *self._repeated(text)])
        text = replace_spans(text, ((span, HIDDEN) for span in spans))
        home = str(Path.home())
        if len(home) > 1 and home in text:
            text = re.sub(rf"{re.escape(home)}(?![\w.-])", "~", text)
        return without_homes(text, self._homes)

    def _written_as_secrets(self, text: str, field: str) -> list[Span]:
        if is_secret_value(kind_of(field), text):
            return [(0, len(text))]
        # Nobody edits a page, so here a long random word goes even with no name beside it.
        long_words = [match.span() for match in _LONG.finditer(text) if _is_random(match[0])]
        return [*self._secrets.spans(text), *long_words]

    def _repeated(self, text: str) -> Iterator[Span]:
        for match in self._starts.finditer(text):
            start = match.start()
            for value in self._values.get(text[start : start + SHORTEST], ()):
                stop = start + len(value)
                if not text.startswith(value, start):
                    continue
                is_whole_word = _WORD_START.match(text, start) and not text[stop : stop + 1].isalnum()
                if is_whole_word or is_distinctive(value):
                    yield start, stop


def _spellings(value: str) -> set[str]:
    """It may have been found in JSON text or a URL, and may be repeated in either."""
    plain = {value, unquote(value), UNREADABLE.sub("", value)}
    with contextlib.suppress(ValueError):
        plain.add(json.loads(f'"{value}"'))
    spellings = set(plain)
    for text in plain:
        spellings |= {json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1]}
        spellings |= {quote(text, safe="", errors="replace"), quote_plus(text, errors="replace")}
    return spellings


def _is_random(word: str) -> bool:
    """Both cases, which spares commit hashes."""
    return looks_random(word) and word not in (word.lower(), word.upper())
