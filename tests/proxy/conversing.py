"""What the proxy's tests share."""

import contextlib
import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise
from types import SimpleNamespace

import httpx2
import uvicorn

from miniagent.compaction.registry import DEFAULT, make_policy
from miniagent.history.events import Setup
from miniagent.proxy.app import Proxy
from miniagent.proxy.upstream import Upstream
from miniagent.trace.catalog import known
from miniagent.wire.chat import to_wire
from tests.support import cli, prose, step, user

PIXELS = "iVBORw0KGgoAAAANSUhEUg"
IMAGE_URL = f"data:image/png;base64,{PIXELS}"


@contextlib.contextmanager
def serving(upstream_url, budget=None, window=None, **options):
    """A proxy in this process, which starts far sooner than the command. `said` has its lines."""
    policy, said = make_policy(DEFAULT, {}), []
    strategy = {"strategy": policy.name, "revision": policy.revision, "tuning": policy.tuning}
    setup = Setup(base_url=upstream_url, budget=budget, window=window, **strategy)
    app = Proxy(Upstream(setup, said.append, **options), said.append)
    server = uvicorn.Server(uvicorn.Config(app, lifespan="off", ws="none", log_config=None))
    with socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP) as listener:
        listener.bind(("127.0.0.1", 0))
        listener.listen()
        root = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield SimpleNamespace(root=root, url=f"{root}/v1", said=said)
        finally:
            server.should_exit = server.force_exit = True
            thread.join()


class NativeServer(ThreadingHTTPServer):
    """Answers every route with `answer(path, body)`: a body, a list of events, or a status and a body."""

    def __init__(self, answer):
        super().__init__(("127.0.0.1", 0), _NativeHandler)
        self.answer, self.requests, self.paths, self.headers = answer, [], [], []
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


class _NativeHandler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(body)
        self.server.paths.append(self.path)
        self.server.headers.append(self.headers)
        answer = self.server.answer(self.path, body)
        status, answer = answer if isinstance(answer, tuple) else (200, answer)
        streamed = isinstance(answer, list)
        self.send_response(status)
        self.send_header("Content-Type", "text/event-stream" if streamed else "application/json")
        self.end_headers()
        for event in answer if streamed else ():
            self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())
        if not streamed:
            self.wfile.write(json.dumps(answer).encode())


def events_of(response):
    lines = response.text.splitlines()
    return [json.loads(line.removeprefix("data:")) for line in lines if line.startswith("data: {")]


def traces():
    return [path for path, _ in known()]


def post(url, body=None, route="chat/completions", **options):
    return httpx2.post(f"{url}/{route}", json=body, trust_env=False, verify=False, timeout=180, **options)


def history(name, turns):
    steps = [step("bash", f"{name}\n{prose(15, n)}", command=f"./{name} {n}") for n in range(turns)]
    return [to_wire(message) for message in (user(f"Task {name}"), *(one for pair in steps for one in pair))]


def breaks(requests, field="messages"):
    """How many requests do not extend the one before."""
    return sum(later[field][: len(earlier[field])] != earlier[field] for earlier, later in pairwise(requests))


def all_replay():
    reports = [json.loads(cli("replay", path, "--json").stdout) for path, _ in known()]
    findings = {
        name for report in reports for check in ("request", "decisions") for name in report["totals"][check]
    }
    return findings == {"match"} and all(report["ok"] for report in reports)
