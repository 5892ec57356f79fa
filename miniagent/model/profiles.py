"""Choosing a profile: the model's family, the server's habits, and the user's settings over both."""

import re
import tomllib
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Literal, NamedTuple

from miniagent.config import Settings
from miniagent.errors import MiniagentError
from miniagent.history.messages import Frozen, Json
from miniagent.history.profile import CallForm, Fillers, OldReasoning, Profile
from miniagent.model.call_syntaxes import EXAMPLES
from miniagent.wire.text_calls import PLAIN_EXAMPLE, PLAIN_GUIDE

SAMPLING = ("temperature", "top_p", "top_k", "presence_penalty", "repetition_penalty")
CHOSEN = (*SAMPLING, "profile", "thinking", "thinking_limit", "send_reasoning", "fresh_attempts")
THINKING_LIMITS = {"low": 512, "medium": 2048, "high": 8192}  # tokens


class Family(Frozen):
    """One table of profiles.toml."""

    names: str = ""
    template: tuple[str, ...] = ()
    sampling: Json = {}
    sampling_without_thinking: Json = {}
    thinking: Literal["unknown", "switch", "effort"] = "unknown"
    effort: str = ""
    thinking_limit: int = THINKING_LIMITS["medium"]
    opens_thinking: bool = False
    switch_at_start: bool = False
    system_in_task: bool = False
    send_reasoning: bool = False
    reasoning_in_text: bool = False
    keep_reasoning: Json = {}
    old_reasoning: OldReasoning = "as_it_is"
    fillers: Fillers = "left_out"
    calls: CallForm = "native"
    syntax: str = ""
    fresh_attempts: bool = False
    short_ids: bool = False
    trimmable_cache: bool = True


class Habits(NamedTuple):
    """How one kind of server differs from the others."""

    reasoning_field: str = "reasoning_content"
    switches_by_effort: bool = False  # it takes `reasoning_effort`, and passes nothing to the template
    own_templates: bool = False  # it does not use the model's
    thinking_limit_field: str = ""
    closing_words_field: str = ""
    limit_field: str = "max_tokens"
    sampling_names: dict[str, str | None] = {}  # its own name for a setting, or None when it has none
    fallback_sampling: Json = {}  # for a model of which nothing is known
    seed_once: bool = False


HABITS = {
    # It decodes greedily unless told otherwise, and a request with a seed bypasses its cache's limits.
    "mlx": Habits(fallback_sampling={"temperature": 0.6, "top_p": 0.95}, seed_once=True),
    "llama.cpp": Habits(
        thinking_limit_field="thinking_budget_tokens",
        closing_words_field="reasoning_budget_message",
        sampling_names={"repetition_penalty": "repeat_penalty"},
    ),
    # A request that names no sampling gets 1.0 and 1.0, over the model's own settings.
    "ollama": Habits(
        reasoning_field="reasoning",
        switches_by_effort=True,
        own_templates=True,
        sampling_names={"top_k": None, "repetition_penalty": None},
        fallback_sampling={"temperature": 0.6, "top_p": 0.95},
    ),
    "lmstudio": Habits(switches_by_effort=True, sampling_names={"repetition_penalty": "repeat_penalty"}),
    "vllm": Habits(reasoning_field="reasoning", thinking_limit_field="thinking_token_budget"),
    "openai": Habits(
        reasoning_field="",
        switches_by_effort=True,
        own_templates=True,
        limit_field="max_completion_tokens",
        sampling_names={"top_k": None, "repetition_penalty": None},
    ),
}


class Clues(NamedTuple):
    """What is known of the model that is being served."""

    server: str
    names: Sequence[str]
    template: str = ""
    generation: Json = {}  # its generation_config.json, or the like
    takes_tools: bool = True
    think_token: int | None = None  # the id of `<think>`


@cache
def families() -> dict[str, Family]:
    tables = tomllib.loads(files("miniagent.model").joinpath("profiles.toml").read_text("utf-8"))
    return {name: Family(**table) for name, table in tables.items()}


def choose_profile(clues: Clues, settings: Settings) -> Profile:
    name, by_name = _family_of(clues, settings.profile)
    family, habits = families().get(name, Family()), HABITS.get(clues.server, Habits())
    calls = _call_form(family, clues, settings)
    thinks = family.thinking != "unknown" and settings.thinking != "off"
    send_reasoning = family.send_reasoning if settings.send_reasoning is None else settings.send_reasoning
    reasoning_field = habits.reasoning_field if send_reasoning and calls == "native" else ""
    if send_reasoning and family.reasoning_in_text:
        reasoning_field = "content"
    if reasoning_field and family.syntax == "harmony" and clues.server == "mlx":
        reasoning_field = "thinking"  # mlx_lm.server hands the message to the template as it is
    limit = settings.thinking_limit or THINKING_LIMITS.get(settings.thinking or "", family.thinking_limit)
    can_switch_off = family.thinking != "unknown" or settings.thinking is not None
    keeping = _keeping_reasoning(family, habits, clues)
    no_thinking = _switches(family, habits, "off", keeping) if can_switch_off else {}
    return Profile(
        name=name,
        chosen=settings.model_dump(include=set(CHOSEN), exclude_none=True),
        sampling=_sampling(family, by_name, habits, clues, settings),
        switches=_switches(family, habits, settings.thinking, keeping),
        no_thinking=no_thinking,
        switch_at_start=_switch_is_at_start(family, clues, settings),
        sparing=_sparing(family, habits, clues, settings, no_thinking) if thinks else {},
        thinking_limit=limit if thinks or settings.thinking_limit else None,
        thinking_limit_field=habits.thinking_limit_field,
        closing_words_field=habits.closing_words_field,
        system_in_task=family.system_in_task and thinks,
        reasoning_field=reasoning_field,
        reasoning_or_text=family.syntax == "harmony",
        old_reasoning="as_it_is" if keeping or habits.own_templates else family.old_reasoning,
        fillers=family.fillers,
        calls=calls,
        call_guide=PLAIN_GUIDE if calls == "plain" else "",
        call_example=PLAIN_EXAMPLE if calls == "plain" else EXAMPLES.get(family.syntax, ""),
        fresh_attempts=family.fresh_attempts if settings.fresh_attempts is None else settings.fresh_attempts,
        short_ids=family.short_ids,
        limit_field=habits.limit_field,
        seed_once=habits.seed_once,
        trimmable_cache=family.trimmable_cache,
    )


