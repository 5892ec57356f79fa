"""Images, which travel as parts of a message's chat form and are kept or dropped whole."""

from miniagent.history.fold import Context
from miniagent.history.messages import Json, Message, media_in
from miniagent.text.words import plural


def with_text(message: Message, text: str) -> Message:
    """The message with other text, and the same images."""
    return _with_parts(message, text, media_in(message))


def without_oldest_images(message: Message, count: int) -> Message:
    mention = f"[{plural(count, 'image')} cut to save room]"
    text = f"{message.content}\n{mention}" if message.content else mention
    return _with_parts(message, text, media_in(message)[count:])


def has_been_seen(context: Context, position: int) -> bool:
    """Whether the model has had this entry: it was sent, or a reply follows it."""
    later = context.entries[position + 1 :]
    return position < context.sent or any(
        entry.message.role == "assistant" and not entry.message.synthetic for entry in later
    )


def _with_parts(message: Message, text: str, images: list[Json]) -> Message:
    if message.raw is None or not images:
        return message.with_content(text)
    parts = [{"type": "text", "text": text}, *images] if text else images
    return message.model_copy(update={"content": text, "raw": {**message.raw, "content": parts}})
