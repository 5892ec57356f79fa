"""One streamed chat completion."""

import contextlib
import importlib
import json
import threading
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import TYPE_CHECKING

import httpx2

from miniagent.errors import Cancelled
from miniagent.history.events import CUT_SHORT, REPEATED, Failure, Reply
from miniagent.history.messages import Json
from miniagent.model.copies import CopyWatch
from miniagent.model.hang_up import HangUp
from miniagent.model.probe import Server
from miniagent.model.refusals import NoReply
from miniagent.wire.chat_stream import MALFORMED, MAX_CHARACTERS, OnText, Refused, ReplyBuilder, words
from miniagent.wire.stopwatch import OnProgress, unwatched

if TYPE_CHECKING:
    from miniagent.model.openai_api import Api

MAX_ERROR_CHARACTERS = 3000


def import_ahead() -> None:
    """Import the openai package while the user types, or while a server loads its model."""
    threading.Thread(
        target=importlib.import_module, args=("miniagent.model.openai_api",), daemon=True
    ).start()


class Client:
    def __init__(self, server: Server, why_it_died: Callable[[], str] = lambda: "") -> None:
        """`why_it_died` gives the end of the server's log, if miniagent started it and it has died."""
        self._why_it_died = why_it_died
        self._hang_up = HangUp(server.http)
        self._server = server

    def complete(
        self, body: Json, on_text: OnText, cancel: threading.Event, on_progress: OnProgress = unwatched
    ) -> Reply:
        from miniagent.model.openai_api import Api

        api, copies = Api(self._server), CopyWatch()

        def pass_on(text: str, thinking: bool) -> None:
            copies.add(text, thinking)
            on_text(text, thinking)

        reply = ReplyBuilder(pass_on, on_progress)
        with self._hang_up.when(cancel):
            failure, error = self._receive(api, body, reply, copies)
        if cancel.is_set():
            raise Cancelled
        if failure and (log := self._why_it_died()):
            failure, error = Failure(kind="died"), f"{error}. The server's log ends:\n{log}"
        if self._server.key:
            error = error.replace(self._server.key, "[key]")
        whole = reply.without_text_after_calls(error[:MAX_ERROR_CHARACTERS])
        if whole.message and copies.only_repeats and whole.finish in CUT_SHORT:
            kept, received = copies.without_copies(whole.message), whole.received or whole.message
            return whole.model_copy(update={"message": kept, "received": received, "finish": REPEATED})
        return whole.model_copy(update={"failure": failure})

    def _receive(
        self, api: "Api", body: Json, reply: ReplyBuilder, copies: CopyWatch
    ) -> tuple[Failure | None, str]:
        """Fill `reply`. Returns why it is not whole, if it is not."""
        try:
            with contextlib.closing(api.open_chat(body)) as response:
                ended = _read(response, reply, copies)
        except NoReply as refusal:
            return refusal.failure, str(refusal)
        except httpx2.HTTPError as drop:
            if reply.finish:  # a drop after the last word loses at most the usage
                return None, ""
            return Failure(kind="cut_off"), f"the connection failed: {drop}"
        except Refused as report:
            return Failure(kind="reported"), f"the server reported: {words(report.body)}"
        except MALFORMED:
            return Failure(kind="malformed"), "the server's reply is not a chat completion"
        if reply.finish or (ended and (reply.size or reply.usage)):
            return None, ""
        if reply.size:
            return Failure(kind="cut_off"), "the connection closed before the reply ended"
        return Failure(kind="empty"), "the reply was empty"


def _read(response: httpx2.Response, reply: ReplyBuilder, copies: CopyWatch) -> bool:
    """Returns whether the server marked the end."""
    if "json" in response.headers.get("content-type", ""):
        reply.add_whole(json.loads(response.read()))
        return True
    for data in _event_data(response.iter_bytes(), reply.add_comment):
        if data == b"[DONE]":
            return True
        if data not in (b"", b"null"):
            reply.add(json.loads(data))
        copies.note_calls(reply.whole_calls)
        if copies.only_repeats and not reply.finish:
            reply.finish = REPEATED
            return True
        if reply.size > MAX_CHARACTERS:
            reply.finish = "length"
            return True
    return False


def _event_data(pieces: Iterable[bytes], on_comment: Callable[[bytes], None]) -> Iterator[bytes]:
    """Each server-sent event's data."""
    unfinished, data = b"", list[bytes]()
    for piece in chain(pieces, [b"\n\n"]):
        *lines, unfinished = (unfinished + piece).split(b"\n")
        for line in lines:
            if line.startswith(b"data:"):
                data.append(line.removeprefix(b"data:").strip())
            elif line.startswith(b":"):
                on_comment(line)
            elif data and not line.strip():
                yield b"\n".join(data).strip()
                data = []
