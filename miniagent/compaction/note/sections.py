"""The note that stands for the turns that went: a table of sections, written to a given size."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from miniagent.compaction.note import status, user_rows
from miniagent.compaction.note.facts import Facts
from miniagent.compaction.note.rows import Row, fitting, rough_tokens, tokens_of
from miniagent.compaction.note.steps_log import StepsLog
from miniagent.compaction.note.working_set import IN_USE
from miniagent.text.shorten import shorten

INSTRUCTIONS = "Instructions that the user named"
SOURCE = "File text"
DETAILS = "Exact names seen"
LOG = "What happened, oldest first ([N] is step N; the agent's words are unchecked)"
NET_CHANGE = "Files that differ now from the start, ignored ones apart"
WRITTEN = "Files that calls have changed"
RESULTS = "Last results"
TO_DO = "The agent's to-do list"
WISH = "The user asked this note to keep"
CHECKPOINT = "Summary written by the model, which may be wrong"
NEXT = "The next message"
SHOWN_ORDER = (
    INSTRUCTIONS,
    SOURCE,
    DETAILS,
    LOG,
    NET_CHANGE,
    WRITTEN,
    RESULTS,
    TO_DO,
    WISH,
    CHECKPOINT,
    NEXT,
)

HELD_FOR_SOURCE = 0.4  # of the log's room, at most, for file text that is in use
MOST_VALUES = 3  # of one key. More are a log's data, and would crowd out the names


@dataclass
class Draft:
    """A note while it is being written."""

    facts: Facts
    rows: dict[str, list[Row]] = field(default_factory=dict)  # by title


class Section(NamedTuple):
    title: str  # sections with one title share their rows
    rows: Callable[[Draft, float], list[Row]]  # from the tokens that it may take
    share: float  # of the note, at most
    least_tokens: int = 0  # that it may take however small the note, while there is room
    on_top: bool = False  # it makes the note larger, and its share is of the largest note allowed


def _log(draft: Draft, tokens: float) -> list[Row]:
    words_shown = {row.place[0] for row in draft.rows.get(LOG, ())}
    outputs_shown = Counter(
        row.place[0] for row in draft.rows.get(RESULTS, ()) if row.place[1] != status.HEADING
    )
    in_use = sum(block.tokens for block in draft.facts.source.best(tokens * HELD_FOR_SOURCE, IN_USE))
    return StepsLog(draft.facts, words_shown, outputs_shown).rows(tokens - in_use)


def _results(draft: Draft, tokens: float) -> list[Row]:
    rows = fitting(status.result_rows(draft.facts), tokens)
    headed = {row.place[0] for row in rows if row.place[1] == status.HEADING}
    return [row for row in rows if row.place[0] in headed]


def _to_do(draft: Draft, tokens: float) -> list[Row]:
    to_do = draft.facts.record.to_do
    if to_do is None or to_do.at in draft.facts.kept_whole:
        return []
    text = shorten(" ".join(to_do.text.split()), int(tokens * 2.5))
    return fitting([Row((0,), f"At step {to_do.step}: {text}")], tokens)


def _details(draft: Draft, tokens: float) -> list[Row]:
    """Those that the request lacks."""
    record = draft.facts.record
    known = "\n".join([draft.facts.kept_text, *(row.text for rows in draft.rows.values() for row in rows)])

    def fresh() -> Iterator[Row]:
        listed = ""
        values: Counter[str] = Counter()  # how many each key has had
        for detail in record.details.ranked(record.step):
            key, is_pair, _ = detail.partition("=")
            values[key] += bool(is_pair)
            if values[key] <= MOST_VALUES and detail not in listed and detail not in known:
                listed += f" {detail}"
                yield Row((0,), detail)

    chosen = fitting(fresh(), tokens)
    return [Row((0,), " ".join(row.text for row in chosen))] if chosen else []


def _text(text: str, tokens: float) -> list[Row]:
    return fitting([Row((0,), text)], tokens) if text else []


# In the order in which they are given room.
SECTIONS = (
    Section(LOG, lambda draft, tokens: user_rows.remark_rows(draft.facts, tokens), 0.6, on_top=True),
    Section(NEXT, lambda draft, tokens: _text(user_rows.not_new(draft.facts), tokens), 0, least_tokens=30),
    Section(WISH, lambda draft, tokens: _text(draft.facts.wish, tokens), 0.3, on_top=True),
    Section(RESULTS, _results, 0.15, least_tokens=200),
    Section(NET_CHANGE, lambda draft, tokens: status.net_change_rows(draft.facts, tokens), 0.1, 100),
    Section(WRITTEN, lambda draft, tokens: status.written_rows(draft.facts, tokens), 0.1, 100),
    Section(CHECKPOINT, lambda draft, tokens: _text(draft.facts.checkpoint, tokens), 0.5, on_top=True),
    Section(LOG, lambda draft, tokens: user_rows.pinned_reply_rows(draft.facts, tokens), 0.25, 300, True),
    Section(INSTRUCTIONS, lambda draft, tokens: draft.facts.instructions.rows(tokens), 0.4, on_top=True),
    Section(TO_DO, _to_do, 0.06, least_tokens=60),
    Section(LOG, _log, 1),
    Section(SOURCE, lambda draft, tokens: draft.facts.source.rows(tokens), 0.6),
    Section(DETAILS, _details, 0.07, least_tokens=150),
)


def write_sections(facts: Facts, usual_tokens: float, most_tokens: float) -> str:
    """Both sizes are in rough tokens."""
    draft = Draft(facts)
    usual_left, most_left = usual_tokens, most_tokens
    for section in SECTIONS:
        if section.on_top:
            allowed = max(section.least_tokens, section.share * most_tokens)
        else:
            allowed = max(section.least_tokens, min(usual_left, section.share * usual_tokens))
        title_tokens = 0 if section.title in draft.rows else rough_tokens(_heading(section.title, facts))
        rows = section.rows(draft, min(allowed, most_left - title_tokens))
        if rows:
            draft.rows.setdefault(section.title, []).extend(rows)
            spent = title_tokens + tokens_of(rows)
            most_left -= spent
            usual_left -= 0 if section.on_top else spent
    parts = []
    for title in SHOWN_ORDER:
        if title in draft.rows:
            texts = [row.text for row in sorted(draft.rows[title], key=lambda row: row.place)]
            parts.append("\n".join([_heading(title, facts), *texts]))
    return "\n\n".join(parts)


def _heading(title: str, facts: Facts) -> str:
    if title not in (INSTRUCTIONS, SOURCE):
        return f"## {title}"
    if facts.from_disk:
        return f"## {title}, as on disk now (@@ N: from line N)"
    return f"## {title}, as last seen, at the steps given (@@ N: from about line N)"
