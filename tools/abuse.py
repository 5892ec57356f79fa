"""Long checks that are too slow for the test suite. Replies are scripted.

python -m tools.abuse kills [N]       kill -9 a run at N random moments (200)
python -m tools.abuse proxy [N [T]]   send N requests (10,000) from 20 interleaved conversations through the
                                      proxy; with T, each gives way to a new one after T turns

`kills` ends a run that edits a 2 MB file, and checks that every trace opens, resumes and replays, and that no
file is half written. `proxy` checks that no conversation is mixed up, and reports the proxy's memory. That
follows the length of the open conversations, up to the proxy's limit, and not the number of requests.
"""

import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import httpx2
import psutil

from miniagent.history.rules import paired
from miniagent.trace.catalog import known
from miniagent.trace.store import read_trace
from miniagent.wire.chat import to_wire
from tests.fake_server import FakeServer, Turn
from tests.support import DONE, MINIAGENT, Run, bash, cli, edit, prose, proxy, says, step, user

BODY, EDITS, CONVERSATIONS = prose(40_000), 6, 20  # a 2 MB file takes long enough to write to be caught at it


def killed_run(folder, delay):
    """Returns how long the run lasted from its first request, and the event that it ended on."""
    (work := folder / "work").mkdir(parents=True)
    (file := work / "big.txt").write_text(f"{BODY}\nversion 0\n")
    noise = [bash(f"head -{40 + number} big.txt | tac") for number in range(EDITS)]
    edits = [edit("big.txt", f"version {number}", f"version {number + 1}") for number in range(EDITS)]
    with FakeServer([*(one for pair in zip(edits, noise, strict=True) for one in pair), DONE]) as server:
        options = ["--yes", "--base-url", server.url, "--budget", "1800", "--strategy", "layered"]
        command = [*MINIAGENT, "run", "-p", "Go.", "--cwd", work, "--trace", folder / "t.jsonl", *options]
        with subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as run:
            while not (folder / "t.jsonl").exists():
                time.sleep(0.002)
            start = time.monotonic()
            try:
                run.wait(delay)
            except subprocess.TimeoutExpired:
                run.kill()
    lasted, last = time.monotonic() - start, read_trace(folder / "t.jsonl").events[-1].type
    assert file.read_text() in {f"{BODY}\nversion {number}\n" for number in range(EDITS + 1)}, "half written"
    with FakeServer([DONE]) as server:
        resumed = Run(folder / "t.jsonl", "--yes", "--base-url", server.url, command="resume")
    assert resumed.code == 0, resumed.shown
    assert paired(resumed.history), resumed.path
    assert cli("replay", resumed.path).exit_code == 0, resumed.path
    assert os.listdir(work) == ["big.txt"], os.listdir(work)
    undone = cli("undo", "--cwd", work)
    assert file.read_text().endswith("version 0\n") or undone.exit_code == 1, undone.output
    return lasted, last


def kills(folder, count=200):
    chance = random.Random(0)
    whole, _ = killed_run(folder / "whole", 600)
    tries = (killed_run(folder / str(n), chance.uniform(0, whole))[1] for n in range(10 * count))
    killed = (last for last in tries if last != "end")
    ends = Counter(islice(killed, count))
    print(f"{ends.total()} kills: every trace opened, resumed and replayed, and no file was half written")
    print(f"last event before the kill: {dict(ends)}")


def soak(folder, count=10_000, turns=10_000):
    def answer(body):
        names = set(re.findall(r"talk\d+x", json.dumps(body)))
        return Turn(says(" ".join(names))), {"prompt_tokens": 0}

    histories, begun = {}, 0
    with (
        FakeServer() as server,
        proxy(server.url, "--budget", 4000) as middle,
        httpx2.Client(trust_env=False, timeout=600) as http,
    ):
        server.answer = answer

        def turn(name):
            history = histories[name]
            reply = http.post(f"{middle.url}/chat/completions", json={"model": "m", "messages": history})
            assert reply.json()["choices"][0]["message"]["content"] == name, reply.text
            history += map(
                to_wire, step("bash", f"{name}\n{prose(5, len(history))}", command=f"./{name} {len(history)}")
            )

        with ThreadPoolExecutor(CONVERSATIONS) as pool:
            for sent in range(CONVERSATIONS, count + 1, CONVERSATIONS):
                if (sent // CONVERSATIONS - 1) % turns == 0:
                    names, begun = [f"talk{begun + n}x" for n in range(CONVERSATIONS)], begun + CONVERSATIONS
                    histories = {name: [to_wire(user(f"Task {name}"))] for name in names}
                list(pool.map(turn, histories))
                if sent % (count // 10) == 0:
                    print(
                        f"{sent:6,} requests: {psutil.Process(middle.pid).memory_info().rss / 2**20:.0f} MB",
                        flush=True,
                    )
    traces = [path for path, _ in known()]
    assert len(traces) == begun
    for path in traces:
        assert len(set(re.findall(r"talk\d+x", path.read_text()))) == 1, path
    assert cli("replay", traces[0]).exit_code == 0
    print(f"none mixed up, in {len(traces)} traces")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["MINIAGENT_HOME"] = f"{scratch}/data"
        {"kills": kills, "proxy": soak}[sys.argv[1]](Path(scratch), *map(int, sys.argv[2:]))
