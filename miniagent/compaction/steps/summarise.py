"""Having the model summarise, with a request that is itself sized to fit."""

from collections.abc import Sequence

from miniagent.compaction.boundaries import recent, replace_with_note, task_end, turn_starts
from miniagent.compaction.engine import Cut, Resources, Step
from miniagent.compaction.steps.drop_turns import dropped
from miniagent.history.fold import Context
from miniagent.history.messages import Message, as_text
from miniagent.text.shorten import clip
from miniagent.text.words import plural

LABEL = "[Summary of earlier turns, written by the model]"


def ask(resources: Resources, prompt: str, messages: Sequence[Message], max_tokens: int) -> str | None:
    """The model's answer to `prompt` about `messages`; None with no model, no room or no usable answer."""
    if resources.summarise is None:
        return None
    max_tokens = min(max_tokens, resources.max_reply)
    room = min(resources.budget, resources.window - max_tokens if resources.window else resources.budget)
    characters = 4 * room
    while characters >= 200:
        request = [Message(role="user", content=f"{transcript(messages, characters)}\n\n{prompt}")]
        if (size := resources.counter.count(request, tools=False)) <= room:
            return (resources.summarise(request, max_tokens) or "").strip() or None
        characters = int(min(characters, len(request[0].content)) * 0.9 * room / size)
    return None


def transcript(messages: Sequence[Message], limit: int) -> str:
    """About `limit` characters: long messages are clipped, then the oldest after the first are left out."""
    most = max(2, limit // 250)
    left_out = max(0, len(messages) - most)
    chosen = [*messages[:1], *messages[1 + left_out :]]
    texts = [as_text(message) for message in chosen]
    spare = limit
    for done, position in enumerate(sorted(range(len(texts)), key=lambda position: len(texts[position]))):
        texts[position] = clip(texts[position], spare // (len(texts) - done), "the record")
        spare -= len(texts[position])
    blocks = [
        f"[{'miniagent' if message.synthetic else message.role}]\n{text}"
        for message, text in zip(chosen, texts, strict=True)
    ]
    if left_out:
        blocks.insert(1, f"[{plural(left_out, 'message')} left out]")
    return "\n\n".join(blocks)


def summary_step(prompt: str, *, keep_turns: int, max_tokens: int, label: str = LABEL) -> Step:
    """Replaces all but the last turns with a summary of them as they now stand, earlier summary included."""

    def step(context: Context, resources: Resources) -> Cut | None:
        if (stop := recent(context, keep_turns)) is None:
            return None
        turns = plural(sum(start < stop for start in turn_starts(context)), "turn")
        old = [message for message in context.messages[:stop] if message.role != "system"]
        room = resources.budget - resources.size(context.messages[: task_end(context)])
        limit = max(16, min(max_tokens, room // 3))
        text = ask(resources, prompt, old, limit)
        # A server may ignore the reply limit, and a summary that fills the budget is no use.
        if text is None or resources.counter.text(text) > max(2 * limit, room // 2):
            return Cut([dropped(context, stop)], f"{turns}, dropped for want of a summary")
        return Cut(
            [replace_with_note(context, stop, f"{label}\n{text}")], f"{turns}, summarised by the model"
        )

    return step
