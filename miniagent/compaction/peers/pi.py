"""Pi: within a reserve of the window, summarise all but the newest 20,000 tokens."""

import contextlib
import json
from collections.abc import Sequence
from functools import partial
from typing import Literal

from miniagent.compaction.boundaries import first_source
from miniagent.compaction.engine import Cut, Layer, Policy, Resources, Strategy
from miniagent.compaction.peers import shared
from miniagent.compaction.peers.estimators import pi_message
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
from miniagent.history.messages import Message, clean

PREFIX = (
    "This is the start of a turn whose end is kept. Summarise it briefly: the request, the progress so far, "
    "and what is needed to follow the rest."
)


class PiSettings(Scaled, Prompted):
    pi_reserve: Tokens = 16_384  # kept free for a reply
    pi_keep: Tokens = 20_000  # of the newest messages, which stay
    pi_moment: Literal["mid-run", "end-of-run"] = "mid-run"  # before 0.84.4, Pi looked only when a run ended


def trigger(tuning: PiSettings) -> Trigger:
    reserve, keep = partial(tuning.scaled, tuning.pi_reserve), partial(tuning.scaled, tuning.pi_keep)
    early = tuning.pi_moment == "mid-run"
    return Trigger(
        "pi" if early else "pi-end-of-run",
        "usage + estimate",
        pi_message,
        "> window - reserve",
        lambda window, output: {"summarise": window - reserve(window)},
        moment="every request" if early else "end of a run",
        warnings=lambda window, output: too_large(window, reserve=reserve(window), tail=keep(window)),
    )


def cut_point(messages: Sequence[Message], start: int, keep: int) -> tuple[int, int]:
    """The first message kept, and where its turn starts if the cut splits one (else -1)."""
    candidates = [at for at in range(start, len(messages)) if messages[at].role != "tool"]
    if not candidates:
        return start, -1
    cut, total = candidates[0], 0
    for at in reversed(range(start, len(messages))):
        total += (size := pi_message(messages[at]))
        if size and total >= keep:
            cut = next((candidate for candidate in candidates if candidate >= at), candidates[-1])
            break
    turn = max((at for at in range(start, cut + 1) if messages[at].role == "user"), default=cut)
    return cut, -1 if turn == cut else turn


class FileLists:
    """The cumulative lists. Each message is read once, however many compactions follow it."""

    def __init__(self) -> None:
        self._read, self._modified, self._done = set[str](), set[str](), 0

    def lists(self, history: Sequence[Message], stop: int) -> str:
        if stop < self._done:
            self._read, self._modified, self._done = set(), set(), 0
        for call in (call for message in history[self._done : stop] for call in message.calls):
            verb = call.name.lower().removesuffix("_file")
            if verb in ("read", "write", "edit"):
                with contextlib.suppress(ValueError, AttributeError, RecursionError):
                    arguments = json.loads(call.arguments)
                    if path := arguments.get("path") or arguments.get("file_path"):
                        (self._read if verb == "read" else self._modified).add(clean(str(path)))
        self._done = stop
        found = {"Files only read": self._read - self._modified, "Files modified": self._modified}
        return "".join(
            f"\n\n{title}:\n" + "\n".join(sorted(paths)) for title, paths in found.items() if paths
        )


def _summarise(tuning: PiSettings, files: FileLists, context: Context, resources: Resources) -> Cut | None:
    messages = context.messages[: before_prompt(context.messages)]
    first = first_message(messages)
    start = first + any(map(shared.is_summary, messages[first : first + 1]))
    cut, turn = cut_point(messages, start, tuning.scaled(tuning.pi_keep, resources.budget))
    if cut == start:
        return None
    older = cut if turn < 0 else turn
    texts = []
    if older > first:
        texts.append(shared.summarise(resources, messages[first:older], instruction(tuning.prompt or "pi")))
    if turn >= 0:
        texts.append(shared.summarise(resources, messages[turn:cut], PREFIX))
    if not all(texts):
        return None
    lists = files.lists(context.history, first_source(context, cut))
    return shared.summarised(
        first, cut, shared.note(shared.SUMMARY + "\n\n".join(filter(None, texts)) + lists)
    )


def policy(tuning: PiSettings) -> Policy:
    rule, step = trigger(tuning), partial(_summarise, tuning, FileLists())
    return rule.policy(
        "pi", tuning, shared.after_overflow(step), Layer("summarise", rule.due, step), overflow_retries=1
    )


STRATEGY = Strategy("pi", revision=2, settings=PiSettings, build=policy)
