"""Exact counts from llama-server's own endpoints, remembered so that a trace can hold them."""

from collections.abc import Callable, Sequence

from miniagent.errors import MiniagentError
from miniagent.history.events import RulerSpec
from miniagent.history.messages import Json
from miniagent.wire.chat import digest

Post = Callable[[str, Json], Json]
# Tokenizers differ on these. Traces hold what a server made of this text, so it never changes.
SAMPLE = "He'LL parseHTTPDate(x):\r\n\t    1234567 /a/\n\n解析 हिन्दी e\u0301 🎉 Việt  "


def fingerprint(ids: Sequence[int]) -> str:
    return digest(list(ids))[:16]


def key_of_rendered(prompt: str) -> str:
    return digest(["rendered", prompt])[:12]


def tokenize(post: Post, text: str, *, whole_prompt: bool = False) -> list[int]:
    tokens = post("/tokenize", {"content": text, "add_special": whole_prompt}).get("tokens")
    if not isinstance(tokens, list):
        raise MiniagentError("the server's /tokenize gave no tokens: name the tokenizer with --tokenizer")
    return tokens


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
            if isinstance(item, str):
                found = {key: len(tokenize(self._post, item))}
            else:
                prompt = self._post("/apply-template", item).get("prompt")
                if not isinstance(prompt, str):
                    raise MiniagentError("the server's /apply-template gave no prompt")
                tokens = len(tokenize(self._post, prompt, whole_prompt=True))
                # By the second key, replay knows whether it renders the text that the server did.
                found = {key: tokens, key_of_rendered(prompt): tokens}
            self.counts |= found
            self.unrecorded |= found
        return self.counts[key]
