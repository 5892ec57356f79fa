"""What a refusal says that the server wants instead. Servers say these things only in words."""

import re
from collections.abc import Collection
from typing import NamedTuple

from miniagent.history.messages import Json
from miniagent.history.profile import Profile

_NOT_TAKEN = re.compile(
    r"unsupported|unrecogni[sz]ed|unknown|unexpected|(?:not|n't) (?:support|permit|allow|accept)"
    r"|extra (?:input|field)",
    re.I,
)
_NO_THINKING = re.compile(r"(?:not|n't) support thinking", re.I)  # Ollama's
_THINKING_FIELDS = ("reasoning_effort", "reasoning", "thinking")
_BAD_ID = re.compile(r"call.?ids?\b.{0,120}(?:\b9\b|nine)", re.I)
# Without one of these, the reply would answer another question or come in another form.
_NEEDED = {"model", "system", "instructions", "messages", "input", "tools", "stream"}
_NEEDED |= {"max_tokens", "max_completion_tokens", "response_format", "output_format", "text"}


class Correction(NamedTuple):
    cause: str  # for the user
    changes: Json  # to the profile


def corrected(profile: Profile, changes: Json) -> Profile:
    profile = profile.model_copy(update=changes)
    groups = ("sampling", "switches", "no_thinking", "sparing")
    return profile.model_copy(
        update={name: without(getattr(profile, name), profile.left_out) for name in groups}
    )


def without(fields: Json, names: Collection[str]) -> Json:
    return {name: value for name, value in fields.items() if name not in names}


def chat_correction(error: str, profile: Profile, sent: Collection[str]) -> Correction | None:
    """For a chat request whose fields were `sent`."""
    if _BAD_ID.search(error) and not profile.short_ids:
        return Correction("The server wants call ids of nine characters", {"short_ids": True})
    field, as_it_is = profile.reasoning_field, {"old_reasoning": "as_it_is"}
    is_refused = field == "reasoning_content" and _NOT_TAKEN.search(error)
    if _names_field(error, "reasoning_content") and not (is_refused or profile.reasoning_required):
        changes = {"reasoning_field": "reasoning_content", "reasoning_required": True} | as_it_is
        return Correction("The server wants the reasoning of earlier replies back", changes)
    if not _NOT_TAKEN.search(error):
        return None
    if "max_completion_tokens" in error and "max_tokens" in sent:
        return Correction("The server wants max_completion_tokens", {"limit_field": "max_completion_tokens"})
    if field not in ("", "content") and re.search(rf"\b{field}\b", error) and not _NO_THINKING.search(error):
        return Correction("The server takes no reasoning back", {"reasoning_field": ""} | as_it_is)
    return field_correction(error, profile, sent)


def field_correction(error: str, profile: Profile, sent: Collection[str]) -> Correction | None:
    """Leave out the fields that the server names, in a request of any format."""
    changes: Json = {}
    if _NO_THINKING.search(error):
        refused, changes = [name for name in sent if name in _THINKING_FIELDS], {"thinking_limit": None}
    else:
        refused = [name for name in sent if name not in _NEEDED and _names_field(error, name)]
    if not (refused and _NOT_TAKEN.search(error)):
        return None
    cause = f"The server does not take {', '.join(sorted(refused))}, which is now left out"
    return Correction(cause, changes | {"left_out": (*profile.left_out, *sorted(refused))})


def _names_field(error: str, field: str) -> bool:
    """Not as a key in an echo of the request. A short word, such as `stop`, must be marked as a name."""
    name = re.escape(field)
    if "_" in field or len(field) > 7:
        return bool(re.search(rf"(?<![\w.]){name}\b(?!\\?['\"]: )", error))
    return bool(re.search(rf"['\"`=]{name}\b(?!\\?['\"]: )|\b{name}: |: {name}(?:$|,| \()", error))
