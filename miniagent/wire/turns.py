"""Arranging chat messages so that a template accepts them, and renders the earlier ones as it did before.

Stored requests are rebuilt by this code, so changing what it writes needs a new trace format.
"""

from collections.abc import Sequence

from miniagent.history.messages import Json, Message
from miniagent.history.profile import Profile


def is_filler(message: Message, profile: Profile) -> bool:
    """Whether it stands between two other messages, and is nothing that the model should see."""
    if message.origin == "discarded":
        return profile.fillers != "empty_turn"
    return message.role == "assistant" and message.origin == "filler"


def without_fillers(messages: Sequence[Message], written: list[Json], profile: Profile) -> list[Json]:
    """`written` has each message's wire form. A model would take a filler for a reply, and imitate it."""
    if profile.fillers == "shown":
        return written
    joins = ("user", "tool") if profile.fillers == "joined" else ("user",)
    result: list[Json] = []
    follows_filler = False
    for message, data in zip(messages, written, strict=True):
        if is_filler(message, profile):
            follows_filler = True
            continue
        before = result[-1] if follows_filler and result and message.role == "user" else None
        if before and before["role"] in joins:
            heading = "\nThe user says:" if before["role"] == "tool" and not message.synthetic else ""
            result[-1] = before | {"content": joined(joined(before["content"], heading), data["content"])}
        else:
            result.append(data)
        follows_filler = False
    return result


def joined(first: str | list[Json], second: str | list[Json]) -> str | list[Json]:
    """Two contents, one below the other. One with images is a list of parts."""
    if isinstance(first, str) and isinstance(second, str):
        return f"{first}\n{second}"
    above = [{"type": "text", "text": f"{first}\n"}] if isinstance(first, str) else first
    return [*above, *([{"type": "text", "text": f"\n{second}"}] if isinstance(second, str) else second)]


def with_old_reasoning_inline(messages: Sequence[Json], profile: Profile) -> list[Json]:
    """Qwen3 and 3.5 drop the reasoning before the user's last message, which changes all that follows it.

    So it is written into those replies' text, exactly as the template had written it. The template takes
    it out of there too, unless the reasoning field is set, which is why that holds a space.
    """
    field = profile.reasoning_field or "reasoning_content"
    last_query = max((at for at, message in enumerate(messages) if _is_query(message)), default=0)
    result = []
    for at, message in enumerate(messages):
        thought = message.get(field, "").strip()
        if message["role"] != "assistant" or not (thought or profile.old_reasoning == "inline_even_empty"):
            result.append({key: value for key, value in message.items() if key != field})
        elif at > last_query:
            result.append(message | {field: thought} if thought else message)
        else:
            # Before a call the template adds a line break of its own.
            text = f"\n{message['content']}" if message["content"] else ""
            result.append(message | {"content": f"<think>\n{thought}\n</think>\n{text}", field: " "})
    return result


def _is_query(message: Json) -> bool:
    text = str(message["content"]).strip()
    is_result = text.startswith("<tool_response>") and text.endswith("</tool_response>")
    return message["role"] == "user" and not is_result
