"""Mending a reply: thinking and calls left in the text, and arguments that are nearly JSON."""

import json
import re
from collections.abc import Collection
from typing import NamedTuple

from miniagent.history.messages import Call, Json, Message
from miniagent.model.call_syntaxes import (
    MAX_CALLS,
    calls_in_text,
    loads_leniently,
)


class Repaired(NamedTuple):
    message: Message
    broken: bool  # the text tries to make a call that cannot be read


def repair(message: Message, tools: Collection[str], turn: int) -> Repaired:
    """A message that is safe to send back: every call has a name, its own id and a JSON object."""
    reasoning, content = _split_thinking(message.content)
    calls, broken = list(message.calls), False
    if not calls:
        content, calls, broken = calls_in_text(content.strip(), tools)
    mended: list[Call] = []
    for number, call in enumerate(calls[:MAX_CALLS], 1):
        fresh = not call.id or any(call.id == earlier.id for earlier in mended)
        mended.append(
            Call(
                id=f"call_{turn}_{number}" if fresh else call.id,
                name=re.sub(r"[^\w.-]", "_", call.name.strip(), flags=re.ASCII)[:64] or "unnamed",
                arguments=json.dumps(_arguments(call.arguments), ensure_ascii=False),
            )
        )
    update = {"content": content.strip(), "reasoning": message.reasoning or reasoning, "calls": tuple(mended)}
    return Repaired(message.model_copy(update=update), broken)


def _split_thinking(text: str) -> tuple[str, str]:
    thought, closed, answer = text.partition("</think>")
    if text.lstrip().startswith("<think>"):
        return thought.replace("<think>", "", 1).strip(), answer
    # Some templates open the block themselves, so the reply has only its end.
    if closed and "<think>" not in thought and (thought.endswith("\n") or not thought):
        return thought.strip(), answer
    return "", text


def _arguments(text: str) -> Json:
    value = loads_leniently(text)
    if isinstance(value, str):  # encoded twice
        value = loads_leniently(value)
    return value if isinstance(value, dict) else {}
