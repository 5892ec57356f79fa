"""The HTTP side: what is refused, and passing the rest on as it arrives."""

from collections.abc import Callable, Iterable

import anyio
import httpx2
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from miniagent.errors import MiniagentError, TooLarge
from miniagent.history.events import Setup
from miniagent.model.probe import http_client
from miniagent.proxy.conversations import Conversations
from miniagent.proxy.exchange import BadRequest, Exchange
from miniagent.tokens.counter import Ruler
from miniagent.tokens.estimate import Estimate
from miniagent.tokens.load import rebuild_ruler

MAX_BYTES = 32 * 2**20
CHAT = ("/v1/chat/completions", "/chat/completions")
# These describe one connection, or bytes that are not passed on as they came.
_NOT_PASSED = (
    b"connection keep-alive proxy-authorization proxy-connection te trailer transfer-encoding upgrade"
)
_NOT_PASSED += b" expect host content-length accept-encoding"


class Proxy:
    def __init__(self, setup: Setup, say: Callable[[str], None]) -> None:
        self._setup, self._say = setup, say
        self._conversations = Conversations(_ruler)
        self._working = anyio.CapacityLimiter(2)  # more would hold more parsed bodies, and be no faster
        self._http = http_client(httpx2.AsyncClient, setup.base_url)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, exchange = Request(scope, receive), None
        chat = request.method == "POST" and scope["path"].rstrip("/") in CHAT
        try:
            if cause := _from_a_page(request, chat):
                return await self._error(403, cause)(scope, receive, send)
            if (data := await _body(request)) is None:
                cause = f"the request is over the limit of {MAX_BYTES >> 20} MB"
                return await self._error(413, cause)(scope, receive, send)
            if chat:
                key = request.headers.get("authorization", "").rpartition(" ")[2]
                key = key or request.headers.get("api-key") or request.headers.get("x-api-key", "")
                arguments = (data, key, self._setup, self._conversations, self._say)
                exchange = await anyio.to_thread.run_sync(Exchange, *arguments, limiter=self._working)
        except ClientDisconnect:
            return None
        except (MiniagentError, OSError) as error:
            status = 400 if isinstance(error, BadRequest | TooLarge) else 500
            code = "context_length_exceeded" if isinstance(error, TooLarge) else None
            return await self._error(status, str(error), code)(scope, receive, send)
        try:
            async with anyio.create_task_group() as group:
                group.start_soon(_cancel_on_disconnect, receive, group.cancel_scope)
                await self._forward(request, exchange.body if exchange else data, exchange, send)
                group.cancel_scope.cancel()
        finally:
            if exchange:
                exchange.finish("the client hung up")

    async def _forward(self, request: Request, data: bytes, exchange: Exchange | None, send: Send) -> None:
        headers = [*_passed(request.headers.raw), (b"accept-encoding", b"identity")]
        response = None
        try:
            # Not built by the client, which would add the cookies of other requests.
            outgoing = httpx2.Request(request.method, self._url(request.scope), headers=headers, content=data)
            response = await self._http.send(outgoing, stream=True)
            await _relay(response, exchange, send)
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            cause = f"the connection to {self._setup.base_url} failed: {str(error) or type(error).__name__}"
            if exchange:
                exchange.finish(cause)
            # Once a reply has begun it is left unended, so that the client sees the break too.
            if response is None:
                await self._error(502, cause)(request.scope, request.receive, send)
        finally:
            if response is not None:
                with anyio.CancelScope(shield=True):
                    await response.aclose()

    def _url(self, scope: Scope) -> str:
        base, path = self._setup.base_url, scope["raw_path"].decode("latin-1")
        if path.startswith("/v1/") or path.rstrip("/") in (*CHAT, "/models"):
            url = base + path.removeprefix("/v1").rstrip("/")
        else:  # such as llama-server's /props
            url = f"{base.removesuffix('/v1')}/{path.removeprefix('/')}"
        return f"{url}?{scope['query_string'].decode('latin-1')}" if scope["query_string"] else url

    def _error(self, status: int, message: str, code: str | None = None) -> Response:
        self._say(f"{status}: {message}")
        kind = "invalid_request_error" if status < 500 else "server_error"
        return JSONResponse(
            {"error": {"message": f"miniagent proxy: {message}", "type": kind, "code": code}}, status
        )


async def _relay(response: httpx2.Response, exchange: Exchange | None, send: Send) -> None:
    headers = [pair for pair in _passed(response.headers.raw) if pair[0].lower() != b"content-encoding"]
    await send({"type": "http.response.start", "status": response.status_code, "headers": headers})
    if exchange:
        exchange.begin(response.status_code, response.headers.get("content-type", ""))
    async for chunk in response.aiter_bytes():
        if exchange:
            exchange.feed(chunk)
        await send({"type": "http.response.body", "body": chunk, "more_body": True})
    if exchange:
        exchange.finish()
    await send({"type": "http.response.body"})


async def _cancel_on_disconnect(receive: Receive, scope: anyio.CancelScope) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
    scope.cancel()


async def _body(request: Request) -> bytes | None:
    """None when it is too large."""
    if int(request.headers.get("content-length") or 0) > MAX_BYTES:
        return None
    data = bytearray()
    async for chunk in request.stream():
        data += chunk
        if len(data) > MAX_BYTES:
            return None
    return bytes(data)


def _from_a_page(request: Request, chat: bool) -> str:
    """A page's request names its origin or, after DNS rebinding, a host that is not this machine."""
    headers = request.headers
    if "origin" in headers or "sec-fetch-site" in headers:
        return "requests from web pages are refused"
    host = headers.get("host", "").lower()
    if (host.rpartition(":")[0] or host) not in ("127.0.0.1", "localhost"):
        return "address it as 127.0.0.1 or localhost"
    if chat and headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        return "send Content-Type: application/json"
    return ""


def _passed(headers: Iterable[tuple[bytes, bytes]]) -> list[tuple[bytes, bytes]]:
    return [(name, value) for name, value in headers if name.lower() not in _NOT_PASSED.split()]


def _ruler(setup: Setup) -> Ruler:
    try:
        return rebuild_ruler(setup.ruler, download=False)
    except MiniagentError:  # the tokenizer of an earlier start, which nothing is counted with any more
        return Estimate()
