"""Time from launch to the first request of a one-shot job, and to a conversation's prompt.

    python tools/bench_launch.py [PI] [--checkout FOLDER]

PI is the `pi` program of npm's @earendil-works/pi-coding-agent, and FOLDER is another copy of miniagent.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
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
    if name != "pi":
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
        used = [time.perf_counter() - start, sum(psutil.Process(child.pid).cpu_times()[:4])]
        child.close(force=True)
    return used


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pi", nargs="?")
    parser.add_argument("--checkout", type=Path)
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    programs = {"miniagent": ROOT, "checkout": options.checkout, "pi": options.pi}
    times = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        (home / "project").mkdir()
        # They take turns, so that a slow moment falls on all. The first round fills each one's caches.
        for _ in range(options.rounds + 1):
            for name in filter(programs.get, programs):
                variables = environment(home) | {"PYTHONPATH": str(Path(programs[name]).resolve())}
                times["first request", name].append(first_request(name, options.pi, home, variables))
                if name != "pi":
                    times["prompt", name].append(prompt_shown(home, variables))
    medians = {key: [median(run[n] for run in runs[1:]) for n in (0, 1)] for key, runs in times.items()}
    for (moment, name), (clock, processor) in sorted(medians.items()):
        own_clock, own_processor = medians[moment, "miniagent"]
        print(f"{moment:14}{name:10} {clock:.2f} s by the clock, {processor:.2f} s of processor time", end="")
        ratios = f"; miniagent takes {own_clock / clock:.2f} and {own_processor / processor:.2f} times that"
        print("" if name == "miniagent" else ratios)


if __name__ == "__main__":
    main()
