"""Asking the finder for the code that a request or a failure is about."""

import os
from itertools import chain, zip_longest
from typing import TypeVar

from miniagent.agent.coach.job import Job
from miniagent.agent.mentions import mentions_in
from miniagent.finder import Found, Unit, coverage, from_words
from miniagent.finder.failure import from_failure
from miniagent.structure.runs import Place, Run
from miniagent.wire.chat_format import NOT_SHOWN

T = TypeVar("T")
Failures = tuple[tuple[str, Place | None], ...]
NOTHING = Found()


class Finding:
    """Remembers what one job has searched for and measured, so that neither is done twice."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.suspect: Unit | None = None  # of the last search for a failure
        self._searched: set[Failures] = set()
        self._measured: tuple[object, coverage.Suspicion | None] = (None, None)  # on what, and the result

    def for_request(self) -> Found:
        """Where the user has said with `@` where to look, other files are only named."""
        words, root = "\n".join(self.job.work.request), self.job.toolbox.access.sandbox.root
        mentions = mentions_in(words, root)
        if any(mention.lines for mention in mentions) or not self.job.uses("finder"):
            return NOTHING
        asides = [each for each in mentions if each.is_image or each.name.lower().endswith("/skill.md")]
        for text in (NOT_SHOWN, *(aside.name for aside in asides)):  # they say nothing of the code
            words = words.replace(text, "")
        found = from_words(self.job.index, words)
        places = [
            each.path(root) for each in mentions if each not in asides and os.path.exists(each.path(root))
        ]
        if not places:
            return found
        inside = [unit for unit in found.units if any(map((root / unit.path).is_relative_to, places))]
        return Found(inside, found.paths)

    def is_new(self, run: Run | None) -> bool:
        """Whether other tests fail than at any search so far, or at other places."""
        return bool(run and run.failures) and _key(run) not in self._searched

    def for_failure(self, run: Run | None, command: str = "", seconds: float = 0) -> Found:
        """With the `command` that gave the run in those `seconds`, its lines are measured too."""
        self.suspect = None
        if not (run and run.failures and self.job.uses("finder")):
            return NOTHING
        self._searched.add(_key(run))
        access, files = self.job.toolbox.access, self.job.work.files() or {}
        state = (_key(run), {path: change.after for path, change in files.items()})
        if command and self.job.uses("coverage") and state != self._measured[0]:
            bound = coverage.seconds_for(seconds)
            self._measured = (state, coverage.measure(access.sandbox, command, run, bound, access.cancel))
        found = from_failure(self.job.index, run, self._measured[1] if state == self._measured[0] else None)
        self.suspect = found.suspect
        return found

    def at(self, path: str, line: int) -> list[Unit]:
        return [unit for unit in self.job.index.units(path) if unit.first <= line <= unit.last]


def together(*founds: Found) -> Found:
    """The best of each, then the second best of each, and so on."""
    return Found(
        _in_turn([list(found.units) for found in founds]), _in_turn([list(found.paths) for found in founds])
    )


def _in_turn(lists: list[list[T]]) -> tuple[T, ...]:
    return tuple(dict.fromkeys(filter(None, chain.from_iterable(zip_longest(*lists)))))


def _key(run: Run | None) -> Failures:
    return tuple((case.name, case.place) for case in run.failures) if run else ()
