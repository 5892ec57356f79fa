"""The strategies, by name."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from pydantic import ValidationError

from miniagent.compaction import peers
from miniagent.compaction.engine import Layer, Policy, past
from miniagent.compaction.steps.clip_messages import Clipping
from miniagent.compaction.steps.drop_turns import truncate
from miniagent.compaction.steps.guards import guarded
from miniagent.compaction.strategies import layered, layered_plain, ledger, summary_only
from miniagent.errors import MiniagentError, explain
from miniagent.history.messages import Frozen

DEFAULT = "ledger"


class Strategy(NamedTuple):
    tuning: type[Frozen]  # its settings, with their defaults
    build: Callable[[Any], Policy]  # from an instance of `tuning`


def strategies() -> dict[str, Strategy]:
    tables = OWN | peers.STRATEGIES
    return {name: Strategy(*entry) for name, entry in tables.items()}


def make_policy(name: str, tuning: Mapping[str, Any] | None = None) -> Policy:
    """A fresh policy. Takes the keys of `tuning` that it knows; one that no strategy knows is refused."""
    known, tuning = (
        strategies() | {summary_only.NAME: Strategy(summary_only.Settings, summary_only.policy)},
        tuning or {},
    )
    if (strategy := known.get(name.strip().lower())) is None:
        raise MiniagentError(f"unknown strategy {name!r}: choose from {', '.join(strategies())}")
    fields = strategy.tuning.model_fields
    for key in tuning:
        if not any(key in other.tuning.model_fields for other in known.values()):
            raise MiniagentError(f"unknown setting {key!r}: {name} has {', '.join(fields) or 'none'}")
    try:
        return strategy.build(strategy.tuning(**{key: tuning[key] for key in tuning if key in fields}))
    except ValidationError as error:
        raise MiniagentError(f"bad setting for {name}: {explain(error)}") from None


OWN: dict[str, tuple[type[Frozen], Callable[[Any], Policy]]] = {
    "none": (Frozen, lambda settings: Policy("none")),
    "truncate": (Clipping, lambda s: guarded("truncate", [Layer("truncate", past(1), truncate)], s)),
    "layered-plain": (
        layered_plain.LayerSettings,
        lambda s: guarded("layered-plain", layered_plain.layers(s), s, s.lines),
    ),
    "layered": (
        layered.Settings,
        lambda s: guarded("layered", layered.layers(s), s, s.lines, clip_anything=True),
    ),
    "ledger": (ledger.LedgerSettings, lambda s: guarded("ledger", ledger.layers(s), s, clip_anything=True)),
}
