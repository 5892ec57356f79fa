"""Only the miniagent that started a server can use it."""

import importlib.util
import os
import shutil
import sys
from types import SimpleNamespace

import httpx2
import pytest

from miniagent.agent.connect import connect
from miniagent.config import Settings
from miniagent.errors import MiniagentError
from miniagent.history.events import Reply
from miniagent.model import embedded
from miniagent.trace.store import read_trace
from tests import tiny_gguf, tiny_model
from tests.support import cli, running

needs_mlx = pytest.mark.skipif(not importlib.util.find_spec("mlx_lm"), reason="needs the `mlx` extra")
needs_binary = pytest.mark.skipif(not shutil.which("llama-server"), reason="needs llama-server on PATH")
HELLO = {"messages": [{"role": "user", "content": "Hello."}], "max_tokens": 1, "logit_bias": {"70": 100}}


@pytest.mark.parametrize(
    "program",
    [
        pytest.param("mlx", marks=needs_mlx),
        pytest.param("xllamacpp", marks=tiny_gguf.needs_llama_cpp),
        pytest.param("llama-server", marks=[tiny_gguf.needs_gguf, needs_binary]),
    ],
)
def test_a_request_needs_the_key_which_is_shown_nowhere(tmp_path, program):
    model = tiny_model.make_model(tmp_path) if program == "mlx" else tiny_gguf.make_gguf(tmp_path)
    with tiny_gguf.serve(model, program) as server, httpx2.Client(trust_env=False) as http:
        url, right = f"{server.url}/chat/completions", f"Bearer {server.key}"
        server.require_locked()
        for wrong in ("Bearer", "Bearer none", right[:-1], right + "x"):
            assert http.post(url, json=HELLO, headers={"Authorization": wrong}).status_code == 401
        assert http.get(server.url.replace("/v1", "/slots")).status_code == 401
        assert http.post(url, json=HELLO, headers={"Authorization": right}).json()["usage"]

        asked = http.options(url, headers={"Origin": "https://example.com"})
        if program != "llama-server":  # whose older builds have no flag for it
            assert not asked.headers.get("access-control-allow-origin")
        (process,) = running(str(model))
        log = os.pread(server._log, 2**20, 0).decode(errors="replace")
        assert server.key not in f"{process.cmdline()} {process.environ()} {os.environ} {log}"


@tiny_gguf.needs_llama_cpp
def test_a_server_that_ignores_its_key_is_stopped(tmp_path, monkeypatch):
    model = tiny_gguf.make_gguf(tmp_path)
    keyless = (
        "import sys, time, xllamacpp; params = xllamacpp.CommonParams(); "
        "params.model.path, params.port, params.n_ctx = sys.argv[1], int(sys.argv[2]), 8192; "
        "server = xllamacpp.Server(params); time.sleep(60)"
    )
    monkeypatch.setattr(
        embedded,
        "command",
        lambda choice, path, window, port: [sys.executable, "-c", keyless, path, str(port)],
    )
    with pytest.raises(MiniagentError, match="without miniagent's key"), connect(Settings(model=str(model))):
        pass
    assert not running(str(model))


@tiny_gguf.needs_llama_cpp
def test_a_studys_workers_get_the_key_and_store_it_nowhere(project, tmp_path, home, monkeypatch):
    model, secret = tiny_gguf.make_gguf(tmp_path / "model"), "5ec2e7" * 10
    monkeypatch.setattr(embedded, "secrets", SimpleNamespace(token_hex=lambda size: secret))
    options = ["--model", model, "--max-reply", 2, "--temperature", 0, "--max-turns", 1, "--yes"]
    result = cli("bench", "run", "tasks/parse_date", *options, "--strategy", "none", "--out", "study")
    (trace,) = project.glob("study/cells/**/*.jsonl")
    assert [event for event in read_trace(trace).events if isinstance(event, Reply) and event.usage], (
        result.output
    )
    stored = [path.read_bytes() for top in (project, home) for path in top.rglob("*") if path.is_file()]
    assert secret.encode() not in b"".join(stored) + result.output.encode()
