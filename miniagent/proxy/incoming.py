"""A client's request: read, checked, and with known secrets masked."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn

from miniagent.history.messages import MAX_NESTING, Json, clean
from miniagent.proxy.unmask import RequestSecrets
from miniagent.secrets import KnownSecrets
from miniagent.wire.protocol import BadRequest, ParsedRequest, WireFormat

_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")
# The lists in which a client names MCP servers, and the fields with which it logs in to one.
_SERVER_LISTS = ("tools", "mcp_servers")
_LOGINS = ("authorization", "authorization_token", "headers")


@dataclass
class Incoming:
    wire: WireFormat
    parsed: ParsedRequest
    size: int  # in bytes
    key: str
    secrets: RequestSecrets
    masked: bool  # it held a secret, whose mask a reply may repeat
    unrecorded: Json  # fields with a login for the server's use, which are sent but not stored

    @property
    def model(self) -> str:
        return str(self.parsed.options.get("model") or "")


def read_request(data: bytes, wire: WireFormat, key: str, secrets: KnownSecrets) -> Incoming:
    try:
        request = json.loads(data.decode("utf-8-sig"), parse_constant=_not_json)
        text = "\n".join(_strings(request))
    except (ValueError, RecursionError) as error:
        raise BadRequest(f"the body is not JSON that can be read: {error}") from None
    if not isinstance(request, dict):
        request = {}  # the format then says what it should be
    if _SURROGATE.search(data):
        request = clean(request)
    unrecorded = _without_logins(request)
    masked = secrets.mask(text) != text
    if masked:
        model = {"model": request["model"]} if "model" in request else {}  # a dummy key may be its name
        request = map_strings(request, secrets.mask) | model
    return Incoming(
        wire, wire.parse(request), len(data), key, RequestSecrets(secrets, text), masked, unrecorded
    )


def _not_json(word: str) -> NoReturn:
    raise ValueError(f"{word} is not a JSON number")


def _strings(request: Any) -> list[str]:
    """Every string, so that one search can tell that nothing in a request needs changing."""
    found: list[str] = []
    level = [request]
    for _ in range(MAX_NESTING):
        inner: list[Any] = []
        for value in level:
            if isinstance(value, str):
                found.append(value)
            elif isinstance(value, dict):
                found += value
                inner += value.values()
            elif isinstance(value, list):
                inner += value
        if not inner:
            return found
        level = inner
    raise ValueError(f"it is nested more than {MAX_NESTING} deep")


def map_strings(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: map_strings(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [map_strings(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def _without_logins(request: Json) -> Json:
    """Takes the logins out of the request, and returns the fields that held them, as they were."""
    originals = {}
    for name in _SERVER_LISTS:
        entries = request.get(name)
        if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
            continue
        if any(login in entry for entry in entries for login in _LOGINS):
            originals[name] = entries
            request[name] = [{key: entry[key] for key in entry if key not in _LOGINS} for entry in entries]
    return originals
