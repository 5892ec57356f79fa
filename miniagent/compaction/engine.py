"""A policy is a list of layers; one engine runs them all and checks what they return."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from miniagent.errors import TooLarge
from miniagent.history.archive import Archive
from miniagent.history.events import Compaction, Replacement
from miniagent.history.fold import Context
from miniagent.history.messages import Entry, Frozen, Json, Message
from miniagent.history.rules import paired, well_ordered
from miniagent.tokens.counter import RequestCounter

Summariser = Callable[[Sequence[Message], int], str | None]
"""From a prompt and a reply limit to the model's text, or None when it failed or was cut off."""

Observer = Callable[[str, Json], Json | None]
"""From a question about the workspace, and its kind, to the answer, or None when there is no way to know."""


class Instruction(NamedTuple):
    """What the user asked a compaction to keep."""

    text: str
    answer: str | None = None  # what the model wrote for it; None in the pass that is to ask


@dataclass(frozen=True)
class Resources:
    """All that a step may use besides the context, so that replay can repeat its decision."""

    budget: int
    counter: RequestCounter
    archive: Archive
    summarise: Summariser | None = None  # None: there is no model
    window: int | None = None
    max_reply: int = 4096
    observe: Observer | None = None  # None: there is no workspace
    instruction: Instruction | None = None  # the latest
    _last: list[tuple[list[Message], int]] = field(default_factory=list, init=False, compare=False)

    def size(self, messages: Sequence[Message]) -> int:
        """The request's tokens. Every layer asks, so the last answers are kept until the next `compact`."""
        messages = list(messages)
        for known, size in self._last:
            if known == messages:
                return size
        self._last[:] = [(messages, self.counter.count(messages)), *self._last[:3]]
        return self._last[0][1]


class Cut(NamedTuple):
    replacements: Sequence[Replacement]
    what: str  # what went, in a few words for the user


Step = Callable[[Context, Resources], Cut | None]
Due = Callable[[Context, Resources], bool]


@dataclass(frozen=True)
class Layer:
    name: str
    due: Due
    step: Step
    forceable: bool = True  # /compact runs it even when it is not due
    mends_order: bool = False  # before it, a strict template cannot even count the request


@dataclass(frozen=True)
class Policy:
    """Made anew for each conversation, so its steps may keep what they derived from the history."""

    name: str
    layers: Sequence[Layer] = ()
    guarded: bool = False  # held to the rules for every request; the peers keep their faults
    revision: int = 1  # the registry sets it from the strategy's
    tuning: Json = field(default_factory=dict)  # the settings in force, defaults included
    lines: Callable[[Resources], dict[str, int]] = (
        lambda resources: {}
    )  # where it acts, in tokens, for charts
    warnings: Callable[[Resources], list[str]] = lambda resources: []  # such as a reserve above the window
    overflow_retries: int = 0  # how often a peer asks again after the server has refused the size


class Strategy(NamedTuple):
    """What a strategy's file gives the registry."""

    name: str
    revision: int  # raise it when the same history would be compacted differently
    settings: type[Frozen]  # its `--set` keys, with their defaults
    build: Callable[[Any], Policy]  # from an instance of `settings`


def past(share: float) -> Due:
    return lambda context, resources: resources.size(context.messages) > share * resources.budget


def differences(old: Sequence[Entry], new: Sequence[Entry]) -> list[Replacement]:
    """The replacements that turn `old` into `new`, which is as long."""
    return [
        Replacement(start=position, stop=position + 1, entries=(after,))
        for position, (before, after) in enumerate(zip(old, new, strict=True))
        if before is not after and before != after
    ]


def compact(
    context: Context, policy: Policy, resources: Resources, *, force: bool = False
) -> list[Compaction]:
    """The compactions due before the next request. The caller applies them; `context` is unchanged."""
    context, resources, done = context.draft(), replace(resources), []
    for layer in policy.layers:
        if not ((force and layer.forceable) or layer.due(context, resources)):
            continue
        if (change := layer.step(context, resources)) is None:
            continue
        earlier = context.messages
        context.replace(change.replacements)
        context.usage = None
        if policy.guarded:
            _check_rules(layer, earlier, context.messages)
        before = resources.size(context.messages if layer.mends_order else earlier)
        done.append(
            Compaction(
                layer=layer.name,
                before=before,
                after=resources.size(context.messages),
                what=change.what,
                replacements=tuple(change.replacements),
                forced=force,
            )
        )
    if policy.guarded:
        check_fits(context.messages, resources)
    return done


def _check_rules(layer: Layer, before: Sequence[Message], after: Sequence[Message]) -> None:
    for rule in (paired, well_ordered):
        if rule(before) and not rule(after):
            raise AssertionError(f"{layer.name} left a request that is not {rule.__name__}")


def check_fits(messages: Sequence[Message], resources: Resources) -> None:
    counter = resources.counter
    if (total := resources.size(messages)) <= resources.budget:
        return
    parts = counter.parts(messages)
    largest = max(messages, key=counter.message)
    kind = {"system": "system prompt", "tool": "tool result"}.get(largest.role, f"{largest.role} message")
    raise TooLarge(
        f"the request needs {total:,} tokens and the budget is {resources.budget:,}: the system prompt and "
        f"tools take {parts['system'] + parts['tools']:,}, and the largest message is the {kind} that "
        f"starts {largest.content[:40]!r} ({counter.message(largest):,}). Raise the budget or shorten it"
    )
