"""What is left out of a result before the server first reads it, which costs its cache nothing."""

from collections.abc import Callable, Sequence

from miniagent.compaction.boundaries import task_end
from miniagent.compaction.engine import Cut, Layer, Resources, differences
from miniagent.compaction.record import results
from miniagent.compaction.record.record import Record
from miniagent.compaction.steps.clip_messages import archive_original, cut_result, positions_of
from miniagent.compaction.steps.images import with_text
from miniagent.history.fold import Context
from miniagent.history.messages import Entry, Message
from miniagent.structure.actions import Read
from miniagent.text.shorten import clip, condense, uncoloured
from miniagent.text.words import plural

ARRIVAL_CHARS = 2000  # a result up to this long is never condensed
MOST_CHARS = 8000  # of one output, whatever the budget
FITS = 0.7  # of the room that the system prompt and the task leave: output within this is shown whole
CUT_TO = 0.36  # characters for each token of that room, about an eighth of it, for output that is not
WORTH_IT = 0.7  # a shorter form must be at most this share of the text, since its pointer costs too
FEWEST_NUMBERED = 20  # lines, for their numbers to be worth cutting


def condense_on_arrival(record: Record, arrival_chars: int = ARRIVAL_CHARS) -> Layer:
    def shorter(context: Context, resources: Resources, entry: Entry) -> str:
        assert entry.source is not None
        reads = record.update(context.history).reads.get(entry.source)
        if reads is None:
            return _condensed_output(context, resources, entry, arrival_chars)
        plain = _unnumbered(entry.message, reads)
        if plain is None:
            return entry.message.content
        return f"{plain}\n[line numbers cut; all of it is in {archive_original(context, resources, entry)}]"

    return on_arrival(shorter)


def _condensed_output(context: Context, resources: Resources, entry: Entry, arrival_chars: int) -> str:
    text = uncoloured(entry.message.content)
    if len(text) <= arrival_chars:
        return text
    text = uncoloured(results.unpacked(text))
    room_tokens = resources.budget - resources.size(context.messages[: task_end(context)])
    share = len(text) / MOST_CHARS  # of what may be shown whole
    if share <= 1:
        share = max(share, resources.counter.text(text) / max(1, room_tokens * FITS))
    if share <= 1:
        # Similar rows may be the data that was asked for, so only what is known to be noise goes.
        short = condense(text, ("routine", "log") if share > 0.5 else ("routine",))
        if len(short) > WORTH_IT * len(text):
            return text
        return f"[condensed; all of it is in {archive_original(context, resources, entry)}]\n{short}"
    limit = max(arrival_chars, min(MOST_CHARS, int(room_tokens * CUT_TO)))
    return cut_result(context, resources, entry, min(limit, len(text) - 1), text)


def is_whole(entry: Entry, history: Sequence[Message], record: Record) -> bool:
    """Whether an entry shows all that its message said, line numbers and reasoning apart."""
    assert entry.source is not None
    original, shown = history[entry.source], entry.message
    if (shown.content, shown.calls) == (original.content, original.calls):
        return True
    reads = record.reads.get(entry.source)
    return reads is not None and shown.content.rpartition("\n")[0] == _unnumbered(original, reads)


def _unnumbered(result: Message, reads: Sequence[Read]) -> str | None:
    """A number on every line is a third of a listing's tokens. One at the start of each stretch is kept."""
    lines = result.content.split("\n")
    own_tool = result.result is not None and bool(result.result.path)  # which never numbers lines
    if own_tool or len(results.listing(lines, reads)) < FEWEST_NUMBERED:
        return None
    return "\n".join(results.without_numbers(lines))


def on_arrival(shorter: Callable[[Context, Resources, Entry], str]) -> Layer:
    """Rewrites results that the server has not read yet, which costs its cache nothing."""

    def step(context: Context, resources: Resources) -> Cut | None:
        entries = list(context.entries)
        for position in positions_of(context, "tool", start=context.sent):
            entry = entries[position]
            # One that was cut already is being offered again, after a request that was never sent.
            whole = (
                entry.source is not None and entry.message.content == context.history[entry.source].content
            )
            if whole and (text := shorter(context, resources, entry)) != entry.message.content:
                entries[position] = Entry(message=with_text(entry.message, text), source=entry.source)
        changes = differences(context.entries, entries)
        return Cut(changes, f"the bulk of {plural(len(changes), 'new result')}") if changes else None

    return Layer(
        "arrival", lambda context, resources: context.sent < len(context.entries), step, forceable=False
    )


def clip_to(limit: int) -> Layer:
    def shorter(context: Context, resources: Resources, entry: Entry) -> str:
        text = entry.message.content
        return text if len(text) <= limit else clip(text, limit, archive_original(context, resources, entry))

    return on_arrival(shorter)
