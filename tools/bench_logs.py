"""How import, view and replay grow from 200 to 2,000 turns, and how quickly the page responds.

Each step runs in a process of its own. Time and memory are counted from after its imports.
"""

import json
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from miniagent.compaction.registry import strategies
from miniagent.history.events import Added, Reply, Setup
from miniagent.history.fold import fold
from miniagent.report.viewer import render
from miniagent.session.replay import replay
from miniagent.session.session import Session
from miniagent.tokens.estimate import Estimate
from miniagent.trace.importers import open_log
from miniagent.trace.store import Writer, new_header, read_trace, write_trace

TURNS = (200, 2000)


def session(turns: int) -> Iterator[dict[str, Any]]:
    """A generated Claude Code log that reads, edits and tests 40 files, and never compacts."""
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
        answer = {"type": "tool_result", "tool_use_id": f"t{turn}", "content": result}
        yield {"type": "user", "message": {"content": [answer]}}


def record(log: Path, output: Path) -> None:
    """The same history as a scripted run under `ledger`, since an import has no decisions to replay."""
    setup = Setup(strategy="ledger", budget=8000, scripted=True, archive=str(output.with_suffix("")))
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
    strategies()
    memory, start = peak(), time.process_time()
    if step == "import":
        write_trace(output, open_log(log).events)
    elif step == "replay":
        assert {row.decisions for row in replay(read_trace(output))} == {"match"}
    else:
        output.write_text(render([("bench", open_log(log))]), "utf-8")
    figures = time.process_time() - start, peak() - memory, output.stat().st_size / 2**20
    print(json.dumps(dict(zip(("CPU s", "memory MB", "file MB"), figures, strict=True))))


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


def main(folder: Path) -> None:
    rows: dict[str, list[float]] = {}
    for turns in TURNS:
        log = folder / f"{turns}.jsonl"
        log.write_text("".join(json.dumps(record) + "\n" for record in session(turns)))
        for step in ("import", "view", "replay"):
            output = folder / f"{step}{turns}.{'html' if step == 'context' else 'jsonl'}"
            if step == "replay":
                subprocess.check_call([sys.executable, __file__, "record", log, output])
            figures = json.loads(subprocess.check_output([sys.executable, __file__, step, log, output]))
            if step == "view" and shutil.which("chromium"):
                figures |= in_browser(output)
            for name, value in figures.items():
                rows.setdefault(f"{step}: {name}", []).append(value)
    print(f"{'turns':24}{TURNS[0]:>8}{TURNS[1]:>8}   ratio")
    for name, (small, large) in rows.items():
        print(f"{name:24}{small:8.2f}{large:8.2f}{large / max(small, 0.01):8.1f}")


if __name__ == "__main__":
    if sys.argv[1:2] == ["record"]:
        record(Path(sys.argv[2]), Path(sys.argv[3]))
    elif len(sys.argv) > 1:
        measure(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            main(Path(scratch))
