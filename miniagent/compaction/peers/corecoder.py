"""CoreCoder: snip results past 50% of the window, summarise past 70%, collapse past 90%."""

import re
from collections.abc import Sequence
from functools import partial
from typing import Literal

from miniagent.compaction.engine import Cut, Layer, Policy, Resources, Strategy
from miniagent.compaction.peers import estimators, shared
from miniagent.compaction.peers.triggers import Share, Trigger, first_message
from miniagent.compaction.steps.summary_prompts import Prompted, instruction
from miniagent.history.fold import Context
from miniagent.history.messages import Message

PROMPT = "Summarise this briefly. Keep the paths of edited files, decisions, errors and the task's state."
_PATH = re.compile(r"(?<![\w./-])[\w./-]{1,200}\.\w{1,5}")


class CoreCoderSettings(Prompted):
    corecoder_version: Literal["0.4.0", "0.7.0"] = "0.7.0"  # only the estimator differs
    corecoder_snip: Share = 0.5  # the three lines, as shares of the window
    corecoder_summarise: Share = 0.7
    corecoder_collapse: Share = 0.9
    corecoder_model: bool = True  # false: always its mechanical fallback


def trigger(tuning: CoreCoderSettings) -> Trigger:
    name = f"corecoder-{tuning.corecoder_version}"
    shares = {
        "snip": tuning.corecoder_snip,
        "summarise": tuning.corecoder_summarise,
        "collapse": tuning.corecoder_collapse,
    }
    return Trigger(
        name,
        "estimate",
        partial(estimators.corecoder_message, estimators.ESTIMATORS[name]),
        f"> {tuning.corecoder_snip:.0%}",
        lambda window, output: {layer: int(window * share) for layer, share in shares.items()},
    )


def snipped(text: str) -> str:
    if len(text) <= 1500 or len(lines := text.splitlines()) <= 6:
        return text
    return "\n".join([*lines[:3], f"... ({len(lines)} lines, snipped to save context) ...", *lines[-3:]])


def split(messages: Sequence[Message], keep: int) -> int:
    return shared.with_call(messages, max(0, len(messages) - keep))


def fallback(messages: Sequence[Message]) -> str:
    text = "\n".join(message.content for message in messages)
    errors = [line.strip()[:150] for line in text.splitlines() if "error" in line.lower()]
    return f"Files: {', '.join(sorted(set(_PATH.findall(text)))[:20])}\nErrors: {'; '.join(errors[:5])}"


def _summarise(
    tuning: CoreCoderSettings, above: int, keep: int, context: Context, resources: Resources
) -> Cut | None:
    start = first_message(context.messages)
    messages = context.messages[start:]
    if len(messages) <= above or not (old := messages[: split(messages, keep)]):
        return None
    text = None
    if resources.summarise and tuning.corecoder_model:
        seen = "\n".join(f"[{message.role}] {message.content[:400]}" for message in old if message.content)
        asked = instruction(tuning.prompt) if tuning.prompt else PROMPT
        prompt = [Message(role="system", content=asked), Message(role="user", content=seen[:15_000])]
        text = shared.ask(resources, prompt)
    summary = shared.note(shared.SUMMARY + (text or fallback(old)))
    return shared.summarised(start, start + len(old), summary, shared.filler("Understood.", reply=True))


def policy(tuning: CoreCoderSettings) -> Policy:
    rule = trigger(tuning)
    return rule.policy(
        "corecoder",
        tuning,
        Layer(
            "snip",
            rule.due,
            lambda context, _: shared.rewrite(context, shared.results(context), snipped, "snipped"),
        ),
        Layer("summarise", partial(rule.due, level=1), partial(_summarise, tuning, 10, 8)),
        Layer("collapse", partial(rule.due, level=2), partial(_summarise, tuning, 4, 4), forceable=False),
    )


STRATEGY = Strategy("corecoder", revision=1, settings=CoreCoderSettings, build=policy)
