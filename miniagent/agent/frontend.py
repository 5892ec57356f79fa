"""What an agent needs of a terminal, an editor or a study."""

from typing import Protocol

from miniagent.history.events import Event
from miniagent.toolbox.permissions import Nobody, Onlooker
from miniagent.wire.stopwatch import Progress


class Frontend(Onlooker, Protocol):
    """With `Onlooker`'s `call_started`, `preview`, `approve` and `output`.

    Every method is called on the thread that called the conversation.
    """

    def say(self, text: str) -> None:
        """Words for the user that are no part of the trace, such as that a server is starting."""

    def event(self, event: Event) -> None:
        """Each new event, once it is in the trace."""

    def text(self, piece: str, thinking: bool) -> None:
        """The reply as it streams. The `Reply` event that follows says whether it was kept."""

    def progress(self, progress: Progress) -> None:
        """How far the server has come with the request."""


class Silent(Nobody):
    """Shows nothing, and has nobody to ask. A subclass overrides what it needs."""

    def say(self, text: str) -> None:
        pass

    def event(self, event: Event) -> None:
        pass

    def text(self, piece: str, thinking: bool) -> None:
        pass

    def progress(self, progress: Progress) -> None:
        pass
