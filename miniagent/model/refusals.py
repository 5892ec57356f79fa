"""Requests that get no reply, and refusals for size or of images, which servers explain only in words."""

import re

from miniagent.history.events import Failure

_OVERFLOW = re.compile(
    r"(?:context|model)[ _](?:length|size|window)|n_ctx|too many tokens|prompt is too long|max_model_len",
    re.I,
)
_WINDOW = re.compile(
    r"(?:n_ctx|(?:context|model) (?:length|size|window)|max_model_len)"
    r"(?: is| of| only|[\s:=('\"])*(\d[\d,]{2,})"
    r"|(\d[\d,]{2,}) maximum\b",
    re.I,
)
_NO_IMAGES = re.compile(
    r"image(?!_generation)|vision|multimodal|mmproj|only 'text'|content(?:\[\])?.type", re.IGNORECASE
)


class NoReply(Exception):
    """Its text says why."""

    def __init__(self, failure: Failure, error: str) -> None:
        super().__init__(error)
        self.failure = failure


def refuses_images(error: str) -> bool:
    """For a request that holds some."""
    return bool(_NO_IMAGES.search(error)) and not is_overflow(error)


def is_overflow(error: str) -> bool:
    return bool(_OVERFLOW.search(error))


def named_window(error: str) -> int | None:
    named = _WINDOW.search(error)
    return int((named[1] or named[2]).replace(",", "")) if named else None
