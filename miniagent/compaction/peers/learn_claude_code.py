"""learn-claude-code: three cheap steps before every request, a summary, and one retry after an overflow."""

import json
from collections.abc import Sequence
from functools import partial

from miniagent.compaction.engine import Cut, Layer, Policy, Resources, Strategy
from miniagent.compaction.peers import clearing, shared
from miniagent.compaction.peers.triggers import Scaled, Tokens, first_message, too_large
from miniagent.compaction.steps.summary_prompts import Prompted, instruction
from miniagent.history.fold import Context
from miniagent.history.messages import Message
from miniagent.tokens.estimate import cautious
from miniagent.wire.chat import to_wire

NAME = "learn-claude-code"
PROMPT = (
    "Condense the session below into a short, specific note from which the job can go on. Give the goal, "
    "what was found and decided, the files that were read or changed, the work that is left, and the "
    "user's constraints."
)
BATCH_CHARS, RESULT_CHARS, PREVIEW_CHARS, SUMMARISED_CHARS = 200_000, 30_000, 2000, 80_000
KEPT_AFTER_OVERFLOW = 5  # messages


class LearnSettings(Scaled, Prompted, clearing.Snip, clearing.Micro):
    learn_chars: Tokens = 50_000  # a longer history is summarised


def _persist(tuning: LearnSettings, context: Context, resources: Resources) -> Cut | None:
    """Of the newest results, the largest go to disk until the rest fit."""
    batch, large, preview = (
        tuning.scaled(size, resources.budget) for size in (BATCH_CHARS, RESULT_CHARS, PREVIEW_CHARS)
    )
    messages = context.messages
    texts = {
        at: messages[at].content
        for at in shared.results(context, shared.with_call(messages, len(messages) - 1))
    }
    total, moved = sum(map(len, texts.values())), {}
    for at in sorted(texts, key=lambda at: -len(texts[at])):
        if total > batch and len(text := texts[at]) > large:
            path = shared.save_result(context, resources, at)
            moved[at] = f"[The whole result is in {path}. It begins:]\n{text[:preview]}"
            total -= len(text) - len(moved[at])
    return shared.rewritten(context, moved, "moved to disk")


def _too_long(tuning: LearnSettings, context: Context, resources: Resources) -> bool:
    history = context.messages[first_message(context.messages) :]
    return len(str(list(map(to_wire, history)))) > tuning.scaled(tuning.learn_chars, resources.budget)


def _seen_by_summariser(messages: Sequence[Message], window: int | None) -> str:
    """The original's limit fits its model's window. A smaller window would refuse every such request."""
    text = json.dumps(list(map(to_wire, messages)), ensure_ascii=False)[:SUMMARISED_CHARS]
    return text[: len(text) * (window * 3 // 4) // cautious(text)] if window else text


def _summarise(tuning: LearnSettings, keep: int, context: Context, resources: Resources) -> Cut | None:
    messages, first = context.messages, first_message(context.messages)
    if first == len(messages):
        return None
    shared.save_messages(context, resources, messages[first:])
    asked = instruction(tuning.prompt) if tuning.prompt else PROMPT
    seen = _seen_by_summariser(messages[first:], resources.window)
    if not (text := shared.ask(resources, [Message(role="user", content=f"{asked}\n\n{seen}")])):
        return None
    stop = shared.with_call(messages, max(first, len(messages) - keep))
    return shared.summarised(first, stop, shared.note(shared.SUMMARY + text))


def policy(tuning: LearnSettings) -> Policy:
    def warnings(resources: Resources) -> list[str]:
        characters = tuning.scaled(tuning.learn_chars, resources.budget)
        return too_large(resources.budget, limit_on_the_history=characters // 4)

    layers = [
        shared.after_overflow(partial(_summarise, tuning, KEPT_AFTER_OVERFLOW)),
        Layer("persist", lambda context, resources: True, partial(_persist, tuning)),
        *clearing.snip(tuning).layers,
        *clearing.micro(tuning).layers,
        Layer("summarise", partial(_too_long, tuning), partial(_summarise, tuning, 0)),
    ]
    return Policy(NAME, layers, tuning=tuning.model_dump(mode="json"), warnings=warnings, overflow_retries=1)


STRATEGY = Strategy(NAME, revision=1, settings=LearnSettings, build=policy)
