"""miniagent's compaction for any Python agent that speaks the OpenAI chat format."""

import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from miniagent.compaction.boundaries import NO_REPLY
from miniagent.compaction.engine import Resources, Summariser, compact
from miniagent.compaction.registry import DEFAULT, make_policy
from miniagent.errors import MiniagentError
from miniagent.history.archive import Archive
from miniagent.history.fold import Context
from miniagent.history.messages import Json, Message, clean
from miniagent.tokens.counter import RequestCounter, Ruler
from miniagent.tokens.estimate import PER_CALL
from miniagent.tokens.load import load_ruler
from miniagent.wire import chat

# The caller's messages go out as they came, so two of the user's cannot be joined, and need a reply between.
# A model imitates a placeholder there, and some servers refuse an empty one.
_BETWEEN = Message(role="assistant", content="Go on.")


class Compactor:
    """Fits one conversation into `budget` tokens, turn after turn. docs/library.md describes it."""

    def __init__(
        self,
        budget: int,
        strategy: str = DEFAULT,
        tokenizer: str | os.PathLike[str] | None = None,
        *,
        settings: Mapping[str, Any] | None = None,
        summarise: Callable[[list[Json], int], str | None] | None = None,
        archive: str | os.PathLike[str] | None = None,
    ) -> None:
        if not isinstance(budget, int) or isinstance(budget, bool) or budget < 1:
            raise MiniagentError(f"the budget must be a whole number of tokens above 0, not {budget!r}")
        self._budget, self._strategy, self._settings = budget, str(strategy), dict(settings or {})
        self._root = None if archive is None else Path(archive).expanduser().absolute()
        self._start()
        self._counter = _Counter(load_ruler(os.fspath(tokenizer) if tokenizer else None))
        self._summarise = _summariser(summarise) if summarise else None

    def _start(self) -> None:
        """Begin a conversation. It gets a folder of its own, so that earlier pointers stay true."""
        self._policy = make_policy(self._strategy, self._settings)
        self._archive = Archive()
        if self._root:
            self._archive.folder = self._root / self._archive.folder.name
        self._context = Context()
        self._seen: list[Any] = []

    def fit(self, messages: Iterable[Any], tools: Iterable[Any] | None = None) -> list[dict[str, Any]]:
        """The messages to send, given the whole uncompacted history and the tools sent with it."""
        history = _listed(messages, "messages")
        schemas = [clean(_copied(tool)) for tool in _listed(tools or (), "tools")]
        if not all(isinstance(schema, dict) for schema in schemas):
            raise MiniagentError("each tool must be a dict in the OpenAI format")
        # Copies share their strings with the caller's, so this compares addresses and not text.
        known = history[: len(self._seen)]
        if known != self._seen and list(map(_copied, known)) != self._seen:
            self._start()
        for data in map(_copied, history[len(self._seen) :]):
            try:
                self._context.append(chat.from_wire(data))
            except MiniagentError as error:
                raise MiniagentError(f"messages[{len(self._seen)}] is {error}") from None
            self._seen.append(data)
        if not history:
            return []
        self._counter.tools = schemas
        resources = Resources(self._budget, self._counter, self._archive, self._summarise)
        for compaction in compact(self._context, self._policy, resources):
            self._context.apply(compaction)
        self._context.sent = len(self._context.entries)
        return list(map(_copied, _sent(self._context.messages)))

    def observe(self, prompt_tokens: int) -> None:
        """Correct an estimated count with the server's `usage.prompt_tokens` for the last request."""
        if not isinstance(prompt_tokens, int):
            raise MiniagentError(f"prompt_tokens must be a whole number, not {prompt_tokens!r}")
        if self._context.entries:
            self._counter.observe(_spoken(self._context.messages), prompt_tokens)


class _Counter(RequestCounter):
    """Some templates, SmolLM2's among them, leave out calls and tools. They are sent, so they count."""

    def __init__(self, ruler: Ruler) -> None:
        super().__init__(ruler)
        self._blind = ruler.spec.kind == "template" and "tool_calls" not in ruler.spec.template

    def count(self, messages: Sequence[Message], *, tools: bool = True) -> int:
        total = super().count(_spoken(messages), tools=tools)
        if not self._blind:
            return total
        calls = (call for message in messages for call in message.calls)
        total += sum(self.text(call.name) + self.text(call.arguments) + PER_CALL for call in calls)
        return total + (self.text(json.dumps(self.tools, ensure_ascii=False)) if tools and self.tools else 0)


def _listed(items: Any, name: str) -> list[Any]:
    if isinstance(items, str | bytes | Mapping) or not isinstance(items, Iterable):
        raise MiniagentError(f"{name} must be a list, not {type(items).__name__}")
    return list(items)


def _copied(value: Any, depth: int = 0) -> Any:
    """A deep copy as plain JSON data. The openai package's message objects become dicts."""
    if isinstance(value, str | int | float | None):
        return value
    if depth > 100:
        raise MiniagentError("a message or tool is nested more than 100 deep")
    if isinstance(value, Mapping):
        return {key: _copied(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_copied(item, depth + 1) for item in value]
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", exclude_none=True)
    raise MiniagentError(f"a message or tool holds a {type(value).__name__}, which is not JSON data")


def _spoken(messages: Sequence[Message]) -> list[Message]:
    return [_BETWEEN if message == NO_REPLY.message else message for message in messages]


def _sent(messages: Sequence[Message]) -> list[Json]:
    return [chat.to_wire(message) for message in _spoken(messages)]


def _summariser(summarise: Callable[[list[Json], int], str | None]) -> Summariser:
    return lambda messages, max_tokens: clean(summarise(_sent(messages), max_tokens))
