"""Codex: at 90% of the window, keep the user's messages and a handoff, and nothing else."""

import math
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
from miniagent.history.fold import Context
from miniagent.history.messages import Entry


class CodexSettings(Scaled, Prompted):
    codex_limit: Tokens | None = None  # can only lower the line
    codex_keep: Tokens = 20_000  # of user messages
    codex_output: Tokens = 10_000  # of one result; Codex sets it for each model


def trigger(tuning: CodexSettings) -> Trigger:
    def lines(window: int, output: int) -> dict[str, int]:
        limits = [
            limit for limit in (window * 9 // 10 if window else None, tuning.codex_limit) if limit is not None
        ]
        return {"summarise": min(limits)} if limits else {}

    return Trigger(
        "codex",
        "usage + estimate",
        estimators.codex_message,
        "≥ 90%" if tuning.codex_limit is None else "≥ 90%, or its limit",
        lines,
        inclusive=True,
        warnings=lambda window, output: too_large(
            window,
            allowance_for_user_messages=tuning.scaled(tuning.codex_keep, window),
            limit_on_a_result=tuning.scaled(tuning.codex_output, window),
        ),
    )


def truncated(text: str, tokens: int) -> str:
    if len(data := text.encode()) <= 4 * tokens:
        return text
    head, tail = (
        part.decode(errors="ignore") for part in (data[: 2 * tokens], data[len(data) - 2 * tokens :])
    )
    return f"{head}…{math.ceil((len(data) - 4 * tokens) / 4)} tokens truncated…{tail}"


def user_messages(entries: Sequence[Entry], room: int) -> list[Entry]:
    kept: list[Entry] = []
    for entry in reversed(entries):
        message = entry.message
        if room > 0 and message.role == "user" and not message.synthetic:
            text = truncated(message.content, room)
            whole = text == message.content
            kept.append(entry if whole else Entry(message=message.with_content(text), source=entry.source))
            room -= estimators.codex(message.content)
    return kept[::-1]


def _arrive(tuning: CodexSettings, context: Context, resources: Resources) -> Cut | None:
    entries = context.entries
    new = shared.results(context, context.sent)
    uncut = [
        at
        for at in new
        if (source := entries[at].source) is not None and entries[at].message == context.history[source]
    ]
    limit = tuning.scaled(tuning.codex_output, resources.budget)
    return shared.rewrite(context, uncut, lambda text: truncated(text, limit), "truncated")


def _summarise(tuning: CodexSettings, context: Context, resources: Resources) -> Cut | None:
    messages = context.messages[: before_prompt(context.messages)]
    if not any(message.role == "assistant" for message in messages):
        return None
    first = first_message(messages)
    prompt = shared.newest_that_fit(
        messages, instruction(tuning.prompt or "codex"), resources.window, resources
    )
    if not (text := shared.ask(resources, prompt)):
        return None
    kept = user_messages(
        context.entries[first : len(messages)], tuning.scaled(tuning.codex_keep, resources.budget)
    )
    return shared.summarised(first, len(messages), *kept, shared.note(shared.SUMMARY + text))


def policy(tuning: CodexSettings) -> Policy:
    rule = trigger(tuning)
    return rule.policy(
        "codex",
        tuning,
        Layer("truncate", lambda context, resources: True, partial(_arrive, tuning)),
        Layer("summarise", rule.due, partial(_summarise, tuning)),
    )


STRATEGY = Strategy("codex", revision=2, settings=CodexSettings, build=policy)
