"""What the proxy adds to the time to first byte, in each format, passed through and translated.

python -m tools.bench_proxy [--turns N] [--tokenizer T]

A conversation with a fixed prompt as large as Claude Code's grows by 2,000 characters of source a turn. Each
request goes both straight to a server that answers at once and through the proxy, so that a slow moment of
the machine falls on both alike. The proxy's CPU time, which also covers the reply, is less noisy.
"""

import argparse
import http.client
import json
import os
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from statistics import median
from urllib.parse import urlsplit

import psutil

from tests.support import ROOT, proxy

BUDGET, RESULT_CHARACTERS, SYSTEM_CHARACTERS, TOOLS, TOOL_FIELDS = 24000, 2000, 16000, 12, 10
SOURCES = sorted(path for path in (ROOT / "miniagent").rglob("*.py") if path.stat().st_size > 3000)
PROSE = "\n".join(path.read_text("utf-8") for path in sorted((ROOT / "docs").glob("*.md")))
REPLIES = {
    "/v1/chat/completions": [{"choices": [{"delta": {"content": "Done."}, "finish_reason": "stop"}]}],
    "/v1/messages": [{"type": "message_delta", "delta": {"stop_reason": "end_turn"}}],
    "/v1/responses": [{"type": "response.completed", "response": {"status": "completed"}}],
}
CASES = [
    ("chat/completions", False),
    ("messages", False),
    ("messages", True),
    ("responses", False),
    ("responses", True),
]


class Instant(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def log_message(self, *arguments):
        pass

    def do_GET(self):
        self.send_error(404)

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        data = "".join(f"data: {json.dumps(event)}\n\n" for event in REPLIES[self.path]).encode()
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)


def tool(number):
    fields = {
        f"field{at}": {"type": "string", "description": PROSE[at * 100 : (at + 1) * 100]}
        for at in range(TOOL_FIELDS)
    }
    described = {"name": f"tool{number}", "description": PROSE[number * 1000 : (number + 1) * 1000]}
    return described, {"type": "object", "properties": fields}


def turn(route, number):
    source, key = SOURCES[number % len(SOURCES)], f"call_{number}"
    text, arguments = source.read_text("utf-8")[:RESULT_CHARACTERS], {"path": source.name}
    function = {"name": "read_file", "arguments": json.dumps(arguments)}
    if route == "messages":
        use = {"type": "tool_use", "id": key, "name": "read_file", "input": arguments}
        result = {"type": "tool_result", "tool_use_id": key, "content": text}
        return [{"role": "assistant", "content": [use]}, {"role": "user", "content": [result]}]
    if route == "responses":
        result = {"type": "function_call_output", "call_id": key, "output": text}
        return [{"type": "function_call", "call_id": key, **function}, result]
    calls = [{"id": key, "type": "function", "function": function}]
    said = {"role": "assistant", "content": "", "tool_calls": calls}
    return [said, {"role": "tool", "tool_call_id": key, "content": text}]


def request(route, history):
    system, tools = PROSE[-SYSTEM_CHARACTERS:], list(map(tool, range(TOOLS)))
    history = [{"role": "user", "content": "Review this code."}, *history]
    if route == "messages":
        tools = [described | {"input_schema": schema} for described, schema in tools]
        return {"system": system, "tools": tools, "messages": history, "max_tokens": 4096}
    functions = [described | {"parameters": schema} for described, schema in tools]
    if route == "responses":
        tools = [{"type": "function", **function} for function in functions]
        return {"instructions": system, "tools": tools, "input": history}
    tools = [{"type": "function", "function": function} for function in functions]
    return {"tools": tools, "messages": [{"role": "system", "content": system}, *history]}


def first_byte_ms(connection, route, data):
    start = time.perf_counter()
    connection.request("POST", f"/v1/{route}", data, {"Content-Type": "application/json"})
    response = connection.getresponse()
    response.read(1)
    milliseconds = (time.perf_counter() - start) * 1000
    rest = response.read()
    assert response.status == 200, rest
    return milliseconds


def measure(url, route, options, turns):
    added, history = [], []
    with proxy(url, "--budget", BUDGET, *options) as process:
        direct, through = (http.client.HTTPConnection(urlsplit(at).netloc) for at in (url, process.url))
        for number in range(turns + 1):
            data = json.dumps(request(route, history) | {"model": "m", "stream": True}).encode()
            added.append(first_byte_ms(through, route, data) - first_byte_ms(direct, route, data))
            history += turn(route, number)
            if number == 0:  # it loads what it has not needed so far
                cpu_at_start = sum(psutil.Process(process.pid).cpu_times()[:2])
        cpu_ms = (sum(psutil.Process(process.pid).cpu_times()[:2]) - cpu_at_start) * 1000 / turns
    return median(added), median(added[-20:]), cpu_ms


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--turns", type=int, default=110)
    parser.add_argument("--tokenizer", help="count exactly, with this one")
    arguments = parser.parse_args()
    counting = ["--tokenizer", arguments.tokenizer] if arguments.tokenizer else []
    server = ThreadingHTTPServer(("127.0.0.1", 0), Instant)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/v1"
    print(f"{'ms added':30}{'median':>8}{'last 20':>9}{'mean CPU':>10}")
    for route, translated in CASES:
        with tempfile.TemporaryDirectory() as home:
            os.environ["MINIAGENT_HOME"] = home
            options = [*counting, "--translate"] if translated else counting
            overall, late, cpu_ms = measure(url, route, options, arguments.turns)
        name = f"{route}, translated" if translated else route
        print(f"{name:30}{overall:8.1f}{late:9.1f}{cpu_ms:10.1f}")


if __name__ == "__main__":
    main()
