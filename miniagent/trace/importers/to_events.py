"""A log's items as a trace's events."""

from collections.abc import Iterable, Sequence

from miniagent.history.events import Added, Compaction, Event, Replacement, Reply, Request, Setup, Summary
from miniagent.history.fold import Context
from miniagent.history.messages import Entry, Message
from miniagent.text.words import plural
from miniagent.trace.importers.items import Item, LoggedChange, LoggedCut, NewPrompt, Response

NO_SUMMARY = "[the log holds no readable summary]"
REMOVED_RESULT = "[the agent took this result out of its context]"
SUMMARY_LAYER, EDIT_LAYER = "imported", "edit"


def to_events(setup: Setup, system_prompt: str, items: Sequence[Item]) -> list[Event]:
    _fill_sizes(items)
    writer = _Writer(setup)
    if system_prompt:
        writer.record(Added(message=Message(role="system", content=system_prompt)))
    for position, item in enumerate(items):
        writer.position = position
        match item:
            case Response():
                writer.turn(item)
            case LoggedCut():
                writer.cut(item)
            case LoggedChange():
                writer.edit(item)
            case NewPrompt():
                writer.new_prompt(item.content)
            case _:
                writer.record(item)
    return writer.events


def _fill_sizes(items: Sequence[Item]) -> None:
    """Where the log gives no size for a compaction, the requests on either side of it do."""
    for side, ordered in (("before", items), ("after", items[::-1])):
        nearest = None
        for item in ordered:
            if isinstance(item, Response) and item.usage:
                nearest = item.usage.prompt_tokens
            elif isinstance(item, LoggedCut):
                setattr(item, side, getattr(item, side) or nearest)
                nearest = None


class _Writer:
    def __init__(self, setup: Setup) -> None:
        self.events: list[Event] = [setup]
        self.position = -1  # of the item being written
        self._setup = setup
        self._tools: object = None  # as the last response gave them, which spares comparing them each turn
        self._context = Context()
        self._positions: list[int] = []  # for each message of the history, that of its item

    def record(self, event: Event) -> None:
        self.events.append(event)
        self._context.apply(event)
        if len(self._positions) < len(self._context.history):
            self._positions.append(self.position)

    def turn(self, response: Response) -> None:
        self._update_setup(response)
        if response.origin:
            self.record(Added(message=response.message))
        else:
            error = "" if response.results else response.error
            self.record(Request())
            self.record(Reply(message=response.message, kept=not error, error=error, usage=response.usage))
        for result in response.results:
            self.record(result)

    def _update_setup(self, response: Response) -> None:
        model, tools = response.model or self._setup.model, self._setup.tools
        if response.tools and response.tools is not self._tools:
            self._tools, tools = response.tools, tuple(response.tools)
        if (model, tools) != (self._setup.model, self._setup.tools):
            self._setup = Setup(model=model, tools=tools, window=self._setup.window)
            self.record(self._setup)

    def _item_of(self, entry: Entry) -> int | None:
        return None if entry.source is None else self._positions[entry.source]

    def cut(self, cut: LoggedCut) -> None:
        entries = self._context.entries
        start = next((at for at, entry in enumerate(entries) if entry.message.role != "system"), len(entries))
        logged = [entry for entry in entries[start:] if entry.source is not None]
        head = [entry for entry in logged if self._item_of(entry) in cut.head]
        tail = [entry for entry in logged if self._item_of(entry) in cut.tail]
        middle = self._resent(cut.resent)
        kept = sum(entry.source is not None for entry in (*head, *middle, *tail))
        gone = plural(max(0, len(entries) - start - kept), "message")
        what = f"{gone} dropped"
        if cut.summary is not None:
            summary = Message(role="user", content=cut.summary or NO_SUMMARY, synthetic=True)
            middle.append(Entry(message=summary))
            what = f"{gone} replaced by the agent's summary"
        if cut.usage:
            self.record(Summary(messages=(), max_tokens=0, text=cut.summary or "", usage=cut.usage))
        change = _difference(entries, [*entries[:start], *head, *middle, *tail])
        self.record(
            Compaction(
                layer=SUMMARY_LAYER, before=cut.before, after=cut.after, what=what, replacements=(change,)
            )
        )

    def _resent(self, messages: Iterable[Message]) -> list[Entry]:
        """A message that the context already holds stays the entry that it is."""
        held = {
            entry.message.content: entry for entry in self._context.entries if entry.message.role == "user"
        }
        return [held.get(message.content) or Entry(message=message) for message in messages]

    def edit(self, edit: LoggedChange) -> None:
        entries = self._context.entries
        turn = [at for at, entry in enumerate(entries) if self._item_of(entry) == edit.position]
        targets = [at for at in turn if entries[at].message.call_id == edit.call_id]
        if not targets:  # a failed reply, or compacted away
            return
        at = targets[0]
        if edit.content is None and edit.call_id is None:
            self._change(Replacement(start=at, stop=turn[-1] + 1), "the agent took a message out")
            return
        # A call must have a result, so one that is taken out leaves a placeholder.
        message = entries[at].message.with_content(REMOVED_RESULT if edit.content is None else edit.content)
        entry = Entry(message=message, source=entries[at].source)
        self._change(Replacement(start=at, stop=at + 1, entries=(entry,)), "the agent rewrote a message")

    def new_prompt(self, content: str) -> None:
        entry = Entry(message=Message(role="system", content=content), source=0)
        self._change(Replacement(start=0, stop=1, entries=(entry,)), "the agent changed its system prompt")

    def _change(self, change: Replacement, what: str) -> None:
        self.record(Compaction(layer=EDIT_LAYER, before=None, after=None, what=what, replacements=(change,)))


def _difference(old: Sequence[Entry], new: Sequence[Entry]) -> Replacement:
    """The one replacement that leaves alone what the two share at either end."""
    start, old_stop, new_stop = 0, len(old), len(new)
    while start < min(old_stop, new_stop) and old[start] is new[start]:
        start += 1
    while start < min(old_stop, new_stop) and old[old_stop - 1] is new[new_stop - 1]:
        old_stop, new_stop = old_stop - 1, new_stop - 1
    return Replacement(start=start, stop=old_stop, entries=tuple(new[start:new_stop]))
