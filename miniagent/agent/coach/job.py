"""What a coach may look at."""

from collections.abc import Callable
from dataclasses import dataclass

from miniagent.agent.work import Work
from miniagent.config import Rule
from miniagent.finder import Index
from miniagent.session.session import Session
from miniagent.toolbox.toolbox import Toolbox


@dataclass(frozen=True)
class Job:
    session: Session
    toolbox: Toolbox
    work: Work
    index: Index
    has_turns_left: Callable[[], bool]
    longest_reply: Callable[[], float]  # seconds

    def uses(self, rule: Rule) -> bool:
        return rule not in self.session.setup.without

    @property
    def is_read_only(self) -> bool:
        return self.toolbox.access.permissions.mode == "read_only"
