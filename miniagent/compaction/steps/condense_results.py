"""What `ledger` leaves out of a result before the server first reads it, which costs its cache nothing."""

from collections.abc import Callable, Sequence

from miniagent.compaction.engine import Cut, Layer, Resources, differences
from miniagent.compaction.record import results
from miniagent.compaction.record.record import Record
from miniagent.compaction.steps.clip_messages import (
    archive_original,
    positions_of,
)
from miniagent.compaction.steps.images import with_text
from miniagent.history.fold import Context
from miniagent.history.messages import Entry, Message
from miniagent.text.shorten import clip, condense
from miniagent.text.words import plural

MOST = 8000  # characters of one output, whatever the budget
PER_TOKEN = 0.36  # characters for each token of the budget: about an eighth of it
WORTH_IT = 0.7  # a shorter form must be at most this share of the text, since its pointer costs too


def condensed(
    context: Context, resources: Resources, entry: Entry, record: Record, longest_whole: int
) -> str:
    text = entry.message.content
    if len(text) < 500:
        return text
    if entry.source in record.listings and (plain := _unnumbered(text)):
        return f"{plain}\n[line numbers cut; all of it is in {archive_original(context, resources, entry)}]"
    if len(text) <= longest_whole or entry.source in record.sources:
        return text
    limit = max(longest_whole, min(MOST, int(resources.budget * PER_TOKEN)))
    short = condense(results.unpacked(text))
    if len(text) <= limit and len(short) > WORTH_IT * len(text):
        return text
    where = archive_original(context, resources, entry)
    if len(short) > limit:
        return clip(short, limit, where)
    return f"[condensed; all of it is in {where}]\n{short}"


def is_whole(entry: Entry, history: Sequence[Message]) -> bool:
    """Whether an entry shows all that its message said."""
    assert entry.source is not None
    original, text = history[entry.source], entry.message.content
    return entry.message == original or (
        "[line numbers cut" in text and text.rpartition("\n")[0] == _unnumbered(original.content)
    )


def _unnumbered(text: str) -> str:
    """A number on every line is a third of a listing's tokens. One at the start of each stretch is kept."""
    lines = text.split("\n")
    if len(results.numbered(lines)) < 20:
        return ""
    plain, following = [], 0
    for line in lines:
        if found := results.NUMBERED.match(line):
            plain += [f"@@ {found[1]}"] if int(found[1]) != following else []
            line, following = line[found.end() :], int(found[1]) + 1
        plain.append(line)
    return "\n".join(plain)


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
