"""What a server says of itself: its kind, its model and the window that it has loaded."""

import contextlib
import ipaddress
import re
import time
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote, urlsplit

import httpx2

from miniagent.errors import MiniagentError
from miniagent.history.messages import Json

# A laptop may read a prompt for many minutes before it sends a byte.
PATIENCE = httpx2.Timeout(3600, connect=10)
LOADING_SECONDS, POLL_SECONDS = 600, 1.0
Http = TypeVar("Http", httpx2.Client, httpx2.AsyncClient)


class ServerInfo(NamedTuple):
    kind: str  # mlx, llama.cpp, ollama, lmstudio, vllm, openai, or "" when it does not say
    model: str  # the name to send
    window: int | None = None
    template: str = ""
    takes_tools: bool = True
    folder: str = ""  # where the model's files are, on the server's machine
    generation: Json = {}  # the model's own sampling settings
    special_tokens: Json = {}  # bos_token and eos_token, which templates print
    text_only: bool = False  # it is known not to read images


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback or host == "0.0.0.0"
    except ValueError:
        return False


def http_client(kind: type[Http], url: str) -> Http:
    try:
        # The shell's proxy is not meant for this machine, and plain HTTP needs no certificates.
        return kind(
            timeout=PATIENCE,
            trust_env=not is_loopback(url),
            verify=url.startswith("https"),
            # A request can be cancelled only on a connection that was seen to open.
            limits=httpx2.Limits(max_keepalive_connections=0 if kind is httpx2.Client else 20),
        )
    except (ValueError, ImportError, OSError) as error:
        raise MiniagentError(f"the shell's proxy or certificate settings do not work: {error}") from None


