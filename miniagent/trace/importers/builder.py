"""What every format is read into. It pairs calls with results and turns the whole into events."""

import json
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from miniagent.history.events import Added, Compaction, Event, Replacement, Reply, Request, Setup, Sidechain
from miniagent.history.fold import Context
from miniagent.history.messages import Call, Entry, Json, Message, Usage
from miniagent.trace.store import new_header

MAX_TOKENS = 10**9
NO_RESULT = "[the log holds no result for this call]"
NO_SUMMARY = "[the log holds no readable summary]"


def text(content: Any) -> str:
    """The text of a string or of a list of content blocks. Other blocks, such as images, are named."""
    if content is None or isinstance(content, str):
        return content or ""
    if isinstance(content, dict):
        return json.dumps(content, ensure_ascii=False)
    return "\n".join(
        block if isinstance(block, str) else block.get("text", f"[{block.get('type')}]") for block in content
    )


def tokens(*counts: Any) -> int:
    """The sum of a log's counts, some of which may be absent."""
    if any(count and not (isinstance(count, int | float) and 0 < count < MAX_TOKENS) for count in counts):
        raise ValueError("a token count is out of range or not a number")
    return sum(int(count or 0) for count in counts)


def usage(*prompt: Any, completion: Any, cached: Any = None) -> Usage | None:
    """`prompt` is summed. Zero is what logs hold when the server reported nothing."""
    if not (total := tokens(*prompt)):
        return None
    hit = None if cached is None else tokens(cached)
    return Usage(prompt_tokens=total, completion_tokens=tokens(completion), cached_tokens=hit)


@dataclass
class Response:
    """One reply of the model, which a log may spread over several records."""

    model: str = ""
    usage: Usage | None = None
    error: str = ""  # the request failed, and the agent did not send this reply back
    raw: Json | None = None
    pieces: list[Message] = field(default_factory=list)
    results: list[Added] = field(default_factory=list)

    def say(self, content: Any = "", *, reasoning: Any = "") -> None:
        self.pieces.append(Message(role="assistant", content=text(content), reasoning=text(reasoning)))

    @property
    def has_calls(self) -> bool:
        return any(piece.calls for piece in reversed(self.pieces))

    @property
    def message(self) -> Message:
        return Message(
            role="assistant",
            content="\n".join(piece.content for piece in self.pieces if piece.content),
            reasoning="\n".join(dict.fromkeys(piece.reasoning for piece in self.pieces if piece.reasoning)),
            calls=tuple(call for piece in self.pieces for call in piece.calls),
            raw=self.raw,
        )


@dataclass
class Cut:
    """The agent compacted. All but the system prompt, and the items from `keep_from` on, became `summary`."""

    before: int | None = None
    after: int | None = None
    summary: str = ""
    keep_from: int | None = None
    kept: Sequence[Message] = ()  # messages that the agent placed before the summary


