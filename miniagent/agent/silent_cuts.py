"""Telling a server that dropped part of the prompt from one that counts only what it had not cached."""

from collections.abc import Sequence
from typing import NamedTuple

from miniagent.agent.fault import Fault
from miniagent.agent.server_faults import SMALLEST_WINDOW, shrink
from miniagent.history.messages import Message, Usage
from miniagent.session.session import Session
from miniagent.tokens.estimate import PER_CALL, PER_MESSAGE, at_least, pieces
from miniagent.wire import chat

CACHE_BLOCK = 256  # tokens: some caches keep only whole blocks


class Reading(NamedTuple):
    fault: Fault | None = None
    partial: bool = False  # the figure leaves out cached tokens


class CutWatch:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._sent: Sequence[Message] = ()  # the last request that was answered
        self._sent_tokens = 0  # the server's count of it, when that was whole
        self._low_figures = 0
        self._counts_only_uncached = False
        self._counts_cached = False  # it has reported more than the new part of a request

    def read(self, usage: Usage | None, tokens: int) -> Reading:
        """Judge the server's count of the current request, which we took for `tokens`."""
        messages = self._session.context.messages
        reading = self._judge(usage, tokens, messages) if usage else Reading()
        self._sent = messages
        self._sent_tokens = usage.prompt_tokens if usage and reading == Reading() else 0
        return reading

    def _judge(self, usage: Usage, tokens: int, messages: Sequence[Message]) -> Reading:
        read = usage.prompt_tokens
        shared = 0
        while shared < min(len(messages), len(self._sent)) and messages[shared] == self._sent[shared]:
            shared += 1
        if not self._is_low(read, tokens, messages, shared):
            if shared and read > self._most_uncached(messages[shared:]):
                self._counts_cached = True
            return Reading()
        # A server that cuts at its window reports the window.
        at_window = read >= SMALLEST_WINDOW and read % 256 in (0, 255)
        if self._counts_only_uncached or (
            not at_window and self._cache_explains(usage, tokens, messages, shared)
        ):
            self._counts_only_uncached = True
            return Reading(partial=True)
        if tokens < 1.5 * SMALLEST_WINDOW or tokens <= self._session.served_tokens:
            return Reading(partial=True)
        self._low_figures += 1
        cause = f"The server read only {read:,} of about {tokens:,} tokens, without saying so"
        if self._low_figures == 1 and self._session.policy.guarded:
            return Reading(Fault(f"{cause}. Asking again with less", compact=True))
        window = read if at_window else None
        return Reading(shrink(cause, self._session, tokens, window))

    def _is_low(self, read: int, tokens: int, messages: Sequence[Message], shared: int) -> bool:
        """Whether no tokenizer could have made so few tokens of the request."""
        if self._session.setup.ruler.kind != "estimate" and read < 0.7 * tokens - 400:
            return True
        floor = sum(at_least(text) for text, _ in pieces(chat.prompt(messages, ())))
        extends = shared == len(self._sent)
        sheds_reasoning = any(message.role == "user" for message in messages[shared:])
        if (
            extends
            and self._sent_tokens
            and not (sheds_reasoning and self._session.setup.profile.reasoning_field)
        ):
            added = sum(at_least(message.content) for message in messages[shared:])
            floor = max(floor, self._sent_tokens + added - 20)
        return read < floor

    def _cache_explains(self, usage: Usage, tokens: int, messages: Sequence[Message], shared: int) -> bool:
        if self._counts_cached or self._session.setup.server == "ollama":
            return False
        if usage.cached_tokens and usage.cached_tokens > usage.prompt_tokens:
            return True
        if not shared:
            return False
        new = messages[shared:]
        # The server may also hold its own last reply.
        least = sum(at_least(message.content) for message in new if message.role != "assistant")
        return least <= usage.prompt_tokens <= min(tokens, self._most_uncached(new))

    def _most_uncached(self, new: Sequence[Message]) -> int:
        counter = self._session.counter
        counted = sum(counter.message(message) + PER_MESSAGE + PER_CALL for message in new)
        return counted * 3 // 2 + CACHE_BLOCK  # our count may be an estimate
