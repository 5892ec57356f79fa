"""Giving a server's reply to the client as it arrives: as it is, or translated."""

import json
from collections.abc import Iterable

import anyio
import httpx2
from starlette.types import Send

from miniagent.history.messages import Json
from miniagent.model.refusals import is_overflow
from miniagent.proxy.events import DONE, MAX_HELD_BYTES, Lines, data_of, encoded
from miniagent.proxy.exchange import Exchange
from miniagent.proxy.translate import Translator
from miniagent.proxy.unmask import StreamUnmasker, unmasked
from miniagent.secrets import MaskError
from miniagent.wire import chat_format
from miniagent.wire.chat_stream import MAX_CHARACTERS

Headers = list[tuple[bytes, bytes]]

HEARTBEAT_SECONDS = 10.0  # clients give up on a silent stream, and a laptop reads a prompt for minutes
CUT_OFF = "the server's reply was cut off"
# These describe one connection, or bytes that are not passed on as they came.
_NOT_PASSED = frozenset(
    b"connection keep-alive proxy-authorization proxy-connection te trailer transfer-encoding upgrade "
    b"expect host content-length accept-encoding".split()
)


def passed(headers: Iterable[tuple[bytes, bytes]]) -> Headers:
    return [(name, value) for name, value in headers if name.lower() not in _NOT_PASSED]


def failure_of(error: Exception) -> str:
    return str(error) or type(error).__name__


async def send_json(send: Send, status: int, body: Json, headers: Iterable[tuple[bytes, bytes]] = ()) -> None:
    data = json.dumps(body).encode()
    own = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(data))]
    await send({"type": "http.response.start", "status": status, "headers": [*own, *headers]})
    await send({"type": "http.response.body", "body": data})


async def _send_part(send: Send, data: bytes) -> None:
    if data:
        await send({"type": "http.response.body", "body": data, "more_body": True})


async def _begin_as(response: httpx2.Response, send: Send) -> None:
    headers = [pair for pair in passed(response.headers.raw) if pair[0].lower() != b"content-encoding"]
    await send({"type": "http.response.start", "status": response.status_code, "headers": headers})


def _is_stream(response: httpx2.Response) -> bool:
    return "event-stream" in response.headers.get("content-type", "")


async def read_body(response: httpx2.Response) -> bytes:
    """At most a little over the limit of what is held."""
    data = bytearray()
    async for chunk in response.aiter_bytes():
        data += chunk
        if len(data) > MAX_HELD_BYTES:
            break
    return bytes(data)


async def send_as_it_came(response: httpx2.Response, body: bytes, send: Send) -> None:
    await _begin_as(response, send)
    await send({"type": "http.response.body", "body": body})


async def relay_untouched(response: httpx2.Response, send: Send) -> None:
    await _begin_as(response, send)
    async for chunk in response.aiter_bytes():
        await _send_part(send, chunk)
    await send({"type": "http.response.body"})


async def relay_recorded(response: httpx2.Response, exchange: Exchange, send: Send) -> None:
    """For a successful reply that is already in the client's format."""
    if not _is_stream(response):
        return await _relay_body(response, exchange, send)
    await _begin_as(response, send)
    try:
        await _relay_stream(response, exchange, send)
    except MaskError as error:
        await _send_part(send, encoded([_held_back(exchange, error)]))
    await send({"type": "http.response.body"})


def _held_back(exchange: Exchange, error: MaskError) -> Json:
    """Record why the client does not get the reply, and say so in its format."""
    exchange.error = str(error)
    exchange.finish()
    return exchange.incoming.wire.error(502, f"miniagent proxy: {error}")


async def _relay_stream(response: httpx2.Response, exchange: Exchange, send: Send) -> None:
    lines = Lines()
    unmasker = StreamUnmasker(exchange.incoming.secrets) if exchange.incoming.masked else None
    async for chunk in response.aiter_bytes():
        whole_lines = lines.feed(chunk)
        done = _take_in(whole_lines, exchange)
        # Only chat sends its usage after its finish reason.
        if done or (exchange.reply.finish and exchange.setup.wire != chat_format.NAME):
            exchange.finish()
        await _send_part(send, b"".join(map(unmasker.feed, whole_lines)) if unmasker else chunk)
    _take_in([lines.rest()], exchange)
    exchange.finish()
    if unmasker:
        await _send_part(send, unmasker.feed(lines.rest()) + unmasker.flush())


