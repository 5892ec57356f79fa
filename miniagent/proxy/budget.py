"""A conversation's budget and reply limit, given that a client's fixed prompt may fill most of the window."""

import math
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from miniagent.errors import TooLarge
from miniagent.history.events import Setup
from miniagent.history.messages import Json, Message
from miniagent.tokens.budget import LARGEST_DEFAULT_BUDGET, MAX_REPLY, budget_for, least_reply, reply_room
from miniagent.tokens.counter import Ruler
from miniagent.tokens.estimate import Estimate
from miniagent.wire import chat

WORKING_TOKENS = 2000  # the least beside the fixed prompt in which an agent gets anything done
STEP_TOKENS = 256  # a corrected estimate should not change the budget at every turn
LARGE_PROMPT_TOKENS = 4000  # below this, an estimate that is too high costs little


class Sizes(NamedTuple):
    budget: int
    doubt: int  # how much of the budget is allowed only because the estimate is probably too high


def sizes_for(setup: Setup, ruler: Ruler, history: Sequence[Message]) -> Sizes:
    """`setup` has the budget that the user asked for, if any. Raises TooLarge."""
    prompt = _fixed_prompt(setup, history)
    fixed = ruler.prompt(prompt)
    budget = _budget(setup, fixed)
    doubt = 0
    if isinstance(ruler, Estimate) and fixed >= LARGE_PROMPT_TOKENS and fixed + WORKING_TOKENS > budget:
        # The next reply's usage settles it, whereas a refusal now could be for nothing.
        doubt = max(0, fixed - ruler.likely(prompt)) // STEP_TOKENS * STEP_TOKENS
    if fixed - doubt >= budget:
        raise TooLarge(_too_large(setup, fixed, budget))
    return Sizes(budget + doubt, doubt)


def _fixed_prompt(setup: Setup, history: Sequence[Message]) -> Json:
    """The system prompt and the tools, which compaction cannot shorten."""
    opening = takewhile(lambda message: message.role == "system", history)
    system = "\n\n".join(message.content for message in opening)
    messages = [Message(role="system", content=system)] if system else []
    return chat.prompt([*messages, Message(role="user", content=".")], setup.tools, setup.profile)


def _budget(setup: Setup, fixed: int) -> int:
    window = setup.window
    if window is None:
        assert setup.budget
        return setup.budget
    if setup.budget:
        return budget_for(window, MAX_REPLY, setup.budget)
    # The reply gets at most a third of what the fixed prompt leaves.
    third = (window - fixed) // 3 // STEP_TOKENS * STEP_TOKENS
    budget = max(budget_for(window, MAX_REPLY), window - max(third, least_reply(window)))
    return min(budget, LARGEST_DEFAULT_BUDGET + fixed // STEP_TOKENS * STEP_TOKENS)


def _too_large(setup: Setup, fixed: int, budget: int) -> str:
    needed = math.ceil((fixed + WORKING_TOKENS) / 500) * 500
    about = "" if setup.ruler.exact else "about "
    text = (
        f"this client's fixed prompt (its system prompt and tools) takes {about}{fixed:,} tokens, which does "
        f"not fit the budget of {budget:,}. Start the proxy with --budget {needed} or more"
    )
    if setup.window and budget_for(setup.window, MAX_REPLY, needed) < needed:
        window = needed + WORKING_TOKENS
        text += (
            f". That needs a window of {window:,}, not {setup.window:,}: start the server with one, "
            "and give it to the proxy with --window"
        )
    return text


def with_reply_limit(options: Json, fields: Sequence[str], setup: Setup, prompt_tokens: int) -> Json:
    """The options, with the client's reply limit lowered to what the window has left."""
    limited = dict(options)
    for name in fields:
        if isinstance(options.get(name), int):
            limited[name] = reply_room(setup.model_copy(update={"max_reply": options[name]}), prompt_tokens)
    return limited
