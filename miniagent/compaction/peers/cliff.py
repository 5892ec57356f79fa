"""`cliff`: CliffCompaction's rule. Old turns become one digest, and the digest before it is thrown away."""

from collections.abc import Iterator, Sequence

from pydantic import Field

from miniagent.compaction.engine import Cut, Layer, Policy, Resources, Strategy, past
from miniagent.compaction.peers import shared
from miniagent.compaction.steps.clip_messages import Clipping
from miniagent.compaction.steps.condense_results import clip_to
from miniagent.history.fold import Context, replaced
from miniagent.history.messages import Message

HEADING = "[Earlier steps, without their long results]"
USER_CHARS = 20_000
LEAN_WORDS_CHARS = 300  # of a reply, when a digest of whole replies is too large


class CliffSettings(Clipping):
    cliff_keep: int = Field(3, ge=1)  # turns
    cliff_call_chars: int = Field(150, ge=1)
    cliff_result_chars: int = Field(500, ge=0)  # a longer result is left out


def _cut(text: str, limit: int | None) -> str:
    return text if limit is None or len(text) <= limit else f"{text[:limit]}..."


def _digest(messages: Sequence[Message], settings: CliffSettings, *, lean: bool) -> Iterator[str]:
    for message in messages:
        text = message.content.strip()
        if message.role == "assistant":
            if message.reasoning and not lean:
                yield f"thinking: {message.reasoning.strip()}"
            if text:
                yield f"assistant: {_cut(text, LEAN_WORDS_CHARS if lean else None)}"
            yield from (
                f"[{call.name}] {_cut(call.arguments, settings.cliff_call_chars)}" for call in message.calls
            )
        elif message.role == "tool":
            if 0 < len(text) <= settings.cliff_result_chars:
                yield f"result: {text}"
        elif text and message.origin != "note":
            yield f"{message.role}: {_cut(text, USER_CHARS)}"


def _digested(context: Context, settings: CliffSettings, keep_turns: int, *, lean: bool) -> Cut | None:
    messages = context.messages
    replies = [at for at, message in enumerate(messages) if message.role == "assistant"]
    if len(replies) <= keep_turns:
        return None
    start, stop = replies[0], replies[-keep_turns]
    if start and messages[start - 1].origin == "note":
        start -= 1
    text = "\n\n".join([HEADING, *_digest(messages[start:stop], settings, lean=lean)])
    return shared.summarised(start, stop, shared.note(text))


def policy(settings: CliffSettings) -> Policy:
    def step(context: Context, resources: Resources) -> Cut | None:
        """Each harsher form is tried only when the one before leaves the request too large."""
        cut = None
        for keep_turns, lean in ((settings.cliff_keep, False), (1, False), (1, True)):
            cut = _digested(context, settings, keep_turns, lean=lean) or cut
            after = replaced(context.entries, cut.replacements if cut else ())
            if resources.size([entry.message for entry in after]) <= resources.budget:
                break
        return cut

    layers = [Layer("cliff", past(1), step)]
    if settings.clip_chars:
        layers.insert(0, clip_to(settings.clip_chars))
    return Policy(
        "cliff", layers, tuning=settings.model_dump(), lines=lambda resources: {"cliff": resources.budget}
    )


STRATEGY = Strategy("cliff", revision=2, settings=CliffSettings, build=policy)
