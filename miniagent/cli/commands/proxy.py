"""`miniagent proxy`."""

import contextlib
import gc
import socket
from urllib.parse import urlsplit

import click

from miniagent.cli import options
from miniagent.cli.ui.terminal import plain
from miniagent.compaction.registry import DEFAULT, make_policy
from miniagent.config import api_url
from miniagent.errors import MiniagentError
from miniagent.history.events import Setup
from miniagent.model.probe import is_loopback
from miniagent.tokens.budget import MAX_REPLY, budget_for
from miniagent.tokens.load import load_ruler
from miniagent.trace.catalog import own_traces

MAX_CONNECTIONS = 256
OBJECTS_BETWEEN_COLLECTIONS = 50_000


@click.command()
@click.option("--upstream", required=True, metavar="URL", help="The OpenAI-compatible server.")
@click.option("--port", type=click.IntRange(0, 65535), default=8787, metavar="N", help="On 127.0.0.1 (8787).")
@click.option(
    "--budget",
    type=options.POSITIVE,
    metavar="N",
    help="Most tokens in one forwarded prompt. By default it follows from the window.",
)
@click.option(
    "--window",
    type=options.POSITIVE,
    metavar="N",
    help="The server's, if it does not say. A client's reply limit is lowered to fit it.",
)
@click.option("--model", metavar="NAME", help="Ask the server for this model, whichever a client names.")
@click.option(
    "--translate", is_flag=True, help="Send Messages and Responses as chat, even if the server speaks them."
)
@options.tokenizer
@options.tuning
def proxy(
    upstream: str,
    port: int,
    budget: int | None,
    window: int | None,
    model: str | None,
    translate: bool,
    tokenizer: str | None,
    tuning: dict[str, str],
) -> None:
    """Compact other agents' requests: chat completions, Anthropic's Messages and OpenAI's Responses.
    For a server that speaks only chat, the last two are translated."""
    try:
        import uvicorn

        from miniagent.proxy.app import Proxy
        from miniagent.proxy.upstream import Unreachable, Upstream
    except ImportError:
        raise MiniagentError(
            "the proxy needs uvicorn: install miniagent again with its `proxy` extra"
        ) from None
    try:
        url = api_url(upstream)
    except ValueError as error:
        raise MiniagentError(f"--upstream {error}") from None
    if is_loopback(url) and urlsplit(url).port == port:
        raise MiniagentError("--port is the upstream's own: choose another")
    policy = make_policy(DEFAULT, tuning)
    setup = Setup(
        base_url=url,
        budget=budget,
        window=window,
        strategy=policy.name,
        revision=policy.revision,
        tuning=policy.tuning,
        ruler=load_ruler(tokenizer).spec,
    )
    upstream_server = Upstream(setup, _say, model=model, translate=translate)
    config = uvicorn.Config(
        Proxy(upstream_server, _say),
        lifespan="off",
        ws="none",
        log_level="critical",
        proxy_headers=False,
        server_header=False,
        date_header=False,
        limit_concurrency=MAX_CONNECTIONS,
        timeout_keep_alive=120,
        timeout_graceful_shutdown=1,
    )
    with _listening(port) as listener:
        _say(f"Listening on http://127.0.0.1:{listener.getsockname()[1]}/v1 for {url}")
        _say(f"Traces go to {own_traces()}")
        if budget:
            _say(f"Budget {budget_for(window, MAX_REPLY, budget) if window else budget:,}")
        else:
            try:
                _say(f"The budget follows from a window of {window or upstream_server.window():,}")
            except Unreachable:  # it may be down for now, or want a client's key or a model's name
                _say("The budget follows from the server's window, which is asked for at the first request")
        # Each request parses a whole history into short-lived objects, which would set off many collections.
        gc.freeze()
        gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
        uvicorn.Server(config).run([listener])


def _listening(port: int) -> socket.socket:
    # asyncio turns Nagle's delay off only for a socket that names its protocol.
    listener = socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind(("127.0.0.1", port))
        listener.listen(MAX_CONNECTIONS)
    except OSError as error:
        listener.close()
        raise MiniagentError(f"cannot listen on port {port}: {error.strerror}") from None
    return listener


def _say(text: str) -> None:
    with contextlib.suppress(OSError):  # a closed terminal must not fail a request
        click.echo(plain(text), err=True)
