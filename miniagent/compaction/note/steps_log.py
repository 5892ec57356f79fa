"""The log of old steps. Each kind of entry goes oldest first, so no correction goes before its error."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from functools import lru_cache
from itertools import islice

from miniagent.compaction.note.facts import Facts
from miniagent.compaction.note.rows import Row, rough_tokens
from miniagent.compaction.note.working_set import same_file
from miniagent.compaction.record.log import Deed, Step
from miniagent.structure.outputs import cut_output
from miniagent.text.words import plural

NUMBER_TOKENS = 3
LEAST_WORDS_TOKENS = 40  # for the end of a long reply to be worth showing
LONG_CODE = 120  # characters, from which a fenced block in the agent's words is left out
LOOKS_STEPS = 6  # the newest old steps, whose reads and listings are given too
FINDINGS = 5  # searches
FINDINGS_STEPS = 8  # after which a search or a read goes, if a file has been changed since
FINDING_CHARS = (3200, 1600, 1000, 600, 300)
OUTPUT_CHARS, MOST_OUTPUTS = 450, 30
ANNOUNCING = 120  # characters

_CODE = re.compile(rf"^```.*\n(?:(?!\n```)(?s:.)){{{LONG_CODE},}}+\n```$", re.MULTILINE)
_ANNOUNCEMENTS = re.compile(
    r"(?:(?:^|(?<=[.!] ))(?:Plan: |(?:Now |[A-Z][\w ]{1,30}, )?(?:[Ll]et me|[Ll]et's|I'll|I will) )"
    rf"(?:(?![.!:;] ).){{1,{ANNOUNCING}}}(?:\. |\n|\Z))+",
    re.MULTILINE,
)


class StepsLog:
    """Each `take` adds entries of one kind, from the newest, and returns the tokens that they took."""

    def __init__(self, facts: Facts, words_shown: Collection[int], outputs_shown: Collection[int]) -> None:
        """Other sections show some replies and results, known by their indexes."""
        self.facts, self._shown = facts, outputs_shown
        self.steps = [step for step in reversed(facts.record.steps) if step.at not in facts.kept]
        self.words: dict[Step, str] = {}
        self.calls: dict[Deed, Step] = {}
        self.outputs: dict[Deed, str] = {}
        self.repeats = Counter(deed.identity for step in self.steps for deed in step.deeds)
        self._speaking = [step for step in self.steps if step.at not in words_shown]
        self._latest = {deed.identity: deed for step in reversed(self.steps) for deed in step.deeds}
        changed = max(
            (file.used for file in facts.record.tracker.files.recent.values() if file.edited), default=0
        )
        self._survey_start = min(changed, facts.record.step - FINDINGS_STEPS)  # later looks still matter

    def take_unread(self, tokens: float) -> float:
        """The results of a last turn that could not stay as it was, which the model has yet to see."""
        record = self.facts.record
        if not self.steps or not self.steps[0].deeds or self.steps[0].deeds[-1].at != record.read - 1:
            return 0
        step, spent = self.steps[0], 0.0
        for deed in step.deeds:
            output = quoted(deed.output, int(2 * tokens / len(step.deeds)), self.facts.line_of[deed.at])
            spent += self._take(deed, step, "" if deed.edited else output, tokens - spent) or 0
        return spent

    def take_words(self, tokens: float, *, after: int = 0, cut_the_last: bool = False) -> float:
        """What is kept is always the end of all that the agent said, at most back to the message `after`."""
        spent = 0.0
        for step in self._speaking:
            if step.at < after:
                break
            words = self._words(step)
            if not words or words in self.words.values():
                continue
            had = rough_tokens(self.words[step]) + NUMBER_TOKENS if step in self.words else 0
            left = tokens - spent + had - NUMBER_TOKENS
            if rough_tokens(words) > left:
                if (cut_the_last or not self.words) and left >= max(had, LEAST_WORDS_TOKENS):
                    end = words[-int(len(words) * (left - NUMBER_TOKENS) / rough_tokens(words)) :]
                    self.words[step] = "… " + re.split(r"(?<=[.!?]) |\n", end, maxsplit=1)[-1]
                    spent += rough_tokens(self.words[step]) + NUMBER_TOKENS - had
                break
            self.words[step] = words
            spent += rough_tokens(words) + NUMBER_TOKENS - had
            # Without its edit, a step's words would read as a plan that was never carried out.
            edits = (deed for deed in step.deeds if deed.edited)
            spent += sum(self._take(deed, step, "", tokens - spent) or 0 for deed in edits)
        return spent

    def _words(self, step: Step) -> str:
        """Less long code, and less the sentences that only announce an old call."""
        words = step.words
        if "```" in words:
            words = _CODE.sub(f"… [cut; all of it is at history line {self.facts.line_of[step.at]}]", words)
        if step.deeds and self.facts.record.step - step.number > 1:
            words = _ANNOUNCEMENTS.sub("… ", words).removeprefix("… ").removesuffix("… ").strip()
        return words

    def take_calls(self, tokens: float, *kinds: str) -> float:
        spent = 0.0
        for step, deed in self._deeds(*kinds):
            if deed.kind in ("look", "search") and step.number < self._survey_start:
                continue
            if (cost := self._take(deed, step, "", tokens - spent)) is None:
                break
            spent += cost
        return spent

    def take_findings(self, tokens: float) -> float:
        """The hits of the last searches. When they do not all fit, each gives the places of the rest."""
        searches = [pair for pair in self._deeds("search") if pair[0].number >= self._survey_start][:FINDINGS]
        had = sum(self._tokens(deed, self.outputs[deed]) for _, deed in searches if deed in self.calls)
        for limit in FINDING_CHARS:
            found = [
                (deed, step, quoted(deed.output, limit, self.facts.line_of[deed.at], is_search=True))
                for step, deed in searches
            ]
            if sum(self._tokens(deed, text) for deed, _, text in found) <= tokens + had:
                break
        spent = 0.0
        for deed, step, text in found:
            spent += self._take(deed, step, text, tokens - spent) or 0
        return spent

    def take_outputs(self, tokens: float, edits_shown: Collection[int], *kinds: str) -> float:
        """Calls with their results. `edits_shown`: the replies whose edits can be seen in the files' text."""
        spent, not_shown = 0.0, set()
        for step, deed in islice(self._deeds(*kinds), MOST_OUTPUTS):
            is_old = self.facts.record.step - step.number > LOOKS_STEPS
            if (deed.result and deed.result.outdated_by) or (is_old and deed.kind == "look"):
                continue
            is_in_view = step.at in edits_shown and "\n+" in f"\n{deed.output}"  # a removal cannot be seen
            if deed.edited and (is_in_view or deed.edited in not_shown or self._was_put_back(deed.edited)):
                continue
            # A few lines of a long output say little, unless it failed.
            is_routine = len(deed.output) > 3 * OUTPUT_CHARS and not (deed.result and deed.result.failed)
            output = quoted(
                deed.output, OUTPUT_CHARS // (2 if is_routine else 1), self.facts.line_of[deed.at]
            )
            cost = self._take(deed, step, output, tokens - spent) if output else 0
            if cost is None:  # an older edit of that file would pass for its last
                not_shown.add(deed.edited)
            spent += cost or 0
        return spent

    def _deeds(self, *kinds: str) -> Iterator[tuple[Step, Deed]]:
        for step in self.steps:
            for deed in reversed(step.deeds):
                if deed.kind in kinds and self._latest[deed.identity] is deed and deed.at not in self._shown:
                    yield step, deed

    def _tokens(self, deed: Deed, output: str) -> float:
        return rough_tokens(f"{self._line(deed)}\n{output}") + NUMBER_TOKENS

    def _take(self, deed: Deed, step: Step, output: str, tokens: float) -> float | None:
        """None when it does not fit."""
        had = self.outputs.get(deed, "")
        output = max(had, output, key=len)
        cost = self._tokens(deed, output) - (self._tokens(deed, had) if deed in self.calls else 0)
        if cost > max(0, tokens):
            return None
        self.calls[deed], self.outputs[deed] = step, output
        return cost

    def _was_put_back(self, path: str) -> bool:
        changes, tracker = self.facts.changes, self.facts.record.tracker
        file = tracker.files.find(path)
        path = file.path if file else path
        if changes is not None:
            return not changes.more and not any(same_file(changed.path, path) for changed in changes.files)
        return path in tracker.written and bool(tracker.written[path].put_back_by)

    def _line(self, deed: Deed) -> str:
        line, earlier = deed.line, self.repeats[deed.identity] - 1
        if earlier and deed.kind in ("run", "change"):
            line += f" (and {plural(earlier, 'time')} before)"
        return f"{line} ({deed.result.rerun()})" if deed.result and deed.result.outdated_by else line

    def rows(self) -> Iterator[Row]:
        for step in self.steps:
            lines = [self.words.get(step, "")]
            for deed in step.deeds:
                lines += [self._line(deed), self.outputs[deed]] if deed in self.calls else []
            if any(lines):
                yield Row((step.at,), f"[{step.number}] " + "\n".join(filter(None, lines)))


@lru_cache(maxsize=256)
def quoted(output: str, limit: int, history_line: int, *, is_search: bool = False) -> str:
    """An output in about `limit` characters, set off from the note's own lines."""
    text = cut_output(output, limit, is_search=is_search)
    rows = [f"> {line.rstrip()}" for line in text.split("\n") if line.strip()]
    return "\n".join(
        rows if text == output or not rows else [*rows, f"(all of it: history line {history_line})"]
    )
