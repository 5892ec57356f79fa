"""From settings to a model that is ready: its server, its window, and the best way to count for it."""

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from miniagent.compaction.registry import make_policy
from miniagent.config import Settings
from miniagent.errors import MiniagentError
from miniagent.history.events import RulerSpec, Setup
from miniagent.history.messages import Message
from miniagent.history.profile import Profile
from miniagent.model import Model, embedded
from miniagent.model.probe import Server, ServerInfo, is_loopback
from miniagent.model.scripted import Scripted
from miniagent.tokens import tokenizer_files
from miniagent.tokens.budget import MAX_REPLY, assumed, budget_for
from miniagent.tokens.counter import RequestCounter, Ruler
from miniagent.tokens.llama_server import EndpointRuler
from miniagent.tokens.load import load_ruler, rebuild_ruler
from miniagent.toolbox.schema import TOOLS

SCRIPTED = "scripted"
# Enough to watch the toy model fail within minutes on two cores.
TOY_LIMITS = {"max_reply": 96, "max_turns": 3}


@dataclass
class Backend:
    model: Model
    setup: Setup  # all but the archive and confinement, which belong to one run
    server: Server | None = None
    notices: list[str] = field(default_factory=list)
    max_turns: int | None = None
    window_assumed: bool = False

    @property
    def key(self) -> str | None:
        return self.server.key if self.server else None

    def ruler(self, setup: Setup) -> Ruler:
        if setup.ruler.kind == "server" and self.server:
            return EndpointRuler(setup.ruler, self.server.post)
        return rebuild_ruler(setup.ruler, download=False)


@contextlib.contextmanager
def connect(
    settings: Settings,
    reference: Sequence[Message] | None = None,
    say: Callable[[str], None] = lambda text: None,
) -> Iterator[Backend]:
    """Reach the configured server, or start one. `reference` is what the scripted model plays."""
    make_policy(settings.strategy, settings.tuning)  # refuse a bad name before any download
    if settings.model == SCRIPTED:
        if reference is None:
            raise MiniagentError(
                "`--model scripted` plays a task's reference actions, and there are none here"
            )
        spec = load_ruler(settings.tokenizer).spec
        yield _backend(settings, Scripted(reference), None, ServerInfo("", SCRIPTED), spec)
    elif settings.base_url:
        with _served(settings, Server(settings.base_url, settings.api_key)) as backend:
            yield backend
    else:
        choice = embedded.choose(settings.model)
        if choice.model == embedded.TOY:
            say(f"{choice.model} is too small to solve a task. For a capable model, {embedded.CAPABLE}")
            limits = {key: value for key, value in TOY_LIMITS.items() if getattr(settings, key) is None}
            settings = settings.model_copy(update=limits)
        if "qwen3" in choice.model.lower() and settings.temperature is None:
            settings = settings.model_copy(
                update={"temperature": 0.6}
            )  # at mlx_lm.server's 0 it repeats itself
        path = embedded.fetch(choice)
        own = choice.model if choice.program == "mlx" else None
        settings = settings.model_copy(update={"model": None, "tokenizer": settings.tokenizer or own})
        with (
            embedded.serve(choice, path, settings.window, say) as url,
            _served(settings, Server(url)) as backend,
        ):
            names = {"model": choice.model, "served_as": "default_model", "embedded": True}
            backend.setup = backend.setup.model_copy(update=names)
            yield backend


@contextlib.contextmanager
def _served(settings: Settings, server: Server) -> Iterator[Backend]:
    with server.http:
        facts = server.inspect(settings.model)
        spec = _ruler_spec(settings.tokenizer, facts, server)
        if facts.kind == "mlx" and spec.sha256:  # it publishes no window, and serves the model's whole one
            config = tokenizer_files.read_json(
                tokenizer_files.locate(spec.name, download=False) / "config.json"
            )
            size = config.get("text_config", config).get("max_position_embeddings")
            facts = facts._replace(window=size if isinstance(size, int) else None)
        from miniagent.model.client import Client

        yield _backend(settings, Client(server), server, facts, spec)


