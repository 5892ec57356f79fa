"""The strategies, by name."""

from collections.abc import Mapping
from dataclasses import replace
from pkgutil import resolve_name
from typing import Any

from pydantic import ValidationError

from miniagent.compaction.engine import Policy, Strategy
from miniagent.compaction.steps.drop_superseded import SUPERSEDED
from miniagent.compaction.strategies import summary_only
from miniagent.errors import MiniagentError, explain
from miniagent.history.messages import Json

DEFAULT = "ledger"
# Each is a module under compaction/, and the name of a Strategy in it.
OFFERED = (
    "strategies.none:STRATEGY",
    "strategies.truncate:STRATEGY",
    "strategies.layered_plain:STRATEGY",
    "strategies.layered:STRATEGY",
    "strategies.ledger:STRATEGY",
    "peers.corecoder:STRATEGY",
    "peers.pi:STRATEGY",
    "peers.opencode:STRATEGY",
    "peers.codex:STRATEGY",
    "peers.gemini_cli:STRATEGY",
    "peers.kimi_code:STRATEGY",
    "peers.learn_claude_code:STRATEGY",
    "peers.clearing:SNIP",
    "peers.clearing:MICRO",
    "peers.clearing:CLEAR",
    "peers.masking:STRATEGY",
    "peers.cliff:STRATEGY",
)
_OFFERED: list[Strategy] = [resolve_name(f"miniagent.compaction.{place}") for place in OFFERED]
# Only a study's arms use the summary-only strategy.
_ALL = {strategy.name: strategy for strategy in (*_OFFERED, summary_only.STRATEGY)}


def strategies() -> dict[str, Strategy]:
    """Those that `--strategy` offers."""
    return {strategy.name: strategy for strategy in _OFFERED}


def choices() -> str:
    """The names for a person to choose from, miniagent's own first."""
    own = [
        found.name for place, found in zip(OFFERED, _OFFERED, strict=True) if not place.startswith("peers")
    ]
    peers = [name for name in strategies() if name not in own]
    return f"{', '.join(reversed(own))}; or other agents' rules, with their faults: {', '.join(peers)}"


def make_policy(name: str, tuning: Mapping[str, Any] | None = None) -> Policy:
    """A fresh policy. It takes the keys of `tuning` that it knows, since the lab gives one set to all."""
    strategy, tuning = _ALL.get(name.strip().lower()), tuning or {}
    if strategy is None:
        raise MiniagentError(f"unknown strategy {name!r}: choose from {choices()}")
    fields = strategy.settings.model_fields
    for key in tuning:
        if not is_known_setting(key):
            raise MiniagentError(f"unknown setting {key!r}: {name} has {', '.join(fields) or 'none'}")
    try:
        settings = strategy.settings(**{key: tuning[key] for key in tuning if key in fields})
    except ValidationError as error:
        raise MiniagentError(f"bad setting for {name}: {explain(error)}") from None
    policy = strategy.build(settings)
    # A coach's restart is part of the loop, which must be the same whatever the strategy.
    layers = policy.layers if SUPERSEDED in policy.layers else [SUPERSEDED, *policy.layers]
    return replace(policy, layers=layers, revision=strategy.revision)


def is_guarded(name: str) -> bool:
    """Whether a strategy of this name is held to the rules for every request."""
    return name in _ALL and make_policy(name).guarded


def is_known_setting(key: str) -> bool:
    return any(key in strategy.settings.model_fields for strategy in _ALL.values())


def still_valid(name: str, stored: Mapping[str, Any]) -> Json:
    """The stored settings of a strategy that this release still has and accepts."""
    strategy = _ALL.get(name)
    if strategy is None:
        return {}
    kept = {key: stored[key] for key in stored if key in strategy.settings.model_fields}
    try:
        strategy.settings(**kept)
    except ValidationError as error:
        refused = {problem["loc"][0] for problem in error.errors() if problem["loc"]}
        return {key: kept[key] for key in kept if refused and key not in refused}
    return kept
