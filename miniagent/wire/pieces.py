"""Between a format's own messages and miniagent's, which are shaped as in chat.

Messages packs several results into one message, and Responses spreads one reply over several items. So a
format cuts its history into pieces, which are grouped here into messages that strict templates accept.
Each message remembers its pieces, and goes out as they came unless compaction has changed it.
"""

import contextlib
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from pydantic import ValidationError

from miniagent.errors import explain
from miniagent.history.messages import Call, Json, Message, media_in
from miniagent.history.profile import Profile
from miniagent.wire import chat
from miniagent.wire.protocol import BadRequest

TOP_LEVEL = -1  # the position of a system prompt that has a field of its own
REMINDER_START, REMINDER_END = "<system-reminder>", "</system-reminder>"
_OPAQUE = ("id", "data", "signature", "encrypted_content", "encrypted_index", "tools")

as_json = json.JSONEncoder(ensure_ascii=False).encode  # `dumps` would build an encoder for each call


@dataclass
class Piece:
    role: Literal["system", "user", "assistant", "tool"]
    position: int  # of the wire message that it is, or is a part of
    item: Json  # in the format's own shape
    parts: list[Json] = field(default_factory=list)  # its text and images, as chat's content parts
    calls: list[Call] = field(default_factory=list)
    call_id: str | None = None
    reasoning: str = ""


class Placed(NamedTuple):
    position: int | None  # None: miniagent wrote it
    item: Json
    follows_gap: bool = False  # an empty reply was left out before it, so it may have to join its neighbour


@contextlib.contextmanager
def reading(place: str) -> Iterator[None]:
    """Turns a missing or mistyped field into a refusal that says where it is."""
    try:
        yield
    except BadRequest:
        raise
    except ValidationError as error:
        raise BadRequest(f"{place}: {explain(error)}") from None
    except KeyError as error:
        raise BadRequest(f"{place}: {error} is missing") from None
    except (AttributeError, TypeError, IndexError):
        raise BadRequest(f"{place}: a field has the wrong type") from None


def objects_in(request: Json, name: str) -> list[Json]:
    """Takes a list of objects out of the request. An empty one stays, and is sent on as it is."""
    items = request.pop(name) if request.get(name) else []
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise BadRequest(f"`{name}` should be a list of objects")
    return items


def text_part(text: Any) -> Json:
    if not isinstance(text, str):
        raise TypeError
    return {"type": "text", "text": text}


def described(block: Json) -> Json:
    """A text part for a block that chat has no place for, so that it is counted and not lost in silence."""
    return text_part(as_json(_legible(block)))


def _legible(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _legible(item) for key, item in value.items() if key not in _OPAQUE}
    return [_legible(item) for item in value] if isinstance(value, list) else value


def function_tool(name: Any, description: Any, parameters: Any) -> Json:
    if not isinstance(name, str):
        raise TypeError
    schema = parameters or {"type": "object", "properties": {}}
    function = {"name": name, "description": description or "", "parameters": schema}
    return {"type": "function", "function": function}


def with_media_as(item: Json, is_media: Callable[[Json], bool], stand_in: Json) -> Json:
    """A wire message with `stand_in` for each of its images and files, also inside a tool's result."""

    def replaced(block: Any) -> Any:
        if not isinstance(block, dict):
            return block
        return stand_in if is_media(block) else with_media_as(block, is_media, stand_in)

    lists = [name for name in ("content", "output") if isinstance(item.get(name), list)]
    return item | {name: list(map(replaced, item[name])) for name in lists}


def to_messages(pieces: Sequence[Piece]) -> tuple[list[Message], list[list[Json]]]:
    """The history, and the originals of each of its messages."""
    groups = _grouped(pieces)
    originals = [[{"at": piece.position, "item": piece.item} for piece in group] for group in groups]
    return [_message(group, first=number == 0) for number, group in enumerate(groups)], originals


