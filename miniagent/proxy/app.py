"""The HTTP side: what is refused, and where the rest goes."""

from collections.abc import Callable
from functools import lru_cache, partial

import anyio
from starlette.requests import ClientDisconnect, Request
from starlette.types import Message, Receive, Scope, Send

from miniagent.errors import MiniagentError, TooLarge
from miniagent.history.events import Setup
from miniagent.proxy import relay
from miniagent.proxy.conversations import Conversations
from miniagent.proxy.exchange import Shared
from miniagent.proxy.forward import BROKEN, Forwarder, Target
from miniagent.proxy.incoming import read_request
from miniagent.proxy.upstream import Unreachable, Upstream
from miniagent.secrets import KnownSecrets, mask_salt
from miniagent.tokens.counter import Ruler
from miniagent.tokens.estimate import Estimate
from miniagent.tokens.load import rebuild_ruler
from miniagent.wire import anthropic, chat_format
from miniagent.wire.formats import FORMATS
from miniagent.wire.protocol import BadRequest, WireFormat

MAX_BYTES = 32 * 2**20
MAX_QUICK_BYTES = 2**19  # read in a few milliseconds, which is not worth the hand-over to a thread
COUNT_ROUTE = f"{anthropic.ROUTE}/count_tokens"
_ROUTES: dict[str, WireFormat] = {wire.ROUTE: wire for wire in FORMATS.values()} | {COUNT_ROUTE: anthropic}


class Proxy:
    def __init__(self, upstream: Upstream, say: Callable[[str], None]) -> None:
        self._base_url, self._say = upstream.url, say
        self._last_cause = ""
        self._forwarder = Forwarder(Shared(upstream, Conversations(_ruler), say))
        self._secrets_for = lru_cache(maxsize=16)(partial(KnownSecrets, salt=mask_salt()))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        wire = _ROUTES.get(_route(scope)) if request.method == "POST" else None
        refuse = partial(self._refuse, send, wire or chat_format)
        if cause := _from_a_page(request, needs_json=wire is not None):
            return await refuse(403, cause)
        try:
            data = await _body(request)
        except ClientDisconnect:
            return None
        if data is None:
            return await refuse(413, f"the request is over the limit of {MAX_BYTES >> 20} MB")
        begun = False

        async def send_noting(message: Message) -> None:
            nonlocal begun
            begun = True
            await send(message)

        async with anyio.create_task_group() as group:
            group.start_soon(_cancel_on_disconnect, receive, group.cancel_scope)
            try:
                await self._serve(request, data, wire, send_noting)
            except BROKEN as error:
                # Once a reply has begun it is left unended, so that the client sees the break too.
                if not begun:
                    await refuse(502, self._forwarder.why_broken(error))
            except Exception as error:  # a fault of the proxy's own, too, should reach the user in words
                cause = str(error) if isinstance(error, MiniagentError | OSError) else repr(error)
                if begun:
                    self._say(cause)
                else:
                    await refuse(_status_of(error), cause, too_large=isinstance(error, TooLarge))
            group.cancel_scope.cancel()

    async def _serve(self, request: Request, data: bytes, wire: WireFormat | None, send: Send) -> None:
        forwarder, key = self._forwarder, _key(request)
        target = Target(request.method, self._url(request.scope), relay.passed(request.headers.raw))
        if wire is None:
            return await forwarder.pass_through(target, data, send)
        read = partial(read_request, data, wire, key, self._secrets_for(key))
        incoming = read() if len(data) <= MAX_QUICK_BYTES else await forwarder.in_thread(read)
        if _route(request.scope) == COUNT_ROUTE:
            return await forwarder.count_tokens(target, incoming, send)
        if incoming.parsed.stored_history:
            return await forwarder.pass_stored(target, data, incoming, send)
        return await forwarder.converse(target, incoming, send)

    def _url(self, scope: Scope) -> str:
        base, path = self._base_url, scope["raw_path"].decode("latin-1")
        if _route(scope) in (*_ROUTES, "/models"):
            url = base + _route(scope)
        elif path.startswith("/v1/"):
            url = base + path.removeprefix("/v1").rstrip("/")
        else:  # such as llama-server's /props
            url = f"{base.removesuffix('/v1')}/{path.removeprefix('/')}"
        return f"{url}?{scope['query_string'].decode('latin-1')}" if scope["query_string"] else url

    async def _refuse(
        self, send: Send, wire: WireFormat, status: int, cause: str, *, too_large: bool = False
    ) -> None:
        if cause != self._last_cause:  # clients try again, some of them ten times
            self._say(f"{status}: {cause}")
        self._last_cause = cause
        # Told of an overflow, Claude Code and Codex show words of their own, which would hide the remedy.
        too_large = too_large and wire is chat_format
        await relay.send_json(
            send, status, wire.error(status, f"miniagent proxy: {cause}", too_large=too_large)
        )


def _route(scope: Scope) -> str:
    """Anthropic's clients add /v1 themselves, also to an address that already ends in it."""
    return str(scope["path"].removeprefix("/v1").removeprefix("/v1").rstrip("/"))


def _status_of(error: Exception) -> int:
    if isinstance(error, BadRequest | TooLarge):
        return 400
    return 502 if isinstance(error, Unreachable) else 500


def _key(request: Request) -> str:
    headers = request.headers
    bearer = headers.get("authorization", "").rpartition(" ")[2]
    return bearer or headers.get("api-key") or headers.get("x-api-key", "")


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


def _from_a_page(request: Request, *, needs_json: bool) -> str:
    """A page's request names its origin or, after DNS rebinding, a host that is not this machine."""
    headers = request.headers
    if "origin" in headers or "sec-fetch-site" in headers:
        return "requests from web pages are refused"
    host = headers.get("host", "").lower()
    if (host.rpartition(":")[0] or host) not in ("127.0.0.1", "localhost"):
        return "address it as 127.0.0.1 or localhost"
    if needs_json and headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        return "send Content-Type: application/json"
    return ""


def _ruler(setup: Setup) -> Ruler:
    try:
        return rebuild_ruler(setup.ruler, download=False)
    except MiniagentError:  # the tokenizer of an earlier start, which nothing is counted with any more
        return Estimate()
