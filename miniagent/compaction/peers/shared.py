"""What the peers' strategies are built from."""

from collections.abc import Callable, Iterable, Sequence
from typing import Literal

from miniagent.compaction.engine import Cut, Resources
from miniagent.history.events import Replacement
from miniagent.history.fold import Context
from miniagent.history.messages import Entry, Message
from miniagent.text.words import plural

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
    replacements = []
    for at in sorted(places):
        message = context.entries[at].message
        if (text := new(message.content)) != message.content:
            replacements.append(swap(context, at, message.with_content(text)))
    return Cut(replacements, f"{verb} {plural(len(replacements), 'result')}") if replacements else None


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
