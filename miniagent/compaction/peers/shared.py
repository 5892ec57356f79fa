"""What the peers' strategies are built from."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Literal

from miniagent.compaction.engine import Cut, Layer, Resources, Step
from miniagent.compaction.peers.estimators import compact_json
from miniagent.compaction.peers.triggers import first_message
from miniagent.compaction.steps.clip_messages import archive_original
from miniagent.history.events import Replacement
from miniagent.history.fold import Context
from miniagent.history.messages import Entry, Message
from miniagent.text.words import plural
from miniagent.wire.chat import to_wire

SUMMARY = "[Summary of the conversation so far]\n"
NO_MODEL = "(no model was at hand to write it)"
MERGE = (
    "Merge the earlier summary with the conversation that follows it. Where they differ, the newer is right."
)


def note(text: str, *, reply: bool = False) -> Entry:
    role: Literal["assistant", "user"] = "assistant" if reply else "user"
    return Entry(message=Message(role=role, content=text, synthetic=True, origin="note"))


def filler(text: str, *, reply: bool = False) -> Entry:
    """Words that only keep the roles in turn."""
    return Entry(message=note(text, reply=reply).message.model_copy(update={"origin": "filler"}))


def is_summary(message: Message) -> bool:
    return message.synthetic and message.content.startswith(SUMMARY)


def with_call(messages: Sequence[Message], at: int) -> int:
    """A cut moved back from a result to its call."""
    while 0 < at < len(messages) and messages[at].role == "tool":
        at -= 1
    return at


def results(context: Context, start: int = 0, stop: int | None = None) -> list[int]:
    return [at for at, entry in enumerate(context.entries[start:stop], start) if entry.message.role == "tool"]


def swap(context: Context, at: int, message: Message) -> Replacement:
    return Replacement(
        start=at, stop=at + 1, entries=(Entry(message=message, source=context.entries[at].source),)
    )


def rewrite(context: Context, places: Iterable[int], new: Callable[[str], str], verb: str) -> Cut | None:
    """Give the results at `places` new text."""
    return rewritten(context, {at: new(context.entries[at].message.content) for at in places}, verb)


def rewritten(context: Context, texts: Mapping[int, str], verb: str) -> Cut | None:
    """`texts` are the results' new texts, by place."""
    replacements = []
    for at in sorted(texts):
        message = context.entries[at].message
        if texts[at] != message.content:
            replacements.append(swap(context, at, message.with_content(texts[at])))
    return Cut(replacements, f"{verb} {plural(len(replacements), 'result')}") if replacements else None


def save_result(context: Context, resources: Resources, at: int) -> str:
    """Returns where the whole of it can be read."""
    return archive_original(context, resources, context.entries[at])


def save_messages(context: Context, resources: Resources, messages: Sequence[Message]) -> str:
    text = "".join(f"{compact_json(to_wire(message))}\n" for message in messages)
    return resources.archive.keep(f"log-{len(context.history)}-{context.overflows}.jsonl", text)


def after_overflow(step: Step) -> Layer:
    """Runs when the server has just refused the request for its size, whatever the trigger reads."""
    return Layer("overflow", lambda context, resources: context.overflows > 0, step, forceable=False)


def newest_that_fit(
    messages: Sequence[Message], instruction: str, room: int | None, resources: Resources
) -> list[Message]:
    """The history and then the instruction, less the oldest messages that do not fit `room` tokens.

    The peers drop those each time the server refuses. Counting first saves the round trips.
    """
    first = oldest = first_message(messages)
    asked = Message(role="user", content=instruction)
    excess = resources.counter.count([*messages, asked]) - room if room else 0
    while oldest < len(messages) and (excess > 0 or messages[oldest].role == "tool"):
        excess -= resources.counter.message(messages[oldest])
        oldest += 1
    return [*messages[:first], *messages[oldest:], asked]


def transcript(messages: Sequence[Message]) -> str:
    """The flat form that Pi and OpenCode summarise, with each result cut to 2,000 characters."""
    lines = []
    for message in messages:
        text = message.content[:2000] if message.role == "tool" else message.content
        lines += [f"[{message.role}] {text}"] if text else []
        lines += [f"[call] {call.name} {call.arguments}" for call in message.calls]
    return "\n\n".join(lines)


def ask(resources: Resources, prompt: Sequence[Message]) -> str | None:
    """None when the model failed or was cut off."""
    if resources.summarise is None:
        return NO_MODEL
    return (resources.summarise(prompt, resources.max_reply) or "").strip() or None


def summarise(resources: Resources, messages: Sequence[Message], instruction: str) -> str | None:
    if any(map(is_summary, messages)):
        instruction = f"{instruction}\n{MERGE}"
    text = f"<conversation>\n{transcript(messages)}\n</conversation>\n\n{instruction}"
    return ask(resources, [Message(role="user", content=text)])


def summarised(start: int, stop: int, *entries: Entry) -> Cut:
    replacement = Replacement(start=start, stop=stop, entries=entries)
    return Cut([replacement], f"summarised {plural(stop - start, 'message')}")
