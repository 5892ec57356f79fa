"""One of an editor's conversations. The model is reached at its first prompt, when progress can be shown."""

import asyncio
import contextlib
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from miniagent.acp import commands
from miniagent.acp.editor import Editor
from miniagent.acp.link import POLL_SECONDS, Link
from miniagent.acp.markdown import escaped, fenced, visible
from miniagent.acp.worker import Worker
from miniagent.agent.conversation import Conversation, open_agent
from miniagent.agent.launch import Place
from miniagent.agent.loop import MAX_TURNS
from miniagent.agent.own_words.commands import find_commands
from miniagent.agent.recorded import recorded_settings
from miniagent.config import Settings, load_settings
from miniagent.errors import Cancelled, MiniagentError
from miniagent.history.events import End
from miniagent.history.messages import Json
from miniagent.toolbox.grants import Grants
from miniagent.toolbox.permissions import Mode
from miniagent.trace.store import read_trace

StopReason = Literal["end_turn", "max_tokens", "max_turn_requests", "cancelled"]


@dataclass(eq=False)
class _Prompt:
    text: str
    images: Sequence[Json]
    cancelled: threading.Event = field(default_factory=threading.Event)
    begun: bool = False  # from then on it obeys a cancel at once. Before, it may be waiting for a model


class OwnServer:
    """Each conversation without a configured server starts its own, and memory holds only one model."""

    def __init__(self) -> None:
        self.lock = threading.Lock()  # held while a conversation works with it
        self.holder: EditorSession | None = None


