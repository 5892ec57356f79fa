"""Gemini CLI: at half the window, summarise up to a user's message. Old results are masked too."""

import math
from collections.abc import Sequence
from functools import partial

from miniagent.compaction.engine import Cut, Layer, Policy, Resources, Strategy
from miniagent.compaction.peers import estimators, shared
from miniagent.compaction.peers.triggers import (
    Scaled,
    Share,
    Tokens,
    Trigger,
    after_reply,
    first_message,
    too_large,
)
from miniagent.compaction.steps.summary_prompts import Prompted, instruction
from miniagent.history.fold import Context
from miniagent.history.messages import Message
from miniagent.wire.chat import to_wire

NAME = "gemini-cli"
SUMMARISED_SHARE = 0.7
RESULT_CHARS, MASKED_CHARS = 40_000, 500
MASKED = "[Old result, masked."
ASK = "Write the snapshot now."
REVIEW = (
    "Compare your snapshot with the conversation. Add each path, result, detail or constraint that it lacks, "
    "and send the whole snapshot again, also when nothing changes."
)


class GeminiSettings(Scaled, Prompted):
    gemini_share: Share = 0.5
    gemini_protect: Tokens = 50_000  # of the newest results, which are neither shortened nor masked
    gemini_mask_at_least: Tokens = 30_000  # nothing is masked unless the older results hold this many


def trigger(tuning: GeminiSettings) -> Trigger:
    return Trigger(
        NAME,
        "prompt usage",
        estimators.gemini_message,
        f"≥ {tuning.gemini_share:.0%}",
        lambda window, output: {"summarise": math.ceil(window * tuning.gemini_share)},
        inclusive=True,
        warnings=lambda window, output: too_large(
            window, amount_of_protected_results=tuning.scaled(tuning.gemini_protect, window)
        ),
    )


def split(messages: Sequence[Message], sizes: Sequence[int]) -> int:
    """The first message that is kept. With 0, as in a job of one prompt, nothing is summarised."""
    target, before, last = sum(sizes) * SUMMARISED_SHARE, 0, 0
    for at, message in enumerate(messages):
        if message.role == "user":
            if before >= target:
                return at
            last = at
        before += sizes[at]
    return len(messages) if messages[-1].role == "assistant" and not messages[-1].calls else last


def _ends(text: str, head: int, tail: int) -> str:
    return f"{text[:head]}\n[... {len(text) - head - tail:,} characters ...]\n{text[-tail:]}"


def _shortened(context: Context, resources: Resources, room: int, limit: int) -> dict[int, str]:
    """New text for the results that are over `limit` characters and beyond the newest `room` tokens."""
    texts = {}
    for at in reversed(shared.results(context, stop=after_reply(context))):
        text = context.entries[at].message.content
        if estimators.gemini_cli(text) > room and len(text) > limit:
            path = shared.save_result(context, resources, at)
            texts[at] = text = (
                f"[The whole result is in {path}]\n{_ends(text, limit // 5, limit - limit // 5)}"
            )
        room -= estimators.gemini_cli(text)
    return texts


def _reviewed_summary(tuning: GeminiSettings, old: Sequence[Message], resources: Resources) -> str | None:
    ask = f"{ASK} {shared.MERGE}" if any(map(shared.is_summary, old)) else ASK
    system = Message(role="system", content=instruction(tuning.prompt or NAME))
    prompt = [system, *old, Message(role="user", content=ask)]
    if not (draft := shared.ask(resources, prompt)):
        return None
    review = [Message(role="assistant", content=draft), Message(role="user", content=REVIEW)]
    return shared.ask(resources, [*prompt, *review]) or draft


def _summarise(tuning: GeminiSettings, context: Context, resources: Resources) -> Cut | None:
    """What follows the last reply is the request in hand, and is no part of the history yet."""
    first = first_message(context.messages)
    whole = context.messages[first : after_reply(context)]
    if not whole or not split(whole, [1] * len(whole)):  # sizes only choose between possible cuts
        return None
    reading, window = trigger(tuning).reading(context, resources) or 0, resources.budget
    limit = max(MASKED_CHARS, min(tuning.scaled(RESULT_CHARS, window), 4 * (window - reading)))
    texts = _shortened(context, resources, tuning.scaled(tuning.gemini_protect, window), limit)
    short = [old.with_content(texts[at]) if at in texts else old for at, old in enumerate(whole, first)]
    cut = split(short, [len(estimators.compact_json(to_wire(message))) for message in short])
    fits = sum(map(estimators.gemini_message, whole[:cut])) < window
    if not (text := _reviewed_summary(tuning, (whole if fits else short)[:cut], resources)):
        return None
    if estimators.gemini_cli(text) + sum(map(estimators.gemini_message, short[cut:])) > reading:
        return None
    exchange = shared.note(shared.SUMMARY + text), shared.filler("Understood.", reply=True)
    change = shared.summarised(first, first + cut, *exchange)
    kept = shared.rewritten(context, {at: texts[at] for at in texts if at >= first + cut}, "shortened")
    return Cut([*change.replacements, *kept.replacements], f"{change.what}, {kept.what}") if kept else change


def _mask(tuning: GeminiSettings, context: Context, resources: Resources) -> Cut | None:
    room, old = tuning.scaled(tuning.gemini_protect, resources.budget), {}
    for at in reversed(shared.results(context, stop=after_reply(context))):
        text = context.entries[at].message.content
        if not text.startswith(MASKED) and (room := room - estimators.gemini_cli(text)) < 0:
            old[at] = text
    if sum(map(estimators.gemini_cli, old.values())) < tuning.scaled(
        tuning.gemini_mask_at_least, resources.budget
    ):
        return None
    texts = {}
    for at, text in old.items():
        if len(text) > MASKED_CHARS:
            path = shared.save_result(context, resources, at)
            masked = f"{MASKED} All of it is in {path}]\n{_ends(text, MASKED_CHARS // 2, MASKED_CHARS // 2)}"
            if estimators.gemini_cli(masked) < estimators.gemini_cli(text):
                texts[at] = masked
    return shared.rewritten(context, texts, "masked")


def policy(tuning: GeminiSettings) -> Policy:
    rule = trigger(tuning)
    return rule.policy(
        NAME,
        tuning,
        Layer("summarise", rule.due, partial(_summarise, tuning)),
        Layer("mask", lambda context, resources: True, partial(_mask, tuning)),
    )


STRATEGY = Strategy(NAME, revision=1, settings=GeminiSettings, build=policy)