def _grouped(pieces: Sequence[Piece]) -> list[list[Piece]]:
    replies = (number for number, piece in enumerate(pieces) if piece.role in ("assistant", "tool"))
    opening = next(replies, len(pieces))
    system = [piece for piece in pieces[:opening] if piece.role == "system"]
    task = [piece for piece in pieces[:opening] if piece.role == "user"]
    groups = [group for group in (system, task) if group]
    for piece in pieces[opening:]:
        if groups and _joins(groups[-1][0].role, piece):
            groups[-1].append(piece)
        else:
            groups.append([piece])
    return groups


def _joins(role: str, piece: Piece) -> bool:
    if "assistant" in (role, piece.role):
        return role == piece.role
    if piece.role == "tool":
        return False
    # As a user message, a reminder would pass for a new request, and Qwen's template would rewrite the turn.
    return role != "tool" or piece.role == "system" or all(map(_is_reminder, piece.parts))


def _is_reminder(part: Json) -> bool:
    text = part.get("text", "").strip()
    return bool(text.startswith(REMINDER_START) and text.endswith(REMINDER_END))


def _message(group: Sequence[Piece], *, first: bool) -> Message:
    role = "user" if group[0].role == "system" and not first else group[0].role
    parts = []
    for piece in group:
        for part in piece.parts:
            if part.get("text") == "":
                continue
            late_system = piece.role == "system" and role != "system" and "text" in part
            if late_system and not _is_reminder(part):
                part = text_part(f"{REMINDER_START}\n{part['text']}\n{REMINDER_END}")
            parts.append(part)
    texts = [part["text"] for part in parts if "text" in part]
    message = Message(
        role=role,
        content="\n\n".join(texts),
        calls=tuple(call for piece in group for call in piece.calls),
        call_id=group[0].call_id,
        reasoning="\n\n".join(piece.reasoning for piece in group if piece.reasoning),
    )
    if len(texts) == len(parts):
        return message
    return message.model_copy(update={"raw": chat.to_wire(message) | {"content": _spaced(parts)}})


def _spaced(parts: list[Json]) -> list[Json]:
    """Parts whose texts, joined with nothing as chat joins them, are set apart by blank lines."""
    followed = [number for number, part in enumerate(parts) if "text" in part][:-1]
    return [
        text_part(part["text"] + "\n\n") if number in followed else part for number, part in enumerate(parts)
    ]


def with_native(message: Message, originals: list[Json]) -> Message:
    return message.model_copy(update={"native": {"pieces": originals, "seal": _seal(message)}})


def _seal(message: Message) -> str:
    """Compaction changes a message and leaves `native` alone. This tells that it has."""
    arguments = [call.arguments for call in message.calls]
    return chat.digest([message.content, message.reasoning, arguments, len(media_in(message))])[:12]


def to_items(
    messages: Sequence[Message], write: Callable[[Message, list[Json]], list[Json]], profile: Profile
) -> list[Placed]:
    """`write` gives the items of a message that is new or changed, from it and its original items."""
    placed: list[Placed] = []
    opening, gaps = 0, set[int]()
    for number, message in enumerate(messages):
        pieces = message.native["pieces"] if message.native else []
        if message.native and message.native["seal"] == _seal(message):
            placed += [Placed(piece["at"], piece["item"]) for piece in pieces]
        elif profile.fillers != "shown" and _says_nothing(message):
            gaps.add(len(placed))
        else:
            position = TOP_LEVEL if message.role == "system" else pieces[0]["at"] if pieces else None
            placed += [Placed(position, item) for item in write(message, [piece["item"] for piece in pieces])]
        if number == 1 and pieces and (messages[0].role, message.role) == ("system", "user"):
            opening = len(placed)
    placed = [piece._replace(follows_gap=number in gaps) for number, piece in enumerate(placed)]
    # Grouping moved the opening's system messages ahead of its user messages.
    return sorted(placed[:opening], key=lambda piece: piece.position or 0) + placed[opening:]


def _says_nothing(message: Message) -> bool:
    """A filler, or a reply that had only the reasoning which compaction has shed."""
    is_empty = not (message.content or message.calls or message.reasoning)
    return message.role == "assistant" and (is_empty or message.origin == "filler")
