"""The CPU time of a step in a large folder, against a small one. Replies are scripted.

python -m tools.bench_steps
"""

import os
import resource
import statistics
import tempfile
from itertools import pairwise
from pathlib import Path

from tests.fake_server import FakeServer
from tests.support import DONE, bash, edit, job

STEPS = 20
FOLDERS = [("30 files", 30, 100), ("30,000 in 300 folders", 30_000, 100), ("30,000 in one", 30_000, 30_000)]


def cpu_seconds() -> float:
    """Of this process and its commands. Other work on the machine would blur the clock's time."""
    usages = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def measure(folder: Path, files: int, per_folder: int) -> tuple[float, float]:
    """The seconds of the first step, which stores everything, and the median of the others."""
    for number in range(files):
        path = folder / f"part{number // per_folder}" / f"file{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"value = {number}\n" * 20)
    replies = []
    for number in range(STEPS // 2):
        replies += [bash(f"echo {number} >> part0/log"), edit(f"part0/new{number}", "", "text")]
    with FakeServer([*replies, DONE]) as server:
        times, answer = [], server.answer
        server.answer = lambda body: times.append(cpu_seconds()) or answer(body)
        run = job(server, "--cwd", folder)
    assert run.code == 0, run.shown
    assert "Undo is off" not in run.shown
    first, *others = (later - earlier for earlier, later in pairwise(times))
    return first, statistics.median(map(statistics.mean, zip(others[::2], others[1::2], strict=False)))


def main() -> None:
    smallest = 0.0
    for name, files, per_folder in FOLDERS:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["MINIAGENT_HOME"] = f"{scratch}/data"
            first, step = measure(Path(scratch, "work"), files, per_folder)
        smallest = smallest or step
        print(
            f"{name}: {step * 1000:.0f} ms a step, {step / smallest:.1f} times; the first took {first:.1f} s"
        )


if __name__ == "__main__":
    main()
