"""The layers that hold a strategy to the rules for every request."""

from collections.abc import Callable

from miniagent.compaction.engine import Layer, Policy, Resources, past
from miniagent.compaction.steps.clip_messages import LONG_TASK, Clipping, last_resort
from miniagent.compaction.steps.condense_results import clip_to
from miniagent.compaction.steps.drop_superseded import SUPERSEDED
from miniagent.compaction.steps.fix_roles import TIDY
from miniagent.compaction.steps.shed_reasoning import shed_reasoning
from miniagent.history.fold import Context
from miniagent.history.messages import Frozen


def guarded(
    name: str,
    layers: list[Layer],
    settings: Frozen,
    lines: Callable[[Resources], dict[str, int]] | None = None,
    *,
    arrival: Layer | None = None,
    shed: Layer | None = None,
    clip_anything: bool = False,
) -> Policy:
    """A policy that keeps the rules: `layers` go between the first steps and the last resort.

    `arrival` shortens new results. `shed` replaces the usual step for old reasoning, which drops it
    whenever one of `layers` is due. `clip_anything` lets replies and the user's messages be clipped too.
    """

    def any_due(context: Context, resources: Resources) -> bool:
        return past(1)(context, resources) or any(layer.due(context, resources) for layer in layers)

    first = [TIDY, SUPERSEDED]
    if clip_anything:
        first.append(LONG_TASK)
    if arrival:
        first.append(arrival)
    if isinstance(settings, Clipping) and settings.clip_chars:
        first.append(clip_to(settings.clip_chars))
    return Policy(
        name,
        [*first, shed or shed_reasoning(any_due), *layers, last_resort(anything=clip_anything)],
        guarded=True,
        tuning=settings.model_dump(),
        lines=lines or (lambda resources: {name: resources.budget}),
    )
