"""Sending a request on, and sending it again in another way when a refusal shows how."""

import contextlib
import json
from collections.abc import AsyncIterator, Callable
from functools import partial
from typing import NamedTuple, TypeVar

import anyio
import httpx2
from starlette.types import Send

from miniagent.model.probe import http_client
from miniagent.model.refusals import is_overflow, named_window, refuses_images
from miniagent.proxy import relay
from miniagent.proxy.exchange import Exchange, Shared
from miniagent.proxy.incoming import Incoming
from miniagent.proxy.outgoing import open_exchange, rehearse
from miniagent.wire import chat_format
from miniagent.wire.chat_stream import refusal_in
from miniagent.wire.pieces import media_in
from miniagent.wire.protocol import BadRequest

MAX_ATTEMPTS = 4  # the first, and one for each thing that can be learned of a server
BROKEN = (httpx2.HTTPError, httpx2.InvalidURL)
_NO_SUCH_ROUTE = (404, 405, 501)
_NOT_ABOUT_THE_REQUEST = (401, 402, 403, 429, 503)
# For a route that it lacks, mlx_lm.server hangs up without reading the body, which can cost its 404 too.
_HUNG_UP = (httpx2.ReadError, httpx2.WriteError, httpx2.RemoteProtocolError)
_Result = TypeVar("_Result")


class Target(NamedTuple):
    """Where and how the client's request goes when it is not translated."""

    method: str
    url: str
    headers: relay.Headers


