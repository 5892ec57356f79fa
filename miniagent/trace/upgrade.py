"""Reading older formats: the one place that knows how they differ from today's."""

from typing import Any

from miniagent.history.messages import Json

_UNDONE = "[undo] The user took back your last changes to: "
_INTERRUPTED = "Error: interrupted, so the outcome of this call is unknown."


def upgrade(data: Json, stored_format: int) -> Json:
    """A stored line in today's format.

    A trace that was resumed by a later release has newer lines under its old header,
    so each step leaves a line that is already in a later format as it is.
    """
    if stored_format < 2:
        data = _from_format_1(data)
    return data


def _from_format_1(data: Json) -> Json:
    if data.get("type") == "setup" and "profile" not in data:
        return _with_profile(data)
    if data.get("type") == "message" and isinstance(data.get("message"), dict):
        return data | {"message": _with_typed_facts(data["message"])}
    if data.get("type") == "end" and "The history has outgrown the window." in str(data.get("reason")):
        return data | {"outgrown": True}
    return data


def _with_profile(setup: Json) -> Json:
    setup, profile = dict(setup), dict[str, Any]()
    if "temperature" in setup:
        profile["sampling"] = profile["chosen"] = {"temperature": setup.pop("temperature")}
    if setup.pop("text_calls", False):
        profile["calls"] = "json"
    if setup.get("server") == "openai":
        profile["limit_field"] = "max_completion_tokens"
    return setup | {"profile": profile}


def _with_typed_facts(message: Json) -> Json:
    """Format 1 said these two things only in words."""
    text = str(message.get("content", ""))
    if not message.get("synthetic") or "origin" in message or "result" in message:
        return message
    if text.startswith(_INTERRUPTED):
        return message | {"result": {"status": "interrupted"}}
    if text.startswith(_UNDONE):
        names = text.removeprefix(_UNDONE).split(", ")
        last, found, count = names[-1].rpartition(" and ")
        if found and count.removesuffix(" more").isdigit():
            names[-1] = last
        return message | {"origin": "undo", "paths": names}
    return message
