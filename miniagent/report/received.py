"""How a reply as the model wrote it differs from the one that joined the history."""

import re

from miniagent.history.events import Reply, Setup
from miniagent.history.messages import Json, as_text
from miniagent.model.repair import split_thinking
from miniagent.model.written_calls import calls_in_text

_CLOSING_TAG = re.compile(r"</[\w:.-]+>")


def as_received(reply: Reply, setup: Setup) -> Json:
    """`received` is the whole of it, and `left_out` are words of it that the history lacks."""
    kept, received = reply.message, reply.received
    if not (kept and received):
        return {}
    calls = [f"{call.name} {call.arguments}" for call in received.calls]
    answer = split_thinking(received.content)[1].strip()
    if answer == kept.content and received.calls == kept.calls:
        return {}
    if kept.calls and not received.calls:
        names = [call.name for call in kept.calls] + [tool["function"]["name"] for tool in setup.tools]
        written = calls_in_text(answer, names, plain=setup.profile.calls == "plain")
        # An earlier release ran some calls that this one would not, and so does not read.
        left_out = written.rest if written.calls else _CLOSING_TAG.split(answer)[-1]
    else:
        left_out = answer.partition(kept.content)[2] if kept.content else answer
    has_words = any(map(str.isalnum, left_out)) and left_out.strip() not in as_text(kept) + kept.reasoning
    return {"received": "\n".join([received.content, *calls]), "left_out": has_words and left_out.strip()}
