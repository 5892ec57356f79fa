"""A trace in a few figures."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from miniagent.history.events import Added, Compaction, End, Event, Reply, Request, Setup, Snapshot, Summary
from miniagent.history.messages import Usage
from miniagent.text.words import listed
from miniagent.trace.times import Times, times


@dataclass(frozen=True)
class Unreported:
    """The turns for which a reply came and no usage, by miniagent's own count."""

    turns: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0


@dataclass(frozen=True)
class Totals:
    status: str
    reason: str
    answer: str  # all that the model has answered since it last changed a file
    changed: tuple[str, ...] | None  # files, by the last job. None: that is not known
    taken_back: tuple[str, ...]
    model: str
    scripted: bool
    strategy: str
    budget: int | None
    turns: int
    prompt_tokens: int | None  # these four are None when no server reported any
    completion_tokens: int | None
    cached_tokens: int | None
    summary_tokens: int | None
    summary_calls: int
    unreported: Unreported  # in addition to the four
    compactions: dict[str, int]
    largest_request: int
    estimated: bool  # whether the largest request's size is an estimate
    seconds: Times


def totals(events: Sequence[Event]) -> Totals:
    setup, end, answers = Setup(), None, list[Reply]()
    before: Snapshot | None = None
    usages, summaries, layers = list[Usage](), list[Summary](), Counter[str]()
    sizes: list[tuple[int, bool]] = []
    unreported: list[tuple[int, int]] = []
    for event in events:
        if isinstance(event, Setup):
            setup = event
        elif isinstance(event, Request):
            sizes.append((event.tokens or 0, not setup.ruler.exact))
            end = None
        elif isinstance(event, Added) and event.message.role == "user" and not event.message.synthetic:
            answers = answers if event.message.origin == "steer" else []
        elif isinstance(event, Reply):
            usages += [event.usage] if event.usage else []
            if event.counted_tokens is not None and sizes:
                unreported.append((sizes[-1][0], event.counted_tokens))
            if event.kept and event.usage and sizes:
                sizes[-1] = (event.usage.prompt_tokens, False)
            if event.kept and event.message and not event.message.calls:
                answers.append(event)
            elif event.kept:  # so those were calls after all, and have now been made
                answers = [answer for answer in answers if not answer.unread_call]
        elif isinstance(event, Snapshot) and event.moment == "before":
            before = event
        elif isinstance(event, Snapshot) and before and not before.by_check and before.tree != event.tree:
            answers, before = [], None
        elif isinstance(event, Summary):
            summaries.append(event)
        elif isinstance(event, Compaction):
            layers[event.layer] += 1
        elif isinstance(event, End):
            end = event
    largest, estimated = max(sizes, default=(0, False))
    return Totals(
        status=end.status if end else "open",
        reason=end.reason if end else "",
        answer="\n\n".join(dict.fromkeys(answer.message.content for answer in answers if answer.message)),
        changed=end.changed if end else None,
        taken_back=end.taken_back if end else (),
        model=setup.model,
        scripted=setup.scripted,
        strategy=setup.strategy,
        budget=setup.budget,
        turns=len(sizes),
        prompt_tokens=_sum([usage.prompt_tokens for usage in usages]),
        completion_tokens=_sum([usage.completion_tokens for usage in usages]),
        cached_tokens=_sum([usage.cached_tokens for usage in usages if usage.cached_tokens is not None]),
        summary_tokens=_sum(
            [s.usage.prompt_tokens + s.usage.completion_tokens for s in summaries if s.usage]
        ),
        summary_calls=len(summaries),
        unreported=Unreported(len(unreported), *map(sum, zip(*unreported, strict=True))),
        compactions=dict(layers),
        largest_request=largest,
        estimated=estimated,
        seconds=times(events),
    )


def facts_of(end: End) -> list[str]:
    """What a job did to the files, whatever the model says that it did."""
    facts = []
    if end.changed is not None:
        facts.append(f"Files changed: {listed(end.changed)}" if end.changed else "No file was changed.")
    if end.taken_back:
        facts.append(f"Edits were taken back in: {listed(end.taken_back)}")
    return facts


def _sum(values: list[int]) -> int | None:
    return sum(values) if values else None
