"""The way into a running agent. Any thread may post, and the loop delivers before its next request."""

from collections import deque
from typing import NamedTuple

from miniagent.history.messages import Json, Origin


class Letter(NamedTuple):
    text: str
    origin: Origin
    images: tuple[Json, ...] = ()


class Inbox:
    def __init__(self) -> None:
        self._letters: deque[Letter] = deque()

    def __bool__(self) -> bool:
        return bool(self._letters)

    def post(self, text: str, origin: Origin = "steer", images: tuple[Json, ...] = ()) -> None:
        self._letters.append(Letter(text, origin, images))

    def drain(self) -> list[Letter]:
        letters = []
        while self._letters:
            letters.append(self._letters.popleft())
        return letters
