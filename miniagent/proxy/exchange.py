"""One chat request: compacted and recorded on the way out, and its reply recorded on the way back."""

import contextlib
import json
from collections.abc import Callable
from typing import Any, NoReturn

from miniagent.errors import MiniagentError
from miniagent.history.events import Added, Setup
from miniagent.history.messages import Json, Message, clean
from miniagent.proxy.conversations import Conversation, Conversations, prefixes
from miniagent.text.secrets import without_keys
from miniagent.tokens.budget import reply_room
from miniagent.wire import chat
from miniagent.wire.chat_stream import MALFORMED, MAX_CHARACTERS, Refused, ReplyBuilder, words

LIMITS = ("max_tokens", "max_completion_tokens")
MAX_HELD = 8 * 2**20  # of a reply's bytes that are not yet understood; more is passed on unrecorded


class BadRequest(MiniagentError):
    """The client's fault."""


class Exchange:
    def __init__(
        self, data: bytes, key: str, base: Setup, conversations: Conversations, say: Callable[[str], None]
    ) -> None:
        """`body` is then what to send upstream. Call `finish` whatever comes of that."""
        request, history, hashes = _parsed(data, key)
        tools = request.pop("tools") if request.get("tools") else []
        self._key, self._conversations, self._say = key, conversations, say
        self._conversation: Conversation | None = conversations.take(hashes)
        self._conversation.size, session = len(data), self._conversation.session
        try:
            new = [_message(history, at) for at in range(len(session.context.history), len(history))]
            if (setup := _setup(base, self._conversation, request, tools)) != session.setup:
                session.record(setup)
            session.record(*(Added(message=message) for message in new))
            compactions = session.compact()
            self._tokens = session.counter.count(session.context.messages)
            for name in LIMITS if setup.window else ():
                if isinstance(limit := request.get(name), int):
                    request[name] = reply_room(setup.model_copy(update={"max_reply": limit}), self._tokens)
            self.body = json.dumps(session.request(request), ensure_ascii=False).encode()
            conversations.remember(self._conversation, hashes[-1])
        except BaseException:
            conversations.drop(self._conversation)
            raise
        self._label = f"{self._conversation.writer.path.stem} turn {session.turn}"
        layers = "".join(f", {done.layer} {done.before:,} → {done.after:,}" for done in compactions)
        say(f"{self._label}: {'~' * (not setup.ruler.exact)}{self._tokens:,} tokens{layers}")
        self._reply, self._held, self._error = ReplyBuilder(lambda text, thinking: None), b"", ""
        self._status, self._streamed = 0, False

    def begin(self, status: int, content_type: str) -> None:
        self._status, self._streamed = status, "event-stream" in content_type

    def feed(self, chunk: bytes) -> None:
        """Take in bytes before the client gets them, so that its next request finds this one finished."""
        if len(self._held) > MAX_HELD:
            return
        self._held += chunk
        if self._streamed:
            *lines, self._held = self._held.split(b"\n")
            for data in (line[5:].strip() for line in lines if line.startswith(b"data:")):
                if data == b"[DONE]":
                    self.finish()
                elif self._reply.size < MAX_CHARACTERS:
                    self._add(data)

    def finish(self, error: str = "") -> None:
        if (conversation := self._conversation) is None:
            return
        self._conversation, session = None, conversation.session
        if self._status and not self._streamed and not error:
            self._add(self._held)
        if self._status >= 300:
            error = f"HTTP {self._status}: {self._error or self._held[:500].decode(errors='replace')}"
        error = "" if self._reply.finish and not self._error else error or self._error
        reply = self._reply.result(without_keys(error, self._key)[:1000])
        received = reply.message and Message.model_validate_json(
            without_keys(reply.message.model_dump_json(), self._key)
        )
        try:
            session.record(reply.model_copy(update={"message": None, "received": received}))
            if reply.usage and (notice := session.check_count(self._tokens, reply.usage)):
                self._say(f"{self._label}: {notice}")
        except MiniagentError as failure:  # the client must still get its reply
            self._conversations.drop(conversation)
            self._say(str(failure))
        else:
            self._conversations.give_back(conversation)
        if reply.error:
            self._say(f"{self._label}: {reply.error}")

    def _add(self, data: bytes) -> None:
        try:
            with contextlib.suppress(*MALFORMED):
                chunk = json.loads(data)
                first = [choice for choice in chunk.get("choices") or () if not choice.get("index")]
                self._reply.add(chunk | {"choices": first})
        except Refused as refusal:
            self._error = words(refusal.body)


def _not_json(word: str) -> NoReturn:
    raise ValueError(f"{word} is not a JSON number")


def _parsed(data: bytes, key: str) -> tuple[Json, list[Any], list[bytes]]:
    """The body apart from its messages, those, and their prefixes' hashes."""
    try:
        text = data.decode("utf-8-sig")
        request = json.loads(safe := without_keys(text, key), parse_constant=_not_json)
        history = request.pop("messages", None) if isinstance(request, dict) else None
        if not history or not isinstance(history, list):
            raise ValueError("it should be an object with a list of `messages`")
        if safe != text and "model" in request:  # a dummy key may be its name
            request["model"] = json.loads(text).get("model")
        tools = request.get("tools") or []
        if not isinstance(tools, list) or not all(isinstance(tool, dict) for tool in tools):
            raise ValueError("`tools` should be a list of objects")
        return clean(request), history, prefixes(history)
    except (ValueError, RecursionError) as error:
        raise BadRequest(f"the body is not JSON for a chat request: {error}") from None


def _message(history: list[Any], at: int) -> Message:
    try:
        return chat.from_wire(history[at])
    except MiniagentError as error:
        raise BadRequest(f"messages[{at}] is {error}") from None


def _setup(base: Setup, conversation: Conversation, request: Json, tools: list[Json]) -> Setup:
    ruler, earlier = base.ruler, conversation.session.setup.ruler
    # A template that has no place for calls is probably not the server's, or they would not be sent.
    blind = tools and ruler.kind == "template" and "tool_calls" not in ruler.template
    if blind or (ruler.sha256 and (earlier.sha256, earlier.kind) == (ruler.sha256, "tokenizer")):
        ruler = ruler.model_copy(update={"kind": "tokenizer"})
    own = {"model": str(request.get("model") or ""), "tools": tuple(tools), "archive": conversation.archive}
    return base.model_copy(update=own | {"ruler": ruler})
