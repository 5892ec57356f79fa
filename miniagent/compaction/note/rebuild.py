"""Replacing old turns with a note, always from the original history, so that nothing decays."""

from collections.abc import Callable
from dataclasses import dataclass, field

from miniagent.compaction.boundaries import replace_with_note, task_end, turn_starts, turns_before
from miniagent.compaction.engine import Cut, Resources, differences
from miniagent.compaction.note import checkpoint, disk
from miniagent.compaction.note.facts import Facts, file_texts
from miniagent.compaction.note.history_file import HistoryFile
from miniagent.compaction.note.plan import NotePlan, plan_rebuild
from miniagent.compaction.note.rows import rough_tokens
from miniagent.compaction.note.sections import write_sections
from miniagent.compaction.note.user_rows import LONG_REMARK, NEWEST
from miniagent.compaction.record.record import Record
from miniagent.compaction.steps.condense_results import is_whole
from miniagent.history.events import Replacement
from miniagent.history.fold import Context, replaced
from miniagent.history.messages import as_text
from miniagent.text.words import plural

TITLE = "[Note by miniagent. Earlier turns were cut to save room; their whole text is in {}]"
LEAST_BODY_TOKENS = 20
MOST_ATTEMPTS = 5
FULL = 0.95  # of its size, from which a note is not written again
MOST_GROWTH = 1.25  # from one attempt to the next

Account = Callable[[NotePlan], str]
"""Has the model say where the work stands, in words that the history bears out."""


@dataclass
class Rebuilder:
    record: Record = field(default_factory=Record)
    history_file: HistoryFile = field(default_factory=HistoryFile)

    def rebuild(
        self,
        context: Context,
        resources: Resources,
        stop: int,
        note_tokens: int,
        account: Account | None = None,
    ) -> Cut | None:
        """A note of about `note_tokens` for the entries between the task and `stop`."""
        self.record.update(context.history)
        plan = plan_rebuild(context, resources, stop, note_tokens, self._user_tokens())
        if plan.stop == task_end(context):  # nothing is old, and the last resort sees to what is new
            return None
        title = TITLE.format(self.history_file.save(context.history, resources.archive))
        facts = self._facts(context, resources, plan, account)
        body = _sized_body(facts, resources, plan, resources.counter.text(title))
        shortened = [
            change
            for change in differences(context.entries, plan.shortened.entries)
            if change.start >= plan.stop
        ]
        bare = f"[miniagent cut {plural(turns_before(context, plan.stop), 'turn')}]"
        for text in (f"{title}\n\n{body}".strip(), title, bare):
            replacements = [replace_with_note(plan.shortened, plan.stop, text), *shortened]
            tokens_after = _size_after(context, resources, replacements)
            if tokens_after <= resources.budget:
                break
        if resources.size(context.messages) <= tokens_after <= resources.budget:
            return None
        went = plural(sum(start < plan.stop for start in turn_starts(context)), "turn")
        if shortened:
            went += f" and part of {plural(len(shortened), 'message')}"
        writers = "the model's summary and the record" if facts.checkpoint else "a note from the record"
        return Cut(replacements, f"{went}, replaced by {writers}")

    def _user_tokens(self) -> int:
        newest = list(self.record.user.remarks.values())[-NEWEST:]
        return int(sum(rough_tokens(one.text) + 10 for one in newest if len(one.text) <= LONG_REMARK))

    def _facts(
        self, context: Context, resources: Resources, plan: NotePlan, account: Account | None
    ) -> Facts:
        record = self.record
        from_history = {entry.source: entry for entry in plan.kept if entry.source is not None}
        whole = {at for at, entry in from_history.items() if is_whole(entry, context.history, record)}
        opening = context.messages[: task_end(context)]
        kept_text = "\n".join(map(as_text, [*opening, *(entry.message for entry in plan.kept)]))
        # The model is asked first, since its answer takes time in which the disk may change.
        said = [_answer_to_wish(context, resources)]
        if account and not (resources.instruction and resources.instruction.answer is None):
            said.append(account(plan))
        return Facts(
            record,
            kept=from_history,
            kept_whole=whole,
            kept_text=kept_text,
            line_of=self.history_file.starts,
            files=file_texts(record, resources, whole, plan.usual_tokens),
            changes=disk.net_changes(resources),
            wish=resources.instruction.text if resources.instruction else "",
            checkpoint="\n".join(filter(None, said)),
        )


def _answer_to_wish(context: Context, resources: Resources) -> str:
    """The model is asked once for what the user wants kept, and later notes carry its answer."""
    if resources.instruction is None:
        return ""
    wish, answer = resources.instruction
    if answer is None:
        question = checkpoint.WISH.format(wish)
        answer = checkpoint.ask_checkpoint(context, resources, question, checkpoint.WISH_TOKENS)
    text = checkpoint.borne_out(answer, context.history, resources, checkpoint.WISH_TOKENS)
    return text and f"(Written when the user asked) {text}"


def _size_after(context: Context, resources: Resources, replacements: list[Replacement]) -> int:
    return resources.size([entry.message for entry in replaced(context.entries, replacements)])


def _sized_body(facts: Facts, resources: Resources, plan: NotePlan, title_tokens: int) -> str:
    """The sections are chosen by a rough count. The real count of the result corrects it."""
    usual, most = plan.usual_tokens - title_tokens, plan.most_tokens - title_tokens
    if most < LEAST_BODY_TOKENS:
        return ""
    text = write_sections(facts, usual, most)
    rough_per_real, best = rough_tokens(text) / max(1, resources.counter.text(text)), ""
    for _ in range(MOST_ATTEMPTS):
        text = write_sections(facts, usual * rough_per_real, most * rough_per_real)
        tokens = resources.counter.text(text)
        if tokens > most and not best:
            rough_per_real *= FULL * most / tokens
        elif tokens > most or len(text) <= len(best):
            break
        elif tokens >= FULL * usual:
            return text
        else:  # sections are charged for more than they print, so there may be room for more
            best = text
            rough_per_real *= min(MOST_GROWTH, (1 + FULL) / 2 * usual / max(1, tokens))
    return best
