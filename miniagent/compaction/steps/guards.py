"""The layers that hold a strategy to the rules for every request."""

from collections.abc import Callable

from miniagent.compaction.engine import Layer, Policy, Resources
from miniagent.compaction.steps.clip_messages import LONG_TASK, Clipping, last_resort
from miniagent.compaction.steps.condense_results import clip_to
from miniagent.compaction.steps.fix_roles import TIDY
from miniagent.history.messages import Frozen


def guarded(
    name: str,
    layers: list[Layer],
    settings: Frozen,
    lines: Callable[[Resources], dict[str, int]] | None = None,
    *,
    clip_anything: bool = False,
) -> Policy:
    """A policy that keeps the five rules: `layers` go between tidying and the last resort."""
    if isinstance(settings, Clipping) and settings.clip_chars:
        layers = [clip_to(settings.clip_chars), *layers]
    if clip_anything:
        layers = [LONG_TASK, *layers]
    return Policy(
        name,
        [TIDY, *layers, last_resort(anything=clip_anything)],
        guarded=True,
        tuning=settings.model_dump(),
        lines=lines or (lambda resources: {name: resources.budget}),
    )
