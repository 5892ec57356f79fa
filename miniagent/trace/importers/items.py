"""What a log is read into, before it becomes events. Items refer to one another by position."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, field

from miniagent.history.events import Added, Sidechain
from miniagent.history.messages import Call, Json, Message, Origin, Usage
from miniagent.trace.importers.fields import text


@dataclass
class Response:
    """One reply of the model, which a log may spread over several records, and its calls' results."""

    position: int
    model: str = ""
    tools: Sequence[Json] = ()
    usage: Usage | None = None
    error: str = ""  # the request failed, and the agent did not send this reply back
    raw: Json | None = None
    origin: Origin | None = None  # the harness made these calls for the model, so they are no turn
    texts: list[str] = field(default_factory=list)
    thoughts: list[str] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    results: list[Added] = field(default_factory=list)

    def say(self, content: object = "", *, reasoning: object = "") -> None:
        if said := text(content):
            self.texts.append(said)
        if thought := text(reasoning):
            self.thoughts.append(thought)

    @property
    def is_empty(self) -> bool:
        return not (self.texts or self.thoughts or self.calls)

    @property
    def message(self) -> Message:
        return Message(
            role="assistant",
            content="\n".join(self.texts),
            reasoning="\n".join(dict.fromkeys(self.thoughts)),  # some logs repeat it with each call
            calls=tuple(self.calls),
            raw=self.raw,
            origin=self.origin,
            synthetic=self.origin is not None,
        )


@dataclass
class LoggedCut:
    """The agent compacted. The context became the system prompt, `head`, `resent`, the summary and `tail`."""

    before: int | None = None
    after: int | None = None
    summary: str | None = ""  # empty when the log hides it; None when the agent wrote none
    head: Container[int] = ()
    resent: Sequence[Message] = ()  # for a log that spells out what it kept
    tail: Container[int] = ()
    usage: Usage | None = None  # of the request for the summary


@dataclass
class LoggedChange:
    """The agent changed one message of its context, or took it out."""

    position: int
    content: str | None
    call_id: str | None = None  # the message is this result of the response at `position`


@dataclass
class NewPrompt:
    """The agent changed its system prompt."""

    content: str


Item = Added | Response | LoggedCut | LoggedChange | NewPrompt | Sidechain
