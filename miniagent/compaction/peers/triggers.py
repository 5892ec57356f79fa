"""A trigger is a ruler (what is measured), a line (how much is too much) and a moment (when it looks)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from miniagent.compaction.engine import Layer, Policy, Resources
from miniagent.history.fold import Context
from miniagent.history.messages import Frozen, Message

ROOMY = 128_000  # a window of the size that the peers' fixed amounts were chosen for
Tokens = Annotated[int, Field(ge=0, le=10**9)]
Share = Annotated[float, Field(gt=0, le=1)]


class Scaled(Frozen):
    scale: Literal["auto"] | Annotated[float, Field(gt=0, le=1000)] = 1.0
    """Multiplies the fixed token amounts. `auto` shrinks them in step with a window under 128,000."""

    def scaled(self, tokens: int, window: int) -> int:
        return int(tokens * (min(1, window / ROOMY) if self.scale == "auto" else self.scale))


def too_large(window: int, **amounts: int) -> list[str]:
    """A warning for the fixed amounts that leave no room in the window."""
    over = [f"{name.replace('_', ' ')} ({size:,})" for name, size in amounts.items() if size >= window]
    if not over:
        return []
    return [f"{window:,} tokens leave no room for its fixed {' or '.join(over)}: try --set scale=auto"]


class Gap(NamedTuple):
    """The pause before a request, as a trigger sees it."""

    reported: int | None  # the last reply's prompt and completion; None before any reply
    prompt_tokens: Callable[[], int] = int  # that reply's prompt alone, which few need counted
    results: Sequence[Message] = ()  # what came after that reply, without a new prompt
    incoming: Sequence[Message] = ()  # the run has ended, and the user has written this


def first_message(messages: Sequence[Message]) -> int:
    """The peers hold the system prompt outside the history."""
    return next((at for at, message in enumerate(messages) if message.role != "system"), len(messages))


def before_prompt(messages: Sequence[Message]) -> int:
    """Where the incoming prompt starts: the end, when there is none."""
    at = len(messages)
    while at and messages[at - 1].role == "user":
        at -= 1
    return next((at for at in range(at, len(messages)) if not messages[at].synthetic), len(messages))


def after_reply(context: Context) -> int:
    """Where what follows the last reply starts: 0, when there has been none."""
    stop = len(context.entries)
    while stop and not _is_reply(context.entries[stop - 1].message):
        stop -= 1
    return stop


def _is_reply(message: Message) -> bool:
    """miniagent's own reads and fillers have a reply's role, but no server reported usage for them."""
    return message.role == "assistant" and message.origin not in ("briefing", "filler", "discarded")


def gap(context: Context, count: Callable[[int], int]) -> Gap:
    """Where no server reported usage, `count` of the first so many entries stands in for it."""
    if not (stop := after_reply(context)):
        return Gap(None)
    later = [entry.message for entry in context.entries[stop:] if entry.message.role != "assistant"]
    usage, end = context.usage, before_prompt(later)
    prompt, completion = (usage.prompt_tokens, usage.completion_tokens) if usage else (0, 0)
    return Gap(
        prompt + completion or count(stop), lambda: prompt or count(stop - 1), later[:end], later[end:]
    )


@dataclass(frozen=True)
class Trigger:
    name: str
    ruler: Literal["estimate", "usage", "prompt usage", "usage + estimate"]
    estimate: Callable[[Message], int]
    rule: str  # the line, in words
    lines: Callable[[int, int], dict[str, int]]  # from the window and the reply limit; lowest first
    inclusive: bool = False
    counts_incoming: bool = False  # its estimate takes in a new prompt of the user's too
    moment: Literal["every request", "end of a run"] = "every request"
    warnings: Callable[[int, int], list[str]] = lambda window, output: []

    def read(self, gap: Gap, whole: Callable[[], int]) -> int:
        """`whole` is the estimate of every message."""
        if self.ruler == "estimate" or gap.reported is None:
            return whole()
        if self.ruler == "usage":
            return gap.reported
        if self.ruler == "prompt usage":
            return gap.prompt_tokens()
        newer = [*gap.results, *(gap.incoming if self.counts_incoming else ())]
        return gap.reported + sum(map(self.estimate, newer))

    def started(self, gap: Gap) -> bool:
        """A peer that relies on usage first looks after a reply."""
        return self.ruler == "estimate" or gap.reported is not None

    def past(self, reading: int | None, line: int) -> bool:
        return reading is not None and (reading >= line if self.inclusive else reading > line)

    def reading(self, context: Context, resources: Resources) -> int | None:
        """None when the peer does not look at this moment."""
        messages, count = context.messages, resources.counter.count
        now = gap(context, lambda stop: 0 if self.ruler == "estimate" else count(messages[:stop]))
        if not (self.started(now) and (self.moment == "every request" or now.incoming)):
            return None
        return self.read(now, lambda: sum(map(self.estimate, messages[first_message(messages) :])))

    def due(self, context: Context, resources: Resources, level: int = 0) -> bool:
        """The budget is the peer's window: a larger real window would leave the budget without effect."""
        line = list(self.lines(resources.budget, resources.max_reply).values())[level]
        return self.past(self.reading(context, resources), line)

    def policy(self, name: str, tuning: Frozen, *layers: Layer, overflow_retries: int = 0) -> Policy:
        return Policy(
            name,
            layers,
            tuning=tuning.model_dump(mode="json"),
            lines=lambda resources: self.lines(resources.budget, resources.max_reply),
            warnings=lambda resources: self.warnings(resources.budget, resources.max_reply),
            overflow_retries=overflow_retries,
        )
