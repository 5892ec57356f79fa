"""`miniagent doctor`: what works here, and the fix for what does not."""

import contextlib
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
from rich.text import Text

from miniagent.agent.checkup import Finding, check_machine
from miniagent.agent.connect import Backend, connect
from miniagent.agent.server_faults import NO_TOOLS, how_to_enlarge
from miniagent.agent.system_prompt import SYSTEM
from miniagent.cli import options
from miniagent.cli.ui import terminal
from miniagent.config import load_settings
from miniagent.errors import MiniagentError
from miniagent.history.events import Reply, Setup
from miniagent.history.messages import Message
from miniagent.mcp.servers import Servers, keys_in
from miniagent.model.repair import repair
from miniagent.paths import user_file
from miniagent.secrets import Secrets
from miniagent.tokens.counter import RequestCounter
from miniagent.toolbox.standard import STANDARD_TOOLS
from miniagent.wire import chat
from miniagent.wire.chat import request_options

SMALL_WINDOW = 8192


@click.command()
@options.server
@options.as_json
def doctor(as_json: bool, **flags: Any) -> None:
    """Check the server, its window, tool calls, counts and the sandbox. Sends one short request."""
    progress, findings = terminal.console(stderr=True), list[Finding]()

    def say(text: str) -> None:
        progress.print(terminal.plain(text), style="dim")

    settings = load_settings(flags, Path.cwd(), say)
    try:
        with connect(settings, None, say) as backend, progress.status("Asking the model for a tool call"):
            findings += _of_server(backend)
    except MiniagentError as error:
        findings.append(Finding("server", False, str(error), "docs/servers.md has a recipe for each server"))
    with progress.status("Trying the sandbox"):
        findings += check_machine()
    with contextlib.closing(Servers(settings.mcp, Path.cwd())) as servers:
        for name in settings.mcp:
            with progress.status(f"Trying the MCP server {name}"):
                works, found = servers.try_server(name)
            found = Secrets(*keys_in(settings.mcp)).mask(found)
            findings.append(Finding("mcp", works, found, f"check [mcp.{name}] in {user_file()}"))
    if as_json:
        terminal.print_json(
            {"ok": all(item.ok for item in findings), "checks": [item._asdict() for item in findings]}
        )
    else:
        table = terminal.table("check", "", "found")
        for item in findings:
            found = terminal.plain(item.found if item.ok else f"{item.found}\nFix: {item.fix}")
            table.add_row(item.check, Text("ok", "green") if item.ok else Text("no", "bold yellow"), found)
        terminal.console().print(table)
    reached = all(item.ok for item in findings if item.check == "server")
    click.get_current_context().exit(0 if all(item.ok for item in findings) else 1 if reached else 2)


def _of_server(backend: Backend) -> Iterator[Finding]:
    setup = backend.setup
    messages = [
        Message(role="system", content=SYSTEM),
        Message(role="user", content="Run `echo ready` with bash."),
    ]
    for calls in (setup.profile.calls, "json"):
        setup = setup.model_copy(update={"profile": setup.profile.model_copy(update={"calls": calls})})
        limit = min(setup.max_reply, (setup.window or 0) // 4)
        reply = backend.model.complete(
            chat.body(setup, messages, request_options(setup, limit)), lambda *piece: None, threading.Event()
        )
        if not NO_TOOLS.search(reply.error):
            break
    if reply.error:
        raise MiniagentError(f"{setup.base_url} did not answer a chat request: {reply.error}")
    yield Finding(
        "server", True, f"{setup.server or 'an OpenAI-compatible server'} at {setup.base_url}, {setup.model}"
    )

    sizes = f"{setup.window:,} tokens; the budget would be {setup.budget:,}"
    if backend.window_assumed:
        yield Finding("window", False, f"the server does not say; assuming {sizes}", "give it with --window")
    else:
        yield Finding("window", (setup.window or 0) >= SMALL_WINDOW, sizes, how_to_enlarge(setup.server))

    yield _of_calls(setup, reply)
    yield _of_counts(
        setup, RequestCounter(backend.ruler(setup), setup.tools, setup.profile).count(messages), reply
    )


def _of_calls(setup: Setup, reply: Reply) -> Finding:
    plain = setup.profile.calls == "plain"
    called = bool(
        reply.message and repair(reply.message, STANDARD_TOOLS.schemas, 1, plain=plain).message.calls
    )
    is_native = not setup.profile.text_calls and bool(reply.message and reply.message.calls)
    how = "native" if is_native else "written in the text"
    fix = "use a model trained for tools, such as Qwen3"
    if not setup.profile.text_calls:
        fix += ", or try MINIAGENT_TOOL_CALLS=text"
    return Finding("tool calls", called, f"work ({how})" if called else "the model made none", fix)


def _of_counts(setup: Setup, counted: int, reply: Reply) -> Finding:
    served = reply.usage.prompt_tokens if reply.usage else None
    exact = setup.ruler.exact and counted == served
    verdict = "exact" if exact else "not exact"
    if not setup.ruler.exact:
        verdict = "estimated"
    fix = "give the served model's Hugging Face name or folder with --tokenizer"
    if setup.server in ("ollama", "openai"):
        fix = (
            "none here, since this server's template is its own; llama-server and mlx_lm.server count exactly"
        )
    return Finding("counts", exact, f"{verdict}: {counted} here, {served or 'no usage'} from the server", fix)
