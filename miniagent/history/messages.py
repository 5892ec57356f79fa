"""Messages and calls: what a conversation is made of."""

import json
from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict

MAX_NESTING = 100
Json = dict[str, Any]


def clean(value: Any) -> Any:
    """Replace lone surrogates, which no tokenizer, server or file accepts, in text or JSON."""
    return _clean(value, MAX_NESTING)


def _clean(value: Any, depth: int) -> Any:
    if isinstance(value, str):
        return value if value.isascii() else value.encode("utf-8", "replace").decode()
    if depth == 0:
        raise ValueError(f"is nested more than {MAX_NESTING} deep")
    if isinstance(value, dict):
        return {_clean(key, depth): _clean(item, depth - 1) for key, item in value.items()}
    if isinstance(value, list):
        return [_clean(item, depth - 1) for item in value]
    return value


Text = Annotated[str, BeforeValidator(clean)]
CleanJson = Annotated[Json, BeforeValidator(clean)]


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Call(Frozen):
    id: Text
    name: Text
    arguments: Text  # JSON text, as on the wire


class Result(Frozen):
    """What miniagent's toolbox knows of a call's outcome. Other agents' histories have only the text."""

    status: Literal["ok", "failed", "timed_out", "interrupted", "refused", "declined", "unasked"] = "ok"
    """`failed`: a command exited with an error. `refused`: the call was wrong, and nothing was done.
    `declined`: the user said no. `unasked`: it needed approval, and there was nobody to ask."""
    exit_code: int | None = None
    path: Text = ""  # the file that was read or edited, relative to the workspace when it is inside it
    wrote: bool = False  # that file was changed
    lines: tuple[int, int] | None = None  # the first and last line that were shown or written
    lists_places: bool = False  # it is an outline or a choice, and says where to read
    user_words: Text = ""  # what the user said in declining
    check_passed: bool | None = None  # the job's check ran after this edit, and the text ends with its output


Origin = Literal[
    "nudge",  # miniagent asks the model to mend its reply
    "wrap_up",  # miniagent asks a model that ran out of room in its thinking for an answer
    "check",  # the job's check has failed
    "briefing",  # a call that miniagent made for the model before its first turn, or that call's result
    "steer",  # the user's own words, typed while the agent worked
    "undo",  # the user took changes back, or brought them back with redo
    "taken_back",  # miniagent took back edits that made the check worse
    "shell",  # a command that the user ran, with its output
    "background",  # a background command has ended
    "note",  # it stands for turns that compaction took out
    "progress",  # the model's own checkpoint
    "filler",  # it is there only because strict templates demand a message of its role
    "discarded",  # a filler in the place of a reply that was asked for and not kept
]


class Message(Frozen):
    role: Literal["system", "user", "assistant", "tool"]
    content: Text = ""
    calls: tuple[Call, ...] = ()
    call_id: Text | None = None
    reasoning: Text = ""
    """Always recorded. It is sent back only when the profile names a field for it."""
    synthetic: bool = False
    """Written by the harness, whatever its role: never the user's or the model's own words."""
    raw: CleanJson | None = None
    """Its chat form, when the fields above cannot rebuild that (images, another agent's extra keys)."""
    native: CleanJson | None = None
    """Its form in a wire format other than chat. Only that format's module reads it."""
    origin: Origin | None = None
    result: Result | None = None
    paths: tuple[Text, ...] = ()  # the files that an undo or a redo changed
    typed: Text = ""  # the user's own command, when the content is what that stands for
    supersedes: tuple[int, int] | None = None
    """The start and the stop, in the history, of messages that the model no longer needs beside this one."""

    def with_images(self, images: Sequence[Json]) -> "Message":
        """`images` are parts of a chat message."""
        raw = {"role": self.role, "content": [{"type": "text", "text": self.content}, *images]}
        return self.model_copy(update={"raw": raw}) if images else self

    def with_content(self, content: str) -> "Message":
        raw = None if self.raw is None else {**self.raw, "content": content}
        return self.model_copy(update={"content": content, "raw": raw})


class Entry(Frozen):
    """A message in the view, with the history index of the message that it is or was cut from."""

    message: Message
    source: int | None = None


class Usage(Frozen):
    """Only ever what a server reported. `prompt_tokens` includes `cached_tokens`."""

    prompt_tokens: int
    completion_tokens: int = 0
    cached_tokens: int | None = None


def as_text(message: Message) -> str:
    """A message for a person, a summariser or grep: arguments are shown without JSON's escapes."""
    parts = [message.content] if message.content else []
    for call in message.calls:
        fields = arguments_of(call).items()
        parts += [f"call {call.name}", *(f"{name}: {value}" for name, value in fields)]
    return "\n".join(parts)


def media_in(message: Message) -> list[Json]:
    """Every part that is not text: images, and sound and files, which are counted as images are."""
    parts = message.raw.get("content") if message.raw else None
    return [part for part in parts if "text" not in part] if isinstance(parts, list) else []


def arguments_of(call: Call) -> dict[str, Any]:
    try:
        value = clean(json.loads(call.arguments))
    except (ValueError, RecursionError):
        value = None
    return value if isinstance(value, dict) else {"input": call.arguments}
