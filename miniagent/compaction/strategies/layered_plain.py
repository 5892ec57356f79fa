"""`layered-plain`: three layers that cut by position and trust the summariser. It is the baseline."""

from typing import Self

from pydantic import Field, model_validator

from miniagent.compaction.boundaries import recent, task_end, turn_starts
from miniagent.compaction.engine import Cut, Layer, Policy, Resources, Strategy, differences, past
from miniagent.compaction.steps.clip_messages import Clipping, positions_of
from miniagent.compaction.steps.drop_turns import dropped, truncate
from miniagent.compaction.steps.guards import guarded
from miniagent.compaction.steps.images import with_text
from miniagent.compaction.steps.summarise import summary_step
from miniagent.history.fold import Context
from miniagent.history.messages import Entry
from miniagent.text.words import plural

PROMPT = "Summarise the conversation above in a few sentences, so that the work can go on without it."


class ThresholdSettings(Clipping):
    l1: float = Field(0.5, gt=0, le=1)  # shares of the budget at which each layer acts
    l2: float = Field(0.7, gt=0, le=1)
    l3: float = Field(0.9, gt=0, le=1)
    result_chars: int = Field(1500, ge=100)  # L1 leaves shorter results alone
    edge_lines: int = Field(3, ge=1)
    keep_turns: int = Field(2, ge=1)  # protected from L1 and L2
    summary_tokens: int = Field(400, ge=16)

    @model_validator(mode="after")
    def _rising(self) -> Self:
        if not self.l1 <= self.l2 <= self.l3:
            raise ValueError("the lines must rise: l1 <= l2 <= l3")
        return self

    def lines(self, resources: Resources) -> dict[str, int]:
        shares = {"L1": self.l1, "L2": self.l2, "L3": self.l3}
        return {name: int(share * resources.budget) for name, share in shares.items()}


def long_results(context: Context, settings: ThresholdSettings) -> list[int]:
    """Positions of the results that L1 may cut."""
    stop = recent(context, settings.keep_turns) or 0
    return [
        position
        for position in positions_of(context, "tool", start=task_end(context))
        if position < stop and len(context.entries[position].message.content) > settings.result_chars
    ]


def layers(settings: ThresholdSettings) -> list[Layer]:
    def snip(context: Context, resources: Resources) -> Cut | None:
        entries, edge = list(context.entries), settings.edge_lines
        for position in long_results(context, settings):
            message, source = entries[position].message, entries[position].source
            lines = message.content.split("\n")
            if len(lines) > 2 * edge + 1:
                text = "\n".join([*lines[:edge], f"[{len(lines) - 2 * edge} lines cut]", *lines[-edge:]])
                entries[position] = Entry(message=with_text(message, text), source=source)
        changes = differences(context.entries, entries)
        return Cut(changes, f"the middle of {plural(len(changes), 'old result')}") if changes else None

    def drop(context: Context, resources: Resources) -> Cut | None:
        """Drops old turns, and then the summary itself if the last turn does not fit beside it."""
        starts = turn_starts(context)
        if len(starts) != 1 or starts[0] == task_end(context):
            return truncate(context, resources)
        change = dropped(context, starts[0])
        same = list(change.entries) == context.entries[change.start : change.stop]
        return None if same else Cut([change], "the summary")

    size = settings.summary_tokens
    return [
        Layer("L1", past(settings.l1), snip),
        Layer("L2", past(settings.l2), summary_step(PROMPT, keep_turns=settings.keep_turns, max_tokens=size)),
        Layer("L3", past(settings.l3), summary_step(PROMPT, keep_turns=1, max_tokens=size // 2)),
        Layer("L3", past(1), drop, forceable=False),
    ]


def policy(settings: ThresholdSettings) -> Policy:
    return guarded("layered-plain", layers(settings), settings, settings.lines)


STRATEGY = Strategy("layered-plain", revision=3, settings=ThresholdSettings, build=policy)