class Forwarder:
    def __init__(self, shared: Shared) -> None:
        self._shared, self._upstream = shared, shared.upstream
        self._working = anyio.CapacityLimiter(2)  # more would hold more parsed bodies, and be no faster
        self._http = http_client(httpx2.AsyncClient, shared.upstream.url)

    async def in_thread(self, work: Callable[[], _Result]) -> _Result:
        return await anyio.to_thread.run_sync(work, limiter=self._working)

    def why_broken(self, error: Exception) -> str:
        return f"the connection to {self._upstream.url} failed: {relay.failure_of(error)}"

    async def pass_through(self, target: Target, data: bytes, send: Send) -> None:
        async with self._sending(target, data) as response:
            await relay.relay_untouched(response, send)

    async def converse(self, target: Target, incoming: Incoming, send: Send) -> None:
        for attempt in range(1, MAX_ATTEMPTS + 1):
            # Shielded, or a conversation that the thread has taken would never be given back.
            with anyio.CancelScope(shield=True):
                exchange = await self.in_thread(
                    partial(open_exchange, self._shared, incoming, translate=attempt > 1)
                )
            try:
                if exchange.setup.translated_from:
                    answered = await self._translated(target, exchange, send, last=attempt == MAX_ATTEMPTS)
                else:
                    answered = await self._as_it_is(target, exchange, send)
            except BROKEN as error:
                exchange.finish(self.why_broken(error))
                raise
            finally:
                exchange.finish("the client hung up")
            if answered:
                return

    async def count_tokens(self, target: Target, incoming: Incoming, send: Send) -> None:
        """What the request would cost once compacted: the server's own count, where it has one."""
        tokens, body = await self.in_thread(partial(rehearse, self._shared, incoming))
        if body is None or not await self._served(target, json.dumps(body).encode(), send):
            await relay.send_json(send, 200, {"input_tokens": tokens})

    async def pass_stored(self, target: Target, data: bytes, incoming: Incoming, send: Send) -> None:
        """A history that the server keeps can be neither compacted nor translated."""
        field, speaks = incoming.parsed.stored_history, self._upstream.speaks.get(incoming.wire.NAME)
        if speaks:
            await self.pass_through(target, data, send)
        elif speaks is False or not await self._served(target, data, send):
            raise BadRequest(
                f"`{field}` needs a server that stores responses, and this one has none to give: "
                "send the whole history in `input`, with `store` false"
            )
        self._upstream.say_once(f"A request with `{field}` is passed on uncompacted")

    async def _served(self, target: Target, data: bytes, send: Send) -> bool:
        """Pass a request through, unless the server has no such route."""
        async with contextlib.AsyncExitStack() as stack:
            try:
                response = await stack.enter_async_context(self._sending(target, data))
            except _HUNG_UP:
                return False
            if response.status_code in _NO_SUCH_ROUTE:
                return False
            await relay.relay_untouched(response, send)
        return True

    async def _as_it_is(self, target: Target, exchange: Exchange, send: Send) -> bool:
        """Send the request in the client's own format. False: the server does not seem to speak it."""
        wire, speaks = exchange.incoming.wire, self._upstream.speaks
        on_trial = not speaks.get(wire.NAME)  # another request's trial may have ended since this was planned
        if not on_trial:
            exchange.announce()
        try:
            async with self._sending(target, exchange.body) as response:
                if on_trial and response.status_code in _NO_SUCH_ROUTE:
                    exchange.withdraw(f"HTTP {response.status_code} for {wire.ROUTE}")
                    return False
                if on_trial:
                    on_trial = False
                    exchange.announce()
                if response.is_success:
                    speaks[wire.NAME] = True
                await relay.relay_recorded(response, exchange, send)
        except _HUNG_UP as error:
            if not on_trial:
                raise
            exchange.withdraw(self.why_broken(error))
            return False
        return True

    async def _translated(self, target: Target, exchange: Exchange, send: Send, *, last: bool) -> bool:
        """Send the request as chat. False: a refusal has shown how to send it better."""
        wire, upstream = exchange.incoming.wire, self._upstream
        exchange.announce()
        as_chat = Target(
            "POST", upstream.url + chat_format.ROUTE, _for_chat(target.headers, exchange.incoming.key)
        )
        async with self._sending(as_chat, exchange.body) as response:
            if response.is_success:
                # Only now is it sure that the 404 was for the route, and not for the model.
                if not upstream.speaks.setdefault(wire.NAME, False):
                    upstream.say_once(f"Translating /v1{wire.ROUTE} to chat completions")
                await relay.relay_translated(response, exchange, send)
                return True
            refusal = refusal_in(await relay.read_body(response))
        status = response.status_code
        exchange.finish(f"HTTP {status}: {refusal}")
        may_be_mended = not last and status not in _NOT_ABOUT_THE_REQUEST
        if may_be_mended and (
            self._learn_window(refusal, exchange) or self._learn_text_only(refusal, exchange)
        ):
            return False
        if status == 404 and exchange.setup.server == "mlx":
            status = 400  # it means a request that its template refuses, and clients would blame the model
        retry_after = [pair for pair in response.headers.raw if pair[0].lower() == b"retry-after"]
        await relay.send_json(
            send, status, wire.error(status, refusal, too_large=is_overflow(refusal)), retry_after
        )
        return True

    def _learn_window(self, refusal: str, exchange: Exchange) -> bool:
        window, believed = named_window(refusal), exchange.setup.window
        if window is None or (believed and believed <= window):
            return False
        self._upstream.named_window = window
        self._upstream.say_once(f"The server's window is {window:,}")
        return True

    def _learn_text_only(self, refusal: str, exchange: Exchange) -> bool:
        has_images = any(map(media_in, exchange.incoming.parsed.messages))
        if not has_images or exchange.setup.text_only or not refuses_images(refusal):
            return False
        self._upstream.text_only.add(exchange.setup.model)
        self._upstream.say_once(
            "The model reads only text. In place of each image, it is told that one was there"
        )
        return True

    @contextlib.asynccontextmanager
    async def _sending(self, target: Target, data: bytes) -> AsyncIterator[httpx2.Response]:
        headers = [*target.headers, (b"accept-encoding", b"identity")]
        # Not built by the client, which would add the cookies of other requests.
        request = httpx2.Request(target.method, target.url, headers=headers, content=data)
        response = await self._http.send(request, stream=True)
        try:
            yield response
        finally:
            with anyio.CancelScope(shield=True):
                await response.aclose()


def _for_chat(headers: relay.Headers, key: str) -> relay.Headers:
    kept = [(name, value) for name, value in headers if not name.startswith(b"anthropic-")]
    if key and b"authorization" not in dict(kept):
        kept.append((b"authorization", f"Bearer {key}".encode("latin-1")))
    return kept
