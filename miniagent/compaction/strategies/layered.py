"""`layered`: the baseline's three layers, with what they cut and what they summarise chosen by content."""

from miniagent.compaction.boundaries import first_reply, recent, task_end, turn_starts
from miniagent.compaction.engine import Cut, Due, Layer, Policy, Resources, Step, Strategy, differences, past
from miniagent.compaction.note.checkpoint import borne_out
from miniagent.compaction.note.plan import NotePlan
from miniagent.compaction.note.rebuild import Rebuilder
from miniagent.compaction.steps.clip_messages import cut_result
from miniagent.compaction.steps.condense_results import condense_on_arrival
from miniagent.compaction.steps.guards import guarded
from miniagent.compaction.steps.images import with_text
from miniagent.compaction.steps.summarise import ask
from miniagent.compaction.steps.summary_prompts import Prompted, instruction
from miniagent.compaction.strategies.layered_plain import ThresholdSettings, long_results
from miniagent.history.fold import Context
from miniagent.history.messages import Entry
from miniagent.text.failures import failure_lines
from miniagent.text.words import plural
from miniagent.tokens.estimate import PER_MESSAGE

PROMPT = """Summarise the conversation above under these five headings, in a line or two each.
Use only what it shows, copy names and errors exactly, and do not guess at causes.
Goal:
Constraints:
Progress:
Exact errors:
Next step:"""

NOTE = 0.35  # of the room that the system prompt and task leave
GAIN = 0.2  # of that room: a layer that would free less waits, or every step would compact
FORCED_NOTE = 0.6  # of the turns that it replaces
LEAST_SUMMARY_TOKENS = 16
WORKED_ON = 3  # files that count as being worked on even before they are edited


class LayeredSettings(ThresholdSettings, Prompted):
    """`prompt` names another summary prompt."""


def layers(settings: LayeredSettings, rebuilder: Rebuilder) -> list[Layer]:
    def room(context: Context, resources: Resources) -> int:
        return resources.budget - resources.size(context.messages[: task_end(context)])

    def spare(context: Context) -> list[int]:
        """Long old results, apart from those that hold the current text of a file being worked on."""
        if not (positions := long_results(context, settings)):
            return []
        files = sorted(
            rebuilder.record.update(context.history).tracker.files.recent.values(),
            key=lambda file: -file.used,
        )
        worked_on = [file for rank, file in enumerate(files) if rank < WORKED_ON or file.edited]
        current = {line.at for file in worked_on for region in file.regions for line in region.lines}
        entries = context.entries
        return [p for p in positions if entries[p].source not in current]

    def worth_snipping(context: Context, resources: Resources) -> bool:
        if not past(settings.l1)(context, resources) or not (positions := spare(context)):
            return False
        freed = sum(resources.counter.message(context.entries[position].message) for position in positions)
        return freed > GAIN * room(context, resources)

    def snip(context: Context, resources: Resources) -> Cut | None:
        entries = list(context.entries)
        for position in spare(context):
            entry = entries[position]
            lines = entry.message.content.split("\n")
            ends = [*lines[: settings.edge_lines], *lines[-settings.edge_lines :]]
            limit = settings.result_chars
            if not failure_lines(lines)[0]:
                limit = min(limit, 2 * sum(map(len, ends)) + len(str(resources.archive.folder)) + 300)
            message = with_text(entry.message, cut_result(context, resources, entry, limit))
            entries[position] = Entry(message=message, source=entry.source)
        changes = differences(context.entries, entries)
        what = f"the middle of {plural(len(changes), 'old result')}, failure lines apart"
        return Cut(changes, what) if changes else None

    def worth_replacing(line: float, turns: int) -> Due:
        def due(context: Context, resources: Resources) -> bool:
            if not past(line)(context, resources):
                return False
            if past(1)(context, resources) and turns == 1:
                return True
            stop, room_tokens = recent(context, turns) or 0, room(context, resources)
            old = context.messages[task_end(context) : stop]
            old_tokens = sum(resources.counter.message(message) + PER_MESSAGE for message in old)
            # The next note will be as large as the last one, which the user's words may have stretched.
            notes = (resources.counter.message(message) for message in old if message.origin == "note")
            freed = old_tokens - max([NOTE * room_tokens, *notes])
            undone_by_l3 = (
                turns > 1 and resources.size(context.messages) - freed > settings.l3 * resources.budget
            )
            return freed > GAIN * room_tokens and not undone_by_l3

        return due

    def replace(turns: int, prompt: str) -> Step:
        def step(context: Context, resources: Resources) -> Cut | None:
            stop, starts = recent(context, turns), turn_starts(context)
            if stop is None and (prompt or not starts):
                return None
            stop = stop or starts[0]
            note_tokens = NOTE * room(context, resources)
            if not past(settings.l2)(context, resources):  # /compact came early, and must still save room
                old_tokens = resources.size(context.messages[:stop]) - (
                    resources.budget - room(context, resources)
                )
                note_tokens = min(note_tokens, old_tokens * FORCED_NOTE)

            def account(plan: NotePlan) -> str:
                """From the original messages, not from what earlier layers left of them."""
                tokens = min(settings.summary_tokens, plan.usual_tokens // 3)
                if tokens < LEAST_SUMMARY_TOKENS:
                    return ""
                old = [
                    one for one in context.history[: first_reply(context, plan.stop)] if one.role != "system"
                ]
                return borne_out(ask(resources, prompt, old, tokens), context.history, resources, tokens)

            return rebuilder.rebuild(context, resources, stop, int(note_tokens), account if prompt else None)

        return step

    prompt = instruction(settings.prompt) if settings.prompt else PROMPT
    return [
        Layer("L1", worth_snipping, snip),
        Layer("L2", worth_replacing(settings.l2, settings.keep_turns), replace(settings.keep_turns, prompt)),
        Layer("L3", worth_replacing(settings.l3, 1), replace(1, ""), forceable=False),
    ]


def policy(settings: LayeredSettings) -> Policy:
    rebuilder = Rebuilder()
    arrival = condense_on_arrival(rebuilder.record)
    return guarded(
        "layered", layers(settings, rebuilder), settings, settings.lines, arrival=arrival, clip_anything=True
    )


STRATEGY = Strategy("layered", revision=4, settings=LayeredSettings, build=policy)
