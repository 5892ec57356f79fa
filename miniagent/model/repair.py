"""Mending a reply: thinking and calls left in the text, and arguments that are nearly JSON."""

import json
import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from miniagent.history.events import Setup
from miniagent.history.messages import Call, Message
from miniagent.model.call_syntaxes import EXAMPLES, MAX_CALLS
from miniagent.model.lenient_json import loads_leniently
from miniagent.model.quoting import PLACE, fenced_places, is_quoted_in_line
from miniagent.model.written_calls import Trouble, WrittenCalls, calls_in_text

LT_AS = "lt_as"  # an argument of any call: the mark that stands for `<` in its other arguments

# Each way of marking thinking: how it opens, and how it closes.
_THINKING = (
    ("<think>", "</think>"),
    ("[THINK]", "[/THINK]"),
    ("<|channel>thought", "<channel|>"),
    ("<|channel|>analysis<|message|>", "<|end|>"),
)
_VALUE_TAG = re.compile(r"<(?:parameter|arg_value)(?:[\s=][^<>]*)?(?<!/)>")
_HARMONY_FRAME = re.compile(
    r"(?:<\|start\|>assistant)?<\|channel\|>(?:final|commentary|analysis)<\|message\|>|<\|(?:end|return)\|>"
)


class Repaired(NamedTuple):
    message: Message
    trouble: Trouble | None  # with a call in the text
    shown: Sequence[Call]  # the calls that are in doubt, where they could be read


def repair(
    message: Message,
    tools: Collection[str],
    turn: int,
    *,
    plain: bool = False,
    seen: str = "",
    opened: bool = False,
) -> Repaired:
    """A message that is safe to send back: every call has a name, its own id and a JSON object.

    `plain` and `seen` are as for `calls_in_text`. `opened`: the model's template opens its thinking.
    """

    def read(text: str) -> WrittenCalls:
        if not message.calls:
            return calls_in_text(text.strip(), tools, plain=plain, seen=seen)
        if len(message.calls) > MAX_CALLS:
            return WrittenCalls(text, [], "too_many")
        if spills_from_a_call(text):
            return WrittenCalls(text, [], "ambiguous")
        return WrittenCalls(text.partition("<tool_response>")[0], list(message.calls))

    reasoning, answer = split_thinking(message.content, opened=opened and not message.reasoning)
    written = read(answer)
    if not (reasoning or message.reasoning) and written.trouble in (None, "doubtful"):
        # An unknown template may open the thinking too. Calls that follow the tag and end the reply show it.
        thought, closed, ending = answer.partition("\n</think>")
        if closed and not fenced_places(f"{thought}\n{PLACE}"):
            after_thought = read(ending)
            if after_thought.calls and not after_thought.rest.strip():
                reasoning, written = thought.strip(), after_thought
    content, calls, trouble = written.prose, written.calls, written.trouble
    if "<|channel|>" in message.content:
        # gpt-oss's template refuses its own control tokens in a message.
        content = re.sub(r"<\|(\w+)\|>", r"<\1>", _HARMONY_FRAME.sub("\n", content))
    mended: list[Call] = []
    for number, call in enumerate(calls, 1):
        needs_id = not call.id or any(call.id == earlier.id for earlier in mended)
        call_id = f"call_{turn}_{number}" if needs_id else call.id
        mended.append(Call(id=call_id, name=_name(call.name), arguments=_arguments(call.arguments)))
    update = {"content": content.strip(), "reasoning": message.reasoning or reasoning, "calls": tuple(mended)}
    return Repaired(message.model_copy(update=update), trouble, written.shown)


def split_thinking(text: str, *, opened: bool = False) -> tuple[str, str]:
    """The thinking and the answer. `opened`: the template opens the block, so the reply has only its end."""
    for opening, closing in _THINKING:
        if text.lstrip().startswith(opening):
            thought, _, answer = text.lstrip().removeprefix(opening).partition(closing)
            return thought.strip(), answer
    thought, closed, answer = text.partition("</think>")
    if closed and (opened or not thought.strip()):
        return thought.strip(), answer
    return "", text


def spills_from_a_call(text: str) -> bool:
    """Whether the text beside a server's calls is the end of an argument, which the server cut at a tag."""
    for name in ("parameter", "arg_value"):
        before, closed, _ = text.rpartition(f"</{name}>")
        if closed and text.count(closed) > text.count(f"<{name}") and not is_quoted_in_line(before):
            return True
    return False


def is_parsed_by_tags(setup: Setup) -> bool:
    """Whether the server may read this model's calls from tags, which have no escapes."""
    example = setup.profile.call_example
    may_be = setup.server == "mlx" and not setup.profile.name
    return setup.profile.calls == "native" and (may_be or example in (EXAMPLES["tags"], EXAMPLES["keys"]))


def has_cut_value(call: Call) -> bool:
    """Whether a value opens a tag like those of its call, and so was ended where it closed that tag."""
    values = loads_leniently(call.arguments)
    return isinstance(values, dict) and any(
        (opened := _VALUE_TAG.search(value))
        and not re.search("</(?:parameter|arg_value)>", value[opened.end() :])
        for value in values.values()
        if isinstance(value, str)
    )


def _name(written: str) -> str:
    name = written.partition("<|")[0].strip()  # some servers leave a channel marker on it
    return re.sub(r"[^\w.-]", "_", name, flags=re.ASCII)[:64] or "unnamed"


def _arguments(text: str) -> str:
    value = loads_leniently(text)
    if isinstance(value, str):  # encoded twice
        value = loads_leniently(value)
    arguments = value if isinstance(value, dict) else {}
    mark = arguments.pop(LT_AS, None)
    if isinstance(mark, str) and mark:
        for key, given in arguments.items():
            arguments[key] = given.replace(mark, "<") if isinstance(given, str) else given
    return json.dumps(arguments, ensure_ascii=False)
