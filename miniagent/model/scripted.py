"""A stand-in that plays fixed replies. It shows the harness at work, never a model's ability."""

import threading
from collections.abc import Iterable

from miniagent.history.events import Reply
from miniagent.history.messages import Json, Message
from miniagent.wire.chat_stream import OnText
from miniagent.wire.stopwatch import OnProgress, unwatched


class Scripted:
    def __init__(self, replies: Iterable[Message]) -> None:
        self._replies = iter(replies)

    def complete(
        self, body: Json, on_text: OnText, cancel: threading.Event, on_progress: OnProgress = unwatched
    ) -> Reply:
        message = next(self._replies, Message(role="assistant", content="The script has ended."))
        on_text(message.reasoning, True)
        on_text(message.content, False)
        return Reply(message=message, finish="tool_calls" if message.calls else "stop")
