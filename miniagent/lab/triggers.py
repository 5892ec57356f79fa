"""The peers' triggers, for comparing them on one history."""

from collections.abc import Mapping
from typing import Any

from miniagent.compaction.peers import codex, corecoder, gemini_cli, kimi_code, opencode, pi
from miniagent.compaction.peers.triggers import Trigger
from miniagent.compaction.registry import make_policy, strategies


def all_triggers(tuning: Mapping[str, Any]) -> list[Trigger]:
    """Each peer's trigger, in every version and moment."""

    def settings(strategy: str, **fixed: str) -> Any:
        return strategies()[strategy].settings(**make_policy(strategy, {**tuning, **fixed}).tuning)

    return [
        *(corecoder.trigger(settings("corecoder", corecoder_version=v)) for v in ("0.4.0", "0.7.0")),
        *(pi.trigger(settings("pi", pi_moment=moment)) for moment in ("mid-run", "end-of-run")),
        opencode.trigger(settings("opencode")),
        codex.trigger(settings("codex")),
        gemini_cli.trigger(settings("gemini-cli")),
        kimi_code.trigger(settings("kimi-code")),
    ]
