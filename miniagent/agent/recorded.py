"""What a resumed or forked run inherits from its trace."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from miniagent.compaction.registry import still_valid, strategies
from miniagent.config import Settings, load_settings
from miniagent.history.events import Setup
from miniagent.history.messages import Json
from miniagent.trace.store import Trace


def recorded_settings(
    trace: Trace, own: bool, flags: Mapping[str, Any], project: Path | None, say: Callable[[str], None]
) -> Settings:
    """The trace's settings, under the user's flags. `own`: one of this user's runs wrote it."""
    setup, now = trace.setup, load_settings(flags, project, use_openai_url=False)
    recorded: Json = {"seed": setup.seed, "budget": None if flags.get("window") else setup.budget}
    recorded |= setup.profile.chosen | {"without": setup.without or None}
    # A trace may be a stranger's, so only one from the user's own runs chooses the server.
    if own and not now.base_url and not setup.embedded:
        recorded["base_url"] = setup.base_url or None
    moved = bool(now.base_url) and now.base_url != setup.base_url
    other_model = flags.get("model") or (moved and (now.model or setup.embedded or setup.scripted))
    if not other_model:
        recorded |= {"model": setup.model, "max_reply": setup.max_reply}
        recorded["tokenizer"] = setup.ruler.name if setup.ruler.sha256 else None
    if not other_model and not moved:
        recorded["tool_calls"] = {"json": "text", "plain": "plain"}.get(setup.profile.calls)
        if not flags.get("budget"):  # a window that was only assumed must not cap a new budget
            recorded["window"] = setup.window
    if not flags.get("strategy"):
        recorded |= _strategy(setup, say)
    return load_settings(flags, project, say, recorded)


def _strategy(setup: Setup, say: Callable[[str], None]) -> Json:
    """What this release no longer has is left out, and so are the defaults of another revision."""
    strategy = strategies().get(setup.strategy)
    if strategy is None:
        say(f"The trace's strategy, {setup.strategy}, is not in this release: going on with your default")
        return {}
    if strategy.revision != setup.revision:
        say(f"{setup.strategy} has changed since this trace was made: going on with today's settings for it")
        return {"strategy": setup.strategy}
    return {"strategy": setup.strategy, "tuning": still_valid(setup.strategy, setup.tuning)}
