"""Five things to look for in one request: what a person would check before trusting a compaction."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from miniagent.history.messages import Json
from miniagent.lab.judge import edits
from miniagent.lab.judge.needs import USER_LENGTHS, USER_MESSAGES, Needs, lines_of, spoken

ITEMS = ("task", "user's words", "source being edited", "last failure", "edits made")
RECENT_EDITS = 10
AROUND = 10  # lines on each side of an edit
_NUMBERED = re.compile(r"^ {0,9}\d+(?:[\t→:|]| {2})", re.MULTILINE)
_REFUSED = re.compile(r"\s*(?:<tool_use_error>|error\b|could not\b|no replacement|failed\b)", re.IGNORECASE)


def wanted(facts: Needs, stop: int) -> dict[str, Sequence[str]]:
    """The texts to look for, by item, in the request that follows the first `stop` messages."""
    said = [facts.texts[at].strip() for at in range(stop) if spoken(facts.history[at])]
    failure = next(filter(None, map(facts.failure, reversed(range(stop)))), None)
    made = _made(facts, stop)
    source = _next_edit(facts, stop) or _around_last_edit(facts, made)
    later = [text for text in said[1:][-USER_MESSAGES:] if len(text) >= USER_LENGTHS.start]  # not "yes"
    texts = said[:1], later, source, failure.texts if failure else (), _marks(made)
    return dict(zip(ITEMS, texts, strict=True))


def check(wanted: dict[str, Sequence[str]], request: str) -> list[Json]:
    """`kept` is None where there is nothing to lose."""
    rows = []
    for item, texts in wanted.items():
        missing = [text for text in texts if text not in request]
        rows.append(
            {"item": item, "kept": not missing if texts else None, "of": len(texts), "missing": missing}
        )
    return rows


def _made(facts: Needs, stop: int) -> list[tuple[int, edits.ScoredEdit]]:
    """The latest edits that were made and stand, with the index of each one's result."""
    found: list[tuple[int, edits.ScoredEdit]] = []
    taken_back: dict[str, int] = {}  # by file, the next message that tells of it
    for at in reversed(range(stop)):
        message = facts.history[at]
        if message.origin in ("undo", "taken_back"):
            taken_back |= dict.fromkeys(message.paths, at)
        if at in facts.calls and not _was_refused(facts, at):
            for edit in reversed(edits.edits(facts.calls[at])):
                when = taken_back.get((message.result and message.result.path) or edit.path)
                if when is None or _is_seen_again(facts, edit, range(when, stop)):
                    found.append((at, edit))
        if len(found) >= RECENT_EDITS:
            break
    return found[:RECENT_EDITS][::-1]


def _was_refused(facts: Needs, at: int) -> bool:
    if result := facts.history[at].result:
        return result.status in ("refused", "declined", "unasked")
    return bool(_REFUSED.match(facts.texts[at]))


def _is_seen_again(facts: Needs, edit: edits.ScoredEdit, later: range) -> bool:
    """A take-back names files and not edits, so only a later result shows that an edit outlasted it."""
    results = (facts.texts[at] for at in later if at in facts.calls and not edits.edits(facts.calls[at]))
    lines = _first_new_line(edit)
    return bool(lines) and any(lines[0] in text for text in results)


def _first_new_line(edit: edits.ScoredEdit) -> list[str]:
    return [line for line in lines_of(edit.new) if line not in edit.old][:1]


def _marks(made: Sequence[tuple[int, edits.ScoredEdit]]) -> list[str]:
    """One for each edit that no later one replaced: its first new line, or else its file's name."""
    marks = []
    for number, (_, edit) in enumerate(made, 1):
        later = [other for _, other in made[number:] if other.path == edit.path]
        line = _first_new_line(edit) if edit.old else []
        marks += _surviving(line, later) if line else [PurePosixPath(edit.path).name]
    return list(dict.fromkeys(filter(None, marks)))


def _surviving(lines: Sequence[str], later: Sequence[edits.ScoredEdit]) -> list[str]:
    replaced = [old.strip() for edit in later for old in edit.old.splitlines() if old not in edit.new]
    return [line for line in lines if not any(line in old or old in line for old in replaced if old)]


def _next_edit(facts: Needs, stop: int) -> Sequence[str]:
    """The text that the agent's next edit replaces, if the agent has seen it by now."""
    for at in (at for at in facts.replies if at >= stop):
        for edit in facts.edits(at):
            if lines := lines_of(edit.old):
                return lines if facts.last_seen(lines, stop) is not None else ()
    return ()


def _around_last_edit(facts: Needs, made: Sequence[tuple[int, edits.ScoredEdit]]) -> Sequence[str]:
    """The lines that the agent read around its last edit, less those it has replaced since."""
    for index, edit in reversed(made):
        anchor = max(lines_of(edit.old), key=len, default=None)
        for at in reversed(range(index if anchor else 0)):
            read = at in facts.calls and anchor and anchor in facts.texts[at]
            if read and not edits.edits(facts.calls[at]) and not facts.failure(at):
                lines = _NUMBERED.sub("", facts.texts[at]).splitlines()
                middle = next((row for row, line in enumerate(lines) if str(anchor) in line), 0)
                near = lines_of("\n".join(lines[max(0, middle - AROUND) : middle + AROUND + 1]))
                return _surviving(near, [other for when, other in made if when > at])
    return ()
