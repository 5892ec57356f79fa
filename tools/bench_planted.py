"""How often the first request has the wrong line of a planted bug, and its file's path.

python -m tools.bench_planted FOLDER dev                  FOLDER is the one that tools.plant_bugs filled
python -m tools.bench_planted FOLDER dev --source DIR     of another checkout of miniagent
python -m tools.bench_planted FOLDER dev --found          an estimate from the finder alone, for tuning

The server's reply is scripted. With --found, each bug's run and coverage are kept in FOLDER.
"""

import argparse
import contextlib
import os
import pickle
import subprocess
import sys
import time
from pathlib import Path

from miniagent.finder import Index, Unit
from miniagent.finder.choosing import choose
from miniagent.finder.coverage import measure, seconds_for
from miniagent.finder.failure import from_failure
from miniagent.structure.runs import read_run
from miniagent.workspace.checking import ENDLESS, run_check
from miniagent.workspace.sandbox import Sandbox
from tests.fake_server import FakeServer, by_characters
from tests.support import DONE
from tools.plant_bugs import ROOT, Bug, planted, read_bugs
from tools.planted_packages import Package, read_package

ROOM = 3000  # tokens, for --found
TOKENS_FOR_A_READ = 55


def in_first_request(bug: Bug, package: Package, out: Path, source: Path) -> tuple[bool, str]:
    with planted(bug, out / bug.package) as work, FakeServer([DONE] * 9) as server:
        lines = (work / bug.path).read_text().split("\n")
        command = [sys.executable, "-P", "-m", "miniagent", "run", "-p", "The tests fail", "--yes"]
        command += ["--check", package.check, "--budget", "8000", "--base-url", server.url]
        variables = os.environ | {"PYTHONPATH": str(source), "MINIAGENT_HOME": str(work.with_name("home"))}
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        with subprocess.Popen(command, cwd=work, env=variables, **quiet) as process:
            start = time.monotonic()
            while not server.requests and process.poll() is None:
                server.asked.wait(0.1)
            seconds = time.monotonic() - start
            process.terminate()
    if not server.requests:
        return False, "no request was made"
    request = server.requests[0]
    texts = [str(message.get("content") or "") for message in request["messages"]]
    texts += [str(message.get("tool_calls") or "") for message in request["messages"]]
    shown = has_line("\n".join(texts), lines, bug.line) and any(bug.path in text for text in texts)
    return shown, f"{by_characters(request)} tokens, {seconds:.0f} s"


def has_line(text: str, lines: list[str], number: int) -> bool:
    """A line that the file has twice, such as `return True`, counts only with a neighbour or its number."""
    stripped = [line.strip() for line in lines]
    wanted, shown = stripped[number - 1], [line.strip() for line in text.split("\n")]
    places = [at for at, line in enumerate(shown) if line.endswith(wanted)]
    if stripped.count(wanted) == 1:
        return bool(places)
    for at in places:
        around = "\n".join(shown[max(0, at - 1) : at + 2])
        neighbours = [line for line in stripped[max(0, number - 2) : number + 1] if line]
        if all(line in around for line in neighbours) or f":{number}" in around:
            return True
    return False


def run_and_coverage(bug: Bug, package: Package, out: Path) -> tuple:
    kept = out / "measured" / f"{bug.package}-{Path(bug.path).stem}-{bug.line}-{bug.column}.pickle"
    if not kept.exists():
        with planted(bug, out / bug.package) as work, contextlib.closing(Sandbox(work)) as sandbox:
            start = time.monotonic()
            checked = run_check(sandbox, package.check, ENDLESS)
            seconds = seconds_for(time.monotonic() - start)
            run = read_run(checked.output, work, checked.reports)
            suspicion = measure(sandbox, package.check, run, seconds)
        kept.parent.mkdir(exist_ok=True)
        kept.write_bytes(pickle.dumps((run, suspicion)))
    return pickle.loads(kept.read_bytes())


def in_found(bug: Bug, package: Package, out: Path, with_coverage: bool) -> tuple[bool, str]:
    run, suspicion = run_and_coverage(bug, package, out)
    with planted(bug, out / bug.package, runnable=False) as work:
        index = Index(work)
        units = from_failure(index, run, suspicion if with_coverage else None).units

        def cost_of(span: Unit) -> int:
            return len("\n".join(index.lines(span.path)[span.first - 1 : span.last])) // 4 + TOKENS_FOR_A_READ

        spans = choose(work, units, cost_of, ROOM)
    ranks = [rank for rank, unit in enumerate(units, 1) if holds(unit, bug)]
    remark = f"rank {ranks[0] if ranks else None}, measured {suspicion and tuple(suspicion.tests)}"
    return any(holds(span, bug) for span in spans), remark


def holds(unit: Unit, bug: Bug) -> bool:
    return unit.path == bug.path and unit.first <= bug.line <= unit.last


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("split", choices=("dev", "held-out"))
    parser.add_argument("--source", type=Path, default=ROOT)
    parser.add_argument("--found", action="store_true")
    parser.add_argument("--no-coverage", action="store_true", help="with --found: as in another language")
    options = parser.parse_args()
    out, results = options.folder.resolve(), []
    for bug in read_bugs(out / f"{options.split}.jsonl"):
        package = read_package(out, bug.package)
        if options.found:
            shown, remark = in_found(bug, package, out, not options.no_coverage)
        else:
            shown, remark = in_first_request(bug, package, out, options.source.resolve())
        results.append(shown)
        place = f" {bug.path}:{bug.line}" if options.split == "dev" else ""
        print("shown " if shown else "missed", f"{bug.package}{place}: {remark}", flush=True)
    print(f"wrong line shown: {sum(results)} of {len(results)}")


if __name__ == "__main__":
    main()
