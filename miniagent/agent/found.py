"""Putting the code that the finder has found into the request."""

from collections.abc import Sequence

from miniagent.agent.briefing import Read, read_unasked, record_reads
from miniagent.finder import Found, Unit
from miniagent.finder.choosing import choose, runners_up, whole_file
from miniagent.history.messages import Message
from miniagent.session.session import Session
from miniagent.toolbox.toolbox import Toolbox

SHARE = 0.46  # of the room that is left in the budget
MAX_TOKENS = 6000  # whatever the budget, since the model must read them all before its first word
TOKENS_FOR_A_CALL = 20  # besides its arguments
MAX_COMMENT = 5  # lines above a definition, which a read by name brings too
RUNNERS_UP = "[miniagent] A search suggests these files too: {}"


def show_found(
    session: Session,
    toolbox: Toolbox,
    found: Found,
    staying: Sequence[Message] | None = None,
    *,
    name_others: bool = True,
) -> None:
    """Add the best units as reads that compaction can drop, and then the runners-up's paths.

    `staying` are the messages that the next request will have, by default the whole context.
    """
    staying = session.context.messages if staying is None else staying
    counter = session.counter
    reads: dict[Unit, Read] = {}

    def cost_of(span: Unit) -> int | None:
        read = _read(toolbox, span)
        if read is None:
            return None
        if _is_in_view(read.result, staying):
            return 0
        reads[span] = read
        return counter.message(read.result) + counter.text(read.call.arguments) + TOKENS_FOR_A_CALL

    room = min(MAX_TOKENS, (session.resources.budget - counter.count(staying)) * SHARE)
    spans = choose(toolbox.access.sandbox.root, found.units, cost_of, room)
    record_reads(session, [_by_name(toolbox, span, reads[span]) for span in spans], "finder")
    seen = {message.result.path for message in staying if message.result and message.result.lines}
    if name_others and (others := runners_up(found, seen | {span.path for span in spans})):
        text = RUNNERS_UP.format(toolbox.masked(", ".join(others)))
        if all(message.content != text for message in staying):
            session.tell(text, origin="briefing", rule="finder")


def _read(toolbox: Toolbox, span: Unit) -> Read | None:
    if span == whole_file(toolbox.access.sandbox.root, span.path):
        read = read_unasked(toolbox, path=span.path)
    else:
        read = read_unasked(toolbox, path=span.path, offset=span.first, limit=span.last - span.first + 1)
    # The start of a definition that is too long for one read is of use. Joined units must come whole.
    return read if read.lines and (span.name or read.lines[1] == span.last) else None


def _by_name(toolbox: Toolbox, span: Unit, read: Read) -> Read:
    """The same lines as a definition, if they are one, since the result then says what they belong to."""
    if not span.name:
        return read
    named = read_unasked(toolbox, path=span.path, symbol=span.name)
    is_the_same = (
        named.lines and named.lines[1] == span.last and 0 <= span.first - named.lines[0] <= MAX_COMMENT
    )
    return named if is_the_same else read


def _is_in_view(read: Message, messages: Sequence[Message]) -> bool:
    assert read.result
    code = read.content.rpartition("\n")[0]  # without the note that says which lines these are
    return any(
        message.result and message.result.path == read.result.path and code in message.content
        for message in messages
    )
