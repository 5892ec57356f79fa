"""Settings: flags, then the environment, then the repository's file, then the user's."""

import os
import re
import shlex
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

from pydantic import ConfigDict, Field, PositiveInt, ValidationError, field_validator, model_validator

from miniagent.errors import MiniagentError, explain
from miniagent.history.messages import Frozen, Json
from miniagent.paths import in_any_case, read_saved_text, user_file

PROJECT_FILE = ".miniagent.toml"
# A repository may be a stranger's: it cannot pick the server, the model, files to read or what is allowed.
PROJECT_KEYS = ("budget", "strategy", "tuning", "max_reply", "temperature", "seed", "thinking")

Rule = Literal[
    "named-files",
    "finder",
    "coverage",
    "repetition",
    "promises",
    "refused-edits",
    "brief-steps",
    "first-failure",
    "check-after-edits",
    "affected-tests",
    "plan",
    "unchanged",
    "hang-limit",
    "stall",
    "restart",
    "take-back",
    "new-seeds",
]
"""What a coach does, and the user may switch off. docs/loop.md describes each."""


def _setting(default: Any, meaning: str, **limits: Any) -> Any:
    """docs/reference.md is made from these meanings."""
    return Field(default, description=meaning, **limits)


class McpServer(Frozen):
    """A table `[mcp.NAME]`. docs/mcp.md describes its keys."""

    model_config = ConfigDict(coerce_numbers_to_str=True)  # such as a port

    command: tuple[str, ...] = ()
    args: tuple[str, ...] = ()  # more words of the command, as other agents' settings give them
    cwd: str = ""
    env: dict[str, str] = Field({}, repr=False)
    url: str = Field("", repr=False)
    headers: dict[str, str] = Field({}, repr=False)

    @field_validator("command", mode="before")
    @classmethod
    def _words(cls, command: Any) -> Any:
        if not isinstance(command, str):
            return command
        return [command] if os.path.isabs(command) and os.path.isfile(command) else shlex.split(command)

    @model_validator(mode="after")
    def _one_way(self) -> "McpServer":
        if bool(self.command) == bool(self.url):
            raise ValueError("needs either `command` or `url`")
        if (self.url and (self.args or self.cwd or self.env)) or (self.command and self.headers):
            raise ValueError("can have `args`, `cwd` and `env` with a `command`, and `headers` with a `url`")
        if self.url and not re.match(r"https?://[^/]", self.url, re.IGNORECASE):
            raise ValueError("should have a `url` such as http://127.0.0.1:8000/mcp")
        return self


