"""Noticing that a reply only repeats itself, so that its stream can be closed."""

import re
from collections import Counter
from collections.abc import Sequence

from miniagent.history.messages import Call, Message
from miniagent.model.call_syntaxes import SYNTAXES
from miniagent.model.quoting import is_quoted_in_line
from miniagent.model.tags import AmbiguousTags

PHRASE = 48  # characters. Rows that differ anywhere, if only in a number, keep making new phrases
HONEST_COPIES = 3  # a model may well quote the same code this often
WORDS_LIMIT, DATA_LIMIT = 800, 6000  # characters of further copies that end a reply
MOST_COPIED_CALLS = 8  # in a row

_OPENING = re.compile("|".join(f"(?P<_{n}>{syntax.opening})" for n, syntax in enumerate(SYNTAXES)))
_END_OF_SENTENCE = re.compile(r"\n|[.!?>](?=\s)|[。！？]")


class CopyWatch:
    """Follows one reply as it grows."""

    def __init__(self) -> None:
        self._texts = {True: _Text(thinking=True), False: _Text(thinking=False)}
        self._calls_seen, self._only_copies_calls = 0, False

    def add(self, piece: str, thinking: bool) -> None:
        self._texts[thinking].add(piece)

    def note_calls(self, whole: Sequence[Call]) -> None:
        """`whole` are the calls that the server has sent in full, apart from the text."""
        if len(whole) == self._calls_seen:
            return
        self._calls_seen = len(whole)
        whole = [call for call in whole if call.arguments.rstrip().endswith("}")]  # some come interleaved
        earlier = len(whole) - MOST_COPIED_CALLS
        self._only_copies_calls = earlier > 0 and len(_distinct(whole)) == len(_distinct(whole[:earlier]))

    @property
    def only_repeats(self) -> bool:
        return self._only_copies_calls or any(text.original is not None for text in self._texts.values())

    def without_copies(self, message: Message) -> Message:
        thinking, answer = self._texts[True].original, self._texts[False].original
        # The last call may be unfinished when the stream is closed on a call.
        calls = _distinct(message.calls[:-1]) if self._only_copies_calls else message.calls
        update = {"reasoning": message.reasoning[:thinking], "content": message.content[:answer]}
        return message.model_copy(update=update | {"calls": calls})


def _distinct(calls: Sequence[Call]) -> tuple[Call, ...]:
    first: dict[tuple[str, str], Call] = {}
    for call in calls:
        first.setdefault((call.name, call.arguments), call)
    return tuple(first.values())


class _Text:
    """The thinking or the answer. Phrases are counted, so copies are seen in any order and any language."""

    def __init__(self, *, thinking: bool) -> None:
        self.original: int | None = None  # its length without the copies, once it only repeats
        self._thinking = thinking
        self._pieces: list[str] = []
        self._length, self._tail = 0, ""
        self._seen = Counter[int]()
        self._copies_start = 0  # from here on, every phrase has come before
        self._honest_end = 0  # and from here on, more often than is honest
        self._next_look = 0

    def add(self, piece: str) -> None:
        recent, first = self._tail + piece, self._length - len(self._tail)
        self._pieces.append(piece)
        self._length, self._tail = self._length + len(piece), recent[1 - PHRASE :]
        for start in range(first, self._length - PHRASE + 1):
            phrase = hash(recent[start - first : start - first + PHRASE])
            self._seen[phrase] += 1
            if self._seen[phrase] == 1:
                self._copies_start = start + 1
            if self._seen[phrase] <= HONEST_COPIES:
                self._honest_end = start + PHRASE
        if self._length >= max(self._honest_end + WORDS_LIMIT, self._next_look):
            self._next_look = self._length + self._length // 16  # a look reads the whole text
            self.original = self._original_length()

    def _original_length(self) -> int | None:
        text, length = "".join(self._pieces), self._copies_start
        # The copies may seem to start a little early, if the text before them ends as they do.
        if ending := _END_OF_SENTENCE.search(text, max(0, length - 2), length + PHRASE):
            length = max(length, ending.end())
        if not self._thinking:
            length = _outside_calls(text, length)
        copies = text[max(length, self._honest_end) :]
        in_fence = not self._thinking and text.count("```", 0, length) % 2 == 1
        limit = DATA_LIMIT if in_fence or not _is_words(copies) else WORDS_LIMIT
        return length if len(copies) >= limit else None


def _is_words(text: str) -> bool:
    """As against a table, figures, or a file in a JSON string, whose lines may honestly be all the same."""
    if text.count("\\n") > 3 + text.count("\n") or text.count("\n|") > text.count("\n") // 2:
        return False
    return sum(map(str.isalpha, text)) > len("".join(text.split())) // 2


def _outside_calls(text: str, place: int) -> int:
    """`place`, or the end of the call that is written there. A call's own text is never cut."""
    position = 0
    while (opening := _OPENING.search(text, position)) and opening.start() < place:
        if is_quoted_in_line(text[: opening.start()]):
            position = opening.end()
            continue
        assert opening.lastgroup
        try:
            calls, rest = SYNTAXES[int(opening.lastgroup[1:])].parse(text[opening.start() :])
        except AmbiguousTags:
            return len(text)
        if not calls:
            return len(text)
        position = max(opening.end(), len(text) - len(rest))
    return max(place, position)
