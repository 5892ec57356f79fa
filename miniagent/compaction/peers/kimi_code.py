"""Kimi Code: at 85% of the window, keep the user's messages, a note and a pointer to the log."""

import bisect
import math
from collections.abc import Sequence
from functools import partial

from miniagent.compaction.engine import Cut, Layer, Policy, Resources, Strategy
from miniagent.compaction.peers import estimators, shared
from miniagent.compaction.peers.triggers import Scaled, Share, Tokens, Trigger, first_message, too_large
from miniagent.compaction.steps.summary_prompts import Prompted, instruction
from miniagent.history.fold import Context
from miniagent.history.messages import Entry, Message, arguments_of

NAME = "kimi-code"
LEFT_OUT = "[Some of the user's words are left out here. The summary covers them.]"
GO_ON = "The context was compacted. Take the work up where it stood."


class KimiSettings(Scaled, Prompted):
    kimi_share: Share = 0.85
    kimi_reserve: Tokens = 50_000  # ignored unless it is less than the window
    kimi_keep: Tokens = 20_000  # of user messages: a tenth for the oldest, and the rest for the newest


def trigger(tuning: KimiSettings) -> Trigger:
    def lines(window: int, output: int) -> dict[str, int]:
        line, reserve = math.ceil(window * tuning.kimi_share), tuning.scaled(tuning.kimi_reserve, window)
        return {"summarise": min(line, window - reserve) if reserve < window else line}

    return Trigger(
        NAME,
        "usage + estimate",
        estimators.kimi_message,
        f"≥ {tuning.kimi_share:.0%}, or a reserve",
        lines,
        inclusive=True,
        counts_incoming=True,
        warnings=lambda window, output: too_large(
            window, allowance_for_user_messages=tuning.scaled(tuning.kimi_keep, window)
        ),
    )


def _within(entries: Sequence[Entry], room: int, *, newest: bool) -> list[Entry]:
    """What fits `room` tokens, from one end. The first message that does not fit is cut."""
    order, kept = -1 if newest else 1, []
    for entry in entries[::order]:
        if (size := estimators.kimi_message(entry.message)) > room:
            text = entry.message.content[::order]
            length = bisect.bisect(
                range(len(text)), room, key=lambda at: estimators.kimi_code(text[: at + 1])
            )
            if length:
                kept.append(
                    Entry(message=entry.message.with_content(text[:length][::order]), source=entry.source)
                )
            break
        kept.append(entry)
        room -= size
    return kept[::order]


def user_messages(entries: Sequence[Entry], room: int) -> list[Entry]:
    said = [entry for entry in entries if entry.message.role == "user" and not entry.message.synthetic]
    if sum(estimators.kimi_message(entry.message) for entry in said) <= room:
        return said
    oldest, newest = _within(said, room // 10, newest=False), _within(said, room - room // 10, newest=True)
    return [*oldest, shared.filler(LEFT_OUT), *newest]


def _to_do_list(history: Sequence[Message]) -> str:
    """miniagent has no such tool, but the logs of other agents have one."""
    for call in (call for message in reversed(history) for call in reversed(message.calls)):
        if "todo" in call.name.lower() and isinstance(items := arguments_of(call).get("todos"), list):
            rows = [
                f"\n- {item.get('title') or item.get('content')} ({item.get('status')})"
                for item in items
                if isinstance(item, dict)
            ]
            return "\n\nTo do:" + "".join(rows) if rows else ""
    return ""


def _summarise(tuning: KimiSettings, context: Context, resources: Resources) -> Cut | None:
    messages, first = context.messages, first_message(context.messages)
    if not any(message.role == "assistant" or shared.is_summary(message) for message in messages):
        return None
    room = int(resources.window * 7 / 8 * 0.85) if resources.window else None
    prompt = shared.newest_that_fit(messages, instruction(tuning.prompt or NAME), room, resources)
    if not (text := shared.ask(resources, prompt)):
        return None
    log = shared.save_messages(context, resources, messages[first:])
    text += f"{_to_do_list(context.history)}\n\nThe messages that this note replaces are in {log}"
    kept = user_messages(context.entries, tuning.scaled(tuning.kimi_keep, resources.budget))
    return shared.summarised(
        first, len(messages), *kept, shared.note(shared.SUMMARY + text), shared.filler(GO_ON)
    )


def policy(tuning: KimiSettings) -> Policy:
    rule, step = trigger(tuning), partial(_summarise, tuning)
    return rule.policy(
        NAME, tuning, shared.after_overflow(step), Layer("summarise", rule.due, step), overflow_retries=3
    )


STRATEGY = Strategy(NAME, revision=1, settings=KimiSettings, build=policy)
