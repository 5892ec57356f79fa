"""Counts without the model's chat template, corrected by what the server reports."""

import json
import math
import re
from collections.abc import Callable
from functools import lru_cache

from miniagent.errors import MiniagentError
from miniagent.history.events import RulerSpec
from miniagent.history.messages import Json
from miniagent.wire.chat import text_of

PER_MESSAGE, PER_CALL, PER_REQUEST, TOOL_PREAMBLE, PER_IMAGE = 8, 16, 4, 100, 1000
USUAL_RATIO = 0.8  # of a real count to the cautious one, for agents' system prompts and tools

# One token each: a short run of letters, a digit, one or two marks, a line break with its indent.
_PIECES = re.compile(
    r"[A-Z]?[a-z]{1,6}|[A-Z]{1,3}|[0-9]|[!-/:-@\[-`{-~]{1,2}| (?=[0-9])|\s{2,12}|[\x00-\x1f]"
)


def cautious(text: str) -> int:
    """An estimate meant to err upward. Chinese costs two tokens a character, as in small vocabularies."""
    beyond_ascii = len(text.encode()) - len(text.encode("ascii", "ignore"))
    return math.ceil(1.1 * _PIECES.subn("", text)[1] + beyond_ascii * 2 / 3)


def at_least(text: str) -> int:
    """A count that no real tokenizer goes below."""
    return len(text.split()) + (len(text.encode()) - len(text)) // 6


def pieces(request: Json) -> list[tuple[str, int]]:
    """A request as its tools and messages: the text of each, and the tokens allowed for its framing."""
    found = (
        [(json.dumps(request["tools"], ensure_ascii=False), TOOL_PREAMBLE)] if request.get("tools") else []
    )
    for message in request["messages"]:
        content, calls = message.get("content"), message.get("tool_calls") or ()
        images = sum("text" not in part for part in content) if isinstance(content, list) else 0
        texts = [text_of(content), str(message.get("reasoning_content") or message.get("reasoning") or "")]
        texts += [str(value) for call in calls for value in (call.get("function") or call).values()]
        found.append(
            (" ".join(filter(None, texts)), PER_MESSAGE + PER_CALL * len(calls) + PER_IMAGE * images)
        )
    return found


class Estimate:
    """Text the server has counted is scaled to its figure. New text is never scaled down."""

    def __init__(self, measure: Callable[[str], int] = cautious, spec: RulerSpec | None = None) -> None:
        self.spec = spec or RulerSpec()
        self._measure = lru_cache(maxsize=4096)(measure)
        self._ratio = 1.0
        self._counted: set[str] = set()

    @classmethod
    def tiktoken(cls, name: str) -> "Estimate":
        import tiktoken

        try:
            encoding = tiktoken.get_encoding(name)
        except (ValueError, OSError) as error:
            cause = str(error).splitlines()[0][:200]
            raise MiniagentError(f"cannot load tiktoken's encoding {name!r}: {cause}") from None
        return cls(lambda text: len(encoding.encode_ordinary(text)), RulerSpec(kind="tiktoken", name=name))

    def text(self, text: str) -> int:
        return math.ceil(self._measure(text) * max(1.0, self._ratio))

    def prompt(self, request: Json) -> int:
        total = PER_REQUEST * self._ratio
        for text, framing in pieces(request):
            ratio = self._ratio if text in self._counted else max(1.0, self._ratio)
            total += (self._measure(text) + framing) * ratio
        return math.ceil(round(total, 3))

    def likely(self, request: Json) -> int:
        """A best guess, where `prompt` errs upward for text that the server has not counted."""
        own = PER_REQUEST + sum(self._measure(text) + framing for text, framing in pieces(request))
        usual = USUAL_RATIO if self._measure.__wrapped__ is cautious else 1.0
        return math.ceil(own * (self._ratio if self._counted else usual))

    def observe(self, request: Json, prompt_tokens: int) -> None:
        found = pieces(request)
        # A figure below any tokenizer's is a server that dropped text or counts nothing.
        if prompt_tokens >= max(1, sum(at_least(text) for text, _ in found)):
            own = PER_REQUEST + sum(self._measure(text) + framing for text, framing in found)
            self._ratio = prompt_tokens / own
            self._counted = {text for text, _ in found}
