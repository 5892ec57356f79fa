"""How a window is shared between the prompt and the reply."""

from miniagent.history.events import Setup

DEFAULT = 8192  # for a server that does not say
MAX_REPLY = 4096
ANSWER_TOKENS = 1024  # that a reply has beyond its thinking limit
LEAST_BUDGET = 3072  # that is kept for the prompt, however high the thinking limit
# Some servers load a window of 256k on a large machine, which a laptop would take many minutes to reread.
LARGEST_DEFAULT_BUDGET = 36864


def least_reply(window: int) -> int:
    return min(512, window // 4)


def budget_for(window: int, max_reply: int, wanted: int | None = None) -> int:
    """The budget that was asked for, if it leaves room for a useful reply; else what the window allows."""
    if wanted is None:
        return window - min(max_reply, window // 4)
    return min(wanted, window - min(max_reply, least_reply(window)))


def with_room_to_think(budget: int, window: int, setup: Setup) -> int:
    """The budget, lowered so that even a full request leaves room for the thinking limit and an answer."""
    if not setup.profile.thinking_limit:
        return budget
    prompt_tokens = window - min(setup.profile.thinking_limit + ANSWER_TOKENS, setup.max_reply)
    if not setup.ruler.exact:  # `reply_room` allows for an estimate that is a tenth too low
        prompt_tokens = prompt_tokens * 10 // 11
    return min(budget, max(prompt_tokens, LEAST_BUDGET, window * 2 // 5))


def assumed(budget: int | None, max_reply: int) -> int:
    """The window of a server that does not say. A larger budget is the user's word that it is larger."""
    return DEFAULT if budget is None or budget <= DEFAULT - least_reply(DEFAULT) else budget + max_reply


def reply_room(setup: Setup, prompt_tokens: int) -> int:
    if setup.window is None:
        return setup.max_reply
    room = setup.window - prompt_tokens
    if not setup.ruler.exact:  # some servers refuse a prompt and reply limit that pass the window together
        room -= min(prompt_tokens // 10, room // 3)
    # Only an unguarded strategy can leave no room. The server then says what it thinks of that.
    return min(setup.max_reply, room if room > 0 else least_reply(setup.window))