class Settings(Frozen):
    base_url: str | None = _setting(
        None, "The server. Without one, `OPENAI_BASE_URL`, and without that miniagent starts its own."
    )
    api_key: str | None = _setting(
        None, "Sent only to the `base_url` beside it. No flag sets it.", repr=False
    )
    model: str | None = _setting(
        None, "By default the server's only one. `scripted` plays a task's reference actions."
    )
    tokenizer: str | None = _setting(
        None, "A Hugging Face name or a folder, for exact counts. One that is on this machine is found."
    )
    window: PositiveInt | None = _setting(None, "In tokens. By default what the server has loaded, or 8,192.")
    budget: PositiveInt | None = _setting(
        None, "Most tokens in one request. By default the window less room to think and reply."
    )
    max_reply: PositiveInt | None = _setting(
        None, "Most tokens in one reply: 4,096 by default, and never more than the window leaves."
    )
    max_turns: PositiveInt | None = _setting(None, "Most requests for one job: 100 by default.")
    strategy: str = _setting("ledger", "How the history is compacted.")
    tuning: Json = _setting({}, "A table of the strategy's settings. The flag is `--set KEY=VALUE`.")
    seed: int | None = _setting(None, "For the server's sampling.")
    temperature: float | None = _setting(None, "By default the profile's.", ge=0, le=2)
    top_p: float | None = _setting(None, "By default the profile's.", gt=0, le=1)
    top_k: int | None = _setting(None, "By default the profile's.", ge=0)
    presence_penalty: float | None = _setting(None, "By default the profile's.", ge=-2, le=2)
    profile: str | None = _setting(None, "A family of models, or `none`. By default it is recognised.")
    thinking: Literal["on", "off", "low", "medium", "high"] | None = _setting(
        None, "`on`, `off`, `low`, `medium` or `high`. By default a model that can think does."
    )
    thinking_limit: PositiveInt | None = _setting(None, "Most tokens of thinking in one reply.")
    send_reasoning: bool | None = _setting(
        None, "Whether reasoning goes back. By default the profile decides."
    )
    tool_calls: Literal["auto", "native", "text", "plain"] = _setting(
        "auto", "The form of calls: `auto`, `native`, `text` or `plain`."
    )
    check_retries: int = _setting(3, "How often a failing check goes back to the model.", ge=0)
    attempts: PositiveInt = _setting(1, "Most attempts at a job with a check. The best by the check is kept.")
    fresh_attempts: bool | None = _setting(
        None,
        "Whether a model starts afresh when its edits fail the check. By default the profile decides.",
    )
    without: tuple[Rule, ...] = _setting((), "The coach's rules that are switched off.")
    allow_test_changes: bool = _setting(False, "Lets a check pass by tests that the model has changed.")
    network: bool = _setting(False, "Lets commands use the network.")
    writable: tuple[str, ...] = _setting((), "Folders outside the workspace that commands may write to.")
    pass_env: tuple[str, ...] = _setting((), "Secret variables that commands get all the same.")
    reveal: tuple[str, ...] = _setting((), "Variables and key files whose values are not masked.")
    mcp: dict[str, McpServer] = _setting({}, "[MCP servers](mcp.md), by name. Only `config.toml` sets them.")

    @field_validator("mcp")
    @classmethod
    def _server_names(cls, servers: dict[str, McpServer]) -> dict[str, McpServer]:
        if odd := [name for name in servers if not re.fullmatch(r"\w[\w.-]{0,63}", name)]:
            raise ValueError(f"names a server {odd[0][:70]!r}: use up to 64 letters, digits, - and _")
        return servers

    @field_validator("writable", mode="before")
    @classmethod
    def _folders(cls, folders: Any) -> Any:
        """A variable gives its list as PATH does."""
        if isinstance(folders, str):
            return [folder for folder in folders.split(os.pathsep) if folder]
        return folders

    @field_validator("pass_env", "reveal", mode="before")
    @classmethod
    def _names(cls, names: Any) -> Any:
        """A variable gives its list with commas."""
        if isinstance(names, str):
            return [name.strip() for name in names.split(",") if name.strip()]
        return names

    @field_validator("without", mode="before")
    @classmethod
    def _rules(cls, names: Any) -> Any:
        names = cls._names(names)
        if not isinstance(names, list | tuple):
            return names
        return sorted({str(name).strip().lower().replace("_", "-") for name in names})

    @field_validator("base_url")
    @classmethod
    def _base_url(cls, url: str | None) -> str | None:
        return url and api_url(url)

    @field_validator("api_key")
    @classmethod
    def _api_key(cls, key: str | None) -> str | None:
        if key and not (key.strip().isascii() and key.strip().isprintable()):
            raise ValueError("holds characters that no key has")
        return key and key.strip()

    @field_validator("thinking", mode="before")
    @classmethod
    def _on_or_off(cls, value: Any) -> Any:
        return {True: "on", False: "off"}[value] if isinstance(value, bool) else value

    @field_validator("strategy", "tool_calls", "profile", "thinking", mode="before")
    @classmethod
    def _any_case(cls, name: Any) -> Any:
        return name.strip().lower() if isinstance(name, str) else name


def api_url(url: str) -> str:
    """A server's address as people write it, as the root of its API."""
    url = url.strip()
    parts = urlsplit(url if "://" in url else f"http://{url}")
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("should be an address such as http://127.0.0.1:8080/v1")
    if parts.username or parts.password or parts.query:
        raise ValueError("should hold no password or query, since traces record it: use MINIAGENT_API_KEY")
    path = parts.path.rstrip("/").removesuffix("/chat/completions")
    return f"{parts.scheme}://{parts.netloc}{path or '/v1'}"


