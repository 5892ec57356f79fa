"""The `mcp` that commands run. It hands its words to miniagent, outside the sandbox, and prints the answer.

It is run as a script, with the number of the descriptor that leads there before the words.
"""

import json
import os
import signal
import socket
import sys

NO_LINE = (
    "mcp works only where the command itself names it, so not in a script or a background job. "
    'Write it as: mcp call SERVER TOOL \'{"name": "value"}\''
)


def main(descriptor: str, *words: str) -> int:
    ours, theirs = socket.socketpair()  # of its own, since several `mcp` may share the line
    try:
        socket.send_fds(socket.socket(fileno=int(descriptor)), [b"."], [theirs.fileno()])
    except OSError:
        print(NO_LINE, file=sys.stderr)
        return 2
    in_utf8 = [os.fsencode(word).decode(errors="replace") for word in words]  # whatever the locale
    ours.sendall(json.dumps(in_utf8).encode() + b"\n")
    code, text = json.loads(ours.makefile("rb").readline())
    (sys.stderr if code else sys.stdout).buffer.write(f"{text}\n".encode(errors="replace"))
    return int(code)


if __name__ == "__main__":
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # `| head` ends it quietly
    sys.exit(main(*sys.argv[1:]))
