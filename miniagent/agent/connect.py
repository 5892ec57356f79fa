"""From settings to a model that is ready: its server, its window, its profile and its ruler."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from miniagent.agent.choose_ruler import choose_ruler, live_ruler, template_takes_tools, think_token
from miniagent.compaction.registry import make_policy
from miniagent.config import Settings
from miniagent.errors import MiniagentError
from miniagent.history.events import RulerSpec, Setup
from miniagent.history.messages import Json, Message
from miniagent.model import Model, download, embedded, memory
from miniagent.model.client import Client, import_ahead
from miniagent.model.probe import Server, ServerInfo, is_loopback
from miniagent.model.profiles import Clues, choose_profile
from miniagent.model.scripted import Scripted
from miniagent.tokens import tokenizer_files
from miniagent.tokens.budget import (
    ANSWER_TOKENS,
    LARGEST_DEFAULT_BUDGET,
    MAX_REPLY,
    assumed,
    budget_for,
    reply_room,
    with_room_to_think,
)
from miniagent.tokens.counter import Ruler
from miniagent.tokens.load import load_ruler
from miniagent.toolbox.standard import STANDARD_TOOLS
from miniagent.toolbox.tools import Tools
from miniagent.wire.text_calls import plain_guide

SCRIPTED = "scripted"
REMOTE_MLX_WINDOW = 16384  # another machine's memory is not known


@dataclass
class Backend:
    model: Model
    setup: Setup  # all but the archive and confinement, which belong to one run
    server: Server | None = None
    notices: list[str] = field(default_factory=list)
    max_turns: int | None = None
    window_assumed: bool = False
    clues: Clues = field(default_factory=lambda: Clues("", ()))  # from which the profile was chosen

    @property
    def key(self) -> str | None:
        return self.server.key if self.server else None

    def ruler(self, setup: Setup) -> Ruler:
        return live_ruler(setup.ruler, self.server)


@contextlib.contextmanager
def connect(
    settings: Settings,
    reference: Sequence[Message] | None = None,
    say: Callable[[str], None] = lambda text: None,
    tools: Tools = STANDARD_TOOLS,
) -> Iterator[Backend]:
    """Reach the configured server, or start one. `reference` is what the scripted model plays."""
    with _reach(settings, reference, say) as backend:
        profile = backend.setup.profile
        if profile.calls == "plain":
            profile = profile.model_copy(update={"call_guide": plain_guide(tools.definitions)})
        backend.setup = backend.setup.model_copy(update={"tools": tools.definitions, "profile": profile})
        yield backend


@contextlib.contextmanager
def _reach(
    settings: Settings, reference: Sequence[Message] | None, say: Callable[[str], None]
) -> Iterator[Backend]:
    make_policy(settings.strategy, settings.tuning)  # refuse a bad name before any download
    choose_profile(Clues("", ()), settings)
    if settings.model == SCRIPTED:
        if reference is None:
            raise MiniagentError(
                "`--model scripted` plays a task's reference actions, and there are none here"
            )
        spec = load_ruler(settings.tokenizer).spec
        yield _backend(settings, Scripted(reference), None, ServerInfo("", SCRIPTED), spec)
    elif settings.base_url:
        with _served(settings, Server(settings.base_url, settings.api_key), say) as backend:
            import_ahead()
            yield backend
    else:
        choice, path = download.obtain(settings.model, say)
        import_ahead()
        tokenizer = settings.tokenizer or (choice.model if choice.program == "mlx" else None)
        settings = settings.model_copy(update={"model": None, "tokenizer": tokenizer})
        window = settings.window
        if choice.program == "mlx" and not window:
            window = _mlx_window(path, settings, bounded=True, here=True)
        with (
            embedded.serve(choice, path, window, say) as own,
            _served(settings, Server(own.url, own.key), say, own) as backend,
        ):
            own.require_locked()
            names = {"model": choice.model, "served_as": "default_model", "embedded": True}
            backend.setup = backend.setup.model_copy(update=names)
            yield backend


@contextlib.contextmanager
def _served(
    settings: Settings, server: Server, say: Callable[[str], None], own: embedded.Embedded | None = None
) -> Iterator[Backend]:
    with server.http:
        info = server.inspect(settings.model, say)
        spec = choose_ruler(settings.tokenizer, info, server)
        folder = tokenizer_files.locate(spec.name, download=False) if spec.sha256 else None
        notices = []
        if folder:
            info = info._replace(
                generation=info.generation or tokenizer_files.read_json(folder / "generation_config.json")
            )
        if folder and info.kind == "mlx" and not settings.window:
            window = _mlx_window(folder, settings, bounded=own is not None, here=is_loopback(server.url))
            info = info._replace(window=window)
            if not own and not settings.budget and window == memory.SMALLEST_WINDOW:
                notices.append(_advice_on_the_cache(folder))
        client = Client(server, own.why_it_died) if own else Client(server)
        backend = _backend(settings, client, server, info, spec)
        backend.notices += notices
        yield backend


def _mlx_window(folder: Path, settings: Settings, *, bounded: bool, here: bool) -> int | None:
    """mlx_lm.server has no window: it takes any prompt until the memory ends."""
    config: Json = tokenizer_files.read_json(folder / "config.json")
    if not config:
        return None
    copies = memory.COPIES_BOUNDED if bounded else memory.COPIES_UNBOUNDED
    window = memory.window_for(config, memory.weights_bytes(folder), memory.machine_bytes(), copies)
    if not here:
        window = min(REMOTE_MLX_WINDOW, memory.trained_window(config) or REMOTE_MLX_WINDOW)
    if settings.budget:  # the user's word that the memory holds it
        wanted = settings.budget + (settings.max_reply or MAX_REPLY)
        window = max(window, min(wanted, memory.trained_window(config) or wanted))
    return window


def _advice_on_the_cache(folder: Path) -> str:
    config = tokenizer_files.read_json(folder / "config.json")
    window = memory.window_for(
        config, memory.weights_bytes(folder), memory.machine_bytes(), memory.COPIES_BOUNDED
    )
    return (
        "mlx_lm.server keeps up to ten copies of the context, so this machine's memory allows a window of "
        f"{memory.SMALLEST_WINDOW:,}. To bound that, start it with "
        f"`--prompt-cache-bytes {memory.cache_bound(config, window)}`, and give --window {window}"
    )


def _backend(
    settings: Settings, model: Model, server: Server | None, info: ServerInfo, spec: RulerSpec
) -> Backend:
    takes_tools = template_takes_tools(spec) if spec.kind == "template" else info.takes_tools
    names = [
        Path(name).name if name.endswith(".gguf") else name for name in (info.model, spec.name, info.folder)
    ]
    clues = Clues(
        info.kind, names, spec.template or info.template, info.generation, takes_tools, think_token(spec)
    )
    profile = choose_profile(clues, settings)
    max_reply = settings.max_reply or max(MAX_REPLY, (profile.thinking_limit or 0) + ANSWER_TOKENS)
    replying = Setup(max_reply=max_reply, profile=profile, ruler=spec)
    window, budget, notices = _sizes(settings, info, replying, served=server is not None)
    policy = make_policy(settings.strategy, settings.tuning)
    if unused := [key for key in settings.tuning if key not in policy.tuning]:
        notices.append(f"{policy.name} has no setting {', '.join(unused)}, so that changes nothing")
    setup = Setup(
        model=info.model,
        base_url=server.url if server else "",
        server=info.kind,
        scripted=server is None,
        budget=budget,
        window=window,
        max_reply=max_reply,
        seed=settings.seed,
        strategy=policy.name,
        revision=policy.revision,
        tuning=policy.tuning,
        profile=profile,
        ruler=spec,
        text_only=info.text_only,
    )
    return Backend(
        model, setup, server, notices, settings.max_turns, not (settings.window or info.window), clues
    )


def _sizes(
    settings: Settings, info: ServerInfo, replying: Setup, *, served: bool
) -> tuple[int, int, list[str]]:
    """The window, the budget, and what the user should know of them."""
    notices = []
    window = settings.window or info.window
    if window and info.window and window > info.window:
        notices.append(f"The server has loaded a window of {info.window:,}, not {window:,}")
        window = info.window
    if not window:
        window = assumed(settings.budget, replying.max_reply)
        if served:
            notices.append(f"The server does not give its window: assuming {window:,} (--window sets it)")
    budget = with_room_to_think(budget_for(window, replying.max_reply, settings.budget), window, replying)
    room = reply_room(replying.model_copy(update={"window": window}), budget)
    if room < (limit := replying.profile.thinking_limit or 0) <= replying.max_reply:
        notices.append(
            f"A full request leaves {room:,} tokens, which is under the thinking limit of {limit:,}"
        )
    if settings.budget and budget < settings.budget:
        notices.append(
            f"The budget is lowered to {budget:,}, to leave room for a reply in a window of {window:,}"
        )
    if not (settings.budget or settings.window):
        budget = min(budget, LARGEST_DEFAULT_BUDGET)
    return window, budget, notices