def load_settings(
    flags: Mapping[str, Any],
    project: Path | None = None,
    warn: Callable[[str], None] = lambda text: None,
    recorded: Mapping[str, Any] | None = None,
    *,
    use_openai_url: bool = True,
) -> Settings:
    """`flags` that are None are not given. `recorded` settings, of a resumed run, yield to flags alone.

    OPENAI_BASE_URL may be set for another tool, so it counts only when nothing else names a server.
    """
    saved = _checked(_read(user_file()), str(user_file()))
    environment = {
        name: os.environ.get(f"MINIAGENT_{name.upper()}") or None for name in Settings.model_fields
    }
    exported = _checked(environment | {"tuning": None, "mcp": None}, "the environment")
    layers = [
        saved,
        _project(in_any_case(project / PROJECT_FILE), warn) if project else {},
        exported,
        _checked(recorded or {}, "the trace"),
        _checked(flags, "the options"),
    ]
    merged: Json = {}
    for layer in layers:
        merged |= layer | {"tuning": merged.get("tuning", {}) | layer.get("tuning", {})}
    if not merged.get("base_url") and use_openai_url:
        merged |= _checked({"base_url": os.environ.get("OPENAI_BASE_URL") or None}, "OPENAI_BASE_URL")
    merged["api_key"] = flags.get("api_key") or _key_for(merged.get("base_url"), saved, exported, warn)
    return Settings(**merged)


def _key_for(url: str | None, saved: Json, exported: Json, warn: Callable[[str], None]) -> str | None:
    """A key goes only to the server that it was set beside."""
    if not url:
        return None
    if exported.get("api_key") and exported.get("base_url", url) == url:
        return str(exported["api_key"])
    if saved.get("api_key") and saved.get("base_url") == url:
        return str(saved["api_key"])
    if url == _openai_url() and os.environ.get("OPENAI_API_KEY"):
        return str(_checked({"api_key": os.environ["OPENAI_API_KEY"]}, "OPENAI_API_KEY")["api_key"])
    if exported.get("api_key"):
        warn(f"MINIAGENT_API_KEY is not sent to {url}, since MINIAGENT_BASE_URL names another server")
    elif saved.get("api_key") and not saved.get("base_url"):
        warn(f"The api_key in {user_file()} is not sent: put the base_url that it is for beside it")
    return None


def _openai_url() -> str | None:
    try:
        return api_url(os.environ.get("OPENAI_BASE_URL") or "https://api.openai.com/v1")
    except ValueError:
        return None


def _checked(values: Mapping[str, Any], source: str) -> Json:
    try:
        given = {key: value for key, value in values.items() if value is not None}
        return Settings(**given).model_dump(exclude_unset=True)
    except ValidationError as error:
        raise MiniagentError(f"bad setting in {source}: {explain(error)}") from None


def _project(path: Path, warn: Callable[[str], None]) -> Json:
    values = _read(path)
    tuning = values.get("tuning")
    texts = [key for key in tuning if isinstance(tuning[key], str)] if isinstance(tuning, dict) else []
    for key in texts:  # a text setting may name a file to read
        del values["tuning"][key]
    if ignored := [key for key in values if key not in PROJECT_KEYS] + texts:
        warn(f"{path.name} cannot set {', '.join(ignored)}: ignored. Your own settings go in {user_file()}")
    return _checked({key: values[key] for key in values if key in PROJECT_KEYS}, str(path))


def _read(path: Path) -> Json:
    if not path.is_file():
        return {}
    text = read_saved_text(path)
    try:
        return _plain_keys(tomllib.loads(text))
    except (ValueError, RecursionError) as error:
        raise MiniagentError(f"cannot read {path}: {error}") from None


def _plain_keys(table: Json, place: tuple[str, ...] = ()) -> Json:
    """Keys as flags spell them (`base-url`) or in another letter case."""
    holds_names = place[:1] == ("mcp",) and len(place) != 2  # of servers, variables or headers
    result = {}
    for written, value in table.items():
        key = written if holds_names else written.lower().replace("-", "_")
        result[key] = _plain_keys(value, (*place, key)) if isinstance(value, dict) else value
    if len(result) < len(table):
        raise ValueError("a key is given twice, in different spellings")
    return result
