"""OpenCode: when reported usage leaves no room for a reply, summarise all but a short tail."""

from collections.abc import Sequence
from functools import partial

from miniagent.compaction.engine import Cut, Layer, Policy, Resources, Strategy
from miniagent.compaction.peers import estimators, shared
from miniagent.compaction.peers.triggers import (
    Scaled,
    Tokens,
    Trigger,
    before_prompt,
    first_message,
    too_large,
)
from miniagent.compaction.steps.summary_prompts import Prompted, instruction
from miniagent.history.events import Replacement
from miniagent.history.fold import Context
from miniagent.history.messages import Message

PRUNED = "[old result pruned]"


class OpenCodeSettings(Scaled, Prompted):
    opencode_output: Tokens | None = None  # default: the reply limit. 0 means 32,000, which is also the most
    opencode_input_limit: Tokens | None = None  # with one, the line is this less the reserve
    opencode_reserve: Tokens | None = None  # only with an input limit. Default: the reply limit, up to 20,000
    prune: bool = False  # clear old results, sparing the last two prompts and 40,000 tokens before them

    def reply(self, window: int, output: int) -> int:
        limit = output if self.opencode_output is None else self.opencode_output
        return self.scaled(min(limit, 32_000) or 32_000, window)

    def usable(self, window: int, output: int) -> int:
        reply = self.reply(window, output)
        if not self.opencode_input_limit:
            return max(0, window - reply)
        reserve = min(20_000, reply) if self.opencode_reserve is None else self.opencode_reserve
        return max(0, self.opencode_input_limit - reserve)

    def tail(self, window: int, output: int) -> int:
        return min(15_000, max(self.scaled(2000, window), self.usable(window, output) // 4))


def trigger(tuning: OpenCodeSettings) -> Trigger:
    return Trigger(
        "opencode",
        "usage",
        estimators.opencode_message,
        "≥ limit - reserve" if tuning.opencode_input_limit else "≥ window - reply",
        lambda window, output: {"summarise": tuning.usable(window, output)} if window else {},
        inclusive=True,
        warnings=lambda window, output: too_large(
            window,
            reply_reserve=tuning.reply(window, output),
            tail=tuning.tail(window, output),
            amount_spared_by_prune=tuning.scaled(40_000, window) * tuning.prune,
        ),
    )


def tail_start(messages: Sequence[Message], start: int, room: int) -> int:
    """Whole turns and then part of one: the longest end that fits. None is kept when all would be."""
    cut = len(messages)
    for at in reversed(range(start, len(messages))):
        if (room := room - estimators.opencode_message(messages[at])) < 0:
            return cut
        cut = cut if messages[at].role == "tool" else at
    return len(messages)


def _summarise(tuning: OpenCodeSettings, context: Context, resources: Resources) -> Cut | None:
    messages = context.messages[: before_prompt(context.messages)]
    first = first_message(messages)
    start = first + 2 * any(map(shared.is_summary, messages[first + 1 : first + 2]))
    cut = tail_start(messages, start, tuning.tail(resources.budget, resources.max_reply))
    if cut == start:
        return None
    if not (
        text := shared.summarise(resources, messages[first:cut], instruction(tuning.prompt or "opencode"))
    ):
        return None
    exchange = shared.filler("Where does the work stand?"), shared.note(shared.SUMMARY + text, reply=True)
    change, end = shared.summarised(first, cut, *exchange), len(context.entries)
    if len(messages) < end or messages[-1].role != "tool":
        return change
    resume = Replacement(start=end, stop=end, entries=(shared.filler("Go on with the next step, if any."),))
    return Cut([*change.replacements, resume], change.what)


def _prune(tuning: OpenCodeSettings, context: Context, resources: Resources) -> Cut | None:
    messages = context.messages[: before_prompt(context.messages)]
    prompts = [at for at, message in enumerate(messages) if message.role == "user" and not message.synthetic]
    skills = {call.id for message in messages for call in message.calls if call.name == "skill"}
    total, freed, places = 0, 0, []
    for at in reversed(shared.results(context, stop=prompts[-2] if len(prompts) > 1 else 0)):
        if messages[at].content == PRUNED:
            break
        if messages[at].call_id not in skills:
            total += (size := estimators.opencode(messages[at].content))
            if total > tuning.scaled(40_000, resources.budget):
                places.append(at)
                freed += size
    enough = freed > tuning.scaled(20_000, resources.budget)
    return shared.rewrite(context, places, lambda text: PRUNED, "pruned") if enough else None


def policy(tuning: OpenCodeSettings) -> Policy:
    rule = trigger(tuning)
    prune = Layer(
        "prune",
        lambda context, _: before_prompt(context.messages) < len(context.entries),
        partial(_prune, tuning),
    )
    summarise = Layer("summarise", rule.due, partial(_summarise, tuning))
    layers = [prune, summarise] if tuning.prune else [summarise]
    return rule.policy("opencode", tuning, *layers)


STRATEGY = Strategy("opencode", revision=2, settings=OpenCodeSettings, build=policy)
