"""Asking the model for a summary."""

import threading
from collections.abc import Sequence

from miniagent.agent.sparing import without_thinking
from miniagent.compaction.engine import Summariser
from miniagent.history.events import Setup, Summary
from miniagent.history.messages import Json, Message
from miniagent.model import Model
from miniagent.model.profiles import opens_thinking
from miniagent.model.repair import repair
from miniagent.session.session import Session
from miniagent.wire import chat


def recording_summariser(
    session: Session, model: Model, cancel: threading.Event, other: Setup | None = None
) -> Summariser | None:
    """A session's summariser. `other` is the model's Setup, when it is not the session's own model."""
    if (other or session.setup).scripted:
        return None

    def summarise(messages: Sequence[Message], max_tokens: int) -> str | None:
        # A question that follows the last request goes with the tools, so the server's cache holds.
        sent = session.context.messages[: session.context.sent]
        cached = other is None and bool(sent) and list(messages[: len(sent)]) == sent
        setup = other or session.setup
        summary = ask_for_summary(model, setup, messages, max_tokens, setup.tools if cached else (), cancel)
        session.record(summary)
        return summary.usable

    return summarise


def ask_for_summary(
    model: Model,
    setup: Setup,
    messages: Sequence[Message],
    max_tokens: int,
    tools: Sequence[Json] = (),
    cancel: threading.Event | None = None,
) -> Summary:
    """Thinking is switched off, since it would use up the few tokens that a summary has."""
    profile = setup.profile
    # With tools it follows the last request, whose start must stay as the server has it.
    keeps_start = without_thinking(profile, "summarise") if tools and profile.switch_at_start else {}
    body = chat.request_options(setup, max_tokens) | chat.prompt(messages, tools, profile)
    body |= keeps_start or profile.no_thinking
    reply = model.complete(body, lambda text, thinking: None, cancel or threading.Event())
    return Summary(
        messages=tuple(messages),
        max_tokens=max_tokens,
        model=setup.model,
        text=repair(reply.message, (), 0, opened=opens_thinking(profile, {})).message.content
        if reply.message
        else "",
        finish=reply.finish,
        error=reply.error,
        usage=reply.usage,
        seconds=reply.seconds,
    )
