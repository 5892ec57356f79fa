"""What is known of the server behind the proxy, and so how a request is to be sent to it."""

import contextlib
import threading
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from miniagent.config import Settings
from miniagent.errors import MiniagentError
from miniagent.history.events import RulerSpec, Setup
from miniagent.history.messages import Json
from miniagent.history.profile import Profile
from miniagent.model import memory
from miniagent.model.corrections import corrected, without
from miniagent.model.probe import Server, ServerInfo, is_loopback
from miniagent.model.profiles import Clues, choose_profile
from miniagent.proxy.incoming import Incoming
from miniagent.session.session import Session
from miniagent.tokens import budget
from miniagent.tokens.load import load_ruler
from miniagent.wire import chat_format
from miniagent.wire.formats import TRANSLATIONS
from miniagent.wire.pieces import reading

# For a client that names no limit, which mlx_lm.server would take for 512.
DEFAULT_REPLY_TOKENS = 8192
MAX_MODELS = 64  # whose descriptions are kept
_THINKING = {
    "none": "off",
    "minimal": "low",
    "low": "low",
    "medium": "medium",
    "high": "high",
    "xhigh": "high",
}
# Reasoning that a client sends back is counted, and is translated into this field.
_WITH_REASONING = Profile(reasoning_field="reasoning_content", fillers="left_out")


class Unreachable(MiniagentError):
    """The server could not be asked for its window."""


class UpstreamPlan(NamedTuple):
    setup: Setup  # its budget is the one that the user asked for, if any
    options: Json


class _Served(NamedTuple):
    info: ServerInfo
    ruler: RulerSpec


