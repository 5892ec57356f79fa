"""How each peer guesses a token count. The rounding is theirs."""

import json
import math
import re
from collections.abc import Callable
from functools import lru_cache

from miniagent.history.messages import Call, Message
from miniagent.wire.chat import to_wire

_CJK = re.compile("[\u4e00-\u9fff\u3400-\u4dbf\uf900-\ufaff\u3000-\u303f\uff00-\uff65]")
_SYMBOL = re.compile(r"[^\w\s]")
_ASCII = bytes(range(128))
_ASCII_SYMBOLS = bytes(code for code in _ASCII if _SYMBOL.match(chr(code)))
PI_IMAGE = 4800  # UTF-16 units


def _units(text: str) -> int:
    """JavaScript's length."""
    return len(text) if text.isascii() else len(text.encode("utf-16-le")) // 2


def _ascii(text: str) -> int:
    return len(text.encode("ascii", "ignore"))


def corecoder_04(text: str) -> int:
    return len(text) // 3


@lru_cache(maxsize=4096)
def corecoder_07(text: str) -> int:
    # Searching only what is left of the text without its ASCII is many times faster.
    data = text.encode()
    rest = data.translate(None, _ASCII).decode()
    symbols = len(data) - len(data.translate(None, _ASCII_SYMBOLS)) + _SYMBOL.subn("", rest)[1]
    cjk, dense = _CJK.subn("", rest)[1], symbols > len(text) / 4
    return math.ceil(cjk / 1.5) + int((len(text) - cjk) / (2.8 if dense else 3.4))


def pi(text: str) -> int:
    return math.ceil(_units(text) / 4)


def opencode(text: str) -> int:
    return (_units(text) + 2) // 4


def codex(text: str) -> int:
    return math.ceil(len(text.encode()) / 4)


@lru_cache(maxsize=4096)
def gemini_cli(text: str) -> int:
    units, plain = _units(text), _ascii(text)
    return units // 4 if units > 100_000 else int(plain / 4 + (units - plain) * 1.5)


def kimi_code(text: str) -> int:
    plain = _ascii(text)
    return math.ceil(plain / 4) + len(text) - plain


ESTIMATORS: dict[str, Callable[[str], int]] = {
    "corecoder-0.4.0": corecoder_04,
    "corecoder-0.7.0": corecoder_07,
    "pi": pi,
    "opencode": opencode,
    "codex": codex,
    "gemini-cli": gemini_cli,
    "kimi-code": kimi_code,
}


def compact_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


@lru_cache(maxsize=4096)
def _as_python(calls: tuple[Call, ...]) -> str:
    return str(to_wire(Message(role="assistant", calls=calls)).get("tool_calls", ""))


def corecoder_message(estimate: Callable[[str], int], message: Message) -> int:
    return estimate(message.content) + (estimate(_as_python(message.calls)) if message.calls else 0)


@lru_cache(maxsize=4096)
def _as_javascript(arguments: str) -> str:
    try:
        return compact_json(json.loads(arguments)).encode("utf-8", "replace").decode()
    except (ValueError, RecursionError):
        return arguments


def pi_message(message: Message) -> int:
    parts = (message.raw or {}).get("content")
    images = sum("text" not in part for part in parts) if isinstance(parts, list) else 0
    texts = [message.content, message.reasoning]
    texts += [call.name + _as_javascript(call.arguments) for call in message.calls]
    return math.ceil((sum(map(_units, texts)) + PI_IMAGE * images) / 4)


def text_of(estimate: Callable[[str], int], message: Message) -> int:
    """A message's words and calls, as one text."""
    return estimate(message.content + "".join(call.name + call.arguments for call in message.calls))


def gemini_message(message: Message) -> int:
    return text_of(gemini_cli, message)


def kimi_message(message: Message) -> int:
    return text_of(kimi_code, message) + kimi_code(message.reasoning)


def opencode_message(message: Message) -> int:
    return opencode(compact_json(to_wire(message)))


def codex_message(message: Message) -> int:
    """Codex serialises its own item types. These are their smallest forms, so this is approximate."""
    if message.role == "tool":
        item: object = {"type": "function_call_output", "call_id": message.call_id, "output": message.content}
    else:
        content = [{"type": "input_text", "text": message.content}]
        item = {"type": "message", "role": message.role, "content": content}
    return codex(compact_json(item))
