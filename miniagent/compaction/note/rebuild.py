"""Replacing old turns with a note, always from the original history, so that nothing decays."""

from dataclasses import dataclass, field

from miniagent.compaction.boundaries import (
    first_source,
    replace_with_note,
    task_end,
    turn_starts,
    turns_before,
)
from miniagent.compaction.engine import Cut, Resources, differences
from miniagent.compaction.note.history_file import Journal
from miniagent.compaction.note.sections import Note
from miniagent.compaction.note.working_set import weight
from miniagent.compaction.record.record import Record
from miniagent.compaction.steps import verify_summary
from miniagent.compaction.steps.clip_messages import archive_original, clip_to_fit, positions_of
from miniagent.compaction.steps.condense_results import is_whole
from miniagent.compaction.steps.images import with_text
from miniagent.compaction.steps.summarise import ask
from miniagent.history.fold import Context, replaced
from miniagent.history.messages import Entry, as_text
from miniagent.text.words import plural

# Shares of the room that the system prompt and the task leave.
FULL = 0.9  # what a rebuild may fill
HEAVY = 0.3  # newest turns above this are cut down
LIGHT = 0.25  # to this
MADE_UP = 0.15  # and the note grows by this in their stead
FRAME = 60  # tokens around a note: its roles, and the message that follows it


@dataclass
class Rebuilder:
    stretch: float = 0  # how much of the free room source that is likely to be edited may take
    record: Record = field(default_factory=Record)
    journal: Journal = field(default_factory=Journal)

    def rebuild(
        self, context: Context, resources: Resources, stop: int, size: int, prompt: str = "", reply: int = 0
    ) -> Cut | None:
        """A note of about `size` tokens for the turns before `stop`. A `prompt` has the model add to it."""
        record, task = self.record.update(context.history), task_end(context)
        fixed = resources.size(context.messages[:task])
        room = resources.budget - fixed
        kept = Context(context.history, [*context.entries[:task], *context.entries[stop:]])
        tail = resources.size(kept.messages) - fixed
        if tail > room * HEAVY and resources.size(context.messages) > resources.budget:
            kept.entries = self._lightened(kept, resources, task, fixed, room)
            size += int(room * MADE_UP)
            if (tail := resources.size(kept.messages) - fixed) > room - FRAME:
                del kept.entries[task:]  # too many calls at once for even their pointers to fit
                stop, tail = len(context.entries), 0
        elif stop == task:
            return None
        whole = {e.source for e in kept.entries if e.source is not None and is_whole(e, context.history)}
        path = self.journal.save(context.history, resources.archive)
        turns = plural(turns_before(context, stop), "turn")
        title = f"[Note by miniagent. Earlier turns were cut to save room; their whole text is in {path}]"
        most = max(int(room * FULL) - tail, min(size, (room - tail) * 2 // 3)) - FRAME
        size = min(size, most)
        account = self._account(context, resources, stop, prompt, min(reply, size // 3)) if prompt else ""
        spent = resources.counter.text(f"{title}\n\n{account}")
        writer = Note(record, whole.__contains__, self.journal.starts.__getitem__)
        elsewhere = "\n".join(map(as_text, kept.messages))
        body = _sized(writer, resources, size - spent, most - spent, elsewhere, self.stretch)
        changes = differences(context.entries[stop:], kept.entries[task:])
        shifted = [c.model_copy(update={"start": c.start + stop, "stop": c.stop + stop}) for c in changes]
        for text in ("\n\n".join(filter(None, [title, body, account])), title, f"[miniagent cut {turns}]"):
            replacements = [replace_with_note(context, stop, text), *shifted]
            after = resources.size([entry.message for entry in replaced(context.entries, replacements)])
            if after <= resources.budget:
                break
        if after >= resources.size(context.messages) and after <= resources.budget:
            return None
        went = [plural(sum(start < stop for start in turn_starts(context)), "turn")]
        went += [f"the bulk of {plural(len(changes), 'long message')}"] if changes else []
        writers = "the model's summary and the record" if account else "a note from the record"
        return Cut(replacements, f"{' and '.join(went)}, replaced by {writers}")

    def _lightened(
        self, kept: Context, resources: Resources, task: int, fixed: int, room: int
    ) -> list[Entry]:
        """The newest turns, cut down. A long read gives way to the note, which shows what matters of it."""
        draft = kept.draft()
        known = {
            line.at for file in self.record.files.recent.values() for r in file.regions for line in r.lines
        }
        for position in positions_of(kept, "tool", start=task):
            entry = kept.entries[position]
            read = entry.source in self.record.sources and entry.source in known
            if read and resources.counter.message(entry.message) > room * LIGHT / 2:
                where = archive_original(kept, resources, entry)
                text = f"[Too long: the note above has what fits. All of it is in {where}]"
                draft.entries[position] = Entry(message=with_text(entry.message, text), source=entry.source)
        users = sum(
            resources.counter.message(draft.entries[at].message)
            for at in positions_of(kept, "user", start=task)
        )
        others = positions_of(kept, "tool", "assistant", "system", start=task)
        if users > room - 3 * FRAME:
            return clip_to_fit(
                draft, resources, [*others, *positions_of(kept, "user", start=task)], fixed + room // 2
            )
        return clip_to_fit(draft, resources, others, fixed + users + int((room - users) * LIGHT))

    def _account(self, context: Context, resources: Resources, stop: int, prompt: str, limit: int) -> str:
        """The model's own account of the original messages, less what they do not bear out."""
        old = context.history[: first_source(context, stop)]
        text = ask(resources, prompt, [m for m in old if m.role != "system"], limit) if limit >= 16 else None
        text = verify_summary.checked(text[: 8 * limit], context.history) if text else ""
        while text and resources.counter.text(text) > limit * 1.5:
            text = text[: len(text) * 3 // 4].rpartition("\n")[0]
        return text and f"## Summary written by the model, which may be wrong\n{text}"


def _sized(writer: Note, resources: Resources, size: int, most: int, elsewhere: str, stretch: float) -> str:
    """The note's body in about `size` tokens and at most `most`. It is planned by weight, then counted."""
    rate = 3.2  # weight to a token in mixed code and prose
    for attempt in range(5):
        if most < 20:
            break
        text = writer.render(int(size * rate), int(most * rate), elsewhere, stretch)
        tokens = resources.counter.text(text)
        actual = weight(text) / max(1, tokens)
        if tokens <= most and (attempt or abs(actual / rate - 1) < 0.1):
            return text
        rate = actual * 0.97 if attempt == 0 else min(rate, actual) * 0.9
    return ""
