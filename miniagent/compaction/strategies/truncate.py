"""`truncate`: drop the oldest whole turns, and no more of them than the budget demands."""

from miniagent.compaction.engine import Layer, Policy, Strategy, past
from miniagent.compaction.steps.clip_messages import Clipping
from miniagent.compaction.steps.drop_turns import truncate
from miniagent.compaction.steps.guards import guarded


def policy(settings: Clipping) -> Policy:
    return guarded("truncate", [Layer("truncate", past(1), truncate)], settings)


STRATEGY = Strategy("truncate", revision=3, settings=Clipping, build=policy)
