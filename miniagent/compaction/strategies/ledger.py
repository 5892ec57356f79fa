"""`ledger`: append until the budget is full, then rebuild once from the record. It needs no model."""

from pydantic import Field

from miniagent.compaction.boundaries import task_end, turn_starts
from miniagent.compaction.engine import Cut, Layer, Policy, Resources, Strategy, past
from miniagent.compaction.note.rebuild import Rebuilder
from miniagent.compaction.steps.condense_results import condensed, on_arrival
from miniagent.compaction.steps.guards import guarded
from miniagent.history.fold import Context
from miniagent.history.messages import Entry, Frozen

PLENTY = 3000  # tokens: a note grows more slowly with the budget from here
PROMPT = (
    "In at most five short sentences, say what has been done so far, what was ruled out and what comes next. "
    "State only what the conversation above shows."
)


class LedgerSettings(Frozen):
    note_share: float = Field(0.3, gt=0, le=0.8)  # of the room that the system prompt and task leave
    recent_share: float = Field(0.03, ge=0, le=0.5)  # of that room, for the newest turns as they are
    arrival_chars: int = Field(2000, ge=500)  # a longer output is condensed when it arrives
    model_note: bool = False  # have the model add a short progress note


def layers(settings: LedgerSettings) -> list[Layer]:
    rebuilder = Rebuilder(stretch=0.8)

    def shorter(context: Context, resources: Resources, entry: Entry) -> str:
        return condensed(
            context, resources, entry, rebuilder.record.update(context.history), settings.arrival_chars
        )

    def step(context: Context, resources: Resources) -> Cut | None:
        if not (starts := turn_starts(context)):
            return None
        room = resources.budget - resources.size(context.messages[: task_end(context)])
        # /compact may come long before the budget is full, and should still halve what there is.
        room = min(room, resources.size(context.messages) - (resources.budget - room))
        stop, tail = len(context.entries), 0
        for start in reversed(starts):
            tail += sum(resources.counter.message(entry.message) + 8 for entry in context.entries[start:stop])
            if tail > room * settings.recent_share and stop < len(context.entries):
                break
            stop = start
        size = int(min(room * settings.note_share, PLENTY + room / 5))
        return rebuilder.rebuild(context, resources, stop, size, PROMPT if settings.model_note else "", 150)

    return [on_arrival(shorter), Layer("ledger", past(1), step)]


def policy(settings: LedgerSettings) -> Policy:
    arrival, rebuild = layers(settings)
    return guarded("ledger", [rebuild], settings, arrival=arrival, clip_anything=True)


STRATEGY = Strategy("ledger", revision=2, settings=LedgerSettings, build=policy)