class Upstream:
    def __init__(
        self, base: Setup, say: Callable[[str], None], *, model: str | None = None, translate: bool = False
    ) -> None:
        """`base` has what the user gave. `model` replaces the name in every request."""
        self.url = base.base_url
        self.speaks: dict[str, bool] = {chat_format.NAME: True}  # by format, once that is known
        if translate:
            self.speaks |= dict.fromkeys(TRANSLATIONS, False)
        # What refusals have shown. The last three are by model and format.
        self.named_window: int | None = None
        self.text_only: set[tuple[str, str]] = set()
        self.spoken_in_part: set[tuple[str, str]] = set()  # and so translated
        self.corrections: dict[tuple[str, str], Json] = {}  # of the profile
        self._base, self._model, self._say = base, model, say
        self._served: dict[str, _Served] = {}
        self._said: set[str] = set()
        self._lock = threading.Lock()

    def say_once(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            self._say(text)

    def window(self) -> int:
        """For the user, before any request has named a model. Raises Unreachable."""
        return self._window(self._describe(self._model or "", "").info) or budget.DEFAULT

    def translates(self, incoming: Incoming, session: Session) -> bool:
        """A conversation that has been served in translation stays so after a restart."""
        wire = incoming.wire.NAME
        if (self._model or incoming.model, wire) in self.spoken_in_part:
            return True
        if wire in self.speaks:
            return not self.speaks[wire]
        earlier = session.setup
        return bool(earlier.translated_from and session.served_tokens) and earlier.base_url == self.url

    def plan(self, incoming: Incoming, *, translate: bool) -> UpstreamPlan:
        base, parsed = self._base, incoming.parsed
        model = self._model or incoming.model
        wire = chat_format.NAME if translate else incoming.wire.NAME
        served = _Served(ServerInfo("", model), base.ruler)
        if not (base.budget or base.window):
            served = self._describe(model, incoming.key)
        elif wire == chat_format.NAME:
            with contextlib.suppress(Unreachable):  # the request itself will show what is wrong
                served = self._describe(model, incoming.key)
        options = parsed.options | {"model": self._model} if self._model else parsed.options
        if translate:
            profile, options = self._translated(incoming, served, model)
        elif wire == chat_format.NAME:
            profile, options = _with_defaults(options, served)
        else:
            profile = _WITH_REASONING
        profile = corrected(profile, self.corrections.get((model, wire), {}))
        options = without(profile.sampling | options, profile.left_out)
        if profile.limit_field != "max_tokens" and "max_tokens" in options:
            options[profile.limit_field] = options.pop("max_tokens")
        setup = {
            "model": model,
            "server": served.info.kind,
            "window": self._window(served.info),
            "ruler": served.ruler,
            "profile": profile.model_copy(update={"fillers": "left_out"}),
            "tools": tuple(parsed.tools),
            "wire": wire,
            "native_tools": () if translate else tuple(parsed.native_tools),
            "translated_from": incoming.wire.NAME if translate else "",
            "text_only": (model, wire) in self.text_only,
        }
        return UpstreamPlan(base.model_copy(update=setup), options)

    def _translated(self, incoming: Incoming, served: _Served, model: str) -> tuple[Profile, Json]:
        with reading("the request's options"):
            options = TRANSLATIONS[incoming.wire.NAME].chat_options(incoming.parsed.options)
        if not incoming.parsed.tools:
            options = without(options, ("tool_choice", "parallel_tool_calls"))
        if options.get("stream"):
            options["stream_options"] = {"include_usage": True}
        profile = _WITH_REASONING
        if served.info.kind:  # any other server may refuse a field that is not OpenAI's
            profile = _profile(served, _THINKING.get(str(options.pop("reasoning_effort", ""))))
        elif options.get("reasoning_effort") == "none":
            del options["reasoning_effort"]
        options.setdefault("max_tokens", DEFAULT_REPLY_TOKENS)
        options["model"] = served.info.model if served.info.kind == "mlx" else model
        if incoming.parsed.left_out:
            names = ", ".join(incoming.parsed.left_out)
            self.say_once(f"These tools are left out, since a chat server cannot offer them: {names}")
        return profile, options

    def _window(self, info: ServerInfo) -> int | None:
        base = self._base
        # What mlx_lm.server has is only a guess at the memory, which the user's word overrules.
        overruled = info.kind == "mlx" and (base.window or base.budget)
        sizes = [
            size for size in (base.window, self.named_window, None if overruled else info.window) if size
        ]
        if sizes or base.budget:
            return min(sizes, default=None)
        self.say_once(f"The server does not give its window: assuming {budget.DEFAULT:,} (--window sets it)")
        return budget.DEFAULT

    def _describe(self, model: str, key: str) -> _Served:
        with self._lock:
            if model not in self._served:
                if len(self._served) >= MAX_MODELS:
                    self._served.clear()
                self._served[model] = self._inspect(model, key)
            return self._served[model]

    def _inspect(self, model: str, key: str) -> _Served:
        server = Server(self.url, key)
        try:
            with server.http:
                info = server.inspect(model or None, self._say)
                if info.kind == "mlx" and model and "/" not in model:
                    # It would unload its model, and try to download one of the client's made-up name.
                    info = server.inspect(None)
        except MiniagentError as error:
            raise Unreachable(f"cannot learn the server's window (--window gives it): {error}") from None
        if info.kind == "mlx" and info.folder and is_loopback(self.url):
            with contextlib.suppress(MiniagentError):  # its files are not on this machine
                return self._from_files(info)
        return _Served(info, self._base.ruler)

    def _from_files(self, info: ServerInfo) -> _Served:
        """mlx_lm.server says nothing of its model, but the model's own files do."""
        from miniagent.tokens.tokenizer_files import locate, read_json  # tokenizers is slow to import

        folder = locate(info.folder, download=False)
        config, weights = read_json(folder / "config.json"), memory.weights_bytes(folder)
        window = memory.window_for(config, weights, memory.machine_bytes(), memory.COPIES_UNBOUNDED)
        info = info._replace(window=window, generation=read_json(folder / "generation_config.json"))
        given = self._base.ruler
        return _Served(info, given if given.name else load_ruler(info.folder, download=False).spec)


def _with_defaults(options: Json, served: _Served) -> tuple[Profile, Json]:
    """For a chat client. Left to itself, mlx_lm.server decodes greedily and stops at 512 tokens."""
    if served.info.kind in ("", "openai"):
        return Profile(fillers="left_out"), options
    options = {name: value for name, value in options.items() if value is not None}
    known = _profile(served, _THINKING.get(str(options.get("reasoning_effort"))))
    switches = without(known.switches, options)
    if isinstance(variables := options.get("chat_template_kwargs"), dict):
        switches["chat_template_kwargs"] = known.switches.get("chat_template_kwargs", {}) | variables
    if served.info.kind == "mlx" and "max_completion_tokens" not in options:
        options.setdefault("max_tokens", DEFAULT_REPLY_TOKENS)
    return Profile(name=known.name, sampling=known.sampling, switches=switches, fillers="left_out"), options


def _profile(served: _Served, thinking: str | None) -> Profile:
    """What miniagent knows of the model, without the ways in which its own agent changes a prompt."""
    info = served.info
    names = [Path(name).name for name in (info.model, info.folder, served.ruler.name) if name]
    clues = Clues(info.kind, names, served.ruler.template or info.template, info.generation)
    settings = Settings.model_validate({"tool_calls": "native", "send_reasoning": True, "thinking": thinking})
    whole = choose_profile(clues, settings)
    kept = {"name", "sampling", "switches", "reasoning_field", "short_ids", "limit_field"}
    kept |= {"call_example", "fillers", "trimmable_cache"}
    return Profile(**whole.model_dump(include=kept))
