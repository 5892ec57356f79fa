"""What a wire format gives the proxy. `formats.py` holds the table of them.

To add a format:

1. Write `wire/NAME.py` with the members of `WireFormat`.
2. In `parse`, cut the history into pieces for `pieces.to_messages`, which groups them as strict templates
   demand. In `body`, call `pieces.to_items` with a function that writes a message that is new or was
   shortened; the rest go out as they came. `body` may depend only on its arguments, since replay calls it.
3. For servers that speak only chat, write `wire/NAME_translation.py` with `chat_options` and a `ReplyWriter`.
4. Add both to the tables in `formats.py`. The route, compaction, traces, `show` and `replay` follow.
5. Add its requests to `tests/proxy/samples.py`, and its name to `each_route` in the tests there.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from miniagent.errors import MiniagentError
from miniagent.history.events import Setup
from miniagent.history.messages import Call, Json, Message, Usage


class BadRequest(MiniagentError):
    """The client's fault."""


@dataclass
class ParsedRequest:
    """A client's request, with its history and tools as chat has them."""

    options: Json  # the body apart from the history and the tools
    messages: list[Message]
    tools: list[Json]
    native_tools: list[Json] = field(default_factory=list)
    originals: list[list[Json]] = field(default_factory=list)
    """For each message, what `pieces.with_native` needs to send it on as it came. Chat has none."""
    left_out: list[str] = field(default_factory=list)  # tools that chat cannot describe
    stored_history: str = ""  # the field by which it refers to a history that the server keeps


class WireFormat(Protocol):
    """A module that reads and writes one API's requests."""

    NAME: str  # stored in `Setup.wire`
    ROUTE: str  # under /v1
    LIMIT_FIELDS: tuple[str, ...]

    def parse(self, request: Json) -> ParsedRequest:
        """It may change `request`. Raises BadRequest."""

    def body(self, setup: Setup, messages: Sequence[Message], options: Json) -> Json:
        """The request to send. Replay calls it too, so it depends on its arguments alone."""

    def reply_reader(self) -> Callable[[Json], Json]:
        """For one reply: a function from each of its events, or from its whole body, to a chat chunk."""

    def error(self, status: int, message: str, *, too_large: bool = False) -> Json:
        """The body of a refusal."""


class ReplyWriter(Protocol):
    """Writes a chat server's reply in a client's format. All but `whole` return the events to stream."""

    def start(self, prompt_tokens: int) -> list[Json]: ...

    def text(self, text: str, *, thinking: bool) -> list[Json]: ...

    def call(self, call: Call) -> list[Json]: ...

    def heartbeat(self) -> list[Json]: ...

    def end(self, usage: Usage, reasoning_tokens: int, *, finish: str) -> list[Json]:
        """`finish` is chat's finish reason."""

    def fail(self, message: str, *, too_large: bool) -> list[Json]: ...

    def whole(self) -> Json:
        """The reply as one body, after `end`."""


class Translation(Protocol):
    """A module that lets one API's clients use a server that speaks only chat."""

    def chat_options(self, options: Json) -> Json:
        """Chat's request fields. `reasoning_effort` is "none" when the client turned thinking off."""

    def reply_writer(self, request: ParsedRequest) -> ReplyWriter: ...
