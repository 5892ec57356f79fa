"""Timing a reply's stages as it arrives: the prompt is read, the model thinks, and it answers."""

import time
from collections.abc import Callable
from typing import Literal, NamedTuple

_THINK, _END_THINK = "<think>", "</think>"


class Progress(NamedTuple):
    stage: Literal["prompt", "thinking", "answer"]
    tokens: int  # read so far, or written so far. Each piece of a stream is taken for one token
    seconds: float  # that those took
    total: int = 0  # of the prompt, the tokens that were not in the server's cache


OnProgress = Callable[[Progress], None]


def unwatched(progress: Progress) -> None:
    pass


class Stopwatch:
    """Its times are seconds since the request was made."""

    def __init__(self, on_progress: OnProgress = unwatched) -> None:
        self._on_progress, self._start = on_progress, time.monotonic()
        self._prompt_end: float | None = None
        self._first_piece: float | None = None
        self._thinking_end: float | None = None
        self._pieces = 0
        self._opening = self._ending = ""  # of the text, in which some servers leave the thinking
        self._tag_is_closed = False

    def now(self) -> float:
        return time.monotonic() - self._start

    def note_prompt(self, read: int, total: int) -> None:
        if self._prompt_end is not None:
            return
        if read < total:
            self._on_progress(Progress("prompt", read, self.now(), total))
        else:  # mlx_lm.server then sends nothing until a whole call is written
            self._prompt_end = self.now()
            self._on_progress(Progress("answer", 0, 0))

    def note_piece(self, text: str, thinking: bool) -> None:
        """A piece of a call has no `text`."""
        now = self.now()
        if self._first_piece is None:
            self._first_piece = now
        if self._prompt_end is None:
            self._prompt_end = now
        self._tag_is_closed |= thinking  # so this server keeps the thinking apart
        if thinking := thinking or self._is_thought(text):
            self._thinking_end = now
        self._pieces += 1
        self._on_progress(
            Progress("thinking" if thinking else "answer", self._pieces, now - self._prompt_end)
        )

    def _is_thought(self, text: str) -> bool:
        if self._tag_is_closed or not text:
            return False
        recent = self._ending + text
        self._opening = (self._opening + text).lstrip()[: len(_THINK)]
        self._ending = recent[-len(_END_THINK) :]
        opened = self._opening == _THINK
        # Where the template opens the thinking, only the closing tag shows that there was any.
        self._tag_is_closed = (_END_THINK if opened else f"\n{_END_THINK}") in recent
        return opened or self._tag_is_closed

    def times(self, *, streamed: bool) -> dict[str, float]:
        """As the fields of a `Reply`. A reply that came all at once has no stages."""
        times = {"seconds": self.now(), "first_token_seconds": self._first_piece}
        if streamed and self._prompt_end is not None:
            thinking = (self._thinking_end or self._prompt_end) - self._prompt_end
            times |= {"prompt_seconds": self._prompt_end, "thinking_seconds": thinking}
        return {name: round(seconds, 3) for name, seconds in times.items() if seconds is not None}
