"""Each request as it went to the server: the fold and the body that made it, checked against its hash."""

import json
import operator
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import takewhile
from typing import Any

from miniagent.errors import MiniagentError
from miniagent.history.events import Event
from miniagent.history.fold import Turn, turns
from miniagent.history.messages import Json
from miniagent.report.stored import Stored
from miniagent.wire import chat, formats

_SYSTEM_PROMPTS, _HISTORIES = ("system", "instructions"), ("messages", "input")
_WRITTEN_AS_JSON = ("input", "cache_control")
_LABELS = ("type", "id", "call_id", "tool_call_id", "tool_use_id", "name", "status", "media_type")
_UNREADABLE = ("data", "signature", "encrypted_content", "file_data")

Field = tuple[str, str, str]  # its kind (`text` or `label`), its name and its value


class SentRequests:
    """A request is a list of pieces: its tools, each of its messages, and its other fields."""

    def __init__(self, stored: Stored, *, redacted: bool) -> None:
        self.pieces: list[Json] = []
        self._stored, self._redacted = stored, redacted
        self._numbers: dict[tuple[str, tuple[Field, ...]], int] = {}
        self._count = cache(stored.counter.text)

    def of(self, events: Iterable[Event]) -> Iterator[Json | None]:
        """For each turn, how many pieces of the last request it begins with, and the numbers of the rest."""
        last: list[Json] = []
        for turn in turns(events):
            if (body := _body(turn)) is None:
                yield None
                continue
            pieces = list(self._pieces(body))
            same = len(list(takewhile(bool, map(operator.eq, last, pieces))))
            matches = None if self._redacted else chat.digest(body) == turn.request.digest
            yield {"same": same, "rest": list(map(self._number, pieces[same:])), "matches": matches}
            last = pieces

    def _pieces(self, body: Json) -> Iterator[Json]:
        rest = dict(body)
        for name in _SYSTEM_PROMPTS:
            if rest.get(name):
                yield {"role": "system", "content": rest.pop(name)}
        if rest.get("tools"):
            yield {"role": "tools", "tools": rest.pop("tools")}
        history = rest.pop(next(name for name in _HISTORIES if name in rest))
        yield from [{"role": "user", "content": history}] if isinstance(history, str) else history
        if rest and not self._redacted:  # a client may name its user there
            yield {"role": "options", "options": rest}

    def _number(self, piece: Json) -> int:
        role = str(piece.get("role") or piece.get("type"))
        if role in ("tools", "options") and role in piece:
            fields: tuple[Field, ...] = (("text", "", json.dumps(piece[role], indent=2, ensure_ascii=False)),)
        else:
            fields = tuple(_fields("", {name: value for name, value in piece.items() if name != "role"}))
        if (role, fields) not in self._numbers:
            self._numbers[role, fields] = len(self.pieces)
            # A text that is some message's is given by that message's number.
            known = self._stored.by_text
            shown = [[kind, name, known.get(text, text)] for kind, name, text in fields]
            self.pieces.append({"role": role, "fields": shown})
            if role not in ("tools", "options"):
                self.pieces[-1]["tokens"] = sum(
                    self._count(text) for kind, _, text in fields if kind == "text"
                )
        return self._numbers[role, fields]


def _body(turn: Turn) -> Json | None:
    """None for an imported turn, an unknown wire format or damaged fields."""
    if turn.request.digest is None:
        return None
    try:
        return formats.body(turn.setup, turn.messages, turn.request.options)
    except (MiniagentError, LookupError, TypeError, AttributeError):
        return None


def _fields(name: str, value: Any) -> Iterator[Field]:
    """Every value that a message holds, in its order, whatever the wire format."""
    if isinstance(value, dict | list) and name in _WRITTEN_AS_JSON:
        yield "text" if name == "input" else "label", name, json.dumps(value, ensure_ascii=False)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _fields(key, item)
    elif isinstance(value, list):
        for item in value:
            yield from _fields(name, item)
    elif not isinstance(value, str):
        yield "label", name, json.dumps(value)
    elif name in _UNREADABLE or (name.endswith("url") and value.startswith("data:")):
        yield "label", name, f"{len(value):,} encoded characters"
    elif value:
        yield "label" if name in _LABELS else "text", name, value
