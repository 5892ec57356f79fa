"""Talking to a model: the client, what a server says of itself, and mending what comes back."""

from typing import Protocol

from miniagent.history.events import Reply
from miniagent.history.messages import Json
from miniagent.wire.chat_stream import OnText


class Model(Protocol):
    def complete(self, body: Json, on_text: OnText) -> Reply:
        """One reply. A failure is returned in `Reply.error`, which starts with the HTTP status if any."""
