"""How import, view and replay grow with a log's length and size, and how quickly the page responds.

Each command runs in a process of its own. "whole" is its CPU time as a user meets it, and "work" leaves
out starting Python and importing the package. --no-replay leaves out the slowest step.
"""

import json
import random
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from miniagent.cli.commands.import_ import import_
from miniagent.cli.commands.view import view
from miniagent.compaction.registry import make_policy
from miniagent.history.events import Added, Reply, Setup
from miniagent.history.fold import fold
from miniagent.session.replay import replay
from miniagent.session.session import Session
from miniagent.tokens.estimate import Estimate
from miniagent.trace.importers import open_log
from miniagent.trace.store import Writer, new_header, read_trace

LOGS = {"200 turns": (200, 0), "2,000 turns": (2000, 0), "50 MB": (2200, 21_000)}  # turns, and padding


def session(turns: int, padding: int = 0) -> Iterator[dict[str, Any]]:
    """A generated Claude Code log that reads, edits and tests 40 files, and never compacts.

    Each result gets `padding` more characters of the standard library's source.
    """
    source = "".join(
        path.read_text("utf-8") for path in sorted(Path(json.__file__).parent.parent.glob("[a-p]*.py"))
    )
    chance = random.Random(0)
    yield {"type": "user", "message": {"content": "Make the tests pass."}}
    for turn in range(turns):
        number = turn // 3
        path, line = f"src/part{number % 40}.py", f"    total_{number} = weigh(items, {number})"
        name, arguments, result = [
            ("Read", {"file_path": path}, "\n".join(f"{line} + {row}" for row in range(40))),
            (
                "Edit",
                {"file_path": path, "old_string": f"{line} + 7", "new_string": f"{line} - 7"},
                "Edited.",
            ),
            ("Bash", {"command": "pytest"}, f"FAILED test_{number}\nAssertionError: {number} != 0"),
        ][turn % 3]
        call = {"type": "tool_use", "id": f"t{turn}", "name": name, "input": arguments}
        yield {"type": "assistant", "message": {"id": f"m{turn}", "content": [call]}}
        start = chance.randrange(len(source) - padding)
        result += source[start : start + padding]
        answer = {"type": "tool_result", "tool_use_id": f"t{turn}", "content": result}
        yield {"type": "user", "message": {"content": [answer]}}


def record(log: Path, output: Path) -> None:
    """The same history as a scripted run under `ledger`, since an import has no decisions to replay."""
    revision = make_policy("ledger", {}).revision
    setup = Setup(
        strategy="ledger", revision=revision, budget=8000, scripted=True, archive=str(output.with_suffix(""))
    )
    run = Session(Writer.create(output, [new_header("run")]), lambda setup: Estimate())
    run.record(setup)
    for message in fold(open_log(log).events).history:
        if message.role == "assistant":
            run.compact()
            run.request({})
        run.record(Reply(message=message) if message.role == "assistant" else Added(message=message))


def peak() -> float:
    """In MB. Linux's own `ru_maxrss` would include the parent's."""
    if sys.platform == "darwin":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 2**10


def measure(step: str, log: Path, output: Path) -> None:
    commands = {"import": import_, "view": view}
    memory, start = peak(), time.process_time()
    if step == "replay":
        assert {row.decisions for row in replay(read_trace(output))} == {"match"}
    else:
        commands[step].main([str(log), "-o", str(output)], standalone_mode=False)
    figures = {
        "work, CPU s": time.process_time() - start,
        "memory MB": peak() - memory,
        "file MB": output.stat().st_size / 2**20,
    }
    print(json.dumps(figures))


def in_process(step: str, log: Path, output: Path) -> dict[str, float]:
    printed = subprocess.check_output([sys.executable, __file__, step, log, output])
    return dict(json.loads(printed.splitlines()[-1]))


def whole_command(step: str, log: Path, output: Path) -> dict[str, float]:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.check_output([sys.executable, "-m", "miniagent", step, log, "-o", output])
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return {"whole, CPU s": after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime}


def in_browser(path: Path) -> dict[str, float]:
    from playwright.sync_api import sync_playwright

    step = """() => {
        const chart = document.querySelector("#context .chart"), start = performance.now();
        for (const key of ["End", ...Array(49).fill("ArrowLeft")]) {
            chart.dispatchEvent(new KeyboardEvent("keydown", { key }));
        }
        return (performance.now() - start) / 50;
    }"""
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        start = time.perf_counter()
        page.goto(path.as_uri())
        page.locator("#context svg").wait_for()
        return {"opens in s": time.perf_counter() - start, "a key press ms": page.evaluate(step)}


def measure_log(folder: Path, turns: int, padding: int) -> dict[str, float]:
    folder.mkdir()
    log, found = folder / "log.jsonl", {}
    log.write_text("".join(json.dumps(line) + "\n" for line in session(turns, padding)))
    for step, suffix in (("import", ".jsonl"), ("view", ".html")):
        output = folder / f"{step}{suffix}"
        figures = whole_command(step, log, folder / f"whole{suffix}") | in_process(step, log, output)
        if step == "view" and shutil.which("chromium"):
            figures |= in_browser(output)
        found |= {f"{step}: {name}": value for name, value in figures.items()}
    if not padding and "--no-replay" not in sys.argv:
        subprocess.check_call([sys.executable, __file__, "record", log, folder / "run.jsonl"])
        figures = in_process("replay", log, folder / "run.jsonl")
        found |= {f"replay: {name}": value for name, value in figures.items()}
    return found


def main(folder: Path) -> None:
    columns = {name: measure_log(folder / name, *shape) for name, shape in LOGS.items()}
    short, long, large = columns.values()
    print(" " * 24 + "".join(f"{name:>13}" for name in columns))
    for row in short:
        cells = [f"{column[row]:13.2f}" for column in columns.values() if row in column]
        print(f"{row:24}{''.join(cells)}")
    for kind in ("whole", "work"):
        viewing, importing = f"view: {kind}, CPU s", f"import: {kind}, CPU s"
        growth, excess = long[viewing] / short[viewing], large[viewing] / large[importing]
        print(f"{kind}: view of 2,000 turns / of 200 = {growth:.1f} (target: at most 5)")
        print(f"{kind}: view of 50 MB / its import = {excess:.1f} (target: at most 3)")


if __name__ == "__main__":
    if sys.argv[1:2] == ["record"]:
        record(Path(sys.argv[2]), Path(sys.argv[3]))
    elif sys.argv[1:2] in (["import"], ["view"], ["replay"]):
        measure(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            main(Path(scratch))
