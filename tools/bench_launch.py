"""Time from launch to the first request, for miniagent and for Pi, and to miniagent's prompt.

python tools/bench_launch.py PI    PI is the `pi` program of npm's @earendil-works/pi-coding-agent
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import pexpect
import psutil

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))

from tests.clients import environment  # noqa: E402
from tests.fake_server import FakeServer  # noqa: E402
from tests.support import DONE, MINIAGENT  # noqa: E402

TASK = "Fix the typo in README.md."


def command(name, pi, home, url):
    if name == "miniagent":
        return [*MINIAGENT, "--base-url", url, "--yes", "-p", TASK]
    provider = {"baseUrl": url, "api": "openai-completions", "apiKey": "none", "models": [{"id": "local"}]}
    (home / ".pi/agent").mkdir(parents=True, exist_ok=True)
    (home / ".pi/agent/models.json").write_text(json.dumps({"providers": {"bench": provider}}))
    return [pi, "--model", "bench/local", "-p", TASK]


def first_request(name, pi, home, variables):
    """Seconds on the clock, and seconds of processor time, which a busy machine disturbs less."""
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    used = []

    def note_times(body):
        used.extend([time.perf_counter() - start, sum(psutil.Process(process.pid).cpu_times()[:4])])
        return DONE

    with FakeServer([note_times], summary=None) as server:
        words, start = command(name, pi, home, server.url), time.perf_counter()
        with subprocess.Popen(words, cwd=home / "project", env=variables, **quiet) as process:
            process.wait(120)
    assert used, f"{name} sent no request"
    return used


def prompt_shown(home, variables):
    with FakeServer() as server:
        words, start = [*MINIAGENT[1:], "--base-url", server.url], time.perf_counter()
        child = pexpect.spawn(MINIAGENT[0], words, cwd=home / "project", env=variables | {"TERM": "xterm"})
        child.expect_exact(">")
        seconds = time.perf_counter() - start
        child.close(force=True)
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pi")
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    times, prompts = {"miniagent": [], "pi": []}, []
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        (home / "project").mkdir()
        variables = environment(home) | {"PYTHONPATH": str(ROOT)}
        # They take turns, so that a slow moment falls on both. The first round fills each one's caches.
        for _ in range(options.rounds + 1):
            for name, taken in times.items():
                taken.append(first_request(name, options.pi, home, variables))
            prompts.append(prompt_shown(home, variables))
    clock, processor = ({name: median(run[n] for run in times[name][1:]) for name in times} for n in (0, 1))
    for name in times:
        print(
            f"{name:10} {clock[name]:.2f} s to the first request, {processor[name]:.2f} s of processor time"
        )
    print(f"miniagent / Pi: {clock['miniagent'] / clock['pi']:.2f} by the clock", end=", ")
    print(f"{processor['miniagent'] / processor['pi']:.2f} by processor time")
    print(f"miniagent's prompt shows after {median(prompts[1:]):.2f} s")


if __name__ == "__main__":
    main()
