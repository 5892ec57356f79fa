"""How long `miniagent find` takes in a project, beside ripgrep, and how that grows with the project.

python -m tools.bench_finder_speed FOLDER "WORDS"

The times are the CPU's, for whole commands. Other work on the machine would blur the clock's time.
"""

import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

REPEATS = 3
COPIES = 10


def cpu_seconds(*command: str | Path) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def row(name: str, folder: Path, words: str) -> str:
    find = (sys.executable, "-m", "miniagent", "find", "--cwd", folder, words)
    first = cpu_seconds(*find)
    later = statistics.median(cpu_seconds(*find) for _ in range(REPEATS))
    patterns = [f"-e{word}" for word in words.split()]
    search = ("rg", "--count", "--ignore-case", "--fixed-strings", "--word-regexp", *patterns, folder)
    ripgrep = statistics.median(cpu_seconds(*search) for _ in range(REPEATS))
    return f"| {name} | {first:.2f} s | {later:.2f} s | {ripgrep:.2f} s |"


def main() -> None:
    folder, words = Path(sys.argv[1]), sys.argv[2]
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["MINIAGENT_HOME"] = f"{scratch}/data"
        print("| Project | First time | After | ripgrep |\n|---|---|---|---|")
        print(row(folder.name, folder, words), flush=True)
        for number in range(COPIES):
            shutil.copytree(folder, f"{scratch}/copies/{number}", ignore=shutil.ignore_patterns(".git"))
        print(row(f"{COPIES} copies of it", Path(scratch, "copies"), words))


if __name__ == "__main__":
    main()
