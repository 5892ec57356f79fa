"""The log of old steps. Words and calls go oldest first, so no correction goes before its error."""

from collections import Counter
from collections.abc import Collection

from miniagent.compaction.note.facts import Facts
from miniagent.compaction.note.rows import Row, rough_tokens
from miniagent.compaction.note.working_set import same_file
from miniagent.compaction.record.log import Deed, Step
from miniagent.text.words import plural

# How much of the log's room may be spent once each kind has had its first go. What is left goes round again.
WORDS, CALLS = 0.6, 0.8
NUMBER_TOKENS = 3
LEAST_WORDS_TOKENS = 40  # for the end of a long reply to be worth showing
PREFACE_TOKENS = 25
FRESH_STEPS = 5  # for which a failure's lines are shown even though a later run has passed
LOOKS_STEPS = 8  # the newest old steps, whose reads and searches are listed too


class StepsLog:
    def __init__(self, facts: Facts, words_shown: Collection[int], outputs_shown: Counter[int]) -> None:
        """Other sections show some replies, and so many lines of some results, known by their indexes."""
        self.facts, self.words_shown, self.outputs_shown = facts, words_shown, outputs_shown
        self.steps = [step for step in reversed(facts.record.steps) if step.at not in facts.kept]
        self.words: dict[Step, str] = {}
        self.calls: dict[Deed, Step] = {}
        self.outputs: dict[Deed, str] = {}
        self.repeats = Counter(deed.identity for step in self.steps for deed in step.deeds)
        self.spent = float(PREFACE_TOKENS)
        self._steps_with_words = self._steps_with_calls = 0  # counted from the newest
        self._said: set[str] = set()
        self._done: set[int] = set()

    def rows(self, tokens: float) -> list[Row]:
        self._take_words(tokens * WORDS)
        self._take_calls(tokens * CALLS)
        self._take_outputs(tokens)
        self._take_words(tokens, cut_the_last=True)
        self._take_calls(tokens)
        self._take_outputs(tokens)
        rows = [Row((step.at,), text) for step in self.steps if (text := self._shown(step))]
        preface = self._left_out()
        return [Row((-1,), preface), *rows] if preface and rows else rows

    def _take_words(self, limit: float, *, cut_the_last: bool = False) -> None:
        """What is kept is always the end of all that the agent said."""
        for step in self.steps[self._steps_with_words :]:
            if step.words and step.at not in self.words_shown and step.words not in self._said:
                cost = rough_tokens(step.words) + NUMBER_TOKENS
                if self.spent + cost > limit:
                    if cut_the_last or not self.words:
                        self._take_end_of_words(step, limit - self.spent)
                    return
                self.words[step] = step.words
                self._said.add(step.words)
                self.spent += cost
            self._steps_with_words += 1

    def _take_end_of_words(self, step: Step, tokens: float) -> None:
        if tokens >= LEAST_WORDS_TOKENS and step not in self.words:
            length = int(len(step.words) * (tokens - 2 * NUMBER_TOKENS) / rough_tokens(step.words))
            self.words[step] = "…" + step.words[-length:].split(" ", 1)[-1]
            self.spent += rough_tokens(self.words[step]) + NUMBER_TOKENS

    def _take_calls(self, limit: float) -> None:
        for step in self.steps[self._steps_with_calls :]:
            deeds = {deed.identity: deed for deed in step.deeds if deed.identity not in self._done}
            if self._steps_with_calls >= LOOKS_STEPS:
                deeds = {identity: deed for identity, deed in deeds.items() if not deed.only_looks}
            cost = sum(rough_tokens(deed.line) + NUMBER_TOKENS for deed in deeds.values())
            if self.spent + cost > limit:
                return
            self.calls.update(dict.fromkeys(deeds.values(), step))
            self._done.update(deeds)
            self.spent += cost
            self._steps_with_calls += 1

    def _take_outputs(self, limit: float) -> None:
        """Output that is short enough to show whole comes before excerpts and listings."""
        for deed in sorted(self.calls, key=lambda deed: deed.only_looks or bool(deed.lines_in_all)):
            text = "" if deed in self.outputs else self._output(deed)
            if text and self.spent + rough_tokens(text) <= limit:
                self.outputs[deed] = text
                self.spent += rough_tokens(text)

    def _output(self, deed: Deed) -> str:
        lines_shown = self.outputs_shown[deed.at]
        if lines_shown >= len(deed.output) or (lines_shown and deed.lines_in_all):
            return ""
        if deed.edited and self._was_put_back(deed.edited):
            return ""
        if _mended(deed) and self.facts.record.step - self.calls[deed].number > FRESH_STEPS:
            return ""
        lines = [f"> {line}" for line in deed.output]
        if deed.lines_in_all and lines:
            lines.append(
                f"({len(lines)} of {deed.lines_in_all} lines; history line {self.facts.line_of[deed.at]})"
            )
        return "\n".join(lines)

    def _was_put_back(self, path: str) -> bool:
        changes, tracker = self.facts.changes, self.facts.record.tracker
        file = tracker.files.find(path)
        path = file.path if file else path
        if changes is not None:
            return not changes.more and not any(same_file(changed.path, path) for changed in changes.files)
        return path in tracker.written and bool(tracker.written[path].put_back_by)

    def _shown(self, step: Step) -> str:
        lines = [self.words[step]] if step in self.words else []
        for deed in step.deeds:
            if deed not in self.calls:
                continue
            line, earlier = deed.line, self.repeats[deed.identity] - 1
            if earlier and not deed.only_looks:
                line += f" (and {plural(earlier, 'time')} before, with the same result)"
            if deed.result and _mended(deed):
                line += f" ({deed.result.rerun()})"
            lines.append(line)
            if deed in self.outputs:
                lines.append(self.outputs[deed])
        return f"[{step.number}] " + "\n".join(lines) if lines else ""

    def _left_out(self) -> str:
        parts = []
        if older := self.steps[self._steps_with_words :]:
            some_shown = any(step in self.words or step.at in self.words_shown for step in older)
            parts.append(f"{'other words' if some_shown else 'words'} up to step {older[0].number}")
        if older := self.steps[self._steps_with_calls :]:
            parts.append(f"calls up to step {older[0].number}")
        if any(
            deed not in self.calls for step in self.steps[: self._steps_with_calls] for deed in step.deeds
        ):
            parts.append("older reads and repeats")
        if any(deed not in self.outputs and self._output(deed) for deed in self.calls):
            parts.append("some outputs")
        return f"(Left out: {', '.join(parts)}.)" if parts else ""


def _mended(deed: Deed) -> bool:
    result = deed.result
    return bool(result and result.failed and not result.latest.failed)
