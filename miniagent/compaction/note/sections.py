"""The note that stands for the turns that went: its sections, and the order in which they get room."""

from collections.abc import Iterable

from miniagent.compaction.note import status, user_rows, working_set
from miniagent.compaction.note.facts import Facts
from miniagent.compaction.note.rows import Row, fitting, rough_tokens, tokens_of
from miniagent.compaction.note.steps_log import StepsLog
from miniagent.compaction.note.working_set import WorkingSet
from miniagent.text.shorten import shorten

USER = "What the user said earlier"
FROM_DISK = "File text, as on disk now"
AS_SEEN = "File text, as seen at the steps given, with later edits (line numbers may have moved)"
LOG = "Some of what happened, oldest first ([N] is step N; the agent's words are unchecked)"
NET_CHANGE = "Files that differ now from the start, ignored ones apart"
WRITTEN = "Files that calls have changed"
RESULTS = "Last results"
TO_DO = "The agent's to-do list as last written (later steps may have done more of it)"
WISH = "The user asked this note to keep"
CHECKPOINT = "Summary written by the model, which may be wrong"
NEXT = "The next message"
# What changes least comes first, since a server rereads from the first change.
SHOWN_ORDER = (USER, FROM_DISK, AS_SEEN, LOG, NET_CHANGE, WRITTEN, RESULTS, TO_DO, WISH, CHECKPOINT, NEXT)

# Shares of the note's usual size, for each part's first go. What is left then goes round again.
FOR_USER, FOR_RESULTS, FOR_FILES, FOR_INSTRUCTIONS = 0.4, 0.2, 0.1, 0.55
FOR_WORDS, FOR_CHANGES, FOR_FINDINGS = 0.6, 0.08, 0.15
FOR_REPLY, FOR_LOOKS, FOR_SURVEY, FOR_OUTPUTS = 0.3, 0.2, 0.3, 0.15
LEAST_WORDS = 200  # tokens of the agent's own, first: a file can be read again, and a conclusion cannot
LEAST_SOURCE = 750  # tokens, about the longest whole function, for what has just been read or edited
LATELY_STEPS = 2  # before the last one, that count as just now


class Draft:
    """A note while it is being written. Sizes are in rough tokens."""

    def __init__(self, usual_tokens: float, most_tokens: float) -> None:
        self.usual, self.most, self.spent = usual_tokens, most_tokens, rough_tokens(f"{FROM_DISK} {LOG}")
        self.rows: dict[str, list[Row]] = {LOG: []}  # by title

    def room(self, share: float, least_tokens: int = 0) -> float:
        """`least_tokens` may make the note larger than usual."""
        return min(
            max(least_tokens, min(share * self.usual, self.usual - self.spent)), self.most - self.spent
        )

    def add(self, title: str, rows: Iterable[Row]) -> None:
        if rows := list(rows):
            self.spent += tokens_of(rows) + (0 if title in self.rows else rough_tokens(title))
            self.rows.setdefault(title, []).extend(rows)

    def add_text(self, title: str, text: str, tokens: float) -> None:
        self.add(title, fitting([Row((0,), text)] if text else [], tokens))

    def text(self) -> str:
        return "\n\n".join(
            "\n".join(
                [f"## {title}", *(row.text for row in sorted(self.rows[title], key=lambda row: row.place))]
            )
            for title in SHOWN_ORDER
            if self.rows.get(title)
        )


def write_sections(facts: Facts, usual_tokens: float, most_tokens: float) -> str:
    draft = Draft(usual_tokens, most_tokens)
    _add_the_users(draft, facts)
    _add_status(draft, facts)
    _add_the_work(draft, facts)
    return draft.text()


def _add_the_users(draft: Draft, facts: Facts) -> None:
    """These make the note larger than usual, up to its most."""
    draft.add(USER, user_rows.remark_rows(facts, draft.usual * FOR_USER, draft.most - draft.spent))
    draft.add_text(NEXT, user_rows.not_new(facts), draft.room(0, 30))
    draft.add_text(WISH, facts.wish, draft.most * 0.3)
    draft.usual = min(draft.most, max(draft.usual, draft.spent + draft.usual / 2))


def _add_status(draft: Draft, facts: Facts) -> None:
    draft.add(RESULTS, status.result_rows(facts, draft.room(FOR_RESULTS, min(250, int(draft.most / 2)))))
    draft.add(NET_CHANGE, status.net_change_rows(facts, draft.room(FOR_FILES, 150)))
    draft.add(WRITTEN, status.written_rows(facts, draft.room(FOR_FILES, 150)))
    draft.add_text(CHECKPOINT, facts.checkpoint, draft.most - draft.spent)
    draft.add(LOG, user_rows.pinned_reply_rows(facts, draft.room(FOR_REPLY, 300)))
    if (to_do := facts.record.to_do) and to_do.at not in facts.kept_whole:
        text = shorten(" ".join(to_do.text.split()), int(draft.room(0.06, 60) * 2.5))
        draft.add_text(TO_DO, f"At step {to_do.step}: {text}", draft.room(0.06, 70))


def _add_the_work(draft: Draft, facts: Facts) -> None:
    """The log and the files' text, each in several goes, so that neither crowds out the other's best."""
    words_shown, outputs_shown = (
        {row.place[0] for row in draft.rows.get(title, ())} for title in (LOG, RESULTS)
    )
    log = StepsLog(facts, words_shown, outputs_shown)
    instructions = WorkingSet(facts.files.instructions, facts.kept_whole, facts.kept_text)
    source = WorkingSet(facts.files.source, facts.kept_whole, facts.kept_text)
    draft.spent += log.take_unread(draft.room(0.6))
    draft.spent += log.take_words(draft.room(0, LEAST_WORDS))
    draft.spent += instructions.take(draft.room(FOR_INSTRUCTIONS))
    lately = facts.record.step - LATELY_STEPS
    draft.spent += source.take(draft.room(0, LEAST_SOURCE), working_set.IN_USE, since=lately)
    if not facts.record.tracker.written:  # a survey: where the agent has looked is all of its work so far
        draft.spent += log.take_calls(draft.room(FOR_LOOKS), "search", "look")
        draft.spent += log.take_findings(draft.room(FOR_SURVEY))
    # What was said of an earlier request waits until the code for this one has its room.
    job = facts.record.user.job
    draft.spent += log.take_words(draft.room(FOR_WORDS), after=job.at if job else 0)
    draft.spent += log.take_outputs(draft.room(FOR_OUTPUTS), (), "run")
    draft.spent += source.take(draft.room(1), working_set.IN_USE)
    draft.spent += log.take_calls(draft.room(FOR_CHANGES), "change")
    draft.spent += log.take_findings(draft.room(FOR_FINDINGS))
    draft.spent += log.take_words(draft.room(1), cut_the_last=True)
    draft.spent += log.take_findings(draft.room(FOR_SURVEY))
    edits_shown = {line.at for unit in source.chosen for line in unit.lines}
    draft.spent += log.take_outputs(draft.room(0.3), edits_shown, "change", "run", "look")
    draft.spent += log.take_calls(draft.room(1), "change", "run", "search", "look")
    draft.spent += source.take(draft.room(1))
    draft.add(LOG, log.rows())
    dated = not facts.files.from_disk
    texts = [*instructions.texts(dated=dated), *source.texts(dated=dated)]
    draft.add(AS_SEEN if dated else FROM_DISK, (Row((place,), text) for place, text in enumerate(texts)))
