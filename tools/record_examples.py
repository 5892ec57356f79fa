"""Remake traces/examples/.

python tools/record_examples.py scripted      the reference actions under four strategies (seconds)
python tools/record_examples.py package       a scripted job in miniagent's own package, which compacts
python tools/record_examples.py smollm2       SmolLM2-135M on mlx_lm.server (minutes)
python tools/record_examples.py dictated URL MODEL NAME   a real model makes a dictated edit
python tools/record_examples.py task NAME ARGUMENT...     a real model runs `miniagent run ARGUMENT...`
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from miniagent.history.messages import arguments_of
from miniagent.task.spec import load_task
from miniagent.trace.store import read_trace
from miniagent.trace.totals import totals

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "traces" / "examples"
SCRATCH = Path("/tmp/miniagent-examples")  # fixed, because the traces name it
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LAYERS = {"layered": {"L1", "L2", "L3"}, "ledger": {"ledger"}}  # that the job in the package must reach
DICTATED = (
    'Call edit_file with path "calc.py", old_string "a - b" and new_string "a + b". '
    "When it has been edited, reply with the word Done."
)


def record(name: str, *arguments: str, expect: tuple[int, ...] = (0,)) -> None:
    trace, env = SCRATCH / f"{name}.jsonl", os.environ | {"MINIAGENT_HOME": str(SCRATCH / "data")}
    command = [sys.executable, "-m", "miniagent"]
    run = [*command, "run", *arguments, "--trace", str(trace)]
    if subprocess.run(run, cwd=SCRATCH, env=env, stdin=subprocess.DEVNULL).returncode not in expect:
        sys.exit(f"{name} did not end as expected")
    subprocess.run([*command, "replay", str(trace)], env=env, check=True)
    if private := [str(path) for path in (Path.home(), ROOT) if f"{path}/" in trace.read_text()]:
        sys.exit(f"{name} names {private[0]}, which must not be published")
    shutil.copyfile(trace, EXAMPLES / trace.name)


def scripted(strategy: str) -> list[str]:
    return ["--model", "scripted", "--tokenizer", SMOL, "--budget", "8000", "--strategy", strategy]


def package_task() -> Path:
    """A copy of the package is the workspace, with a bug wherever the script makes an edit."""
    folder, source = SCRATCH / "misread_runs", ROOT / "tools" / "package_task"
    workspace = folder / "workspace"
    shutil.copytree(ROOT / "miniagent", workspace / "miniagent", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(source / "task.toml", folder)
    shutil.copy(source / "test_runs.py", workspace)
    calls = [call for reply in load_task(folder).reference for call in reply.calls]
    for edit in (arguments_of(call) for call in calls if call.name == "edit_file"):
        text = (workspace / edit["path"]).read_text("utf-8")
        if text.count(edit["new_string"]) != 1:
            sys.exit(f"{edit['path']} has changed: bring {source.name}/task.toml up to date")
        (workspace / edit["path"]).write_text(text.replace(edit["new_string"], edit["old_string"]), "utf-8")
    return folder


def record_in_package() -> None:
    task = package_task()
    for strategy, layers in LAYERS.items():
        record(name := f"scripted-package-{strategy}", task.name, *scripted(strategy))
        if missed := layers - set(totals(read_trace(EXAMPLES / f"{name}.jsonl").events).compactions):
            sys.exit(f"{name} never reached {', '.join(sorted(missed))}: change what the script reads")


def main(kind: str = "scripted", *rest: str) -> None:
    SCRATCH.mkdir()
    try:
        if kind == "scripted":
            for strategy in ("none", "truncate", "layered", "ledger"):
                record(f"scripted-{strategy}", "tasks/parse_date_verbose", *scripted(strategy))
        elif kind == "package":
            record_in_package()
        elif kind == "smollm2":
            record("smollm2-135m-mlx", "tasks/parse_date", "--model", SMOL, expect=(0, 1))
        elif kind == "task":
            record(*rest)
        else:
            url, model, name = rest
            (project := SCRATCH / "project").mkdir()
            (project / "calc.py").write_text("def add(a, b):\n    return a - b\n")
            options = ["--base-url", url, "--model", model, "--temperature", "0", "--max-reply", "200"]
            record(name, "-p", DICTATED, "--yes", "--cwd", str(project), "--max-turns", "6", *options)
    finally:
        shutil.rmtree(SCRATCH)


if __name__ == "__main__":
    main(*sys.argv[1:])
