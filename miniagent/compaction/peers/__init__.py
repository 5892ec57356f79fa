"""Other agents' rules, faults included."""

from collections.abc import Callable
from typing import Any

from miniagent.compaction.engine import Policy
from miniagent.compaction.peers import clearing, codex, corecoder, opencode, pi
from miniagent.history.messages import Frozen

STRATEGIES: dict[str, tuple[type[Frozen], Callable[[Any], Policy]]] = {
    "corecoder": (corecoder.Tuning, corecoder.policy),
    "pi": (pi.Tuning, pi.policy),
    "opencode": (opencode.Tuning, opencode.policy),
    "codex": (codex.Tuning, codex.policy),
    "snip": (clearing.Snip, clearing.snip),
    "micro": (clearing.Micro, clearing.micro),
    "clear": (clearing.Clear, clearing.clear),
}
