"""Short ways to bury some turns under a rebuild, and to read the note that results."""

from miniagent.compaction.engine import Resources
from miniagent.compaction.registry import make_policy
from miniagent.history.messages import Result, as_text
from miniagent.lab.simulate import ARCHIVE, feed
from miniagent.tokens.counter import RequestCounter
from miniagent.tokens.estimate import Estimate
from tests.support import prose, step, user

SOURCE = "def total(items):\n    amount = sum(items)\n    return amount * 2\n"


def typed(turn, **result):
    """A step as miniagent's own tools record it."""
    return [turn[0], turn[1].model_copy(update={"result": Result(**result)})]


def filler(turns):
    return [message for n in range(turns) for message in step("bash", prose(28, n), command=f"./report {n}")]


def request_for(history, budget=3000, strategy="ledger", counter=None, summarise=None, **settings):
    """The last request, when the history is fed turn by turn."""
    stops = [at for at, message in enumerate(history) if message.role == "assistant"]
    resources = Resources(budget, counter or RequestCounter(Estimate()), ARCHIVE, summarise)
    *_, last = feed(history, [*stops, len(history)], make_policy(strategy, settings), resources)
    assert not last.refusal
    return last.context.messages


def buried(first, budget=3000, turns=12, task="Fix the totals.", **options):
    """The note, once these steps are long gone."""
    return note_in(request_for([user(task), *first, *filler(turns)], budget, **options))


def just_cut(first, budget=4000, strategy="ledger"):
    """The note, when these steps have only just gone."""
    old = [message for n in range(budget // 300) for message in step("ask", prose(33, n), topic=n)]
    new = step("read_file", prose(budget // 70, 901), path="new.txt")
    history = [user("Fix the totals."), *old, *first, *new]
    resources = Resources(budget, RequestCounter(Estimate()), ARCHIVE)
    (fed,) = feed(history, [len(history)], make_policy(strategy, {"keep_turns": 1}), resources)
    return note_in(fed.context.messages)


def note_in(request):
    (note,) = [message.content for message in request if message.origin == "note"]
    return note


def section(note, title):
    return note.partition(f"\n## {title}")[2].partition("\n")[2].partition("\n\n## ")[0]


def text_in(request):
    return "\n".join(map(as_text, request))
