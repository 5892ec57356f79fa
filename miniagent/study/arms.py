"""An arm: one way to treat the history, as written on the command line."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from miniagent.compaction.registry import choices, make_policy, strategies
from miniagent.compaction.strategies import summary_only
from miniagent.config import api_url
from miniagent.errors import MiniagentError
from miniagent.history.messages import Json, Message
from miniagent.lab.recurring import anchor_index
from miniagent.wire.chat import digest

GO_ON = "Go on with the task."
SUMMARY_ONLY = ("summary", "anchor_index", "one-line")


@dataclass(frozen=True)
class Arm:
    label: str
    kind: str  # a strategy, or one of SUMMARY_ONLY
    budget: int | None = None
    tuning: Json = field(default_factory=dict)
    model: str | None = None  # that writes its summaries, when it is not the agent's
    url: str | None = None

    @property
    def stem(self) -> str:
        """The label as part of a file name."""
        return self.label if re.fullmatch(r"[\w@-]+", self.label) else f"{self.kind}-{digest(self.label)[:8]}"

    @property
    def strategy(self) -> str:
        return summary_only.NAME if self.kind in SUMMARY_ONLY else self.kind

    def settings(self, history: Sequence[Message]) -> Json:
        if self.kind not in SUMMARY_ONLY:
            return {"strategy": self.kind, "budget": self.budget, "tuning": self.tuning}
        text = GO_ON if self.kind == "one-line" else ""
        if self.kind == "anchor_index":
            text = anchor_index([message for message in history if message.role != "system"]) or GO_ON
        return {"strategy": summary_only.NAME, "tuning": self.tuning | {"handoff_text": text}}


FULL = Arm("PRE", "none")


def parse_arms(values: Sequence[str], budgets: Sequence[int], shared: Mapping[str, str]) -> list[Arm]:
    """From `NAME[@BUDGET][,KEY=VALUE...]`, joined by commas. An arm with no budget gets each of `budgets`."""
    written: list[tuple[str, dict[str, str]]] = []
    for word in filter(None, (word.strip() for value in values for word in value.split(","))):
        key, equals, value = word.partition("=")
        if not equals:
            written.append((word.lower(), {}))
        elif written:
            written[-1][1][key.strip().lower().replace("-", "_")] = value.strip()
        else:
            raise MiniagentError(f"{word!r} is a setting: put it after the arm that it belongs to")
    if not written:
        raise MiniagentError("name at least one arm")
    arms = [_arm(name, own, budget, shared) for name, own in written for budget in budgets]
    return list({arm.label: arm for arm in arms}.values())


def _arm(word: str, own: dict[str, str], budget: int, shared: Mapping[str, str]) -> Arm:
    name, at, size = word.partition("@")
    known = {other.replace("_", "-"): other for other in (*strategies(), *SUMMARY_ONLY)}
    if (kind := known.get(name.replace("_", "-"))) is None:
        raise MiniagentError(f"unknown strategy {name!r}: choose from {', '.join(SUMMARY_ONLY)}, {choices()}")
    if at and (kind in SUMMARY_ONLY or not re.fullmatch(r"[1-9][0-9]{0,8}", size)):
        raise MiniagentError(f"{word!r}: only a strategy takes a budget, and as a number, as in ledger@8000")
    budget = int(size) if at else budget
    tuning = {key: value for key, value in own.items() if key not in ("model", "url")}
    policy = make_policy(summary_only.NAME if kind in SUMMARY_ONLY else kind, {**shared, **tuning})
    if unused := [key for key in tuning if key not in policy.tuning]:
        raise MiniagentError(f"{kind} has no setting {unused[0]!r}")
    try:
        url = api_url(own["url"]) if "url" in own else None
    except ValueError as error:
        raise MiniagentError(f"the url of {kind} {error}") from None
    label = kind if kind in SUMMARY_ONLY else f"{kind}@{budget}"
    label += "".join(f",{key}={value}" for key, value in own.items() if key != "url")
    return Arm(label, kind, None if kind in SUMMARY_ONLY else budget, policy.tuning, own.get("model"), url)
