"""What the model wrote and the server's parser dropped, with no word of it."""

import json

from miniagent.history.events import Reply, Setup
from miniagent.history.messages import Call, Message, as_text
from miniagent.model.lenient_json import loads_leniently
from miniagent.model.repair import has_cut_value, is_parsed_by_tags
from miniagent.session.session import Session

UNSEEN_TOKENS = 16  # of any reply: its end, and the tags and line breaks around its thinking


def tokens_of(message: Message, session: Session) -> int:
    return sum(session.counter.text(text) for text in (message.reasoning, as_text(message)) if text)


def lost_a_call(reply: Reply, session: Session) -> bool:
    """A server that holds a call back until it is whole drops one that the reply limit cuts off."""
    came, setup = reply.received or reply.message, session.setup
    # A hosted model's unseen tokens may be thinking.
    if not (came and reply.usage) or (setup.server in ("", "openai") and not came.reasoning):
        return False
    return _is_more_than(reply.usage.completion_tokens, tokens_of(came, session), setup)


def lost_part_of_a_value(reply: Reply, session: Session) -> bool:
    """A parser of tags ends a value at the first closing tag, even one that is part of the value."""
    came, setup = reply.received or reply.message, session.setup
    if not (came and came.calls and is_parsed_by_tags(setup)):
        return False
    if any(map(has_cut_value, came.calls)):
        return True
    # A closing tag with no opening one leaves no other sign.
    if not (reply.usage and setup.ruler.exact and "<parameter=" in setup.ruler.template):
        return False
    written = "".join([came.reasoning, came.content, *map(_in_tags, came.calls)])
    return _is_more_than(reply.usage.completion_tokens, session.counter.text(written), setup)


def nulled_argument(reply: Reply, setup: Setup) -> str:
    """The name of a needed text that came as null, as a parser of tags makes `null`, `Null` and `NULL`."""
    came = reply.received or reply.message
    needed = {name for tool in setup.tools for name in tool["function"]["parameters"]["required"]}
    calls = came.calls if came and is_parsed_by_tags(setup) else ()
    nulled = (name for call in calls for name, value in _values(call).items() if value is None)
    return next((name for name in nulled if name in needed), "")


def _is_more_than(spent: int, seen: int, setup: Setup) -> bool:
    """A model need not split its text as the tokenizer would, and an estimate is looser still."""
    return spent > UNSEEN_TOKENS + seen + seen // (16 if setup.ruler.exact else 2)


def _values(call: Call) -> dict[str, object]:
    values = loads_leniently(call.arguments)
    return values if isinstance(values, dict) else {}


def _in_tags(call: Call) -> str:
    values = "".join(
        f"<parameter={name}>\n{value if isinstance(value, str) else json.dumps(value)}\n</parameter>\n"
        for name, value in _values(call).items()
    )
    return f"<tool_call>\n<function={call.name}>\n{values}</function>\n</tool_call>\n"
