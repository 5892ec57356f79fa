"""Keeping the model's own plan before it in a long job."""

import re
from collections.abc import Sequence

from miniagent.agent.asking import Reminder
from miniagent.agent.coach.job import Job
from miniagent.history.messages import Message

ASK_AFTER = 10  # replies
MOST_CHARACTERS = 600
ASK = (
    "[miniagent] This job is getting long. Before your next call, write your plan as a short checklist, "
    "with `- [x]` for what is done and `- [ ]` for what is left. Write it again when it changes."
)
RECALL = "What was left of your plan when you last wrote it. Later steps may have done more:"

_ITEM = re.compile(r"^[ \t]*(?:[-*]|\d+[.)]) \[([ xX])\] .+", re.MULTILINE)


class Planning:
    """Asks once in a job for a plan, and recalls what is left of it."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self._start = len(job.session.context.history)
        self._has_asked = False

    def request(self) -> str:
        """Words to add to a result, once, when a job has gone on for long with no plan."""
        replies = self._replies()
        if self._has_asked or len(replies) < ASK_AFTER or not self.job.uses("plan"):
            return ""
        self._has_asked = True
        return "" if any(_ITEM.search(reply.content) for reply in replies) else ASK

    def reminder(self) -> Reminder | None:
        """Of the last checklist's items that are not ticked."""
        for reply in reversed(self._replies() if self.job.uses("plan") else []):
            if items := list(_ITEM.finditer(reply.content)):
                return Reminder(RECALL, _within_limit([item[0].strip() for item in items if item[1] == " "]))
        return None

    def _replies(self) -> list[Message]:
        history = self.job.session.context.history[self._start :]
        return [message for message in history if message.role == "assistant" and not message.synthetic]


def _within_limit(lines: Sequence[str]) -> list[str]:
    kept: list[str] = []
    for line in lines:
        if sum(map(len, kept)) + len(line) > MOST_CHARACTERS:
            break
        kept.append(line)
    return kept