def opens_thinking(profile: Profile, options: Json) -> bool:
    """Whether the template opens the thinking itself, so that a reply has only the closing tag."""
    family = families().get(profile.name, Family())
    is_off = profile.no_thinking and profile.for_request(options).switches == profile.no_thinking
    return family.opens_thinking and not is_off


def _keeping_reasoning(family: Family, habits: Habits, clues: Clues) -> Json:
    """The variables with which the template keeps the reasoning of earlier requests, if it has them."""
    has_them = all(name in clues.template for name in family.keep_reasoning)
    is_only_way = family.old_reasoning == "as_it_is"
    return family.keep_reasoning if (has_them or is_only_way) and not habits.switches_by_effort else {}


def _switch_is_at_start(family: Family, clues: Clues, settings: Settings) -> bool:
    states_effort = bool(family.effort) and settings.thinking in ("low", "high")
    marks_every_request = "/nothink" in clues.template  # as GLM-4.5's does
    return family.switch_at_start or states_effort or marks_every_request


def _sparing(family: Family, habits: Habits, clues: Clues, settings: Settings, no_thinking: Json) -> Json:
    """The best means that this server has, for this template."""
    if family.thinking == "effort" or habits.own_templates:
        return {}
    if not (habits.closing_words_field or _switch_is_at_start(family, clues, settings)):
        return no_thinking
    if habits.thinking_limit_field:
        return {habits.thinking_limit_field: 0}
    if clues.think_token is None or family.opens_thinking:
        return {}
    return {"logit_bias": {str(clues.think_token): -100}}  # a model that cannot open its thinking answers


def _family_of(clues: Clues, wanted: str | None) -> tuple[str, bool]:
    """The family's name, or "", and whether more than the template speaks for it."""
    if wanted == "none":
        return "", False
    if wanted and wanted not in families():
        raise MiniagentError(f"unknown profile {wanted!r}: choose from {', '.join(families())}, or none")
    if wanted:
        return wanted, True
    for model in clues.names:
        for name, family in families().items():
            if re.search(family.names, model, re.IGNORECASE):
                return name, True
    for name, family in families().items():
        if family.template and all(text in clues.template for text in family.template):
            return name, False
    return "", False


def _call_form(family: Family, clues: Clues, settings: Settings) -> CallForm:
    if settings.tool_calls == "native":
        return "native"
    # mlx_lm.server gives whatever is inside <tool_call> to the model's own parser, which drops JSON.
    json_is_lost = clues.server == "mlx" and family.syntax in ("tags", "keys")
    if settings.tool_calls == "plain" or (settings.tool_calls == "text" and json_is_lost):
        return "plain"
    if settings.tool_calls == "text":
        return "json"
    if family.calls == "native" and not clues.takes_tools:
        return "json"
    return family.calls


def _sampling(family: Family, by_name: bool, habits: Habits, clues: Clues, settings: Settings) -> Json:
    published = {
        key: value
        for key, value in clues.generation.items()
        if key in SAMPLING and isinstance(value, int | float)
    }
    # A model known only by its template is someone's fine-tune, whose own file knows better.
    values = published | family.sampling if by_name else family.sampling | published
    values = values or dict(habits.fallback_sampling)
    if settings.thinking == "off":
        values |= family.sampling_without_thinking
    values |= settings.model_dump(include=set(SAMPLING), exclude_none=True)
    renamed = {habits.sampling_names.get(key, key): value for key, value in values.items()}
    return {key: value for key, value in renamed.items() if key}


def _switches(family: Family, habits: Habits, thinking: str | None, keeping: Json) -> Json:
    """The request fields for one value of `--thinking`. None is the family's default."""
    effort = thinking if thinking in THINKING_LIMITS else family.effort
    if family.thinking == "effort":  # it always thinks, more or less
        effort = "low" if thinking == "off" else effort or "medium"
        fields = {"reasoning_effort": effort}
        return fields if habits.switches_by_effort else {"chat_template_kwargs": fields}
    if habits.switches_by_effort:
        if thinking is None:
            return {}
        return {"reasoning_effort": "none" if thinking == "off" else effort or "medium"}
    if thinking is None and family.thinking == "unknown":
        return {}
    variables: Json = {"enable_thinking": thinking != "off"} | keeping
    if family.effort and thinking != "off":
        variables["reasoning_effort"] = "xhigh" if effort == "high" else effort
    return {"chat_template_kwargs": variables}