def _take_in(lines: list[bytes], exchange: Exchange) -> bool:
    """Returns whether the stream has said that it is over."""
    for line in lines:
        data = data_of(line)
        if data == DONE:
            return True
        if data:
            exchange.add(data)
        else:
            exchange.reply.add_comment(line)
    return False


async def _relay_body(response: httpx2.Response, exchange: Exchange, send: Send) -> None:
    held = bytearray()
    too_long = False  # to record, so it is only passed on
    async for chunk in response.aiter_bytes():
        held += chunk
        if not too_long and len(held) > MAX_HELD_BYTES:
            too_long = True
            await _begin_as(response, send)
        if too_long:
            await _send_part(send, bytes(held))
            held.clear()
    data = bytes(held)
    exchange.add(data, whole=True)
    try:
        data = _unmasked_body(data, exchange)
    except MaskError as error:
        return await send_json(send, 502, _held_back(exchange, error))
    exchange.finish()
    if not too_long:
        await _begin_as(response, send)
    await send({"type": "http.response.body", "body": data})


def _unmasked_body(data: bytes, exchange: Exchange) -> bytes:
    if not exchange.incoming.masked:
        return data
    try:
        return json.dumps(unmasked(json.loads(data), exchange.incoming.secrets)).encode()
    except (json.JSONDecodeError, UnicodeError, RecursionError):
        return data


async def relay_translated(response: httpx2.Response, exchange: Exchange, send: Send) -> None:
    """For a chat server's successful response."""
    translator, wire = Translator(exchange), exchange.incoming.wire
    if not exchange.incoming.parsed.options.get("stream"):
        error = await _translate(response, exchange, translator, None)
        if not error:
            return await send_json(send, 200, translator.writer.whole())
        status = 400 if is_overflow(error) else 502
        return await send_json(send, status, wire.error(status, error, too_large=is_overflow(error)))
    headers = [(b"content-type", b"text/event-stream"), (b"cache-control", b"no-cache")]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    await _send_part(send, encoded(translator.take_events()))
    async with anyio.create_task_group() as group:
        group.start_soon(_keep_alive, translator, send)
        error = await _translate(response, exchange, translator, send)
        group.cancel_scope.cancel()
    events = translator.take_events()
    if error:
        events += translator.writer.fail(error, too_large=is_overflow(error))
    await send({"type": "http.response.body", "body": encoded(events)})


async def _keep_alive(translator: Translator, send: Send) -> None:
    while True:
        await anyio.sleep(HEARTBEAT_SECONDS)
        await _send_part(send, encoded(translator.writer.heartbeat()))


async def _translate(
    response: httpx2.Response, exchange: Exchange, translator: Translator, send: Send | None
) -> str:
    """Read the reply to its end, and record it. Returns why it failed, if it did."""
    lines, done, broken = Lines(), False, CUT_OFF
    try:
        if _is_stream(response):
            async for chunk in response.aiter_bytes():
                done = _take_in(lines.feed(chunk), exchange)
                if done or exchange.reply.size >= MAX_CHARACTERS:
                    break
                if send:
                    await _send_part(send, encoded(translator.take_events()))
            done = done or _take_in([lines.rest()], exchange)
        else:
            exchange.add(await read_body(response), whole=True)
            done = True
    except httpx2.HTTPError as failure:
        broken = f"{CUT_OFF}: {failure_of(failure)}"
    if exchange.reply.finish or (done and exchange.reply.size):
        try:
            exchange.error = exchange.error or translator.end()
        except MaskError as error:
            exchange.error = str(error)
    else:
        exchange.error = exchange.error or ("the server answered with nothing" if done else broken)
    exchange.finish()
    return exchange.incoming.secrets.mask(exchange.error)
