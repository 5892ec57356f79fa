"""Having a local server read what is already certain, while the user types or the check runs.

A warm-up is a request with a reply limit of 1. It is no turn, and nothing of it is recorded.
"""

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NoReturn

from miniagent.agent.connect import Backend
from miniagent.agent.loop import Agent
from miniagent.compaction.engine import compact
from miniagent.errors import Cancelled, MiniagentError
from miniagent.history.events import Added, Event, Reply, Setup
from miniagent.history.messages import Json, Message
from miniagent.model.hang_up import HangUp
from miniagent.model.probe import is_loopback
from miniagent.session.session import Session
from miniagent.wire import chat, formats
from miniagent.wire.chat_stream import OnText
from miniagent.wire.stopwatch import OnProgress, unwatched

# Any other program on this machine may pass its requests on to somebody who charges for them.
LOCAL_SERVERS = ("mlx", "llama.cpp", "ollama", "lmstudio", "vllm")
UNKNOWN_WORDS = "."  # templates refuse a prompt with no request in it

Prompts = Callable[[], Sequence[Sequence[Message]]]


class WarmUp:
    """It stands in front of the backend's model, so that each real request ends the warm-up."""

    def __init__(self, backend: Backend) -> None:
        setup, self._model = backend.setup, backend.model
        is_local = setup.server in LOCAL_SERVERS and is_loopback(setup.base_url)
        # How far a warm-up has got changes the server's arithmetic, and a seeded run must repeat.
        self._server = backend.server if is_local and setup.seed is None else None
        self._hang_up = HangUp(self._server.http) if self._server else None
        self._cancel = threading.Event()
        self._started: tuple[Setup, Sequence[Message]] | None = None  # since the last real request

    def complete(
        self, body: Json, on_text: OnText, cancel: threading.Event, on_progress: OnProgress = unwatched
    ) -> Reply:
        self.stop()
        return self._model.complete(body, on_text, cancel, on_progress)

    def stop(self) -> None:
        self._cancel.set()
        self._started = None

    def system_prompt(self, setup: Setup, opening: Callable[[str], Sequence[Event]]) -> None:
        """mlx_lm.server saves a point at its end, from which each rebuild goes on too."""
        self._start(
            setup,
            (),
            lambda: [[event.message for event in opening(UNKNOWN_WORDS) if isinstance(event, Added)]],
        )

    def history(self, agent: Agent) -> None:
        """One that has been resumed, rewound or rebuilt. The server has any other."""
        if self._server is None:
            return
        session, is_resumed = agent.session, not agent.asker.has_answered
        _rebuild_if_due(session)
        setup, messages = session.setup, session.context.messages
        prompts = list(_earlier_prompts(messages))
        if not (prompts and (is_resumed or session.context.usage is None)):
            return
        if setup.profile.trimmable_cache and messages[-1].role == "assistant":
            prompts.append([*messages, Message(role="user", content=UNKNOWN_WORDS)])
        if setup.profile.trimmable_cache and not is_resumed:
            # After a rewind the server has the start, and a shorter prompt could push it out.
            prompts = [prompt for prompt in prompts if len(prompt) > session.context.sent]
        # mlx_lm.server forgets a prompt that it has not finished, so it is given one turn at a time.
        # That would push out a resumed history, which the user's own server may still hold.
        in_stages = setup.server == "mlx" and (setup.embedded or not is_resumed)
        self._start(setup, messages, lambda: prompts if in_stages else prompts[-1:])

    def _start(self, setup: Setup, messages: Sequence[Message], prompts: Prompts) -> None:
        if self._server and self._started != (setup, messages):
            self.stop()
            self._cancel, self._started = threading.Event(), (setup, messages)
            threading.Thread(target=self._send, args=(setup, prompts, self._cancel), daemon=True).start()

    def _send(self, setup: Setup, prompts: Prompts, cancel: threading.Event) -> None:
        """Whatever goes wrong, the real request will meet it too, and say so.

        It does without the openai package, so that the server is reading while that is imported.
        A client that was closed meanwhile raises RuntimeError.
        """
        assert self._server and self._hang_up
        with self._hang_up.when(cancel), contextlib.suppress(MiniagentError, OSError, RuntimeError):
            for messages in prompts():
                body = formats.body(setup, messages, chat.request_options(setup, 1))
                if cancel.is_set():
                    return
                self._server.post("/v1/chat/completions", body)


def _earlier_prompts(messages: Sequence[Message]) -> Iterator[Sequence[Message]]:
    """Each ends where a reply begins. A cache that cannot be trimmed goes on only from such a boundary."""
    for position, message in enumerate(messages):
        if message.role == "assistant" and message.origin not in ("filler", "discarded", "briefing"):
            yield messages[:position]


def _rebuild_if_due(session: Session) -> None:
    """A context that is over its budget will be rebuilt whatever the user says. A summary can wait."""

    def refuse(messages: Sequence[Message], max_tokens: int) -> NoReturn:
        raise Cancelled

    with contextlib.suppress(Cancelled, MiniagentError):
        resources = replace(session.resources, summarise=refuse, observe=None)
        is_over = resources.size(session.context.messages) > resources.budget
        if is_over and compact(session.context, session.policy, resources):
            session.compact()
