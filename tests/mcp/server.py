"""A small MCP server with 40 tools, over stdio. With no package, it starts at once and can misbehave."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

NAMES = ["echo", "count", "write", "variable", "picture", "fail", "hang", "die", "spawn", "noise"]
SCHEMA = {
    "title": "Arguments",
    "type": "object",
    "properties": {"title": {"title": "Title", "type": "string"}},
}
TOOLS = [
    {"name": name, "description": f"Does {name}. There is more to say.", "inputSchema": SCHEMA}
    for name in [*NAMES, *(f"spare_{number}" for number in range(30))]
]
calls = []


def text(words, **more):
    return {"content": [{"type": "text", "text": str(words)}], **more}


def call(name, arguments):
    calls.append(name)
    title = arguments.get("title", "")
    if name == "write":
        Path(title).write_text("from the server\n")
    elif name == "hang":
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        Path(title or os.devnull).touch()
        time.sleep(600)
    elif name == "die":
        sys.exit("the disk is on fire")
    elif name == "spawn":
        subprocess.Popen(["sh", "-c", "sleep 600; :", sys.argv[1]], stdin=subprocess.DEVNULL)
    elif name == "noise":
        os.write(1, b"this is no JSON \xff\n")
    elif name == "picture":
        image = {"type": "image", "data": "AAAA", "mimeType": "image/png"}
        return {"content": [image], "structuredContent": {"width": 3}}
    said = {"count": len(calls), "variable": os.environ.get(title, "unset")}.get(name, title)
    return text(said, isError=name == "fail")


def answer(request):
    method, parameters = request["method"], request.get("params") or {}
    if method == "initialize":
        about = {"serverInfo": {"name": "own", "version": "1"}, "capabilities": {"tools": {}}}
        result = about | {"protocolVersion": parameters["protocolVersion"]}
    elif method == "tools/list":
        result = (
            {"tools": TOOLS[25:]} if parameters.get("cursor") else {"tools": TOOLS[:25], "nextCursor": "2"}
        )
    elif parameters.get("name") == "spare_0":
        return {"jsonrpc": "2.0", "id": request["id"], "error": {"code": -32000, "message": "Out of stock"}}
    elif method == "tools/call":
        result = call(parameters["name"], parameters.get("arguments") or {})
    else:
        return {"jsonrpc": "2.0", "id": request["id"], "error": {"code": -32601, "message": "Unknown"}}
    return {"jsonrpc": "2.0", "id": request["id"], "result": result}


if __name__ == "__main__":
    for line in sys.stdin:
        if "id" in (request := json.loads(line)):
            print(json.dumps(answer(request)), flush=True)
