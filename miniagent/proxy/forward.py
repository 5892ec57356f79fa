"""Sending a request on, and sending it again in another way when a refusal shows how."""

import contextlib
import json
from collections.abc import AsyncIterator, Callable
from functools import partial
from itertools import count
from typing import NamedTuple, TypeVar

import anyio
import httpx2
from starlette.types import Send

from miniagent.model.probe import http_client
from miniagent.model.refusals import is_overflow
from miniagent.proxy import lessons, relay
from miniagent.proxy.exchange import Exchange, Shared
from miniagent.proxy.incoming import Incoming
from miniagent.proxy.outgoing import open_exchange, rehearse
from miniagent.wire import chat_format
from miniagent.wire.chat_stream import refusal_in
from miniagent.wire.protocol import BadRequest

MAX_ATTEMPTS = 8  # the first, and one for each thing that can be learned of a server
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


class _NoRoute(Exception):
    """The server does not seem to speak the client's format."""


class _Refusal(NamedTuple):
    response: httpx2.Response
    body: bytes
    words: str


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
        translate = False
        on_its_route: _Refusal | None = None  # the refusal that led to translating, where the route exists
        for attempt in count(1):
            # Shielded, or a conversation that the thread has taken would never be given back.
            with anyio.CancelScope(shield=True):
                exchange = await self.in_thread(
                    partial(open_exchange, self._shared, incoming, translate=translate)
                )
            try:
                if exchange.setup.translated_from:
                    refusal = await self._translated(target, exchange, send, has_route=bool(on_its_route))
                else:
                    refusal = await self._as_it_is(target, exchange, send)
            except _NoRoute:
                translate = True
                continue
            except BROKEN as error:
                exchange.finish(self.why_broken(error))
                raise
            finally:
                exchange.finish("the client hung up")
            if refusal is None:
                return
            if attempt >= MAX_ATTEMPTS or refusal.response.status_code in _NOT_ABOUT_THE_REQUEST:
                break
            if lessons.learn(self._upstream, exchange, refusal.words):
                continue
            if not lessons.chat_may_do(exchange, refusal.words):
                break
            translate, on_its_route = True, refusal
        assert refusal
        if exchange.setup.translated_from and not on_its_route:
            return await _send_translated(refusal, exchange, send)
        refusal = on_its_route or refusal
        await relay.send_as_it_came(refusal.response, refusal.body, send)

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

    async def _as_it_is(self, target: Target, exchange: Exchange, send: Send) -> _Refusal | None:
        """Send the request in the client's own format. Raises _NoRoute."""
        wire, speaks = exchange.incoming.wire, self._upstream.speaks
        on_trial = not speaks.get(wire.NAME)  # another request's trial may have ended since this was planned
        if not on_trial:
            exchange.announce()
        try:
            async with self._sending(target, exchange.body) as response:
                if on_trial and response.status_code in _NO_SUCH_ROUTE:
                    exchange.withdraw(f"HTTP {response.status_code} for {wire.ROUTE}")
                    raise _NoRoute
                if on_trial:
                    on_trial = False
                    exchange.announce()
                if not response.is_success:
                    return await _recorded_refusal(response, exchange)
                speaks[wire.NAME] = True
                await relay.relay_recorded(response, exchange, send)
        except _HUNG_UP as error:
            if not on_trial:
                raise
            exchange.withdraw(self.why_broken(error))
            raise _NoRoute from None
        return None

    async def _translated(
        self, target: Target, exchange: Exchange, send: Send, *, has_route: bool
    ) -> _Refusal | None:
        """Send the request as chat. `has_route`: the server has the client's route, and refused it there."""
        wire, upstream = exchange.incoming.wire, self._upstream
        exchange.announce()
        as_chat = Target(
            "POST", upstream.url + chat_format.ROUTE, _for_chat(target.headers, exchange.incoming.key)
        )
        async with self._sending(as_chat, exchange.body) as response:
            if not response.is_success:
                return await _recorded_refusal(response, exchange)
            # Only now is it sure that the fault was the route's, and not the model's or the request's.
            if has_route:
                upstream.spoken_in_part.add((exchange.setup.model, wire.NAME))
            if has_route or not upstream.speaks.setdefault(wire.NAME, False):
                upstream.say_once(f"Translating /v1{wire.ROUTE} to chat completions")
            await relay.relay_translated(response, exchange, send)
        return None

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


async def _recorded_refusal(response: httpx2.Response, exchange: Exchange) -> _Refusal:
    body, status = await relay.read_body(response), response.status_code
    words = refusal_in(body)
    exchange.finish(
        f"HTTP {status}: {words}", bad_request=status == 400 and not exchange.setup.translated_from
    )
    return _Refusal(response, body, words)


async def _send_translated(refusal: _Refusal, exchange: Exchange, send: Send) -> None:
    status = refusal.response.status_code
    if status == 404 and exchange.setup.server == "mlx":
        status = 400  # it means a request that its template refuses, and clients would blame the model
    retry_after = [pair for pair in refusal.response.headers.raw if pair[0].lower() == b"retry-after"]
    error = exchange.incoming.wire.error(status, refusal.words, too_large=is_overflow(refusal.words))
    await relay.send_json(send, status, error, retry_after)


def _for_chat(headers: relay.Headers, key: str) -> relay.Headers:
    kept = [(name, value) for name, value in headers if not name.startswith(b"anthropic-")]
    if key and b"authorization" not in dict(kept):
        kept.append((b"authorization", f"Bearer {key}".encode("latin-1")))
    return kept
