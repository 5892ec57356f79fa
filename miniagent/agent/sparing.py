"""Sparing one request its thinking, in a way that leaves the start of the prompt as it is."""

from typing import Literal

from miniagent.history.messages import Json
from miniagent.history.profile import Profile

Brief = Literal["read", "resend", "close", "act", "summarise"]
"""What a step that needs no thinking is for."""

# A server that closes the thinking writes these in its place. A small model does what it has read last.
_IN_PLACE_OF_THOUGHT: dict[Brief, str] = {
    "read": "That result shows where to look. I will read the right part now, with a tool call.",
    "resend": "I have worked this out already. I will now send it in the form that was asked for.",
    "close": (
        "The check passes now. Unless the request asks for more, I will make no more calls, "
        "and say in plain sentences what I changed."
    ),
    "act": "I have thought enough. I will now act on my best idea, with a tool call if work is left.",
    "summarise": "I will now write what was asked for, with no tool call.",
}


def without_thinking(profile: Profile, step: Brief) -> Json:
    """The request's fields for that. There are none where the server would have to read everything again."""
    if profile.sparing and profile.closing_words_field:
        # Where the prompt ends with `<think>` and a line break, that break stands for the first token.
        return profile.sparing | {profile.closing_words_field: f"\n{_IN_PLACE_OF_THOUGHT[step]}\n"}
    return profile.sparing
