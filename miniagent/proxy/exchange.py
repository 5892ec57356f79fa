"""One request that has been sent: its reply is put together and recorded as it comes back."""

import json
from collections.abc import Callable
from dataclasses import dataclass

from miniagent.errors import MiniagentError
from miniagent.history.events import Reply
from miniagent.history.messages import Json, Message
from miniagent.proxy.conversations import ClientConversation, Conversations
from miniagent.proxy.incoming import Incoming, map_strings
from miniagent.proxy.upstream import Upstream
from miniagent.secrets import MaskError, Secrets, mask_salt
from miniagent.wire import formats
from miniagent.wire.chat_stream import MALFORMED, MAX_CHARACTERS, OnText, Refused, ReplyBuilder, words

MAX_ERROR_CHARACTERS = 1000


@dataclass
class Shared:
    """What all requests have in common."""

    upstream: Upstream
    conversations: Conversations
    say: Callable[[str], None]


@dataclass
class Outgoing:
    body: Json
    tokens: int
    report: str  # its size and what was compacted, for the user
    began_trace: bool


class Exchange:
    """Call `finish` or `withdraw`, whatever comes of sending `body`."""

    def __init__(
        self, shared: Shared, incoming: Incoming, conversation: ClientConversation, outgoing: Outgoing
    ) -> None:
        session = conversation.session
        self.incoming, self.setup, self.count_text = incoming, session.setup, session.counter.text
        self.body, self.tokens = json.dumps(outgoing.body).encode(), outgoing.tokens
        self.fields = tuple(outgoing.body)
        self.on_text: OnText = lambda text, thinking: None
        self.reply = ReplyBuilder(lambda text, thinking: self.on_text(text, thinking))
        self.error = ""  # what is wrong with a reply whose status was good
        self._shared, self._report, self._began_trace = shared, outgoing.report, outgoing.began_trace
        self._label = f"{conversation.writer.path.stem} turn {session.turn}"
        self._conversation: ClientConversation | None = conversation
        self._read = formats.FORMATS[self.setup.wire].reply_reader()

    def announce(self) -> None:
        self._say(self._report)

    def add(self, data: bytes, *, whole: bool = False) -> None:
        """Take in one event of the reply, or its `whole` body. What cannot be read is skipped."""
        if self.reply.size >= MAX_CHARACTERS:
            return
        try:
            (self.reply.add_whole if whole else self.reply.add)(self._read(json.loads(data)))
        except MaskError as error:  # from `on_text`
            self.error = str(error)
        except Refused as refusal:
            self.error = words(refusal.body)
        except (*MALFORMED, LookupError):
            pass

    def finish(self, error: str = "", *, bad_request: bool = False) -> None:
        """Record the reply. Do so before the client has all of it, so that its next request finds it."""
        conversation, self._conversation = self._conversation, None
        if conversation is None:
            return
        complete = self.reply.finish and not self.error
        reply = self._as_recorded("" if complete else error or self.error)
        parsed, conversations = self.incoming.parsed, self._shared.conversations
        conversation.failed = not reply.kept
        conversation.refused = (parsed.messages, parsed.originals) if bad_request else None
        try:
            conversation.session.record(reply)
            if reply.usage and (notice := conversation.session.check_count(self.tokens, reply.usage)):
                self._say(notice)
        except MiniagentError as failure:  # the client must still get its reply
            conversations.drop(conversation)
            self._say(str(failure))
        else:
            conversations.give_back(conversation)
        if reply.error:
            self._say(reply.error)

    def withdraw(self, error: str) -> None:
        """The server has no such route. A trace that holds nothing else is not worth keeping."""
        if self._conversation and self._began_trace:
            self._shared.conversations.discard(self._conversation)
            self._conversation = None
        self.finish(error)

    def _as_recorded(self, error: str) -> Reply:
        """The client sends the message back with its next request, and only then does it join the history."""
        secrets = self.incoming.secrets
        error = error and Secrets(salt=mask_salt()).mask(
            secrets.mask(error)
        )  # a server may quote its own key
        reply = self.reply.result(error[:MAX_ERROR_CHARACTERS])
        received = None
        if reply.message:
            received = Message(**map_strings(reply.message.model_dump(mode="json"), secrets.mask))
        return reply.model_copy(update={"message": None, "received": received, "kept": not error})

    def _say(self, text: str) -> None:
        self._shared.say(f"{self._label}: {text}")
