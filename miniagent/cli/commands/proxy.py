"""`miniagent proxy`."""

import contextlib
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


@click.command()
@click.option("--upstream", required=True, metavar="URL", help="The OpenAI-compatible server.")
@click.option("--port", type=click.IntRange(0, 65535), default=8787, metavar="N", help="On 127.0.0.1 (8787).")
@click.option("--budget", type=options.POSITIVE, metavar="N", help="Most tokens in one forwarded prompt.")
@click.option(
    "--window",
    type=options.POSITIVE,
    metavar="N",
    help="The server's. A client's reply limit is lowered to fit it.",
)
@options.tokenizer
@options.tuning
def proxy(
    upstream: str,
    port: int,
    budget: int | None,
    window: int | None,
    tokenizer: str | None,
    tuning: dict[str, str],
) -> None:
    """Serve an OpenAI-compatible endpoint that compacts each chat request with `ledger`, and passes
    everything else through."""
    try:
        import uvicorn

        from miniagent.proxy.app import Proxy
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
    if not (budget := budget_for(window, MAX_REPLY, budget) if window else budget):
        raise MiniagentError("give --budget, or the server's --window to derive it from")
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
    config = uvicorn.Config(
        Proxy(setup, _say),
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
        counts = "exact" if setup.ruler.exact else "estimated"
        _say(f"Budget {budget:,}, {counts} counts. Traces go to {own_traces()}")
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
