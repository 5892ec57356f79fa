"""A relay that adds up the usage that a server reports for any agent, and can ration its reply tokens."""

import contextlib
import hashlib
import http.client
import json
import re
import socket
import threading
from collections import Counter
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

# What differs between two runs that do the same: the names of their folders, and addresses in a traceback.
_CHANCE = re.compile(rb"tmp\w{8}/home/(?:cut|work)/[0-9a-f]{8}|0x[0-9a-f]{9,}")


@dataclass
class Reading:
    requests: int = 0
    answered: int = 0  # only these have usage. One that was cut off adds a reply token for each of its chunks
    prompt_tokens: int = 0
    completion_tokens: int = 0
    prefill: int = 0  # prompt tokens that were not cached
    reused: int = 0  # replies that an earlier run was given to the same request


class Meter:
    def __init__(self, upstream, key=None, allowance=None, replies=None):
        """With an `allowance` of reply tokens, no reply may be longer than what is left of it.

        Runs that share a folder of `replies` get the same reply to the same request, so that chance
        parts them only after they have asked something different.
        """
        self.allowance, self.replies = allowance, replies
        self._times_asked = Counter()
        self.headers = {"Content-Type": "application/json"}
        if key:
            self.headers["Authorization"] = f"Bearer {key}"
        self.upstream, self.reading = urlsplit(upstream), Reading()
        self._connections = []
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), type("Handler", (_Handler,), {"meter": self}))
        self.url = f"http://127.0.0.1:{self._http.server_port}{self.upstream.path}"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *error):
        """Hangs up on the server too, or it would go on working in the next agent's time."""
        self._http.shutdown()
        for connection in self._connections:
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self._http.server_close()

    def connect(self):
        kind = http.client.HTTPSConnection if self.upstream.scheme == "https" else http.client.HTTPConnection
        connection = kind(self.upstream.netloc)
        connection.connect()
        self._connections.append(connection.sock)
        return connection

    @property
    def is_spent(self):
        return self.allowance is not None and self.reading.completion_tokens >= self.allowance

    def rationed(self, body):
        if self.allowance is None:
            return body
        request, left = json.loads(body), self.allowance - self.reading.completion_tokens
        for field in {"max_tokens", *(request.keys() & {"max_completion_tokens"})}:
            request[field] = min(request.get(field) or left, left)
        return json.dumps(request).encode()

    def reply_file(self, body):
        """A run that repeats its own request is trying again, and must not get its last reply."""
        if self.replies is None:
            return None
        digest = hashlib.sha256(_CHANCE.sub(b"", body)).hexdigest()
        self._times_asked[digest] += 1
        return self.replies / f"{digest}.{self._times_asked[digest]}"

    def count(self, body):
        """`body` is a whole response: one JSON object, or a stream of them. True if it has usage."""
        usage = None
        for piece in [body, *body.split(b"\n")]:
            with contextlib.suppress(ValueError, AttributeError):
                usage = json.loads(piece.removeprefix(b"data:")).get("usage") or usage
        if usage:
            cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0
            self.reading.answered += 1
            self.reading.prompt_tokens += usage["prompt_tokens"]
            if usage["completion_tokens"] > 1:  # a warm-up ends or is cancelled by chance
                self.reading.completion_tokens += usage["completion_tokens"]
            self.reading.prefill += usage["prompt_tokens"] - cached
        return bool(usage)

    def count_cut_off(self, body):
        """Or an agent that hangs up on a reply would have had its tokens for nothing."""
        for line in body.split(b"\n"):
            with contextlib.suppress(ValueError, LookupError, TypeError):
                delta = json.loads(line.removeprefix(b"data:"))["choices"][0]["delta"]
                self.reading.completion_tokens += any(delta[key] for key in delta.keys() - {"role"})


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        is_chat, answer, counted = self.path.endswith("/chat/completions"), b"", False
        if is_chat and self.meter.is_spent:
            return self.refuse()
        reply_file = None
        if is_chat:
            self.meter.reading.requests += 1
            body = self.meter.rationed(body)
            reply_file = self.meter.reply_file(body)
        if reply_file and reply_file.exists():
            return self.send_again(reply_file.read_bytes(), json.loads(body).get("stream"))
        with (
            contextlib.suppress(OSError, http.client.HTTPException),
            contextlib.closing(self.meter.connect()) as upstream,
        ):
            upstream.request(self.command, self.path, body, self.meter.headers)
            response = upstream.getresponse()
            self.send_response(response.status)
            self.send_header("Content-Type", response.getheader("Content-Type", "application/json"))
            self.end_headers()
            while piece := response.read1(65536):
                answer += piece
                # Counted before the agent has the end, since it may ask again at once.
                if is_chat and not counted and (b"data: [DONE]" in answer[-20:] or response.isclosed()):
                    counted = self.meter.count(answer)
                self.wfile.write(piece)
        if is_chat and not counted and not self.meter.count(answer):
            self.meter.count_cut_off(answer)
        elif reply_file:
            reply_file.write_bytes(answer)

    def send_again(self, answer, is_stream):
        self.meter.count(answer)
        self.meter.reading.reused += 1
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream" if is_stream else "application/json")
        self.end_headers()
        with contextlib.suppress(OSError):
            # This run's prompt may differ by a token or two, and miniagent would stop trusting its count.
            self.wfile.write(answer.replace(b'"usage":', b'"first_usage":'))

    def refuse(self):
        """As a wrong key, which no agent asks again after."""
        body = json.dumps({"error": {"message": "The reply tokens of this run are used up."}}).encode()
        self.send_response(401)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET
