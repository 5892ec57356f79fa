"""What a real mlx_lm.server keeps and rereads over 40 steps: `python -m tools.bench_mlx_cache [TEMPLATE]`.

The server, its cache and its counts are real. The model is one layer of noise, and the replies are scripted:
each has about 300 tokens of reasoning and reads 2,400 characters. TEMPLATE is a chat template's file.
"""

import os
import re
import sys
import tempfile
from pathlib import Path
from unittest import mock

from miniagent.history.events import Compaction, Reply
from miniagent.model import embedded
from miniagent.model.download import Choice
from tests import tiny_model
from tests.fake_server import FakeServer
from tests.support import DONE, job, prose, read

STEPS, BUDGET = 40, 8000
BYTES_PER_TOKEN = 2 * tiny_model.CONFIG["hidden_size"] * 4  # keys and values, in 32 bits
MLX = {"/v1/models": {"data": []}, "/health": {"status": "ok"}}
# The server logs its cache in gigabytes, which is too coarse for this model.
SERVER_THAT_LOGS_BYTES = """
from mlx_lm import server
server.ResponseGenerator._log_cache_stats = lambda self: print("CACHE", self.prompt_cache.nbytes, flush=True)
server.main()
"""


def measure(model, *, bounded, send_reasoning, options=()):
    log, real_command = Path(tempfile.mkdtemp(dir=model.parent), "log"), embedded.command

    def command(*arguments):
        flags = real_command(*arguments)[5:]
        if not bounded:
            at = flags.index("--prompt-cache-bytes")
            del flags[at : at + 2]
        return [
            "sh",
            "-c",
            'exec "$@" > "$0"',
            str(log),
            sys.executable,
            "-c",
            SERVER_THAT_LOGS_BYTES,
            *flags,
        ]

    os.chdir(tempfile.mkdtemp(dir=model.parent))
    os.environ["MINIAGENT_SEND_REASONING"] = str(send_reasoning)
    script = []
    for number in range(STEPS):
        Path(f"{number}.txt").write_text(prose(44, number))
        script.append(read(f"{number}.txt").model_copy(update={"reasoning": prose(30, -number)}))
    with (
        mock.patch.object(embedded, "command", command),
        embedded.serve(Choice("mlx", str(model)), model, None, lambda text: None) as server,
        FakeServer([*script, DONE], count=tiny_model.usage_from(server.url, tokens=4), routes=MLX) as relay,
    ):
        run = job(relay, "--tokenizer", model, "--budget", BUDGET, *options)
    usages = [reply.usage for reply in run.of(Reply)]
    assert len(usages) == STEPS + 1, run.shown
    peak = max(map(int, re.findall(r"CACHE (\d+)", log.read_text()))) // BYTES_PER_TOKEN
    prefill = sum(usage.prompt_tokens - usage.cached_tokens for usage in usages)
    return f"{peak:,} | {prefill:,} | {sum(done.layer == 'ledger' for done in run.of(Compaction))}"


def main():
    template = Path(sys.argv[1]).read_text() if sys.argv[1:] else tiny_model.TEMPLATE
    with tempfile.TemporaryDirectory() as folder:
        os.environ |= {"MINIAGENT_HOME": folder + "/home", "MINIAGENT_PROFILE": "qwen3"}
        model = tiny_model.make_model(Path(folder, "model"), template, thinks=True)
        print(
            "| Server | Reasoning | Most tokens cached | Tokens prefilled | Rebuilds |\n|---|---|---|---|---|"
        )
        for server, send_reasoning, options in (
            ("mlx's defaults", False, ()),
            ("bounded", False, ()),
            ("bounded", True, ()),
            ("bounded, with a seed", True, ("--seed", 1)),
        ):
            bounded = server.startswith("bounded")
            figures = measure(model, bounded=bounded, send_reasoning=send_reasoning, options=options)
            print(f"| {server} | {'sent back' if send_reasoning else 'dropped'} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