class Server:
    def __init__(self, url: str, key: str | None = None) -> None:
        self.url, self.key = url, key
        self.is_openai = urlsplit(url).hostname == "api.openai.com"
        self._root = url.removesuffix("/v1")
        self.http = http_client(httpx2.Client, url)

    def post(self, path: str, body: Json) -> Json:
        response = self._send("POST", self._root + path, body, 600)
        if not response.is_success:
            raise MiniagentError(
                f"the server refused {path} (HTTP {response.status_code}): {response.text[:300]}"
            )
        return _object(response)

    def inspect(self, model: str | None, say: Callable[[str], None] = lambda text: None) -> ServerInfo:
        listing = self._once_loaded(f"{self.url}/models", say)
        if listing.status_code == 401:
            raise MiniagentError(
                f"the server at {self.url} refused the key, or wants one: set MINIAGENT_API_KEY"
            )
        listed = _entries(_object(listing), "data", "id")
        if self.is_openai:
            return ServerInfo("openai", model or _only([]))
        props = self._props("", say)
        if props.get("role") == "router" or any(
            isinstance(entry.get("status"), dict) for entry in listed.values()
        ):
            return self._llama_router(model, listed, say)
        if isinstance(props.get("default_generation_settings"), dict):
            return _llama(model or next(iter(listed), "default_model"), props)
        if "version" in self._get("/api/version"):
            return self._ollama(model, list(listed))
        if studio_info := self._lm_studio(model):
            return studio_info
        studio = _entries(self._get("/api/v0/models"), "data", "id")
        if any("state" in entry for entry in studio.values()):
            loaded = [key for key in studio if studio[key].get("state") == "loaded"]
            name = model or _only(
                [key for key in loaded if studio[key].get("type") != "embeddings"] or list(studio)
            )
            return ServerInfo("lmstudio", name, _size(studio.get(name, {}).get("loaded_context_length")))
        if any("max_model_len" in entry for entry in listed.values()):
            name = model or _only(list(listed))
            entry = listed.get(name, {})
            return ServerInfo(
                "vllm", name, _size(entry.get("max_model_len")), folder=str(entry.get("root") or "")
            )
        if self._get("/health") == {"status": "ok"} and not any(
            "owned_by" in entry for entry in listed.values()
        ):
            # mlx_lm.server lists every cached model, and naming one would unload the one being served.
            folder = next((key for key in listed if key.startswith("/")), "")
            return ServerInfo("mlx", model or "default_model", folder=model or folder, text_only=True)
        return ServerInfo("", model or (_only(list(listed)) if listed else "default_model"))

    def models(self) -> list[str]:
        return list(_entries(_object(self._send("GET", f"{self.url}/models")), "data", "id"))

    def _once_loaded(self, url: str, say: Callable[[str], None]) -> httpx2.Response:
        """A server that is loading its model answers 503, and would be taken for an unknown one."""
        deadline = time.monotonic() + LOADING_SECONDS
        response = self._send("GET", url)
        if _is_loading(response):
            say(f"The server at {self.url} is loading its model. Waiting for it")
        while _is_loading(response):
            if time.monotonic() > deadline:
                raise MiniagentError(f"the server at {self.url} is still loading its model: try again later")
            time.sleep(POLL_SECONDS)
            response = self._send("GET", url)
        return response

    def _props(self, query: str, say: Callable[[str], None]) -> Json:
        with contextlib.suppress(MiniagentError):
            response = self._once_loaded(f"{self._root}/props{query}", say)
            return _object(response) if response.is_success else {}
        return {}

    def _llama_router(
        self, model: str | None, listed: dict[str, Json], say: Callable[[str], None]
    ) -> ServerInfo:
        loaded = [
            name for name, entry in listed.items() if (entry.get("status") or {}).get("value") == "loaded"
        ]
        name = model or _only(loaded or list(listed))
        return _llama(name, self._props(f"?model={quote(name, safe='')}", say))

    def _lm_studio(self, model: str | None) -> ServerInfo | None:
        """By its documented API. Versions before 0.4 have only /api/v0."""
        models = _entries(self._get("/api/v1/models"), "models", "key")
        models = {
            key: entry
            for key, entry in models.items()
            if "loaded_instances" in entry and entry.get("type") != "embedding"
        }
        if not models:
            return None
        loaded: dict[str, Json] = {}
        for entry in models.values():
            loaded |= _entries(entry, "loaded_instances", "id")
        name = model or _only(list(loaded) or list(models))
        config = loaded.get(name, {}).get("config")
        return ServerInfo(
            "lmstudio", name, _size(config.get("context_length")) if isinstance(config, dict) else None
        )

    def _ollama(self, model: str | None, listed: list[str]) -> ServerInfo:
        running = _entries(self._get("/api/ps"), "models", "name")
        name = model or _only(list(running) or listed)
        tagged = name if ":" in name or name in running else f"{name}:latest"
        shown = self._send("POST", f"{self._root}/api/show", {"model": name})
        if shown.status_code == 404 and "error" in _object(shown):
            raise MiniagentError(
                f"Ollama has no model {name!r}: run `ollama pull {name}`, or choose from {listed}"
            )
        if tagged not in running:  # only a loaded model shows its window, and an empty prompt loads it
            self._send("POST", f"{self._root}/api/generate", {"model": name}, 600)
            running = _entries(self._get("/api/ps"), "models", "name")
        window = _size(running.get(tagged, {}).get("context_length"))
        details = _object(shown)
        parameters = re.findall(
            r"^(\w+)\s+(\d+(?:\.\d+)?)\s*$", str(details.get("parameters", "")), re.MULTILINE
        )
        return ServerInfo(
            "ollama",
            name,
            window,
            takes_tools="tools" in (details.get("capabilities") or ["tools"]),
            text_only="vision" not in (details.get("capabilities") or ["vision"]),
            generation={key: float(value) for key, value in parameters},
        )

    def _get(self, path: str) -> Json:
        try:
            response = self._send("GET", self._root + path, timeout=5)
        except MiniagentError:
            return {}
        return _object(response) if response.is_success else {}

    def _send(self, method: str, url: str, body: Json | None = None, timeout: float = 30) -> httpx2.Response:
        headers = {"Authorization": f"Bearer {self.key}"} if self.key else {}
        try:
            return self.http.request(
                method, url, json=body, headers=headers, timeout=httpx2.Timeout(timeout, connect=10)
            )
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise MiniagentError(
                f"cannot reach the server at {self.url}: {error}. Start it, or check the address"
            ) from None


def _is_loading(response: httpx2.Response) -> bool:
    return response.status_code == 503 and "loading" in response.text.lower()


def _llama(name: str, props: Json) -> ServerInfo:
    slot, template = props.get("default_generation_settings"), str(props.get("chat_template") or "")
    window = _size(slot.get("n_ctx")) if isinstance(slot, dict) else None
    takes_tools = not template or ("tools" in template and "tool_calls" in template)
    special = {key: props[key] for key in ("bos_token", "eos_token") if isinstance(props.get(key), str)}
    file = str(props.get("model_path") or "")
    text_only = isinstance(props.get("modalities"), dict) and not props["modalities"].get("vision")
    return ServerInfo("llama.cpp", name, window, template, takes_tools, file, {}, special, text_only)


def _object(response: httpx2.Response) -> Json:
    try:
        data = response.json()
    except (ValueError, RecursionError):
        return {}
    return data if isinstance(data, dict) else {}


def _entries(data: Json, field: str, key: str) -> dict[str, Json]:
    items = data.get(field) if isinstance(data.get(field), list) else None
    return {str(item[key]): item for item in items or () if isinstance(item, dict) and key in item}


def _size(value: Any) -> int | None:
    return value if isinstance(value, int) and value > 0 else None


def _only(models: list[str]) -> str:
    if len(models) != 1:
        choices = f": it has {', '.join(models[:12])}" if models else ""
        raise MiniagentError(f"name one of the server's models with --model{choices}")
    return models[0]