class Builder:
    def __init__(self) -> None:
        self.items: list[Added | Response | Cut | Sidechain] = []
        self.model = ""
        self.tools: Sequence[Json] = ()
        self.window: int | None = None
        self.workspace = ""
        self.notes: Json = {}
        self.skipped: Counter[str] = Counter()
        self.repaired: Counter[str] = Counter()
        self.place = ""  # where the reader is, for error messages
        self.file: Path | None = None  # and in which file, when that is not the log itself
        self._waiting: dict[str, tuple[Response, int]] = {}
        self._latest: deque[str] = deque()  # the latest response's calls, for results that name none
        self._calls = 0

    def each(self, name: str, records: Iterable[Any]) -> Iterator[Any]:
        for number, record in enumerate(records, 1):
            self.place = f"{name} {number}"
            if record is not None:  # a blank line
                yield record

    def lines(self, numbered: Iterable[tuple[int, Json]]) -> Iterator[Json]:
        for number, record in numbered:
            self.place = f"line {number}"
            yield record

    def skip(self, kind: Any) -> None:
        self.skipped[str(kind)[:60]] += 1

    def add(self, role: Any, content: Any, *, synthetic: bool = False) -> None:
        """Instructions at the start make one system prompt. Later ones are the harness speaking."""
        if not (said := text(content)):
            return
        if role == "system" and self.items:
            first = self.items[0]
            if len(self.items) == 1 and isinstance(first, Added) and first.message.role == "system":
                said, self.items = f"{first.message.content}\n\n{said}", []
            else:
                role, synthetic = "user", True
        self.items.append(Added(message=Message(role=role, content=said, synthetic=synthetic)))

    def respond(self, model: Any = None) -> Response:
        self.items.append(response := Response(model=text(model or self.model)))
        self._latest.clear()
        return response

    def call(self, response: Response, id: Any, name: Any, arguments: Any) -> str:
        """Returns the call's id, which is made up when the log gives none."""
        self._calls += 1
        owner, count = self._waiting.get(id, (response, 0))
        if not id:
            id, response.raw = f"call_{self._calls}", None
        if not isinstance(arguments, str):
            arguments = json.dumps({} if arguments is None else arguments, ensure_ascii=False)
        made = Call(id=str(id), name=name, arguments=arguments)
        response.pieces.append(Message(role="assistant", calls=(made,)))
        self._waiting[made.id] = response, (count if owner is response else 0) + 1
        self._latest.append(made.id)
        return made.id

    def result(self, id: Any, content: Any, *, output: Any = None, raw: Json | None = None) -> None:
        while not id and self._latest:
            id, raw = (first if (first := self._latest.popleft()) in self._waiting else None), None
        message = Message(role="tool", content=text(content), call_id=str(id), raw=raw)
        response, count = self._waiting.pop(message.call_id or "", (None, 0))
        if response is None:
            self.repaired["results without a call, kept as user messages"] += 1
            self.add("user", content, synthetic=True)
            return
        if count > 1:
            self._waiting[message.call_id or ""] = response, count - 1
        response.results.append(Added(message=message, output=output))

    def sidechain(self, name: str, read: Callable[["Builder"], None]) -> Sidechain:
        side = Builder()
        try:
            read(side)
        finally:
            self.place = side.place
        events = side.events("")
        messages = (event.message for event in events if isinstance(event, Added | Reply))
        self.skipped += side.skipped
        return Sidechain(
            name=name,
            messages=tuple(message for message in messages if message),
            usage=tuple(event.usage for event in events if isinstance(event, Reply) and event.usage),
        )

    def events(self, format: str) -> list[Event]:
        self.place = ""
        self._fill_counts()
        first = next((item.model for item in self.items if isinstance(item, Response)), self.model)
        setup = Setup(model=first, tools=tuple(self.tools), window=self.window)
        events: list[Event] = [setup]
        context, starts = Context(), []  # where each item begins in the history
        for item in self.items:
            starts.append(len(context.history))
            done = len(events)
            if isinstance(item, Response):
                if item.model and item.model != setup.model:
                    events.append(setup := Setup(**{**dict(setup), "model": item.model}))
                events += self._turn(item)
            elif isinstance(item, Cut):
                events.append(
                    _compaction(item, context, starts[-1 if item.keep_from is None else item.keep_from])
                )
            else:
                events.append(item)
            for event in events[done:]:
                context.apply(event)
        counted = {"skipped": dict(self.skipped), "repaired": dict(self.repaired)}
        notes = self.notes | {key: counts for key, counts in counted.items() if counts}
        return [new_header(f"import:{format}", workspace=self.workspace, notes=notes), *events]

    def _turn(self, response: Response) -> list[Event]:
        message = response.message
        if response.error and not response.results:
            return [Request(), Reply(message=message, kept=False, error=response.error, usage=response.usage)]
        missing = Counter(call.id for call in message.calls)
        missing.subtract(result.message.call_id or "" for result in response.results)
        filled = [
            Added(message=Message(role="tool", content=NO_RESULT, call_id=id, synthetic=True))
            for id in missing.elements()
        ]
        if filled:
            self.repaired["calls without a result, given a placeholder"] += len(filled)
        return [Request(), Reply(message=message, usage=response.usage), *response.results, *filled]

    def _fill_counts(self) -> None:
        """Where the log gives no size for a compaction, the requests on either side of it do."""
        for side, items in (("before", self.items), ("after", self.items[::-1])):
            nearest = None
            for item in items:
                if isinstance(item, Response) and item.usage:
                    nearest = item.usage.prompt_tokens
                elif isinstance(item, Cut):
                    setattr(item, side, getattr(item, side) or nearest)
                    nearest = None


def _compaction(cut: Cut, context: Context, keep_from: int) -> Compaction:
    entries = context.entries
    start = next((at for at, entry in enumerate(entries) if entry.message.role != "system"), len(entries))
    stop = len(entries)
    while stop > start and (source := entries[stop - 1].source) is not None and source >= keep_from:
        stop -= 1
    summary = Message(role="user", content=cut.summary or NO_SUMMARY, synthetic=True)
    return Compaction(
        layer="imported",
        before=cut.before,
        after=cut.after,
        what=f"{stop - start} messages replaced by the agent's summary",
        replacements=(
            Replacement(
                start=start, stop=stop, entries=tuple(Entry(message=kept) for kept in (*cut.kept, summary))
            ),
        ),
    )
