"""How to speak to one model on one server. A trace stores it by value, so replay needs no table."""

from typing import Literal

from miniagent.history.messages import CleanJson, Frozen, Text

CallForm = Literal["native", "json", "plain"]
"""`native`: the API's own fields. `json` and `plain`: described in the prompt, and written in the text."""


class Profile(Frozen):
    """The defaults change nothing in a request, which suits a model that miniagent does not know."""

    name: Text = ""
    chosen: CleanJson = {}  # the user's own settings among all this, which a resumed run keeps
    sampling: CleanJson = {}  # request fields such as temperature and top_p
    switches: CleanJson = {}  # request fields that switch thinking as the user wants it
    no_thinking: CleanJson = {}  # request fields that switch it off, for a reply that must come at once
    thinking_limit: int | None = None  # tokens of thinking in one reply
    thinking_limit_field: str = ""  # the request field for that limit, where the server enforces one
    system_in_task: bool = False  # the system prompt goes at the start of the first user message
    reasoning_field: str = ""
    """The message field in which reasoning goes back, if any. With `content` it goes in think tags."""
    reasoning_or_text: bool = False  # the template refuses a call that comes with both
    calls: CallForm = "native"
    call_guide: Text = ""  # what the system prompt says of `plain` calls
    call_example: Text = ""  # a call as this model writes it, for a nudge
    fresh_attempts: bool = False  # after edits that leave the check failing, the model starts afresh
    short_ids: bool = False  # the template demands call ids of nine letters or digits
    limit_field: str = "max_tokens"
    seed_once: bool = False  # only a run's first request carries the seed, and the rest draw on from there
    trimmable_cache: bool = True  # false: the server can resume only from the end of an earlier request

    @property
    def text_calls(self) -> bool:
        return self.calls != "native"


NO_PROFILE = Profile()
