"""Short ways to look at an imported trace."""

from miniagent.history.events import Compaction, Reply
from miniagent.history.fold import fold, turns


def of(trace, kind):
    return [event for event in trace.events if isinstance(event, kind)]


def sizes(trace):
    return [reply.usage and reply.usage.prompt_tokens for reply in of(trace, Reply)]


def history(trace):
    return [(message.role, message.content) for message in fold(trace.events).history]


def last_request(trace):
    return [message.content for message in list(turns(trace.events))[-1].messages]


def cuts(trace):
    return [(cut.before, cut.after) for cut in of(trace, Compaction)]


def typed(messages):
    return [message.content for message in messages if message.role == "user" and not message.synthetic]
