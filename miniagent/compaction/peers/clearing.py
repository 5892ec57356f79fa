"""The rules that call no model: learn-claude-code's snip and micro, and Anthropic's tool-result clearing."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated

from pydantic import Field

from miniagent.compaction.engine import Cut, Layer, Policy, Resources, Strategy
from miniagent.compaction.peers import shared
from miniagent.compaction.peers.triggers import Scaled, Tokens, first_message, too_large
from miniagent.history.events import Replacement
from miniagent.history.fold import Context
from miniagent.history.messages import Call, Frozen, Message
from miniagent.text.words import plural

HEAD = 3
CLEARED = "[result cleared; call the tool again if it is needed]"
Count = Annotated[int, Field(ge=0)]


class Snip(Frozen):
    snip_messages: Annotated[int, Field(gt=HEAD)] = 50  # the most that stay


class Micro(Frozen):
    micro_keep: Count = 3  # results


class Clear(Scaled):
    clear_trigger: Tokens = 100_000
    clear_keep: Count = 3  # results
    clear_at_least: Tokens = 0  # nothing is cleared unless this many would go
    clear_exempt: str = ""  # names of tools whose results stay, with commas
    clear_inputs: bool = False  # clear the calls' arguments too


def middle(messages: Sequence[Message], most: int) -> range:
    """What snip drops."""
    if len(messages) <= most:
        return range(0)
    head = HEAD
    while head < len(messages) and messages[head].role == "tool":
        head += 1
    return range(head, shared.with_call(messages, len(messages) - (most - HEAD)))


def _snip(tuning: Snip, context: Context, resources: Resources) -> Cut | None:
    first = first_message(context.messages)
    if not (gone := middle(context.messages[first:], tuning.snip_messages)):
        return None
    marker = shared.note(f"[snipped {len(gone)} messages]")
    replacement = Replacement(start=first + gone.start, stop=first + gone.stop, entries=(marker,))
    return Cut([replacement], f"dropped {plural(len(gone), 'message')}")


def _micro(tuning: Micro, context: Context, resources: Resources) -> Cut | None:
    old = shared.results(context)[: -tuning.micro_keep or None]
    return shared.rewrite(context, old, lambda text: CLEARED if len(text) > 120 else text, "cleared")


def _clear(tuning: Clear, context: Context, resources: Resources) -> Cut | None:
    messages, exempt = context.messages, {name.strip() for name in tuning.clear_exempt.split(",")}
    changed: dict[int, Message] = {}
    cleared = 0
    for at in shared.results(context)[: -tuning.clear_keep or None]:
        result = messages[at]
        if result.content == CLEARED:
            continue
        asked = shared.with_call(messages, at)
        caller = changed.get(asked, messages[asked])
        if any(call.id == result.call_id and call.name in exempt for call in caller.calls):
            continue
        changed[at], cleared = result.with_content(CLEARED), cleared + 1
        if tuning.clear_inputs:
            calls = [
                Call(id=c.id, name=c.name, arguments="{}") if c.id == result.call_id else c
                for c in caller.calls
            ]
            changed[asked] = caller.model_copy(update={"calls": tuple(calls), "raw": None})
    size, least = resources.counter.message, tuning.scaled(tuning.clear_at_least, resources.budget)
    if not changed or (least and sum(size(messages[at]) - size(new) for at, new in changed.items()) < least):
        return None
    replacements = [shared.swap(context, at, changed[at]) for at in sorted(changed)]
    return Cut(replacements, f"cleared {plural(cleared, 'result')}")


def snip(tuning: Snip) -> Policy:
    layer = Layer("snip", lambda context, resources: True, partial(_snip, tuning))
    return Policy("snip", [layer], tuning=tuning.model_dump())


def micro(tuning: Micro) -> Policy:
    layer = Layer("micro", lambda context, resources: True, partial(_micro, tuning))
    return Policy("micro", [layer], tuning=tuning.model_dump())


def clear(tuning: Clear) -> Policy:
    def line(resources: Resources) -> int:
        return tuning.scaled(tuning.clear_trigger, resources.budget)

    def due(context: Context, resources: Resources) -> bool:
        return resources.counter.count(context.messages) > line(resources)

    return Policy(
        "clear",
        [Layer("clear", due, partial(_clear, tuning))],
        tuning=tuning.model_dump(),
        lines=lambda resources: {"clear": line(resources)},
        warnings=lambda resources: too_large(resources.budget, trigger=line(resources)),
    )


SNIP = Strategy("snip", revision=1, settings=Snip, build=snip)
MICRO = Strategy("micro", revision=1, settings=Micro, build=micro)
CLEAR = Strategy("clear", revision=1, settings=Clear, build=clear)
