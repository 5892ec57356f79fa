"""A server of miniagent's own, for when none is configured."""

import contextlib
import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

import httpx2

from miniagent.errors import MiniagentError
from miniagent.model.download import Choice
from miniagent.model.memory import GB, LARGEST_WINDOW, cache_bound, machine_bytes
from miniagent.tokens.tokenizer_files import read_json
from miniagent.workspace.process import environment, tethered

START_SECONDS = 600
LOG_LINES, LOG_BYTES = 8, 4000  # of the log's end that an error shows


class Embedded:
    def __init__(self, process: "subprocess.Popen[bytes]", port: int, log: int, key: str) -> None:
        self.url, self.key = f"http://127.0.0.1:{port}/v1", key
        self._process, self._log = process, log

    def log_end(self) -> str:
        size = os.fstat(self._log).st_size
        text = os.pread(self._log, LOG_BYTES, max(0, size - LOG_BYTES)).decode(errors="replace")
        lines = [line for line in text.strip().splitlines() if '"GET /' not in line and '"POST /' not in line]
        code = self._process.poll()
        if code is not None:
            lines.append(f"It ended with code {code}." if code >= 0 else f"It was killed by signal {-code}.")
        return "\n".join(lines[-LOG_LINES:])

    def why_it_died(self) -> str:
        """The end of its log if it can no longer answer, and otherwise nothing."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(0.2)  # its connections close just before it ends
        if self._process.poll() is None and self._health() != "failed":
            return ""
        return self.log_end() or "(it is empty)"

    def wait_until_ready(self) -> bool:
        deadline = time.monotonic() + START_SECONDS
        while self._process.poll() is None and time.monotonic() < deadline:
            health = self._health()
            if health != "starting":
                return health == "ready"
            time.sleep(0.2)
        return False

    def require_locked(self) -> None:
        """A later release of a server might take its key otherwise, and so run without one."""
        with contextlib.suppress(httpx2.HTTPError):
            response = httpx2.post(f"{self.url}/chat/completions", json={}, trust_env=False, verify=False)
            if response.status_code == 401:
                return
        raise MiniagentError(
            "the model server does not refuse a request without miniagent's key, so it was stopped. "
            "Start one yourself, and name it with --base-url"
        )

    def _health(self) -> str:
        url, headers = self.url.replace("/v1", "/health"), {"Authorization": f"Bearer {self.key}"}
        try:
            response = httpx2.get(url, headers=headers, trust_env=False, verify=False)
        except httpx2.HTTPError:
            return "starting"
        if response.is_success:
            return "ready"
        # llama-server answers 503 while it loads, and mlx_lm.server once loading has failed.
        return "starting" if "loading" in response.text.lower() else "failed"


def command(choice: Choice, path: Path, window: int | None, port: int) -> list[str]:
    """Each reads its key from its input, since `ps` shows a process's arguments and its environment."""
    address = ["--host", "127.0.0.1", "--port", str(port)]
    if choice.program == "mlx":
        # By default it keeps ten whole caches.
        size_in_bytes = cache_bound(read_json(path / "config.json"), window or LARGEST_WINDOW)
        bound = ["--prompt-cache-bytes", str(size_in_bytes)]
        module = [sys.executable, "-P", "-m", "miniagent.model.mlx_with_key"]
        return [*module, "server", "--model", str(path), *bound, *address]
    # With Qwen3-8B, a window of 16,384 takes 2.4 GB.
    size = str(window or (16384 if machine_bytes() >= 12 * GB else 8192))
    if choice.program == "xllamacpp":
        return [sys.executable, "-P", "-m", "miniagent.model.llama_cpp_server", str(path), size, str(port)]
    key = ["--api-key-file", "/dev/stdin"]
    return ["llama-server", "-m", str(path), "--jinja", "-np", "1", "-c", size, *key, *address]


@contextlib.contextmanager
def serve(choice: Choice, path: Path, window: int | None, say: Callable[[str], None]) -> Iterator[Embedded]:
    """Run the server on a free loopback port, with a new key, and stop it however we end."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    say(f"Starting {'mlx_lm.server' if choice.program == 'mlx' else 'llama.cpp'} with {choice.model}")
    env = environment() | {"HF_HUB_OFFLINE": "1"}
    key = f"{secrets.token_hex(32)}-own"  # llama.cpp logs a key's last four characters
    with tempfile.TemporaryFile() as log, _pipe_holding(f"{key}\n") as key_input:
        # Its own session keeps Ctrl-C, which only stops a step, away from it.
        argv = command(choice, path, window, port)
        process = subprocess.Popen(
            argv, stdin=key_input, stdout=log, stderr=log, env=env, start_new_session=True
        )
        with process, tethered(process.pid):
            server = Embedded(process, port, log.fileno(), key)
            if not server.wait_until_ready():
                raise MiniagentError(
                    f"the server for {choice.model} did not start. Its log ends:\n{server.log_end()}"
                )
            yield server


def _pipe_holding(text: str) -> BinaryIO:
    reading, writing = os.pipe()
    with open(writing, "w") as pipe:
        pipe.write(text)
    return open(reading, "rb")