class EditorSession:
    def __init__(
        self,
        link: Link,
        path: Path,
        workspace: Path,
        flags: Mapping[str, Any],
        mode: Mode,
        own_server: OwnServer,
    ) -> None:
        self.path, self.workspace, self.mode = path, workspace, mode
        self.editor = Editor(link, workspace)
        self.editor.stop_job = self._stop_job
        self.remarks: list[str] = []  # said at the first prompt: an editor shows nothing before that
        self._flags, self._own_server = flags, own_server
        self._worker = Worker()
        self._prompts: set[_Prompt] = set()  # running or waiting
        self._conversation: Conversation | None = None
        self._opened = contextlib.ExitStack()

    def set_mode(self, mode: Mode) -> None:
        self.mode = mode
        if conversation := self._conversation:
            conversation.mode = mode

    async def replay(self) -> None:
        await asyncio.wrap_future(
            self._worker.submit(lambda: self.editor.replay(read_trace(self.path).events))
        )

    def offer_commands(self) -> None:
        self.editor.link.post(commands.offer(self.workspace))

    async def prompt(self, text: str, images: Sequence[Json] = ()) -> StopReason:
        prompt = _Prompt(text, images)
        self._prompts.add(prompt)
        answer = asyncio.wrap_future(self._worker.submit(lambda: self._answer(prompt)))
        try:
            while not answer.done():
                await asyncio.wait([answer], timeout=POLL_SECONDS)
                if prompt.cancelled.is_set() and not prompt.begun:
                    answer.cancel()
                    return "cancelled"
            return answer.result()
        except asyncio.CancelledError:  # the editor withdrew the request, or has gone
            self.cancel()
            answer.cancel()
            raise
        finally:
            self._prompts.discard(prompt)

    def cancel(self) -> None:
        for prompt in self._prompts:
            prompt.cancelled.set()
        if self._prompts and (conversation := self._conversation):
            conversation.cancel()

    async def close(self) -> None:
        self.cancel()
        closed = self._worker.submit(self._leave)
        self._worker.stop()
        await asyncio.wrap_future(closed)

    # The rest runs on the worker's thread.

    def _stop_job(self) -> None:
        self.editor.cancelled.set()
        if self._conversation:
            self._conversation.cancel()

    def _answer(self, prompt: _Prompt) -> StopReason:
        if prompt.cancelled.is_set():
            return "cancelled"
        self.editor.cancelled = prompt.cancelled
        command = commands.parse(prompt.text, find_commands(self.workspace) if prompt.text[0] == "/" else ())
        if command and command[0] not in commands.COMMANDS:
            self.editor.write(commands.listing())
            return "end_turn"
        if command and command[0] == "permissions":  # it needs no model
            talk = self._conversation
            review = talk.review_permissions if talk else Grants(self.workspace).review
            self.editor.write(fenced(visible(review(command[1]))))
            return "end_turn"
        if command and command[0] not in commands.BEFORE_A_REQUEST and not self.path.exists():
            self.editor.write("Nothing has been asked in this conversation yet.")
            return "end_turn"
        conversation = self._conversation  # another conversation may take its server at any moment
        settings = conversation.settings if conversation else self._settings()
        if not settings.base_url and self._own_server.lock.locked():
            self.editor.say("Waiting for another conversation to finish with the model")
        with contextlib.nullcontext() if settings.base_url else self._own_server.lock:
            conversation = self._conversation or self._open(settings)
            conversation.forget_cancel()
            prompt.begun = True
            if prompt.cancelled.is_set():
                return "cancelled"
            if command:
                with contextlib.suppress(Cancelled):
                    commands.run(*command, conversation, self.editor)
                if command[1] and command[0] in commands.BEFORE_A_REQUEST:  # to outlast a `_disconnect`
                    names = {"model"} if command[0] == "model" else {"thinking", "thinking_limit"}
                    self._flags = {**self._flags, **conversation.settings.model_dump(include=names)}
                return "cancelled" if prompt.cancelled.is_set() else "end_turn"
            requests_before = self.editor.requests
            end = conversation.send(prompt.text, images=prompt.images)
            conversation.warm_up()
        if prompt.cancelled.is_set():
            return "cancelled"
        out_of_turns = self.editor.requests - requests_before >= (conversation.backend.max_turns or MAX_TURNS)
        return self._stop_reason(end, out_of_turns)

    def _settings(self) -> Settings:
        if self.path.exists():
            return recorded_settings(
                read_trace(self.path), True, self._flags, self.workspace, self.editor.say
            )
        return load_settings(self._flags, self.workspace, self.editor.say)

    def _open(self, settings: Settings) -> Conversation:
        while self.remarks:
            self.editor.say(self.remarks.pop(0))
        if not settings.base_url:
            if self._own_server.holder:
                self._own_server.holder._disconnect()  # it is idle, and goes on from its trace when asked
            self._own_server.holder = self
        place = Place(self.workspace, settings.network, self.mode)
        earlier = self.path if self.path.exists() else None
        conversation = self._opened.enter_context(
            open_agent(settings, place, self.editor, resume=earlier, path=self.path)
        )
        self.editor.mask = conversation.secrets.mask
        self._conversation = conversation
        conversation.mode = self.mode  # the user may have changed it while the model loaded
        return conversation

    def _disconnect(self) -> None:
        self._conversation = None
        self._opened.close()

    def _leave(self) -> None:
        if self._own_server.holder is not self:
            self._disconnect()
            return
        with self._own_server.lock:
            self._disconnect()

    def _stop_reason(self, end: End, out_of_turns: bool) -> StopReason:
        if end.status == "error":
            if (
                self._own_server.holder is self
            ):  # its server may have died, and the next prompt starts another
                self._leave()
            raise MiniagentError(end.reason)
        if end.status == "interrupted":
            return "cancelled"
        if end.changed == () and self.mode != "read_only":  # the editor shows the changes that there are
            self.editor.say("No file was changed")
        if end.status != "unfinished":
            return "end_turn"
        self.editor.write(f"**Not finished.** {escaped(end.reason)}.")
        if end.outgrown or self.editor.last_finish == "length":
            return "max_tokens"
        return "max_turn_requests" if out_of_turns else "end_turn"