def _ruler_spec(tokenizer: str | None, facts: ServerInfo, server: Server) -> RulerSpec:
    if facts.kind == "llama.cpp" and not tokenizer:
        with contextlib.suppress(MiniagentError):
            spec = RulerSpec(kind="server", name=facts.model, template=facts.template)
            RequestCounter(EndpointRuler(spec, server.post)).count([Message(role="user", content=".")])
            return spec
    if tokenizer:
        spec = load_ruler(tokenizer).spec
    elif facts.kind == "openai" or facts.model.startswith(("gpt-", "o1", "o3", "o4")):
        spec = _openai_spec(facts)
    else:
        spec = _found_here(facts.folder or facts.model, server.url)
    if spec.kind != "template" or facts.kind not in ("ollama", "llama.cpp"):
        return spec
    if facts.kind == "ollama":  # it applies a template of its own
        return spec.model_copy(update={"kind": "tokenizer", "rebuild": ""})
    # llama-server follows tokenizer.json, and leaves thinking on.
    variables = spec.variables | {"enable_thinking": True}
    return spec.model_copy(
        update={"template": facts.template or spec.template, "rebuild": "", "variables": variables}
    )


def _openai_spec(facts: ServerInfo) -> RulerSpec:
    if (
        facts.kind != "openai"
    ):  # tiktoken downloads its tables, and a local server's user asked for no network
        return RulerSpec()
    older = facts.model == "gpt-4" or facts.model.startswith(("gpt-4-", "gpt-3"))
    try:
        return load_ruler(f"tiktoken:{'cl100k_base' if older else 'o200k_base'}").spec
    except MiniagentError:
        return RulerSpec()


def _found_here(name: str, url: str) -> RulerSpec:
    """The model's tokenizer if it is already on this machine. Nothing is downloaded unasked."""
    if "/" in name and (is_loopback(url) or not os.path.exists(name)):
        with contextlib.suppress(MiniagentError):
            return load_ruler(name, download=False).spec
    return RulerSpec()


def _backend(
    settings: Settings, model: Model, server: Server | None, facts: ServerInfo, spec: RulerSpec
) -> Backend:
    notices, max_reply = [], settings.max_reply or MAX_REPLY
    size = settings.window or facts.window
    if size and facts.window and size > facts.window and facts.kind != "mlx":
        notices.append(f"The server has loaded a window of {facts.window:,}, not {size:,}")
        size = facts.window
    if not size:
        size = assumed(settings.budget, max_reply)
        if server:
            notices.append(f"The server does not give its window: assuming {size:,} (--window sets it)")
    budget = budget_for(size, max_reply, settings.budget)
    if settings.budget and budget < settings.budget:
        notices.append(
            f"The budget is lowered to {budget:,}, to leave room for a reply in a window of {size:,}"
        )
    takes_tools = facts.takes_tools
    if spec.kind == "template":
        probe = RequestCounter(rebuild_ruler(spec, download=False), TOOLS)
        takes_tools = probe.parts([Message(role="user", content=".")])["tools"] > 0
    policy = make_policy(settings.strategy, settings.tuning)
    given = settings.model_dump(include={"temperature"}, exclude_none=True)
    setup = Setup(
        model=facts.model,
        base_url=server.url if server else "",
        server=facts.kind,
        scripted=server is None,
        budget=budget,
        window=size,
        max_reply=max_reply,
        seed=settings.seed,
        strategy=policy.name,
        revision=policy.revision,
        tuning=policy.tuning,
        tools=TOOLS,
        profile=Profile(
            sampling=given,
            chosen=given,
            calls="json"
            if settings.tool_calls == "text" or (settings.tool_calls == "auto" and not takes_tools)
            else "native",
            limit_field="max_completion_tokens" if facts.kind == "openai" else "max_tokens",
        ),
        ruler=spec,
    )
    return Backend(model, setup, server, notices, settings.max_turns, not (settings.window or facts.window))
