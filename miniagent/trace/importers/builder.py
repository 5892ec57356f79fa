"""What a format's reader writes to. It pairs calls with results, and counts what is skipped or repaired."""

import json
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from miniagent.history.events import Added, Event, Reply, Setup, Sidechain
from miniagent.history.messages import Call, Json, Message, Origin
from miniagent.trace.importers.fields import text
from miniagent.trace.importers.items import Item, NewPrompt, Response
from miniagent.trace.importers.to_events import to_events
from miniagent.trace.store import new_header

NO_RESULT = "[the log holds no result for this call]"


class Builder:
    def __init__(self) -> None:
        self.items: list[Item] = []
        self.system_prompt = ""  # the first one
        self.model = ""
        self.tools: Sequence[Json] = ()
        self.window: int | None = None
        self.workspace = ""
        self.notes: Json = {}
        self.skipped: Counter[str] = Counter()
        self.repaired: Counter[str] = Counter()
        self.place = ""  # where the reader is, for error messages
        self.file: Path | None = None  # and in which file, when that is not the log itself
        self._prompt_in_force = ""
        self._waiting: dict[str, tuple[Response, int]] = {}  # by call id, with how many calls share it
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

    def instruct(self, prompt: str) -> None:
        """The whole system prompt from here on. A log may give the first one after the first message."""
        if not self.system_prompt:
            self.system_prompt = prompt
        elif prompt and prompt != (self._prompt_in_force or self.system_prompt):
            self.items.append(NewPrompt(prompt))
            self._prompt_in_force = prompt

    def add(self, role: Any, content: Any, *, synthetic: bool = False, origin: Origin | None = None) -> None:
        """Instructions at the start make one system prompt. Later ones are the harness speaking."""
        said = text(content)
        if not said:
            return
        if role == "system" and not self.items:
            self.system_prompt = f"{self.system_prompt}\n\n{said}" if self.system_prompt else said
            return
        if role == "system":
            role, synthetic = "user", True
        self.items.append(Added(message=Message(role=role, content=said, synthetic=synthetic, origin=origin)))

    def respond(self, model: Any = None) -> Response:
        response = Response(len(self.items), text(model or self.model), self.tools)
        self.items.append(response)
        self._latest.clear()
        return response

    def call(self, response: Response, id: Any, name: Any, arguments: Any) -> str:
        """Returns the call's id, which is made up when the log gives none."""
        self._calls += 1
        if not id:
            id, response.raw = f"call_{self._calls}", None
        if not isinstance(arguments, str):
            arguments = json.dumps({} if arguments is None else arguments, ensure_ascii=False)
        made = Call(id=str(id), name=name, arguments=arguments)
        owner, count = self._waiting.get(made.id, (response, 0))
        self._waiting[made.id] = (response, count + 1 if owner is response else 1)
        self._latest.append(made.id)
        response.calls.append(made)
        return made.id

    def oldest_unanswered(self) -> str | None:
        """The id of the latest response's first call that has no result yet."""
        while self._latest and self._latest[0] not in self._waiting:
            self._latest.popleft()
        return self._latest[0] if self._latest else None

    def result(self, id: Any, content: Any, *, raw: Json | None = None) -> Response | None:
        """Returns the response that made the call."""
        if not id:
            id, raw = self.oldest_unanswered(), None
        message = Message(role="tool", content=text(content), call_id=str(id), raw=raw)
        call_id = message.call_id or ""
        response, count = self._waiting.pop(call_id, (None, 0))
        if response is None:
            self.repaired["results without a call, kept as user messages"] += 1
            self.add("user", content, synthetic=True)
            return None
        if count > 1:
            self._waiting[call_id] = (response, count - 1)
        response.results.append(Added(message=message))
        return response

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
        responses = [item for item in self.items if isinstance(item, Response)]
        for response in responses:
            if response.results or not response.error:
                self._answer_every_call(response)
        setup = Setup(
            model=responses[0].model if responses else self.model,
            tools=tuple(next((response.tools for response in responses if response.tools), self.tools)),
            window=self.window,
        )
        events = to_events(setup, self.system_prompt, self.items)
        counted = {"skipped": dict(self.skipped), "repaired": dict(self.repaired)}
        notes = self.notes | {key: counts for key, counts in counted.items() if counts}
        return [new_header(f"import:{format}", workspace=self.workspace, notes=notes), *events]

    def _answer_every_call(self, response: Response) -> None:
        if len(response.results) == len(response.calls):
            return
        missing = Counter(call.id for call in response.calls)
        missing.subtract(result.message.call_id or "" for result in response.results)
        for id in missing.elements():
            placeholder = Message(role="tool", content=NO_RESULT, call_id=id, synthetic=True)
            response.results.append(Added(message=placeholder))
            self.repaired["calls without a result, given a placeholder"] += 1
