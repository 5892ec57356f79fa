"""The table of wire formats. A request is rebuilt through it, by the name in `Setup.wire`."""

from collections.abc import Sequence

from miniagent.history.events import Setup
from miniagent.history.messages import Json, Message
from miniagent.wire import chat


def body(setup: Setup, messages: Sequence[Message], options: Json) -> Json:
    """The request as it is sent."""
    return chat.body(setup, messages, options)
