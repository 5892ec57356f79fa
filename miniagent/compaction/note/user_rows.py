"""What a note keeps for the user: their words, the reply that they answered, the plan they approved."""

from miniagent.compaction.note.facts import Facts
from miniagent.compaction.note.rows import Row, fitting, rough_tokens
from miniagent.compaction.record.log import Remark
from miniagent.text.shorten import shorten

NEWEST = 10  # remarks that come before older rules
LONG_REMARK = 600  # characters
POINTER_TOKENS = 25

_LABELS = {
    "request": "User: ",
    "steer": "User: ",
    "refusal": "User, declining a call: ",
    "event": "",
}


def remark_rows(facts: Facts, tokens: float) -> list[Row]:
    """The newest first, then rules of any age, then the rest. Long ones wait until the short are in."""
    user = facts.record.user
    remarks = [remark for remark in reversed(user.remarks.values()) if remark.at not in facts.kept]
    rules = [remark for remark in reversed(user.rules.values()) if remark.at not in facts.kept]
    ranked = list(dict.fromkeys([*remarks[:NEWEST], *rules, *remarks]))
    short = [remark for remark in ranked if len(remark.text) <= LONG_REMARK]
    rows = [*_repeated_request(facts), *fitting((_row(remark, remark.text) for remark in short), tokens)]
    tokens -= sum(rough_tokens(row.text) for row in rows)
    job = next((remark for remark in reversed(user.remarks.values()) if remark.kind == "request"), None)
    for remark in ranked:
        if len(remark.text) > LONG_REMARK and tokens > 2 * POINTER_TOKENS:
            # The job's own request, which words typed since have displaced, may have all the room.
            share = tokens if remark == job else tokens / 3
            rows.append(_row(remark, _within(remark.text, share, facts.line_of[remark.at])))
            tokens -= rough_tokens(rows[-1].text)
    return rows


def _row(remark: Remark, text: str) -> Row:
    return Row((remark.at,), _LABELS[remark.kind] + text)


def _request_that_follows(facts: Facts) -> tuple[Remark, int] | None:
    """The user's latest message and the first step after it, when the note stands for steps taken since."""
    record = facts.record
    spoken = (
        remark for remark in reversed(record.user.remarks.values()) if remark.kind in ("request", "steer")
    )
    current = next(spoken, None)
    if current is None or current.at not in facts.kept:
        return None
    since = [step for step in record.steps if step.at > current.at]
    return (current, since[0].number) if since and since[0].at not in facts.kept else None


def _repeated_request(facts: Facts) -> list[Row]:
    found = _request_that_follows(facts)
    if found is None:
        return []
    start = shorten(" ".join(found[0].text[:200].split()), 60)
    return [Row((found[0].at,), f"User: {start} (repeated after this note)")]


def not_new(facts: Facts) -> str:
    """Or the model might take the repeated request for a new one, and start again."""
    found = _request_that_follows(facts)
    return f"It is not new. It is the user's latest, from before step {found[1]}." if found else ""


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
    return f"{text[:half]}\n[cut; all of it is at history line {history_line}]\n{text[-half:]}"
