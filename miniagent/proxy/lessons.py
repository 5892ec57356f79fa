"""Learning from a refusal how the request should have been sent."""

import re

from miniagent.history.messages import media_in
from miniagent.model.corrections import chat_correction, field_correction
from miniagent.model.refusals import is_overflow, named_window, refuses_images
from miniagent.proxy.exchange import Exchange
from miniagent.proxy.upstream import Upstream
from miniagent.wire import chat_format

_ONLY_IN_PART = re.compile(r"unsupported|unrecogni[sz]ed|unknown|not support|extra input|'input text'", re.I)


def learn(upstream: Upstream, exchange: Exchange, refusal: str) -> bool:
    """Whether the next request will be sent differently."""
    if is_overflow(refusal):
        lesson = _learn_window(upstream, exchange, refusal)
    else:
        lesson = _learn_text_only(upstream, exchange, refusal) or _learn_fields(upstream, exchange, refusal)
    if lesson:
        upstream.say_once(lesson)
    return bool(lesson)


def chat_may_do(exchange: Exchange, refusal: str) -> bool:
    """Whether the server seems to speak only a part of the client's format."""
    if exchange.setup.wire == chat_format.NAME or is_overflow(refusal):
        return False
    has_other_tools = any(tool.get("type", "function") != "function" for tool in exchange.setup.native_tools)
    names_tools = re.search(r"\btools?\b|'function'", refusal, re.I)
    return bool((has_other_tools and names_tools) or _ONLY_IN_PART.search(refusal))


def _learn_window(upstream: Upstream, exchange: Exchange, refusal: str) -> str:
    window, believed = named_window(refusal), exchange.setup.window
    if window is None or (believed and believed <= window):
        return ""
    upstream.named_window = window
    return f"The server's window is {window:,}"


def _learn_text_only(upstream: Upstream, exchange: Exchange, refusal: str) -> str:
    setup, has_images = exchange.setup, any(map(media_in, exchange.incoming.parsed.messages))
    if not has_images or setup.text_only or not refuses_images(refusal):
        return ""
    upstream.text_only.add((setup.model, setup.wire))
    return "The model reads only text. In place of each image, it is told that one was there"


def _learn_fields(upstream: Upstream, exchange: Exchange, refusal: str) -> str:
    setup = exchange.setup
    correct = chat_correction if setup.wire == chat_format.NAME else field_correction
    correction = correct(refusal, setup.profile, exchange.fields)
    if correction is None:
        return ""
    upstream.corrections.setdefault((setup.model, setup.wire), {}).update(correction.changes)
    return correction.cause
