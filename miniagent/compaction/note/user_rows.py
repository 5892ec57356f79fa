"""What a note keeps for the user: their words, the reply that they answered, the plan they approved."""

import re

from miniagent.compaction.note.facts import Facts
from miniagent.compaction.note.rows import Row, fitting, rough_tokens, tokens_of
from miniagent.compaction.record.log import Remark

NEWEST = 10  # remarks that are kept whatever they take, up to the note's most
LONG_REMARK = 600  # characters
POINTER_TOKENS = 25

_LABELS = {
    "request": "After step {}: ",
    "steer": "After step {}: ",
    "refusal": "Declining a call of step {}: ",
    "event": "After step {}, not in the user's words: ",
}


def remark_rows(facts: Facts, usual_tokens: float, most_tokens: float) -> list[Row]:
    """The newest short ones and the job's own request, then rules of any age, then the rest."""
    user = facts.record.user
    remarks = [remark for remark in reversed(user.remarks.values()) if remark.at not in facts.kept]
    rules = [remark for remark in reversed(user.rules.values()) if remark.at not in facts.kept]
    job = user.job  # words typed since may have displaced it from its place after the note
    first = [remark for remark in remarks[:NEWEST] if len(remark.text) <= LONG_REMARK or remark == job]
    others = [
        remark for remark in dict.fromkeys([*remarks[:NEWEST], *rules, *remarks]) if remark not in first
    ]

    def row(remark: Remark, tokens: float) -> Row:
        text = _within(remark.text, tokens, facts.line_of[remark.at])
        return Row((remark.at,), _LABELS[remark.kind].format(remark.step) + text)

    rows = fitting((row(remark, most_tokens * 0.8) for remark in first), most_tokens)
    room = max(usual_tokens - tokens_of(rows), min(usual_tokens / 3, most_tokens - tokens_of(rows)))
    return [*rows, *fitting((row(remark, usual_tokens / 3) for remark in others), room)]


def not_new(facts: Facts) -> str:
    """Or the model might take the request that is repeated after the note for a new one, and start again."""
    record = facts.record
    spoken = (one for one in reversed(record.user.remarks.values()) if one.kind in ("request", "steer"))
    current = next(spoken, None)
    if current is None or current.at not in facts.kept:
        return ""
    if not any(step.at > current.at and step.at not in facts.kept for step in record.steps):
        return ""
    return f"It is not new. It is the user's latest, from before step {current.step + 1}."


def pinned_reply_rows(facts: Facts, tokens: float) -> list[Row]:
    """The shorter first, so that what it does not need goes to the other."""
    user, rows = facts.record.user, []
    pinned = [step for step in dict.fromkeys([user.answered, user.approved]) if step]
    pinned = [step for step in pinned if step.at not in facts.kept_whole]
    for done, step in enumerate(sorted(pinned, key=lambda step: len(step.words))):
        share = tokens / (len(pinned) - done)
        if share > 2 * POINTER_TOKENS:
            words = _within(step.words, share, facts.line_of[step.at])
            rows.append(Row((step.at, 1), f"[{step.number}] {words}"))
            tokens -= rough_tokens(rows[-1].text)
    return rows


def _within(text: str, tokens: float, history_line: int) -> str:
    """The text, or its two ends."""
    if rough_tokens(text) <= tokens:
        return text
    half = max(20, int(len(text) * (tokens - POINTER_TOKENS) / rough_tokens(text) / 2))
    start, end = re.sub(r"\s\S{0,40}\Z", "", text[:half]), re.sub(r"\A\S{0,40}\s", "", text[-half:])
    return f"{start} … [cut; all of it is at history line {history_line}] … {end}"
