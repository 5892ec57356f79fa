"""`none`: send the whole history, whatever its size."""

from miniagent.compaction.engine import Policy, Strategy
from miniagent.history.messages import Frozen

STRATEGY = Strategy("none", revision=1, settings=Frozen, build=lambda settings: Policy("none"))
