"""The frontend that an editor is: the trace's events, and the agent's questions, in the protocol's terms."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError
from pathlib import Path
from typing import Any
from uuid import uuid4

import acp
from acp import schema
from pydantic import ValidationError

from miniagent.acp.calls import ShownCall, text_content
from miniagent.acp.link import Link
from miniagent.acp.markdown import escaped, fenced
from miniagent.acp.streamed_reply import StreamedReply
from miniagent.history.events import Added, Compaction, End, Event, Notice, Reply, Request, Rewind, Setup
from miniagent.history.messages import Call, Message, clean
from miniagent.text.shorten import uncoloured
from miniagent.toolbox.permissions import Action, Answer
from miniagent.wire.stopwatch import Progress

OUTPUT_KEPT, OUTPUT_SHOWN = 20_000, 4000  # characters. More is kept, so that a key is masked before it is cut
ROUTINE_LAYERS = ("arrival", "tidy", "reasoning", "attempt")  # too frequent for the user to hear of


class Editor:
    def __init__(self, link: Link, workspace: Path) -> None:
        self.link, self.workspace = link, workspace
        self.mask: Callable[[str], str] = lambda text: text  # the conversation's, once there is one
        self.cancelled = threading.Event()  # the running job's
        self.stop_job: Callable[[], None] = lambda: None
        self.requests = 0
        self.last_finish = ""  # why the model ended its last reply
        self._setup = Setup()
        self._reply = self._new_reply()
        self._calls: dict[str | None, ShownCall] = {}  # those without a result, by the model's id
        self._output = ""
        self._replaying = False

    def replay(self, events: Iterable[Event]) -> None:
        """Show an earlier conversation."""
        self._replaying, tokens = True, None
        for event in events:
            self.event(event)
            if isinstance(event, Request | Compaction):
                tokens = event.tokens if isinstance(event, Request) else event.after
            elif isinstance(event, Reply) and event.usage and not event.partial_usage:
                tokens = event.usage.prompt_tokens
        self._replaying = False
        self._close_calls()
        self.show_usage(tokens)

    def say(self, text: str) -> None:
        if self.link.shows_notices:
            self.link.send(
                schema.SessionUpdateNotice(session_update="notice", severity="info", title=clean(text))
            )
        else:
            self.write(f"> {escaped(' '.join(text.split()))}")

    def write(self, markdown: str) -> None:
        """A paragraph of miniagent's own in the conversation."""
        self._send_text(f"\n\n{markdown}\n\n", False, uuid4().hex)

    def show_usage(self, tokens: int | None) -> None:
        size = self._setup.window or self._setup.budget
        if tokens and size and not self._replaying:
            self.link.send(schema.UsageUpdate(session_update="usage_update", used=tokens, size=size))

    def event(self, event: Event) -> None:
        match event:
            case Setup():
                self._setup = event
            case Request():
                self.requests += 1
                self._reply = self._new_reply()
                self.show_usage(event.tokens)
            case Reply():
                self._replied(event)
            case Added():
                self._added(event.message)
            case Compaction():
                self._compacted(event)
            case Notice() if not self._replaying:
                self.say(event.text)
            case Rewind() if self._replaying:
                self.write("> The last request was rewound.")
            case End():
                self._close_calls()

    def text(self, piece: str, thinking: bool) -> None:
        self._reply.add(piece, thinking)

    def progress(self, progress: Progress) -> None:
        """The protocol has no place for it."""

    def call_started(self, call: Call) -> None:
        self._output = ""
        if call.id in self._calls:  # a file that is read for the model is shown only if it fits
            self._update(tool_call_id=self._calls[call.id].id, status="in_progress")

    def preview(self, call: Call, action: Action) -> None:
        shown = self._announce(call)
        shown.plan(action, self.mask)
        self._update(tool_call_id=shown.id, content=shown.change)

    def approve(self, call: Call, action: Action) -> Answer:
        self._output = ""  # of a trial run, which could only read
        shown = self._announce(call)
        answer = self._ask(shown.question(action, self.mask), action.always)
        if answer.allows:
            self._update(**shown.describe(), status="in_progress")
        return answer

    def confirm(self, title: str, plan: str) -> bool:
        """Ask about something that miniagent itself is about to do."""
        fields = {
            "tool_call_id": uuid4().hex,
            "title": title,
            "kind": "edit",
            "content": [text_content(fenced(plan))],
        }
        self.link.send(schema.ToolCallStart.model_validate(fields | {"session_update": "tool_call"}))
        allowed = self._ask(fields).allows
        self._update(tool_call_id=fields["tool_call_id"], status="completed" if allowed else "failed")
        return allowed

    def output(self, call: Call, piece: str) -> None:
        self._output = (self._output + piece)[-OUTPUT_KEPT:]
        lines = self._output.rpartition("\n")[0]  # half a line may hold half a key, which no mask knows
        if lines and call.id in self._calls:
            text = clean(self.mask(uncoloured(lines)))[-OUTPUT_SHOWN:]
            self._update(tool_call_id=self._calls[call.id].id, content=[text_content(fenced(text))])

    def _ask(self, fields: dict[str, Any], always: str = "") -> Answer:
        options = [schema.PermissionOption(option_id="once", name="Allow", kind="allow_once")]
        if always:
            options.append(
                schema.PermissionOption(
                    option_id="always", name=f"Always allow {always}", kind="allow_always"
                )
            )
        options.append(schema.PermissionOption(option_id="no", name="Reject", kind="reject_once"))
        try:
            chosen = self.link.ask(schema.ToolCallUpdate(**fields, status="pending"), options, self.cancelled)
        except (acp.RequestError, ValidationError, OSError, CancelledError):  # this editor cannot ask
            return Answer("unasked")
        if chosen is None:
            self.stop_job()
        if chosen == "always" and always:
            return Answer("always")
        return Answer("once" if chosen == "once" else "no")

    def _new_reply(self) -> StreamedReply:
        message_id = uuid4().hex
        return StreamedReply(lambda text, thinking: self._send_text(text, thinking, message_id))

    def _send_text(self, text: str, thinking: bool, message_id: str) -> None:
        fields: dict[str, Any] = {
            "content": schema.TextContentBlock(type="text", text=clean(text)),
            "message_id": message_id,
        }
        if thinking:
            self.link.send(schema.AgentThoughtChunk(session_update="agent_thought_chunk", **fields))
        else:
            self.link.send(schema.AgentMessageChunk(session_update="agent_message_chunk", **fields))

    def _replied(self, reply: Reply) -> None:
        self.last_finish = reply.finish
        if not (reply.kept and reply.message):
            return
        self._reply.finish(reply.message.content, reply.message.reasoning)
        for call in reply.message.calls:
            self._announce(call)
        if reply.usage and not reply.partial_usage:
            self.show_usage(reply.usage.prompt_tokens)

    def _added(self, message: Message) -> None:
        for call in message.calls:
            self._announce(call)
        if message.role == "tool" and message.call_id in self._calls:
            self._update(**self._calls.pop(message.call_id).outcome(message))
        elif message.role == "user" and not message.synthetic and self._replaying:
            content = schema.TextContentBlock(type="text", text=message.typed or message.content)
            self.link.send(
                schema.UserMessageChunk(
                    session_update="user_message_chunk", content=content, message_id=uuid4().hex
                )
            )
        elif message.origin == "undo" and self._replaying:
            self.write(f"> {escaped(message.content)}")

    def _compacted(self, made: Compaction) -> None:
        if made.layer in ROUTINE_LAYERS or self._replaying:
            return
        words = f"Compacted from {made.before or 0:,} to {made.after or 0:,} tokens: {made.what}"
        if self.link.shows_compactions:
            summary: list[Any] = [schema.TextContentBlock(type="text", text=escaped(words))]
            self.link.send(
                schema.SessionUpdateCompactionUpdate(
                    session_update="compaction_update",
                    compaction_id=uuid4().hex,
                    status="completed",
                    summary=summary,
                )
            )
        else:
            self.say(words)
        self.show_usage(made.after)

    def _announce(self, call: Call) -> ShownCall:
        if call.id not in self._calls:
            shown = self._calls[call.id] = ShownCall(uuid4().hex, call, self.workspace)
            self.link.send(
                schema.ToolCallStart(session_update="tool_call", status="pending", **shown.describe())
            )
        return self._calls[call.id]

    def _update(self, **fields: Any) -> None:
        self.link.send(schema.ToolCallProgress(session_update="tool_call_update", **fields))

    def _close_calls(self) -> None:
        """A call that never got a result, as after a crash, would otherwise seem to be running still."""
        for shown in self._calls.values():
            self._update(tool_call_id=shown.id, status="failed")
        self._calls.clear()
