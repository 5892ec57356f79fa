"""Checking a trace with no server: each request, each compaction and each count."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from miniagent.compaction.boundaries import task_end
from miniagent.compaction.engine import compact
from miniagent.compaction.registry import is_guarded, make_policy
from miniagent.errors import MiniagentError
from miniagent.history.events import (
    REPEATED,
    Compaction,
    Event,
    Measured,
    Observed,
    Reply,
    Request,
    Setup,
    Summary,
)
from miniagent.history.messages import Json, Message
from miniagent.history.rules import paired, well_ordered
from miniagent.session.session import INSTRUCTION, Session
from miniagent.tokens.counter import Ruler
from miniagent.tokens.estimate import Estimate
from miniagent.tokens.llama_server import EndpointRuler
from miniagent.tokens.load import rebuild_ruler
from miniagent.tokens.recount import Recounter
from miniagent.trace.store import Trace
from miniagent.wire import chat, formats

Finding = Literal["match", "mismatch", "unverifiable"]
RENDERS_OTHERWISE = (
    "llama-server's own count equalled its usage, but the text that it made with its template "
    "cannot be made again here"
)


@dataclass
class CheckedTurn:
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


@dataclass
class Pass:
    """One run of the compactor, as the trace has it: what it learned, and then what it did."""

    stop: int  # the position after its events, and after the request that it led to
    preparations: list[Event] = field(default_factory=list)  # counts and an instruction, known beforehand
    summaries: list[Summary] = field(default_factory=list)
    observations: list[Observed] = field(default_factory=list)
    compactions: list[Compaction] = field(default_factory=list)
    sent: bool = False  # a request follows, so no kill has cut it short

    @property
    def forced(self) -> bool:
        return bool(self.compactions) and self.compactions[0].forced

    def summarise(self, messages: Sequence[Message], max_tokens: int) -> str | None:
        asked = [chat.to_wire(message) for message in messages]
        for summary in self.summaries:
            if [chat.to_wire(message) for message in summary.messages] == asked:
                self.summaries.remove(summary)
                return summary.usable
        raise MiniagentError("this summary was never asked for")

    def observe(self, kind: str, question: Json) -> Json | None:
        for observed in reversed(self.observations):
            if (observed.kind, observed.question) == (kind, question):
                return observed.answer
        return None


def read_pass(events: Sequence[Event], start: int) -> Pass:
    """The pass that begins at `start`. Its compactions come together and last."""
    found = Pass(start)
    for position in range(start, len(events)):
        event = events[position]
        if isinstance(event, Compaction) and (not found.compactions or event.forced == found.forced):
            found.compactions.append(event)
        elif found.compactions:
            break
        elif isinstance(event, Measured) or (isinstance(event, Observed) and event.kind == INSTRUCTION):
            found.preparations.append(event)
        elif isinstance(event, Observed):
            found.observations.append(event)
        elif isinstance(event, Summary):
            found.summaries.append(event)
        else:
            break
        found.stop = position + 1
    request = found.stop
    if request < len(events) and isinstance(events[request], Measured):
        request += 1
    if request < len(events) and isinstance(events[request], Request) and not found.forced:
        found.stop, found.sent = request + 1, True
    return found


def replay(trace: Trace, tokenizer: str | None = None) -> list[CheckedTurn]:
    """One row for each turn. `tokenizer` says where the recorded one is now, and allows its download."""
    return _Replay(trace, tokenizer).run()


class _Replay:
    def __init__(self, trace: Trace, tokenizer: str | None) -> None:
        self.trace, self.tokenizer = trace, tokenizer
        self.session = Session(None, self._ruler)
        self.no_ruler = self.no_policy = ""  # why counts or decisions cannot be repeated here
        self.recounter: Recounter | None = None  # of the requests that llama-server counted
        self.no_recount = ""  # why the last of those was not counted again
        self.rows: list[CheckedTurn] = []
        self.next = CheckedTurn(1)

    def run(self) -> list[CheckedTurn]:
        events, altered, passed = self.trace.events, set(self.trace.altered), 0
        for position, event in enumerate(events):
            if position >= passed and isinstance(event, Summary | Observed | Compaction | Measured | Request):
                passed = self._decisions(position)
            if isinstance(event, Request):
                self._request(event)
            elif isinstance(event, Reply) and self.rows:
                self._count(event)
            if position in altered:
                ahead = isinstance(event, Summary | Observed | Compaction) or not self.rows
                (self.next if ahead else self.rows[-1]).altered = True
            if isinstance(event, Setup):
                self.no_policy = self._why_no_policy(event)
            self.session.load([event])
        if self.next.mismatch:
            self.rows.append(self.next)
        return self.rows

    def _ruler(self, setup: Setup) -> Ruler:
        self.recounter, self.no_recount = None, ""
        if setup.ruler.kind == "server":
            try:
                self.recounter = Recounter(setup.ruler, self.tokenizer, self.trace.header.created)
            except MiniagentError as error:
                if self.tokenizer:
                    raise
                self.no_recount = f"llama-server's own count equalled its usage, but {error}"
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
        """Check the compactor's pass that begins here. Returns the position after its events."""
        recorded, row = read_pass(self.trace.events, start), self.next
        self.session.load(recorded.preparations)
        row.layers += [compaction.layer for compaction in recorded.compactions]
        if self.trace.header.source.startswith("import"):
            return recorded.stop
        if self.no_ruler or self.no_policy:
            row.notes.append(self.no_ruler or self.no_policy)
            fault = self._broken_rule(recorded)
        elif recorded.compactions or recorded.sent:
            fault = "" if self._repeats(recorded) else "the compactor decides otherwise"
            if row.decisions == "unverifiable":
                row.decisions = "match"
        else:
            fault = ""
        if fault:
            row.decisions = "mismatch"
            row.notes.append(fault)
        return recorded.stop

    def _repeats(self, recorded: Pass) -> bool:
        session = self.session
        modelless = session.setup.scripted or self.trace.header.source == "proxy"
        summarise = None if modelless else recorded.summarise
        observe = recorded.observe if recorded.observations else None
        resources = replace(session.resources, summarise=summarise, observe=observe)
        try:
            again = compact(session.context, session.policy, resources, force=recorded.forced)
        except MiniagentError:
            return False
        if not recorded.sent:  # a kill may have cut the pass short
            again = again[: len(recorded.compactions)]
        return list(map(_effect, again)) == list(map(_effect, recorded.compactions))

    def _broken_rule(self, recorded: Pass) -> str:
        """A compaction that cannot be repeated must still keep the rules that hold in every revision."""
        before, setup = self.session.context, self.session.setup
        if not recorded.compactions or not is_guarded(setup.strategy):
            return ""
        after = before.draft()
        for compaction in recorded.compactions:
            after.apply(compaction)
        if paired(before.messages) and not paired(after.messages):
            return "a compaction parted a call from its result"
        if well_ordered(before.messages) and not well_ordered(after.messages):
            return "a compaction left the roles out of order"
        # These two may change the opening: one joins system messages, and one cuts a task that cannot fit.
        if not any(compaction.layer in ("tidy", "clip") for compaction in recorded.compactions):
            opening = task_end(before)
            if after.messages[:opening] != before.messages[:opening]:
                return "a compaction changed the system prompt or the task"
        size = recorded.compactions[-1].after
        if recorded.sent and size and setup.budget and size > setup.budget:
            return "a compaction left the request over its budget"
        return ""

    def _request(self, request: Request) -> None:
        session, row = self.session, self.next
        self.rows.append(row)
        self.next = CheckedTurn(row.turn + 1)
        row.local_tokens, row.estimated = request.tokens, not session.setup.ruler.exact
        if request.digest is None:
            row.notes.append("imported: the log does not hold the exact request")
            return
        same = (
            chat.digest(formats.body(session.setup, session.context.messages, request.options))
            == request.digest
        )
        row.request = "match" if same else "mismatch"
        if not same:
            row.notes.append("the request does not rebuild to its hash")
        if isinstance(session.counter.ruler, EndpointRuler):
            self._recount(row, session.counter.ruler, request.options)
        elif not self.no_ruler:
            try:
                row.local_tokens = session.counter.for_request(request.options).count(
                    session.context.messages
                )
            except MiniagentError as error:
                row.local_tokens = None
                row.notes.append(str(error))

    def _recount(self, row: CheckedTurn, recorded: EndpointRuler, options: Json) -> None:
        if self.recounter is None:
            return
        setup = self.session.setup
        request = chat.prompt(self.session.context.messages, setup.tools, setup.profile.for_request(options))
        try:
            again = self.recounter.count(request, recorded.counts.keys())
        except MiniagentError as error:
            self.no_recount = str(error)
            return
        # Another figure for another text says nothing against the trace.
        if again.same_text or again.tokens == row.local_tokens:
            row.local_tokens, self.no_recount = again.tokens, ""
        else:
            self.no_recount = RENDERS_OTHERWISE

    def _count(self, reply: Reply) -> None:
        row, setup = self.rows[-1], self.session.setup
        row.server_tokens = reply.usage.prompt_tokens if reply.usage else None
        if reply.usage is None and reply.finish == REPEATED:
            row.notes.append("the stream was closed before its usage, since it only repeated itself")
        elif reply.usage is None:
            row.notes.append(
                "scripted: no server counted it" if setup.scripted else "the server gave no usage"
            )
        elif reply.partial_usage:
            row.notes.append("the server left cached tokens out of its count")
        elif row.estimated:
            if row.local_tokens:
                row.notes.append("the local count is an estimate")
        elif row.local_tokens != row.server_tokens:
            row.count = "mismatch"
            row.notes.append("the local count is not the server's")
        elif self.no_recount:
            row.notes.append(self.no_recount)
        elif not self.no_ruler:
            row.count = "match"


def _effect(compaction: Compaction) -> list[tuple[int, int, list[Json]]]:
    """What a compaction does to the request. Its description may be reworded freely."""
    return [
        (replacement.start, replacement.stop, [chat.to_wire(entry.message) for entry in replacement.entries])
        for replacement in compaction.replacements
    ]
