"""The model's own checkpoint: one short question on the prefix that the server has cached."""

from collections.abc import Iterator, Sequence

from miniagent.compaction.boundaries import NO_REPLY
from miniagent.compaction.engine import Resources
from miniagent.compaction.steps import verify_summary
from miniagent.compaction.steps.images import with_text
from miniagent.history.fold import Context
from miniagent.history.messages import Message
from miniagent.history.rules import paired

ANSWER_TOKENS = 150
RESERVE_TOKENS = 250  # of the budget, kept free so that the question fits after the last request
QUESTION = (
    "[miniagent] Earlier turns are about to be cut. Call no tool. Write four short lines for yourself, from "
    "what is above only:\nFound:\nRuled out:\nVerified:\nNext:"
)
WISH = (
    "[miniagent] Earlier turns are about to be cut. Call no tool. In a few short lines, from what is above "
    "only, write down what the user wants kept. They say: {}"
)
WISH_TOKENS = 300


def ask_checkpoint(context: Context, resources: Resources, question: str, answer_tokens: int) -> str | None:
    """None with no model, no room for the question, or no usable answer."""
    if resources.summarise is None:
        return None
    answer_tokens = min(answer_tokens, resources.max_reply)
    room = resources.budget
    if resources.window:
        room = min(room, resources.window - answer_tokens)
    for prefix in _prefixes(context):
        between = [] if prefix[-1].role == "assistant" else [NO_REPLY.message]
        request = [*prefix, *between, Message(role="user", content=question, synthetic=True)]
        if paired(request) and resources.counter.count(request) <= room:
            return resources.summarise(request, answer_tokens)
    return None


def _prefixes(context: Context) -> Iterator[list[Message]]:
    """The whole context, then the same without the text of its new results, then the last request alone."""
    messages = context.messages
    sent, unsent = messages[: context.sent], messages[context.sent :]
    yield messages
    yield [*sent, *(with_text(new, "[not shown]") if new.role == "tool" else new for new in unsent)]
    if sent:
        yield sent


def borne_out(answer: str | None, history: Sequence[Message], resources: Resources, tokens: int) -> str:
    """An answer less what the history does not bear out. A server may ignore the reply limit."""
    text = verify_summary.checked(answer[: 8 * tokens], history) if answer else ""
    while text and resources.counter.text(text) > 1.5 * tokens:
        text = text[: len(text) * 3 // 4].rpartition("\n")[0]
    return text
