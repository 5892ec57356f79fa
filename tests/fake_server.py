"""An OpenAI-compatible server whose replies are scripted. It tests the harness, never a model.

Each item of the script is a Message, a Turn, or a function from the request's body to either.
"""

import contextlib
import json
import re
import select
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from miniagent.history.messages import Message
from miniagent.wire.chat import to_wire

SUMMARY = "Goal: finish the task.\nConstraints: none.\nProgress: files were read.\nNext step: go on."


@dataclass
class Turn:
    message: Message = field(default_factory=lambda: Message(role="assistant"))
    finish: str | None = None
    prompt_tokens: int | None = None  # instead of the real count
    status: int = 200
    body: object = None  # sent as JSON in place of a stream
    events: list | None = (
        None  # the stream's data lines; it pauses at a threading.Event, and bytes go as they are
    )
    drop_after: int | None = None  # hang up after this many chunks; -1: before the headers
    headers: dict = field(default_factory=dict)
    wait: threading.Event | None = None  # stay silent until it is set


def by_characters(body):
    return len(json.dumps([body["messages"], body.get("tools")], ensure_ascii=False)) // 4


class FakeServer:
    def __init__(self, script=(), *, count=by_characters, window=None, routes=None, summary=SUMMARY):
        """`count` gives a body's prompt tokens, or its whole usage. Past `window` it refuses as vLLM does."""
        self.script, self.count, self.window, self.summary = list(script), count, window, summary
        self.routes = {"/v1/models": {"data": [{"id": "scripted-server", "owned_by": "tests"}]}} | (
            routes or {}
        )
        self.requests, self.summaries, self.refused, self.headers, self.paths = [], [], [], [], []
        self.warm_ups, self.warm_up = [], Turn(finish="length")  # they take nothing from the script
        self.asked, self.hung_up = threading.Event(), threading.Event()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), type("Handler", (_Handler,), {"fake": self}))
        self._http.socket.listen(128)
        self.url = f"http://127.0.0.1:{self._http.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self._http.shutdown()
        self._http.server_close()

    def answer(self, body):
        usage = self.count(body)
        usage = usage if isinstance(usage, dict) else {"prompt_tokens": usage, "completion_tokens": 7}
        if self.window and usage["prompt_tokens"] + (body.get("max_tokens") or 0) > self.window:
            self.refused.append(body)
            error = f"This model's maximum context length is {self.window} tokens."
            return Turn(status=400, body={"error": {"message": error}}), usage
        if (
            self.summary is not None
            and "tools" not in body
            and not re.search("<tool_call>|<edit_file", str(body["messages"][0]["content"])[:3000])
        ):
            self.summaries.append(body)
            item = (
                self.summary
                if isinstance(self.summary, Turn)
                else Message(role="assistant", content=self.summary)
            )
        else:
            self.requests.append(body)
            item = (
                self.script.pop(0)
                if self.script
                else Turn(status=400, body={"error": "the script has ended"})
            )
        self.asked.set()
        item = item(body) if callable(item) else item
        turn = item if isinstance(item, Turn) else Turn(item)
        return turn, usage | ({} if turn.prompt_tokens is None else {"prompt_tokens": turn.prompt_tokens})


def chunks(turn, usage):
    message = turn.message
    deltas = [{"role": "assistant", "reasoning": message.reasoning}]
    deltas += [
        {"content": message.content[start : start + 20]} for start in range(0, len(message.content), 20)
    ]
    for index, call in enumerate(message.calls):
        deltas.append({"tool_calls": [{"index": index, "id": call.id, "function": {"name": call.name}}]})
        for piece in (call.arguments[:9], call.arguments[9:]):
            deltas.append({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    finish = turn.finish or ("tool_calls" if message.calls else "stop")
    kind = {"object": "chat.completion.chunk"}
    yield from (kind | {"choices": [{"index": 0, "delta": delta}]} for delta in deltas)
    yield kind | {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]}
    yield kind | {"choices": [], "usage": usage}


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def do_GET(self, body=None):
        self.fake.paths.append(self.path)
        self.fake.headers.append(dict(self.headers))
        route = self.fake.routes.get(self.path, Turn(status=404, body={"error": "Not Found"}))
        route = route(body) if callable(route) else route
        self.send_json(*((route.status, route.body) if isinstance(route, Turn) else (200, route)))

    def do_POST(self):
        if not (data := self.rfile.read(int(self.headers["Content-Length"]))):
            return None  # the client has hung up
        body = json.loads(data)
        if self.path != "/v1/chat/completions":
            return self.do_GET(body)
        if body.get("max_tokens") == 1 and body.get("stream"):
            self.fake.warm_ups.append(body)
            turn, usage = self.fake.warm_up, {"prompt_tokens": by_characters(body), "completion_tokens": 1}
        else:
            self.fake.headers.append(dict(self.headers))
            turn, usage = self.fake.answer(body)
        if turn.wait:
            self.wait_for(turn.wait)
        with contextlib.suppress(ConnectionError):
            if turn.body is not None:
                self.send_json(turn.status, turn.body, turn.headers)
            elif not body.get("stream"):
                finish = turn.finish or ("tool_calls" if turn.message.calls else "stop")
                choice = {"index": 0, "message": to_wire(turn.message), "finish_reason": finish}
                self.send_json(200, {"id": "scripted", "choices": [choice], "usage": usage})
            elif turn.drop_after != -1:
                try:
                    self.stream(turn, usage)
                except ConnectionError:
                    self.fake.hung_up.set()

    def wait_for(self, event):
        for _ in range(6000):
            if event.wait(0.01):
                return
            if select.select([self.connection], [], [], 0)[0]:
                return self.fake.hung_up.set()

    def stream(self, turn, usage):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        events = [*chunks(turn, usage), "[DONE]"] if turn.events is None else turn.events
        self.wfile.write(b": keepalive\n\n")
        for event in events[: turn.drop_after]:
            if isinstance(event, threading.Event):
                self.wait_for(event)
            elif isinstance(event, bytes):
                self.wfile.write(event)
            else:
                self.wfile.write(
                    f"data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode()
                )

    def send_json(self, status, value, headers=None):
        data = json.dumps(value).encode()
        self.send_response(status)
        for name, text in (headers or {}).items():
            self.send_header(name, text)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)
