"""Putting a reply together from what a server sends."""

import json
import re
from collections.abc import Callable
from typing import Any

from miniagent.history.events import Reply
from miniagent.history.messages import Call, Message, Usage
from miniagent.wire.chat import text_of
from miniagent.wire.stopwatch import OnProgress, Stopwatch, unwatched

MAX_CHARACTERS = 2**20  # for a server that ignores the reply limit
MALFORMED = (ValueError, TypeError, AttributeError, RecursionError)
_KEEPALIVE = re.compile(rb": keepalive (\d{1,9})/(\d{1,9})\b")


OnText = Callable[[str, bool], None]
"""Takes each piece of a reply as it arrives, and whether it is thinking."""


class Refused(Exception):
    def __init__(self, body: Any) -> None:
        self.body = body


def words(body: Any) -> str:
    """An error body on one line. Its other fields stay, since some servers name their window there."""
    if not isinstance(body, dict):
        return " ".join(str(body or "no explanation").split())
    rest = [f"{key}={value}" for key, value in body.items() if key != "message" and value is not None]
    return " ".join([str(body.get("message", "")), f"({', '.join(rest)})" if rest else ""]).strip()


def refusal_in(data: bytes) -> str:
    """The words of an error, whatever shape the server gave it."""
    try:
        body = json.loads(data)
    except (ValueError, RecursionError):
        return words(data[:500].decode(errors="replace"))
    return words(body.get("error") or body if isinstance(body, dict) else body)


class ReplyBuilder:
    """A reply put together from its chunks."""

    def __init__(self, on_text: OnText, on_progress: OnProgress = unwatched) -> None:
        self.size, self.finish = 0, ""
        self.usage: Usage | None = None
        self.whole_calls: list[Call] = []  # those after which another has begun
        self._on_text = on_text
        self._texts: dict[bool, list[str]] = {True: [], False: []}
        self._calls: list[dict[str, str]] = []
        self._pieces_before_calls = 0
        self._open: dict[Any, dict[str, str]] = {}
        self._stopwatch, self._streamed = Stopwatch(on_progress), True

    def add_comment(self, line: bytes) -> None:
        """In these, mlx_lm.server says how much of the prompt it has read."""
        if counts := _KEEPALIVE.match(line):
            self._stopwatch.note_prompt(int(counts[1]), int(counts[2]))

    def add_whole(self, completion: Any) -> None:
        self._streamed = False
        self.add(completion)

    def add(self, chunk: Any) -> None:
        if chunk.get("error"):
            raise Refused(chunk["error"])
        if (usage := chunk.get("usage")) and usage.get("prompt_tokens"):
            self.usage = Usage(
                prompt_tokens=usage["prompt_tokens"],
                completion_tokens=usage.get("completion_tokens") or 0,
                cached_tokens=(usage.get("prompt_tokens_details") or {}).get("cached_tokens"),
            )
        match chunk.get("prompt_progress"):  # from llama-server
            case {"processed": int(read), "cache": int(cached), "total": int(total)} if cached <= total:
                self._stopwatch.note_prompt(max(0, read - cached), total - cached)
        for choice in chunk.get("choices") or ():
            delta = choice.get("delta") or choice.get("message") or {}
            self._add_text(text_of(delta.get("reasoning_content") or delta.get("reasoning")), True)
            self._add_text(text_of(delta.get("content") or delta.get("refusal")), False)
            for call in delta.get("tool_calls") or ():
                self._add_call(call)
            self.finish = str(choice.get("finish_reason") or self.finish)

    def _add_text(self, text: str, thinking: bool) -> None:
        if text:
            self._texts[thinking].append(text)
            self.size += len(text)
            self._on_text(text, thinking)
            self._stopwatch.note_piece(text, thinking)

    def _add_call(self, piece: Any) -> None:
        function = piece.get("function") or {}
        key, name, arguments = str(piece.get("id") or ""), function.get("name"), function.get("arguments")
        call = self._open.get(piece.get("index"))
        if call is None or (name and _starts_another(call, key, name)):
            if self._calls:
                self.whole_calls.append(Call(**self._calls[-1]))
            else:
                self._pieces_before_calls = len(self._texts[False])
            call = self._open[piece.get("index")] = {"id": key, "name": "", "arguments": ""}
            self._calls.append(call)
        text = arguments if isinstance(arguments, str) else "" if arguments is None else json.dumps(arguments)
        call["name"] = str(name or call["name"])
        call["arguments"] += text
        self.size += len(text) + 1
        self._stopwatch.note_piece("", False)

    def result(self, error: str) -> Reply:
        message = Message(
            role="assistant",
            content="".join(self._texts[False]),
            reasoning="".join(self._texts[True]),
            calls=tuple(Call(**call) for call in self._calls),
        )
        received = message if self.size or not error else None
        reply = Reply(message=received, finish=self.finish, error=error, usage=self.usage)
        return reply.model_copy(update=self._stopwatch.times(streamed=self._streamed))

    def without_text_after_calls(self, error: str) -> Reply:
        """What a model writes after its call is invented, since it has seen no result."""
        reply = self.result(error)
        if not (reply.message and self._calls):
            return reply
        said = "".join(self._texts[False][: self._pieces_before_calls])
        if said == reply.message.content:
            return reply
        return reply.model_copy(
            update={"message": reply.message.with_content(said), "received": reply.message}
        )


def _starts_another(call: dict[str, str], key: str, name: str) -> bool:
    """Some servers give every call the same index, or none, and some repeat the name in every piece."""
    if not call["name"]:
        return False
    if key and call["id"]:
        return key != call["id"]
    if name != call["name"]:
        return True
    try:
        json.loads(call["arguments"])
    except ValueError:
        return False
    return True
