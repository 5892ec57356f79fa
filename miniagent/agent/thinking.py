"""Changing how much the model may think, in mid-conversation and without loading it again."""

from miniagent.config import Settings
from miniagent.errors import MiniagentError
from miniagent.history.events import Setup
from miniagent.model.profiles import THINKING_LIMITS, Clues, choose_profile
from miniagent.tokens.budget import ANSWER_TOKENS

LEVELS = ("on", "off", *THINKING_LIMITS)
MAX_LIMIT = 1_000_000


def with_thinking(settings: Settings, amount: str) -> Settings:
    """`amount` is one of LEVELS, or a number of tokens."""
    amount = amount.lower().replace(",", "")
    if amount in LEVELS or amount == "0":
        level = "off" if amount == "0" else amount
        return settings.model_copy(update={"thinking": level, "thinking_limit": None})
    if not (amount.isdecimal() and len(amount) < 10 and 0 < int(amount) <= MAX_LIMIT):
        raise MiniagentError(f"/thinking takes show, hide, {', '.join(LEVELS)}, or a number of tokens.")
    return settings.model_copy(update={"thinking": settings.thinking and "on", "thinking_limit": int(amount)})


def rethought(setup: Setup, clues: Clues, before: Settings, after: Settings) -> Setup:
    """Only what follows from the change is changed, so what the server's refusals have taught stays."""
    old, new = choose_profile(clues, before), choose_profile(clues, after)
    changes = {key: value for key, value in new if value != getattr(old, key)}
    # A model that does not think reads its system prompt in either place, so that need not move back.
    changes["system_in_task"] = setup.profile.system_in_task or new.system_in_task
    profile = setup.profile.model_copy(update=changes)
    max_reply = max(setup.max_reply, profile.thinking_limit + ANSWER_TOKENS if profile.thinking_limit else 0)
    return setup.model_copy(update={"profile": profile, "max_reply": max_reply})


def describe_thinking(setup: Setup) -> str:
    profile = setup.profile
    level = profile.chosen.get("thinking")
    if level == "off":
        return "Thinking is off."
    if profile.thinking_limit:
        return f"Thinking is {level or 'on'}, up to {profile.thinking_limit:,} tokens in a reply."
    return f"Thinking is {level or 'left to the model'}, with no limit of its own: `/thinking 2000` sets one."
