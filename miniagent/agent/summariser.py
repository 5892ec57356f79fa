"""Asking the model for a summary."""

from collections.abc import Sequence
from typing import Any

from miniagent.history.events import Setup, Summary
from miniagent.history.messages import Message
from miniagent.model import Model
from miniagent.model.repair import repair
from miniagent.wire import chat
from miniagent.wire.chat import request_options


def ask_for_summary(model: Model, setup: Setup, messages: Sequence[Message], max_tokens: int) -> Summary:
    body = {**request_options(setup, max_tokens), **chat.prompt(messages, ())}
    reply = model.complete(body, lambda text, thinking: None)
    text = repair(reply.message, (), 0).message.content if reply.message else ""
    facts: dict[str, Any] = reply.model_dump(include={"finish", "error", "usage", "seconds"})
    return Summary(messages=tuple(messages), max_tokens=max_tokens, model=setup.model, text=text, **facts)
