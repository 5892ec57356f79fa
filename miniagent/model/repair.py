"""Mending a reply: thinking and calls left in the text, and arguments that are nearly JSON."""

import json
import re
from collections.abc import Collection
from typing import NamedTuple

from miniagent.history.messages import Call, Message
from miniagent.model.lenient_json import loads_leniently
from miniagent.model.written_calls import MAX_CALLS, Trouble, calls_in_text

# Each way of marking thinking: how it opens, and how it closes.
_THINKING = (
    ("<think>", "</think>"),
    ("[THINK]", "[/THINK]"),
    ("<|channel>thought", "<channel|>"),
    ("<|channel|>analysis<|message|>", "<|end|>"),
)
_CALL_TAG = "(?:tool_call|edit_file|write_file|bash)"
_HARMONY_FRAME = re.compile(
    r"(?:<\|start\|>assistant)?<\|channel\|>(?:final|commentary|analysis)<\|message\|>|<\|(?:end|return)\|>"
)


class Repaired(NamedTuple):
    message: Message
    trouble: Trouble | None  # with a call in the text


def repair(message: Message, tools: Collection[str], turn: int, *, plain: bool = False) -> Repaired:
    """A message that is safe to send back: every call has a name, its own id and a JSON object."""
    reasoning, content = split_thinking(message.content)
    calls, trouble = list(message.calls), None
    if calls:
        content = content.partition("<tool_response>")[0]
    else:
        content, calls, trouble, _ = calls_in_text(content.strip(), tools, plain=plain)
    if "<|channel|>" in message.content:
        # gpt-oss's template refuses its own control tokens in a message.
        content = re.sub(r"<\|(\w+)\|>", r"<\1>", _HARMONY_FRAME.sub("\n", content))
    mended: list[Call] = []
    for number, call in enumerate(calls[:MAX_CALLS], 1):
        needs_id = not call.id or any(call.id == earlier.id for earlier in mended)
        call_id = f"call_{turn}_{number}" if needs_id else call.id
        mended.append(Call(id=call_id, name=_name(call.name), arguments=_arguments(call.arguments)))
    update = {"content": content.strip(), "reasoning": message.reasoning or reasoning, "calls": tuple(mended)}
    return Repaired(message.model_copy(update=update), trouble)


def split_thinking(text: str) -> tuple[str, str]:
    for opening, closing in _THINKING:
        if text.lstrip().startswith(opening):
            thought, _, answer = text.lstrip().removeprefix(opening).partition(closing)
            return thought.strip(), answer
    # Some templates open the block themselves, so the reply has only its end.
    thought, closed, answer = text.partition("</think>")
    inside_a_call = len(re.findall(f"<{_CALL_TAG}[ >]", thought)) > len(
        re.findall(f"</{_CALL_TAG}>", thought)
    )
    if closed and not inside_a_call and "<think>" not in thought and (thought.endswith("\n") or not thought):
        return thought.strip(), answer
    return "", text


def _name(written: str) -> str:
    name = written.partition("<|")[0].strip()  # some servers leave a channel marker on it
    return re.sub(r"[^\w.-]", "_", name, flags=re.ASCII)[:64] or "unnamed"


def _arguments(text: str) -> str:
    value = loads_leniently(text)
    if isinstance(value, str):  # encoded twice
        value = loads_leniently(value)
    return json.dumps(value if isinstance(value, dict) else {}, ensure_ascii=False)
