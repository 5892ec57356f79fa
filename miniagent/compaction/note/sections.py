"""The note that stands for the turns that went, written from the record to a given size."""

import difflib
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import accumulate, chain, islice

from miniagent.compaction.note.working_set import WorkingSet, weight
from miniagent.compaction.record.calls import Edit, Touch, Write
from miniagent.compaction.record.record import CommandResult, FileChange, Item, Record
from miniagent.text.shorten import clip, shorten

USER_SHARE = 0.7  # of the largest note allowed
DETAILS = 0.07  # of the note, at the least
Row = tuple[float, str]  # its place in the section, and its text

_clip = lru_cache(maxsize=512)(clip)  # each rebuild cuts the same long messages again
_SENTENCE = re.compile(r"(?<=[.!?。])\s+|\n+")
_FINDING = re.compile(
    r"\b(?:because|cause[sd]?|(?:issue|problem|bug|fix|reason) (?:is|was)|turns out|found|ruled? out|not the"
    r"|isn't|doesn't|didn't|won't|instead|confirm\w*|conclu\w+|so the|plan|next|still|remain\w*)\b"
    r"|因为|原因|排除",
    re.IGNORECASE,
)


class Note:
    def __init__(self, record: Record, visible: Callable[[int], bool], line_of: Callable[[int], int]) -> None:
        """`visible`: whether a message stays whole in the request. `line_of`: its line in the archive."""
        self.record, self.visible, self.line_of = record, visible, line_of
        self.source = WorkingSet(record, visible)
        self.details = record.details.ranked(record.turn)

    def render(self, size: int, most: int, elsewhere: str, stretch: float) -> str:
        """About `size` in `weight`, without details that are `elsewhere` in the request.

        The user's words may take it to `most`, and likely source the share `stretch` of the way.
        """
        words = _section(
            "The user's later messages, word for word", self._words(most), int(most * USER_SHARE)
        )
        room = left = max(size - weight(words), min(size, most - weight(words)) // 2)

        def section(title: str, rows: Iterable[Row], share: float, least: int, joint: str = "\n") -> str:
            nonlocal left
            text = _section(title, rows, min(left, max(least, int(room * share))), joint)
            left -= weight(text) if text else 0
            return text

        failures = section("Failures", self._failures(), 0.15, 600)
        files = section("Files changed", self._files(), 0.1, 300, " ")
        edits = section("Edits", self._edits(), 0.08, 400)
        commands = section("Commands and their last results", self._commands(), 0.05, 200)
        said = section("The agent's own words, unchecked", self._said(), 0.07, 200)
        extra = max(0, int((most - weight(words) - room) * stretch))
        source = self.source.render(left - int(room * DETAILS) - 60, extra)
        source = source and f"## Current text of files (@@ marks a gap, then the line number)\n{source}"
        left = max(left - weight(source), int(room * DETAILS))
        parts = [words, files, source, edits, commands, failures, said]
        known = "\n".join([*parts, elsewhere])
        fresh = ((0, detail) for detail in self.details if detail not in known)
        parts.insert(3, section("Exact details", _unrepeated(fresh), 2 * DETAILS, 0, " "))
        return "\n\n".join(filter(None, parts))

    def _words(self, most: int) -> Iterator[Row]:
        """The newest first, then rules of any age, then the rest. Only one that cannot fit is cut."""
        asked = [item for item in reversed(self.record.asked.values()) if not self.visible(item.at)]
        rules = [item for item in self.record.rules.values() if not self.visible(item.at)]
        ranked = list(dict.fromkeys([*asked[:10], *rules, *asked]))
        room = int(most * USER_SHARE) - 100
        for item in sorted(ranked, key=lambda item: len(item.text) > 600 and item not in asked[:1]):
            text = item.text
            if len(text) > 600 and weight(text) > (room * 3 // 4 if item in asked[:1] else room // 2):
                text = _clip(text, max(200, min(600, room // 4)), f"line {self.line_of(item.at)}")
            room -= weight(text) + 12
            yield item.at, f"User: {text}"

    def _files(self) -> Iterator[Row]:
        """Their common folder is named once."""
        paths = list(islice(reversed(self.record.changed), 300))
        roots = Counter(root for path in paths for root in accumulate(re.findall("[^/]*/", path)))
        root = max(roots, key=lambda root: (roots[root] - 1) * len(root), default="")
        root = root if (roots[root] - 1) * len(root) > 60 else ""
        if root:
            yield 1, f"\nIn {root}:"
        yield from ((2, path[len(root) :]) if root and path.startswith(root) else (0, path) for path in paths)

    def _edits(self) -> Iterator[Row]:
        for change in reversed(self.record.changes):
            if not self.visible(change.at):
                yield change.at, _described(change)

    def _status(self, outcome: CommandResult) -> str:
        code = "" if outcome.code is None else f"exit {outcome.code}, "
        since = "files changed since" if self.record.made > outcome.changes else "no file changed since"
        state = f"{code}{since}, " if outcome.is_test or outcome.failed else ""
        return f"$ {outcome.command} ({state}line {self.line_of(outcome.at)})"

    def _open(self) -> list[CommandResult]:
        """The latest failure while it is fresh or stands, then the tests that failed when last run."""
        record, latest = self.record, self.record.latest_failure
        last = list(reversed(record.outcomes.values()))
        stands = latest and (latest in last or record.turn - latest.turn < 6)
        found = [latest] if latest and stands else []
        others = (outcome for outcome in last if outcome.failures and outcome is not latest)
        found += [outcome for outcome in others if outcome.is_test or record.turn - outcome.turn < 6]
        return [outcome for outcome in found[:3] if not self.visible(outcome.at)]

    def _failures(self) -> Iterator[Row]:
        """Every open failure's two best lines come before any one's further lines."""
        found = self._open()
        for start, stop in ((0, 2), (2, 40)):
            for outcome in found:
                if start == 0:
                    passed = outcome not in self.record.outcomes.values()
                    yield outcome.at, self._status(outcome) + (" No longer fails." if passed else "")
                rows = list(zip(outcome.order, outcome.failures, strict=True))
                for place, line in rows[start : stop if outcome is found[0] else 4]:
                    yield outcome.at + 1 - 1 / (place + 2), line

    def _commands(self) -> Iterator[Row]:
        listed = self._open()
        last = [o for o in reversed(self.record.outcomes.values()) if not (self.visible(o.at) or o in listed)]
        for outcome in sorted(last, key=lambda outcome: (not outcome.is_test, not outcome.failed)):
            result = outcome.failures[0][:160] if outcome.failures else outcome.last_line
            shown = result and outcome.at not in self.record.sources
            yield outcome.at, self._status(outcome) + (f" → {result}" if shown else "")

    def _said(self) -> Iterator[Row]:
        """The plan, the latest words, and from earlier ones the sentences that find or rule out something."""
        plan = self.record.plan
        if plan and not self.visible(plan.at):
            yield self.record.read, f"Plan: {shorten(' '.join(plan.text[:900].split()), 300)}"
        said = [item for item in reversed(self.record.said) if not self.visible(item.at)]
        findings = (row for item in said for row in _sentences(item) if _FINDING.search(row[1]))
        latest = (row for item in said[:1] for row in list(_sentences(item))[:2])
        rest = (row for item in said[1:20] for row in islice(_sentences(item), 1))
        yield from _unrepeated(chain(latest, findings, rest))


def _sentences(item: Item) -> Iterator[Row]:
    for number, sentence in enumerate(_SENTENCE.split(item.text[:4000])):
        if len(sentence := sentence.strip()) > 15:
            yield item.at + number / 5000, f"- {shorten(sentence, 240)}"


def _unrepeated(rows: Iterable[Row]) -> Iterator[Row]:
    seen = ""
    for row in rows:
        if row[1] not in seen:
            seen += f"\n{row[1]}"
            yield row


def _section(title: str, rows: Iterable[Row], allowance: int, joint: str = "\n") -> str:
    """The rows that fit, taken in the order given and shown in the order of their places."""
    allowance -= len(title)
    kept, misses = [], 0
    for row in rows:
        if (cost := weight(row[1])) <= allowance:
            kept.append(row)
            allowance -= cost
        elif (misses := misses + 1) > 10:
            break
    texts = [text for _, text in sorted(kept, key=lambda row: row[0])]
    return f"## {title}\n{joint.join(texts)}" if kept else ""


def _described(change: FileChange) -> str:
    name, action = change.path.rpartition("/")[2], change.action
    if change.error:
        tried = f" `{shorten(action.old.strip().split(chr(10))[0], 80)}`" if isinstance(action, Edit) else ""
        return f"{name}: edit{tried} FAILED: {change.error}"
    if isinstance(action, Touch):
        return f"{name}: {shorten(' '.join(action.how[:300].split()), 100)}"
    if isinstance(action, Write):
        return f"{name}: written, {action.text.count(chr(10)) + 1} lines"
    old, new = (text.split("\n")[:200] if text else [] for text in (action.old, action.new))
    diff = [
        line for line in list(difflib.unified_diff(old, new, n=0))[2:] if line[0] != "@" and line[1:].strip()
    ]
    sides = [[line for line in diff if line[0] == sign] for sign in "-+"]
    shown = [line[0] + shorten(line[1:].strip(), 120) for side in sides for line in side[:2]]
    more = f" ({len(diff)} lines in all)" if len(diff) > len(shown) else ""
    return "\n".join([f"{name}:{more}", *shown])
