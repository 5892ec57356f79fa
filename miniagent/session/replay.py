"""Checking a trace with no server: each request, each compaction and each count."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from miniagent.compaction.engine import compact
from miniagent.compaction.registry import make_policy
from miniagent.errors import MiniagentError
from miniagent.history.events import Compaction, Measured, Reply, Request, Setup, Summary
from miniagent.history.messages import Json, Message
from miniagent.session.session import Session
from miniagent.tokens.counter import Ruler
from miniagent.tokens.estimate import Estimate
from miniagent.tokens.load import rebuild_ruler
from miniagent.trace.store import Trace
from miniagent.wire import chat

Finding = Literal["match", "mismatch", "unverifiable"]


@dataclass
class Checked:
    turn: int
    request: Finding = "unverifiable"
    decisions: Finding = "unverifiable"
    count: Finding = "unverifiable"
    altered: bool = False  # a line of the trace that belongs to this turn fails its checksum
    local_tokens: int | None = None
    server_tokens: int | None = None
    estimated: bool = True
    layers: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def mismatch(self) -> bool:
        return self.altered or "mismatch" in (self.request, self.decisions, self.count)


def replay(trace: Trace, tokenizer: str | None = None) -> list[Checked]:
    """One row for each turn. `tokenizer` says where the recorded one is now, and allows its download."""
    return _Replay(trace, tokenizer).run()


class _Replay:
    def __init__(self, trace: Trace, tokenizer: str | None) -> None:
        self.trace, self.tokenizer = trace, tokenizer
        self.session = Session(None, self._ruler)
        self.no_ruler = self.no_policy = ""  # why counts or decisions cannot be repeated here
        self.rows: list[Checked] = []
        self.next = Checked(1)

    def run(self) -> list[Checked]:
        events, altered, passed = self.trace.events, set(self.trace.altered), 0
        for position, event in enumerate(events):
            if position >= passed and isinstance(event, Summary | Compaction | Measured | Request):
                passed = self._decisions(position)
            if isinstance(event, Request):
                self._request(event)
            elif isinstance(event, Reply) and self.rows:
                self._count(event)
            if position in altered:
                ahead = isinstance(event, Summary | Compaction) or not self.rows
                (self.next if ahead else self.rows[-1]).altered = True
            if isinstance(event, Setup):
                self.no_policy = self._why_no_policy(event)
            self.session.load([event])
        if self.next.mismatch:
            self.rows.append(self.next)
        return self.rows

    def _ruler(self, setup: Setup) -> Ruler:
        try:
            self.no_ruler = ""
            return rebuild_ruler(setup.ruler, tokenizer=self.tokenizer, download=bool(self.tokenizer))
        except MiniagentError as error:
            if self.tokenizer:
                raise
            self.no_ruler = str(error)
            return Estimate()

    def _why_no_policy(self, setup: Setup) -> str:
        try:
            same = make_policy(setup.strategy, setup.tuning).revision == setup.revision
        except MiniagentError as error:
            return str(error)
        return "" if same else f"recorded with another revision of {setup.strategy}"

    def _decisions(self, start: int) -> int:
        """Repeat the compactor's pass that begins here. Returns the position after its events."""
        events, session, row = self.trace.events, self.session, self.next
        stop, recorded, summaries = start, list[Compaction](), list[Summary]()
        while stop < len(events) and isinstance(event := events[stop], Summary | Compaction | Measured):
            # A pass writes its compactions together and last, so anything else after one starts another.
            if recorded and not (isinstance(event, Compaction) and event.forced == recorded[0].forced):
                break
            if isinstance(event, Measured):
                session.load([event])
            recorded += [event] if isinstance(event, Compaction) else []
            summaries += [event] if isinstance(event, Summary) else []
            stop += 1
        following = [event for event in events[stop : stop + 2] if not isinstance(event, Measured)][:1]
        forced = bool(recorded and recorded[0].forced)
        sent = bool(following and isinstance(following[0], Request)) and not forced
        row.layers += [compaction.layer for compaction in recorded]
        if self.trace.header.source.startswith("import"):
            return stop + sent
        if why := self.no_ruler or self.no_policy:
            row.notes.append(why)
        elif recorded or sent:
            if self._repeats(recorded, summaries, forced=forced, whole=sent):
                row.decisions = "mismatch" if row.decisions == "mismatch" else "match"
            else:
                row.decisions = "mismatch"
                row.notes.append("the compactor decides otherwise")
        if sent and isinstance(events[stop], Measured):
            stop += 1
        return stop + sent

    def _repeats(
        self, recorded: list[Compaction], summaries: list[Summary], *, forced: bool, whole: bool
    ) -> bool:
        session = self.session

        def summarise(messages: Sequence[Message], max_tokens: int) -> str | None:
            asked = list(map(chat.to_wire, messages))
            found = next((one for one in summaries if list(map(chat.to_wire, one.messages)) == asked), None)
            if found is None:
                raise MiniagentError("this summary was never asked for")
            summaries.remove(found)
            return found.usable

        modelless = session.setup.scripted or self.trace.header.source == "proxy"
        session.summarise = None if modelless else summarise
        try:
            again = compact(session.context, session.policy, session.resources, force=forced)
        except MiniagentError:
            return False
        if not whole:  # a kill may have cut the pass short
            again = again[: len(recorded)]
        return list(map(_effect, again)) == list(map(_effect, recorded))

    def _request(self, request: Request) -> None:
        session, row = self.session, self.next
        self.rows.append(row)
        self.next = Checked(row.turn + 1)
        row.local_tokens, row.estimated = request.tokens, not session.setup.ruler.exact
        if request.digest is None:
            row.notes.append("imported: the log does not hold the exact request")
            return
        same = (
            chat.digest(chat.body(session.setup, session.context.messages, request.options)) == request.digest
        )
        row.request = "match" if same else "mismatch"
        row.notes += [] if same else ["the request does not rebuild to its hash"]
        if not self.no_ruler and session.setup.ruler.kind != "server":
            try:
                row.local_tokens = session.counter.count(session.context.messages)
            except MiniagentError as error:
                row.local_tokens = None
                row.notes.append(str(error))

    def _count(self, reply: Reply) -> None:
        row, setup = self.rows[-1], self.session.setup
        row.server_tokens = reply.usage.prompt_tokens if reply.usage else None
        if reply.usage is None:
            row.notes.append(
                "scripted: no server counted it" if setup.scripted else "the server gave no usage"
            )
        elif reply.partial_usage:
            row.notes.append("the server left cached tokens out of its count")
        elif row.estimated:
            row.notes += ["the local count is an estimate"] if row.local_tokens else []
        elif row.local_tokens != row.server_tokens:
            row.count = "mismatch"
            row.notes.append("the local count is not the server's")
        elif setup.ruler.kind == "server":
            row.notes.append("llama-server's own count equalled its usage, and cannot be redone without it")
        elif not self.no_ruler:
            row.count = "match"


def _effect(compaction: Compaction) -> list[tuple[int, int, list[Json]]]:
    """What a compaction does to the request. Its description may be reworded freely."""
    return [
        (replacement.start, replacement.stop, [chat.to_wire(entry.message) for entry in replacement.entries])
        for replacement in compaction.replacements
    ]
