"""Undo, redo and rewind, as every frontend does them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count, pairwise
from typing import NamedTuple

from miniagent.errors import MiniagentError
from miniagent.history.events import Added, Event, Replacement, Rewind, Snapshot
from miniagent.history.fold import Context, fold
from miniagent.history.messages import Message
from miniagent.session.session import Session
from miniagent.text.words import listed, plural
from miniagent.workspace.reports import Direction, Report
from miniagent.workspace.undo import Changes

Confirm = Callable[[Report], bool]
"""Shows a plan that may touch the user's own work, and says whether to go ahead."""


class Declined(Exception):
    """The user has seen the plan, and said no."""


class Asked(NamedTuple):
    number: int  # among all the trace's requests, counted from 1
    position: int  # among the trace's events
    length: int  # of the history before it
    words: list[str]  # as they were typed, and then whatever the user said while the agent worked


@dataclass
class Rewound:
    requests: list[str] = field(default_factory=list)  # the newest first
    reports: list[Report] = field(default_factory=list)

    def for_user(self) -> str:
        if not self.requests:
            return "Nothing was changed."
        files = [report.for_user() for report in self.reports] or ["No file had to be put back."]
        return "\n".join([*files, f"Rewound {plural(len(self.requests), 'request')}."])


def has_request(history: Sequence[Message]) -> bool:
    """There is none once the first has been rewound."""
    return any(message.role == "user" for message in history)


def reverse(
    direction: Direction, changes: Changes, session: Session, confirm: Confirm | None
) -> Report | None:
    """Undo or redo the last job, and tell the model. None: there is no such job."""
    report = _carry_out(direction, changes, confirm)
    if report and report.for_model() and has_request(session.context.history):
        session.tell(report.for_model(), origin="undo", paths=report.paths)
    return report


def requests_in(events: Sequence[Event]) -> list[Asked]:
    """Those that have not been rewound, the oldest first."""
    context, asked, numbers = Context(), list[Asked](), count(1)
    for position, event in enumerate(events):
        if isinstance(event, Rewind):
            asked = [each for each in asked if each.length < event.length]
        elif isinstance(event, Added) and event.message.role == "user" and not event.message.synthetic:
            words = event.message.typed or event.message.content
            if event.message.origin == "steer" and asked:
                asked[-1].words.append(words)
            else:
                before = events[position - 1]  # it may be there only for the sake of this request
                is_filler = isinstance(before, Added) and before.message.origin in ("filler", "discarded")
                back = 1 if is_filler else 0
                asked.append(Asked(next(numbers), position - back, len(context.history) - back, [words]))
        context.apply(event)
    return asked


def last_requests(events: Sequence[Event], number: str) -> list[Asked]:
    """As many as the user has asked for, or one. The newest comes first."""
    asked, number = requests_in(events), number or "1"
    if not (number.isdecimal() and len(number) < 10 and int(number)):
        raise MiniagentError("/rewind takes a number of requests, such as `/rewind 2`.")
    if int(number) > len(asked):
        raise MiniagentError(
            f"This conversation has {plural(len(asked), 'request')}, so nothing was rewound."
        )
    return asked[::-1][: int(number)]


def rewind(
    requests: Sequence[Asked],
    events: Sequence[Event],
    changes: Changes,
    session: Session,
    confirm: Confirm | None,
) -> Rewound:
    """One at a time, so that the files and the context agree wherever the user declines or a fault comes."""
    rewound, oldest = Rewound(), None
    try:
        for asked in requests:
            undone = set[int]()
            while (job := changes.next_job("undo", asked.number)) and job.number not in undone:
                undone.add(job.number)
                report = _carry_out("undo", changes, confirm, asked.number)
                rewound.reports += [report] if report else []
            session.record(_back_to(fold(events[: asked.position]), session.context))
            rewound.requests.append("\n".join(asked.words))
            oldest = asked
    except Declined:
        pass
    if oldest and has_request(session.context.history):
        earlier_jobs = {job.number for job in changes.jobs.all if job.request < oldest.number}
        for news in _undo_news(events[oldest.position :], earlier_jobs):
            session.tell(news.content, origin="undo", paths=news.paths)
        seen = {message.result.path for message in session.context.messages if message.result}
        if left := sorted({path for report in rewound.reports for path in report.left} & seen):
            session.tell(f"[miniagent] These have changed since you saw them: {listed(left)}", origin="shell")
    return rewound


def _undo_news(events: Sequence[Event], jobs: set[int]) -> Iterator[Message]:
    """The model must still know that a job which stays was undone or redone meanwhile."""
    for mark, news in pairwise(filter(_is_about_undo, events)):
        if isinstance(mark, Snapshot) and mark.job in jobs and isinstance(news, Added):
            yield news.message


def _is_about_undo(event: Event) -> bool:
    if isinstance(event, Snapshot):
        return event.moment in ("undo", "redo")
    return isinstance(event, Added) and event.message.origin == "undo"


def _carry_out(
    direction: Direction, changes: Changes, confirm: Confirm | None, since: int = 0
) -> Report | None:
    plan = changes.plan(direction, since) if confirm else None
    if not (confirm and plan and plan.in_doubt and (plan.restored or plan.removed)):
        return changes.carry_out(direction, since)
    if not confirm(plan):
        raise Declined
    report = changes.carry_out(direction, since)
    return report and replace(report, approved=plan)


def _back_to(earlier: Context, now: Context) -> Rewind:
    differing = (
        at for at, pair in enumerate(zip(earlier.entries, now.entries, strict=False)) if pair[0] != pair[1]
    )
    same = next(differing, min(len(earlier.entries), len(now.entries)))
    replacement = Replacement(start=same, stop=len(now.entries), entries=tuple(earlier.entries[same:]))
    return Rewind(length=len(earlier.history), replacement=replacement)
