"""Exact counts from llama-server's own endpoints, remembered so that a trace can hold them."""

from collections.abc import Callable

from miniagent.errors import MiniagentError
from miniagent.history.events import RulerSpec
from miniagent.history.messages import Json
from miniagent.wire.chat import digest

Post = Callable[[str, Json], Json]


class EndpointRuler:
    def __init__(self, spec: RulerSpec, post: Post | None) -> None:
        """Without `post` it knows only what is put in `counts`."""
        self.spec = spec
        self.counts: dict[str, int] = {}
        self.unrecorded: dict[str, int] = {}
        self._post = post

    def text(self, text: str) -> int:
        return self._count(text)

    def prompt(self, request: Json) -> int:
        return self._count(request)

    def observe(self, request: Json, prompt_tokens: int) -> None:
        """An exact count has nothing to learn."""

    def _count(self, item: str | Json) -> int:
        key = digest(item)[:12]
        if key not in self.counts:
            if self._post is None:
                raise MiniagentError("the server never counted this text")
            whole = isinstance(item, dict)
            text = self._post("/apply-template", item).get("prompt") if isinstance(item, dict) else item
            tokens = self._post("/tokenize", {"content": text, "add_special": whole}).get("tokens")
            if not isinstance(tokens, list):
                raise MiniagentError(
                    "the server's /tokenize gave no tokens: name the tokenizer with --tokenizer"
                )
            self.counts[key] = self.unrecorded[key] = len(tokens)
        return self.counts[key]
