"""How to speak to one model on one server. A trace stores it by value, so replay needs no table."""

from typing import Literal

from miniagent.history.messages import CleanJson, Frozen, Json, Text

CallForm = Literal["native", "json", "plain"]
"""`native`: the API's own fields. `json` and `plain`: described in the prompt, and written in the text."""

Fillers = Literal["shown", "left_out", "empty_turn", "joined"]
"""What becomes of the assistant messages that only keep the history's roles in turn.

`left_out`: a user message then follows a result, or joins the user message before it.
`empty_turn`: the same, but a discarded reply is a turn with no words, from which a server's cache can go on.
`joined`: for a template that refuses a user message after a result, it joins that result too.
"""
OldReasoning = Literal["as_it_is", "inline", "inline_even_empty"]
"""`inline`: before the user's last message it goes in the reply's text, since the template drops it there."""


class Profile(Frozen):
    """The defaults change nothing in a request, which suits a model that miniagent does not know."""

    name: Text = ""
    chosen: CleanJson = {}  # the user's own settings among all this, which a resumed run keeps
    sampling: CleanJson = {}  # request fields such as temperature and top_p
    switches: CleanJson = {}  # request fields that switch thinking as the user wants it
    no_thinking: CleanJson = {}  # request fields that switch it off, for a reply that must come at once
    switch_at_start: bool = False  # those fields change the start of the prompt, so all of it is read again
    sparing: CleanJson = {}  # request fields that spare one reply its thinking, and leave that start alone
    thinking_limit: int | None = None  # tokens of thinking in one reply
    thinking_limit_field: str = ""  # the request field for that limit, where the server enforces one
    closing_words_field: str = ""  # and for the words with which the server then ends the thinking
    system_in_task: bool = False  # the system prompt goes at the start of the first user message
    reasoning_field: str = ""
    """The message field in which reasoning goes back, if any. With `content` it goes in think tags."""
    reasoning_required: bool = False  # the server refuses an earlier reply without that field
    reasoning_or_text: bool = False  # the template refuses a call that comes with both
    old_reasoning: OldReasoning = "as_it_is"
    fillers: Fillers = "shown"
    calls: CallForm = "native"
    call_guide: Text = ""  # what the system prompt says of `plain` calls
    call_example: Text = ""  # a call as this model writes it, for a nudge
    fresh_attempts: bool = False  # after edits that leave the check failing, the model starts afresh
    short_ids: bool = False  # the template demands call ids of nine letters or digits
    limit_field: str = "max_tokens"
    left_out: tuple[Text, ...] = ()  # request fields that the server has refused
    seed_once: bool = False  # only a run's first request carries the seed, and the rest draw on from there
    trimmable_cache: bool = True  # false: the server can resume only from the end of an earlier request

    @property
    def text_calls(self) -> bool:
        return self.calls != "native"

    def for_request(self, options: Json) -> "Profile":
        """A request's options may switch thinking off for it alone, which changes its prompt."""
        if self.no_thinking and self.no_thinking.items() <= options.items():
            return self.model_copy(update={"switches": self.switches | self.no_thinking})
        return self


NO_PROFILE = Profile()
