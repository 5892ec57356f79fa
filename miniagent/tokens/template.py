"""The exact count: render the chat template as the server does, then tokenize."""

import json
import re
from collections.abc import Callable, Iterable
from datetime import datetime
from functools import lru_cache
from typing import Any, NoReturn

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment

from miniagent.errors import MiniagentError
from miniagent.history.events import RulerSpec
from miniagent.history.messages import Json, clean
from miniagent.tokens.estimate import PER_IMAGE
from miniagent.wire.chat import text_of


class TemplateRuler:
    def __init__(self, spec: RulerSpec, encode: Callable[[str], int], markers: Iterable[str]) -> None:
        """`markers` are control tokens. No token spans one, so the text between is counted once and kept."""
        self.spec = spec
        self._encode = lru_cache(maxsize=4096)(encode)
        self._template = _compile(spec.template)
        used = [marker for marker in markers if marker in spec.template or marker in spec.variables.values()]
        self._segments = re.compile("(" + ("|".join(map(re.escape, used)) or "(?!)") + ")")
        self._now = datetime.fromisoformat(spec.now) if spec.now else datetime.now()

    def text(self, text: str) -> int:
        return self._encode(text)

    def prompt(self, request: Json) -> int:
        lists = (m["content"] for m in request["messages"] if isinstance(m.get("content"), list))
        images = sum("text" not in part for parts in lists for part in parts)
        return self.rendered(self.render(request)) + PER_IMAGE * images

    def rendered(self, prompt: str) -> int:
        """Tokens in what `render` gave."""
        first, *rest = self._segments.split(prompt)
        segments = [first, *(marker + text for marker, text in zip(rest[::2], rest[1::2], strict=True))]
        return sum(map(self._encode, segments))

    def observe(self, request: Json, prompt_tokens: int) -> None:
        """An exact count has nothing to learn."""

    def render(self, request: Json, now: datetime | None = None) -> str:
        try:
            return self._template.render(
                **self.spec.variables | request.get("chat_template_kwargs", {}),
                messages=[_as_served(message) for message in request["messages"]],
                tools=request.get("tools") or None,
                add_generation_prompt=True,
                strftime_now=(now or self._now).strftime,
            )
        except (jinja2.TemplateError, TypeError, ValueError, LookupError) as error:
            raise MiniagentError(
                f"the chat template of {self.spec.name} refuses this request: {error}"
            ) from None


def _as_served(message: Json) -> Json:
    """What mlx_lm.server and transformers do to a message before the template sees it."""
    served = {key: value for key, value in message.items() if value is not None}
    served["content"] = text_of(message.get("content"))
    if thought := served.get("reasoning") or served.get("thinking") or served.get("reasoning_content"):
        served |= {"reasoning_content": thought, "thinking": thought}
    if served.get("tool_calls"):
        served["tool_calls"] = [_with_decoded_arguments(call) for call in served["tool_calls"]]
    return served


def _with_decoded_arguments(call: Json) -> Json:
    try:
        arguments = clean(json.loads(call["function"]["arguments"]))
    except (ValueError, TypeError, KeyError, RecursionError):
        return call  # other agents' histories hold free-text arguments
    return {**call, "function": {**call["function"], "arguments": arguments}}


def _refuse(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


def _tojson(value: Any, ensure_ascii: bool = False, **options: Any) -> str:
    # Jinja's own filter sorts keys and escapes HTML, which changes the count.
    return json.dumps(value, ensure_ascii=ensure_ascii, **options)


@lru_cache(maxsize=16)
def _compile(source: str) -> jinja2.Template:
    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    environment.filters["tojson"] = _tojson
    environment.globals["raise_exception"] = _refuse
    # `generation` marks text for training and prints it unchanged, as `with` does.
    source = re.sub(r"(\{%[-+]?\s*(?:end)?)generation(?=\s*[-+]?%\})", r"\1with", source)
    try:
        return environment.from_string(source)
    except jinja2.TemplateSyntaxError as error:
        raise MiniagentError(
            f"the chat template is not valid Jinja (line {error.lineno}): {error.message}"
        ) from None
