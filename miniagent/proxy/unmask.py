"""Turning masks in a reply back into their values, or the client would write the masks to its files."""

import json
from typing import Any, NamedTuple

from miniagent.history.messages import Json
from miniagent.proxy.events import DONE, data_of, encoded
from miniagent.secrets import KnownSecrets, ToClient
from miniagent.secrets import split_at_open_mask as split_at_open_mask

_JSON_TEXT = ("arguments", "partial_json")  # fields that hold JSON, where a value needs escaping
_FRAGMENTS = (*_JSON_TEXT, "content", "text", "delta")


class RequestSecrets(NamedTuple):
    """The secrets as one request sees them: what looks like a mask in its own text is none."""

    known: KnownSecrets
    request: str

    def mask(self, text: str) -> str:
        return self.known.mask(text)

    def unmask(self, text: str, *, in_json: bool = False) -> str:
        """Raises MaskError."""
        return self.known.unmask(text, ToClient(self.request, in_json))


def unmasked(value: Any, secrets: RequestSecrets, *, json_text: bool = False) -> Any:
    if isinstance(value, list):
        return [unmasked(item, secrets) for item in value]
    if isinstance(value, dict):
        streams_json = "function_call_arguments" in str(value.get("type"))
        return {
            key: unmasked(item, secrets, json_text=streams_json or key in _JSON_TEXT)
            for key, item in value.items()
        }
    return secrets.unmask(value, in_json=json_text) if isinstance(value, str) else value


class StreamUnmasker:
    """A mask comes in several events. One that ends inside a mask waits, and is joined to the next."""

    def __init__(self, secrets: RequestSecrets) -> None:
        self._secrets = secrets
        self._waiting: Json | None = None

    def feed(self, line: bytes) -> bytes:
        data = data_of(line)
        if data is None:  # `encoded` writes names and blank lines anew
            return line + b"\n" if line.startswith(b":") else b""
        try:
            event = None if data == DONE else json.loads(data)
        except (ValueError, RecursionError):
            event = None
        if not isinstance(event, dict):
            return self.flush() + line + b"\n"
        if event.get("type") == "ping":
            return encoded([event])
        fragment, earlier = _fragment(event), _fragment(self._waiting)
        if fragment and earlier and fragment[1] == earlier[1] and "name" not in fragment[0]:
            (holder, key), (earlier_holder, _) = fragment, earlier
            holder[key], earlier_holder[key] = earlier_holder[key] + holder[key], ""
        sent = self.flush()
        self._waiting = event
        if fragment and split_at_open_mask(fragment[0][fragment[1]])[1]:
            return sent
        return sent + self.flush()

    def flush(self) -> bytes:
        event, self._waiting = self._waiting, None
        return encoded([unmasked(event, self._secrets)]) if event else b""


def _fragment(value: Any) -> tuple[Json, str] | None:
    """The object and key at which an event holds a piece of streamed text."""
    if isinstance(value, list):
        return _fragment(value[0]) if value else None
    if not isinstance(value, dict):
        return None
    for key in _FRAGMENTS:
        if value.get(key) and isinstance(value[key], str):
            return value, key
    inner = (_fragment(value.get(key)) for key in ("choices", "delta", "tool_calls", "function"))
    return next(filter(None, inner), None)
