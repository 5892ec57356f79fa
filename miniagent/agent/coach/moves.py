"""What a coach can decide. Only the loop's `follow` carries it out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from miniagent.config import Rule
from miniagent.finder import Found
from miniagent.history.events import End, Notice
from miniagent.history.messages import Origin
from miniagent.workspace.undo.planning import UndoPlan

RestartRule = Literal["restart", "stall", "attempts"]


@dataclass(frozen=True)
class Tell:
    """Words for the model. Those for the user are a `Notice`."""

    text: str
    origin: Origin = "nudge"
    rule: Rule | Literal[""] = ""  # for the trace. What cannot be switched off has none


@dataclass(frozen=True)
class ShowNamedFiles:
    """Read for the model the files that the user has just named."""


@dataclass(frozen=True)
class ShowFound:
    found: Found
    runners_up: bool = True  # name them too, which takes a user message


@dataclass(frozen=True)
class MoreTurns:
    """Another attempt at the job begins, with as many turns as the first."""


@dataclass(frozen=True)
class Restart:
    """The history from `start` on gives way to the files as they are now, and `text`."""

    start: int
    paths: Sequence[str]
    near: Mapping[str, int]  # the line to show, of a file that is too large to show whole
    found: Found
    text: str
    rule: RestartRule


@dataclass(frozen=True)
class TakeBack:
    plan: UndoPlan
    why: str  # what the edits did, such as "made the check worse"


Move = Tell | ShowNamedFiles | ShowFound | MoreTurns | Restart | TakeBack | Notice | End
