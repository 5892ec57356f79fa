"""`ledger`: append until the budget is full, then rebuild once from the record. It needs no model."""

from pydantic import Field

from miniagent.compaction.boundaries import task_end, turn_starts
from miniagent.compaction.engine import Cut, Layer, Policy, Resources, Strategy
from miniagent.compaction.note import checkpoint
from miniagent.compaction.note.plan import CEILING, NotePlan
from miniagent.compaction.note.rebuild import Rebuilder
from miniagent.compaction.steps.condense_results import ARRIVAL_CHARS, condense_on_arrival
from miniagent.compaction.steps.guards import guarded
from miniagent.compaction.steps.shed_reasoning import shed_reasoning
from miniagent.history.fold import Context
from miniagent.history.messages import Frozen, as_text, media_in
from miniagent.tokens.estimate import PER_IMAGE, PER_MESSAGE

PLENTY_TOKENS = 6000  # a note is at most this and a fifth of the room
REREAD = 0.58  # of the turns that a rebuild replaces: what the server is made to read in their place
LEAST_SHARE = 0.6  # of the usual note, however little it replaces
ENOUGH_SHED = 0.7  # of the budget: if dropping old reasoning gets under this, nothing else need go
FOR_IMAGES = 0.85  # of what the ceiling allows, for the newest turns while they hold images


class LedgerSettings(Frozen):
    note_share: float = Field(0.5, gt=0, le=0.8)  # of the room that the system prompt and task leave
    recent_share: float = Field(0.04, ge=0, le=0.5)  # of that room, for the newest turns as they are
    arrival_chars: int = Field(ARRIVAL_CHARS, ge=500)  # a result up to this long is never condensed
    model_note: bool = False  # ask the model for a checkpoint at each rebuild


def policy(settings: LedgerSettings) -> Policy:
    rebuilder = Rebuilder()

    def full(context: Context, resources: Resources) -> bool:
        asks = settings.model_note and resources.summarise is not None
        reserve = min(checkpoint.RESERVE_TOKENS, resources.budget // 8) if asks else 0
        return resources.size(context.messages) > resources.budget - reserve

    def rebuild(context: Context, resources: Resources) -> Cut | None:
        if not turn_starts(context):
            return None
        fixed_tokens = resources.size(context.messages[: task_end(context)])
        # /compact may come long before the budget is full, and should still halve what there is.
        room_tokens = min(resources.budget, resources.size(context.messages)) - fixed_tokens
        under_tokens = resources.budget * CEILING - fixed_tokens
        recent_tokens = min(room_tokens * settings.recent_share, under_tokens / 3)
        stop = _start_of_recent(
            context, resources, recent_tokens, max(recent_tokens, under_tokens * FOR_IMAGES)
        )
        usual_tokens = min(room_tokens * settings.note_share, PLENTY_TOKENS + room_tokens / 5)
        earned_tokens = REREAD * _original_tokens(context, resources, stop)
        note_tokens = int(min(usual_tokens, max(earned_tokens, usual_tokens * LEAST_SHARE)))

        def account(plan: NotePlan) -> str:
            answer = checkpoint.ask_checkpoint(
                context, resources, checkpoint.QUESTION, checkpoint.ANSWER_TOKENS
            )
            return checkpoint.borne_out(answer, context.history, resources, checkpoint.ANSWER_TOKENS)

        return rebuilder.rebuild(
            context, resources, stop, note_tokens, account if settings.model_note else None
        )

    return guarded(
        "ledger",
        [Layer("ledger", full, rebuild)],
        settings,
        arrival=condense_on_arrival(rebuilder.record, settings.arrival_chars),
        shed=shed_reasoning(full, down_to=ENOUGH_SHED),
        clip_anything=True,
    )


def _start_of_recent(context: Context, resources: Resources, most_tokens: float, with_images: float) -> int:
    """Where the turns begin that stay as they are. The last one always does."""
    *older, stop = turn_starts(context)
    tokens = _tokens(context, resources, stop, len(context.entries))
    for start in reversed(older):
        tokens += _tokens(context, resources, start, stop)
        pictured = any(media_in(entry.message) for entry in context.entries[start:stop])
        if tokens > (with_images if pictured else most_tokens):
            break
        stop = start
    return stop


def _original_tokens(context: Context, resources: Resources, stop: int) -> float:
    """About what the turns since the last note took, before any of them was condensed."""
    start = turn_starts(context)[0]
    shown = sum(len(as_text(message)) for message in context.messages[start:stop])
    sources = (entry.source for entry in context.entries[start:stop] if entry.source is not None)
    original = sum(len(as_text(context.history[source])) for source in sources)
    return _tokens(context, resources, start, stop) * original / max(1, shown)


def _tokens(context: Context, resources: Resources, start: int, stop: int) -> int:
    messages = [entry.message for entry in context.entries[start:stop]]
    return sum(
        resources.counter.message(one) + PER_MESSAGE + PER_IMAGE * len(media_in(one)) for one in messages
    )


STRATEGY = Strategy("ledger", revision=4, settings=LedgerSettings, build=policy)
