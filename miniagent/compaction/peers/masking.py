"""`mask`: observation masking. Old results give way to a placeholder, and every word and call stays."""

from pydantic import Field

from miniagent.compaction.boundaries import recent, task_end
from miniagent.compaction.engine import Cut, Layer, Policy, Resources, Strategy, past
from miniagent.compaction.peers import shared
from miniagent.compaction.steps.clip_messages import Clipping
from miniagent.compaction.steps.drop_turns import truncate
from miniagent.compaction.steps.guards import guarded
from miniagent.history.fold import Context
from miniagent.text.words import plural

MASKED = "[old result omitted]"


class MaskSettings(Clipping):
    mask_turns: int | None = Field(None, ge=1)  # mask results older than this many turns, whatever the size


def _unmasked(context: Context, turns: int) -> list[int]:
    """Positions of the results before the last `turns` turns that masking would shorten."""
    old = shared.results(context, task_end(context), recent(context, turns) or 0)
    return [at for at in old if len(context.entries[at].message.content) > len(MASKED)]


def _mask_to_fit(context: Context, resources: Resources) -> Cut | None:
    """The oldest first, and no more than the budget demands. /compact masks them all."""
    excess = resources.size(context.messages) - resources.budget
    forced, replacements = excess <= 0, []
    for at in _unmasked(context, 1):
        if excess <= 0 and not forced:
            break
        message = context.entries[at].message
        masked = message.with_content(MASKED)
        excess -= resources.counter.message(message) - resources.counter.message(masked)
        replacements.append(shared.swap(context, at, masked))
    return Cut(replacements, f"masked {plural(len(replacements), 'result')}") if replacements else None


def policy(settings: MaskSettings) -> Policy:
    def mask_by_age(context: Context, resources: Resources) -> Cut | None:
        return shared.rewrite(
            context, _unmasked(context, settings.mask_turns or 1), lambda _: MASKED, "masked"
        )

    layers = [
        Layer(
            "mask", lambda context, resources: settings.mask_turns is not None, mask_by_age, forceable=False
        ),
        Layer("mask", past(1), _mask_to_fit),
        Layer("truncate", past(1), truncate, forceable=False),
    ]
    return guarded("mask", layers, settings)


STRATEGY = Strategy("mask", revision=2, settings=MaskSettings, build=policy)
