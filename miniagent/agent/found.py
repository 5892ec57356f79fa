"""Putting the code that the finder has found into the request."""

import json
from collections.abc import Sequence

from miniagent.finder import Found, Unit
from miniagent.history.events import Added
from miniagent.history.messages import Call, Json, Message
from miniagent.session.session import Session
from miniagent.toolbox.toolbox import Toolbox

SHARE = 0.5  # of the room that is left in the budget
MAX_TOKENS = 8000  # whatever the budget, since the model reads each before its first word
MAX_READS = 12
MAX_TRIED = 30  # units
MAX_PATHS = 5  # of runners-up
NEAR = 4  # lines between two units, which cost less than a second read does
TOKENS_FOR_A_CALL = 30
RUNNERS_UP = "[miniagent] Other files that may be relevant: {}"


def show_found(
    session: Session, toolbox: Toolbox, found: Found, staying: Sequence[Message] | None = None
) -> list[Unit]:
    """Add the best units as reads that compaction can drop, and then the runners-up's paths.

    `staying` are the messages that the next request will have, by default the whole context.
    Returns the units that were added.
    """
    staying = session.context.messages if staying is None else staying
    room = min(MAX_TOKENS, (session.resources.budget - session.counter.count(staying)) * SHARE)
    reads: dict[Unit, Message] = {}
    shown: list[Unit] = []
    for unit in found.units[:MAX_TRIED]:
        neighbours = [other for other in reads if _are_near(unit, other)]
        span = _joined([unit, *neighbours])
        read = _read(toolbox, span)
        if read is None or span in reads or _is_shown(read, staying):
            continue
        freed = sum(session.counter.message(reads[other]) + TOKENS_FOR_A_CALL for other in neighbours)
        cost = session.counter.message(read) + TOKENS_FOR_A_CALL - freed
        if cost <= room and len(reads) - len(neighbours) < MAX_READS:
            room -= cost
            reads = {other: reads[other] for other in reads if other not in neighbours} | {span: read}
            shown.append(unit)
    _record(session, reads)
    in_view = {message.result.path for message in (*staying, *reads.values()) if message.result}
    paths = dict.fromkeys(map(toolbox.masked, [*(unit.path for unit in found.units), *found.paths]))
    if others := [path for path in paths if path not in in_view][:MAX_PATHS]:
        session.tell(RUNNERS_UP.format(", ".join(others)), origin="briefing")
    return shown


def _are_near(one: Unit, other: Unit) -> bool:
    return one.path == other.path and max(one.first, other.first) - min(one.last, other.last) <= NEAR + 1


def _joined(units: Sequence[Unit]) -> Unit:
    return Unit(units[0].path, min(unit.first for unit in units), max(unit.last for unit in units), "")


def _call(span: Unit, name: str) -> Call:
    arguments: Json = {"path": span.path, "offset": span.first, "limit": span.last - span.first + 1}
    return Call(id=name, name="read_file", arguments=json.dumps(arguments, ensure_ascii=False))


def _read(toolbox: Toolbox, span: Unit) -> Message | None:
    read = toolbox.run(_call(span, ""), 0).message
    return read if read.result and read.result.lines else None


def _is_shown(read: Message, messages: Sequence[Message]) -> bool:
    code = read.content.rpartition("\n")[0]
    return any(message.role == "tool" and code in message.content for message in messages)


def _record(session: Session, reads: dict[Unit, Message]) -> None:
    number = len(session.context.history)
    calls = [_call(span, f"read_{number}_{place}") for place, span in enumerate(reads)]
    results = [
        read.model_copy(update={"origin": "briefing", "call_id": call.id})
        for call, read in zip(calls, reads.values(), strict=True)
    ]
    if calls:
        asked = Message(role="assistant", calls=tuple(calls), synthetic=True, origin="briefing")
        session.record(*(Added(message=message) for message in (asked, *results)))
