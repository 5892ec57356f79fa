"""Counting a request: exactly where the tokenizer is known, cautiously where it is not."""

from collections.abc import Sequence
from typing import Protocol

from miniagent.history.events import RulerSpec
from miniagent.history.messages import Json, Message
from miniagent.history.profile import NO_PROFILE, Profile
from miniagent.wire import chat

PARTS = ("system", "tools", "user", "assistant", "results", "template")


class Ruler(Protocol):
    spec: RulerSpec

    def text(self, text: str) -> int:
        """Tokens in a piece of text."""

    def prompt(self, request: Json) -> int:
        """What the server would report as `usage.prompt_tokens`."""

    def observe(self, request: Json, prompt_tokens: int) -> None:
        """Learn from what the server did report."""


class RequestCounter:
    """A ruler together with the tools that every request of a conversation carries."""

    def __init__(self, ruler: Ruler, tools: Sequence[Json] = (), profile: Profile = NO_PROFILE) -> None:
        self.ruler, self.tools, self.profile = ruler, tools, profile
        self.text = ruler.text

    def for_request(self, options: Json) -> "RequestCounter":
        return RequestCounter(self.ruler, self.tools, self.profile.for_request(options))

    def count(self, messages: Sequence[Message], *, tools: bool = True) -> int:
        return self.ruler.prompt(chat.prompt(messages, self.tools if tools else (), self.profile))

    def message(self, message: Message) -> int:
        """A message's own tokens, without the few that the template adds around it."""
        tokens = self.text(message.content)
        for call in message.calls:
            tokens += self.text(call.name) + self.text(call.arguments)
        if self.profile.reasoning_field and message.reasoning:
            tokens += self.text(message.reasoning)
        return tokens

    def observe(self, messages: Sequence[Message], prompt_tokens: int) -> None:
        self.ruler.observe(chat.prompt(messages, self.tools, self.profile), prompt_tokens)

    def parts(self, messages: Sequence[Message]) -> dict[str, int]:
        """The count split into PARTS, which sum to it."""
        total = self.count(messages)
        parts = dict.fromkeys(PARTS, 0)
        for message in messages:
            if chat.is_sent(message, self.tools, self.profile):
                parts["results" if message.role == "tool" else message.role] += self.message(message)
        if self.tools:
            probe = [Message(role="system", content="."), Message(role="user", content=".")]
            parts["tools"] = max(0, self.count(probe) - self.count(probe, tools=False))
        # A corrected estimate, or a template that leaves text out, can total less than its parts.
        if (own := sum(parts.values())) > total:
            parts = {name: size * total // own for name, size in parts.items()}
        return parts | {"template": total - sum(parts.values())}
