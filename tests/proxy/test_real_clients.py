"""Claude Code, Codex, OpenCode and Pi through the proxy.

They need Linux and Node 22.19 or later, and are given only loopback to reach:

    npm install --prefix FOLDER/claude-code @anthropic-ai/claude-code
    npm install --prefix FOLDER/codex @openai/codex
    npm install --prefix FOLDER/opencode opencode-ai
    npm install --prefix FOLDER/pi @earendil-works/pi-coding-agent
    pytest tests/proxy    # downloads a tokenizer, once
    MINIAGENT_TEST_CLIENTS=FOLDER HF_HUB_OFFLINE=1 \\
      bwrap --dev-bind / / --unshare-net pytest -s tests/proxy/test_real_clients.py
"""

import importlib.util
import socket
import subprocess

import pytest

from miniagent.history.events import Reply, Request
from miniagent.history.fold import fold
from miniagent.trace.catalog import known
from miniagent.trace.store import read_trace
from tests import clients, tiny_model
from tests.proxy import long_job, one_call_model
from tests.proxy.conversing import all_replay, breaks
from tests.support import opt_in, proxy

pytestmark = pytest.mark.timeout(600)


@pytest.fixture
def run_client(project, tmp_path):
    folder = opt_in("MINIAGENT_TEST_CLIENTS")
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.skip("real clients get only loopback: run pytest under `bwrap --dev-bind / / --unshare-net`")
    (home := tmp_path / "client-home").mkdir()

    def run(name, url, task):
        command = clients.command(name, folder, home, url, task)
        environment = clients.environment(home) | {"PWD": str(project)}
        return subprocess.run(
            command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )

    return run


@pytest.mark.parametrize("name", ["claude-code", "claude-code-bare", "codex", "opencode", *clients.PI_APIS])
def test_a_job_three_times_the_window_is_finished_with_no_refusal(run_client, smol, project, name):
    codes = long_job.prepare(project)
    with long_job.server(smol) as server, proxy(server.url) as process:
        done = run_client(name, process.url, long_job.TASK)
        print(process.log(), done.stderr[-300:])
    assert done.returncode == 0
    assert not server.refused
    assert not server.faults
    assert (project / "codes.txt").read_text() == codes
    (events,) = [trace.events for trace in (read_trace(path) for path, _ in known()) if trace.setup.tools]
    whole = sum(smol.text(message.content) for message in fold(events).history if message.role != "system")
    assert whole > 3 * long_job.WINDOW
    rebuilds = [event for event in events if event.type == "compaction" and event.layer != "arrival"]
    assert breaks(server.requests) <= len(rebuilds)
    assert all_replay()
    largest = max(event.usage.prompt_tokens for event in events if isinstance(event, Reply))
    print(f"{name}: {len(server.requests)} requests, history {whole}, largest {largest}, ", end="")
    print(f"{breaks(server.requests)} did not extend the one before")


@pytest.mark.skipif(not importlib.util.find_spec("mlx_lm"), reason="needs the `mlx` extra")
@pytest.mark.parametrize(("name", "tool"), [("claude-code", "Bash"), ("codex", "exec_command")])
def test_a_real_mlx_server_makes_a_call_and_counts_as_the_proxy_does(
    run_client, project, tmp_path, name, tool
):
    model = one_call_model.make_model(tmp_path / "model", tool, {long_job.SHELLS[tool]: "echo hi > made.txt"})
    with tiny_model.serve(model) as url, proxy(url) as process:
        done = run_client(name, process.url, "Say hello.")
        print(process.log(), done.stderr[-2000:])
    assert (done.returncode, done.stdout.strip()) == (0, "Hello")
    assert (project / "made.txt").read_text() == "hi\n"
    ((path, _),) = known()
    events = read_trace(path).events
    counted = [event.tokens for event in events if isinstance(event, Request)]
    assert counted == [event.usage.prompt_tokens for event in events if isinstance(event, Reply)]
    assert all_replay()
