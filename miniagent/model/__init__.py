"""Talking to a model: the client, what a server says of itself, and mending what comes back."""

import threading
from typing import Protocol

from miniagent.history.events import Reply
from miniagent.history.messages import Json
from miniagent.wire.chat_stream import OnText
from miniagent.wire.stopwatch import OnProgress, unwatched


class Model(Protocol):
    def complete(
        self, body: Json, on_text: OnText, cancel: threading.Event, on_progress: OnProgress = unwatched
    ) -> Reply:
        """One reply. A failure is returned in `Reply.failure`. Setting `cancel` raises Cancelled."""
