"""Records tests/structure/runs/*.json from the real test runners.

    python -m tools.record_runs NODE_MODULES [NAME ...]

NODE_MODULES holds jest, vitest, mocha, tape and nyc; node, go and cargo are on the PATH. Each small
project in tools/run_projects.py is run in each of its states, and the paths of the machine are replaced.
"""

import json
import os
import re
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from miniagent.structure.runs import asking_for_report, read_reports
from tools.run_projects import RECORDINGS, files_of

FIXTURES = Path(__file__).parent.parent / "tests" / "structure" / "runs"
ROOT = "/project"


def record(project, command, state, node_modules):
    with tempfile.TemporaryDirectory() as temporary:
        base = Path(temporary).resolve()
        root, reports = base / "project", base / "reports"
        reports.mkdir()
        for name, text in files_of(project, state).items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)
        (root / "node_modules").symlink_to(node_modules)
        programs = [str(node_modules / ".bin"), str(Path(sys.executable).parent), os.environ["PATH"]]
        kept = {
            name: value for name, value in os.environ.items() if re.match("HOME|GO|CARGO_HOME|RUSTUP", name)
        }
        finished = subprocess.run(
            ["bash", "-c", asking_for_report(command, reports)],
            cwd=root,
            env={**kept, "PATH": os.pathsep.join(programs), "LANG": "C.UTF-8"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        prefixes = {
            str(root): ROOT,
            str(reports): "/reports",
            str(base): "/tmp",
            os.path.relpath(node_modules, root): "node_modules",
            os.path.relpath(node_modules, root / "test"): "../node_modules",
            str(node_modules): f"{ROOT}/node_modules",
            sys.prefix: "/usr",
            sys.base_prefix: "/usr",
        }
        return {
            "exit": finished.returncode,
            "output": neutral(finished.stdout, prefixes).split("\n"),
            "reports": [neutral(report, prefixes) for report in read_reports(reports)],
        }


def neutral(text, prefixes):
    for prefix in sorted(prefixes, key=len, reverse=True):
        text = text.replace(prefix, prefixes[prefix])
    text = re.sub(r"pytest-of-\w+", "pytest-of-user", text)
    text = re.sub(r"/\S*/src/(?=testing/|runtime/|time/)", "/usr/lib/go/src/", text)
    return text.replace(f'hostname="{socket.gethostname()}"', 'hostname="localhost"')


def main(node_modules, *names):
    FIXTURES.mkdir(parents=True, exist_ok=True)
    for name in names or RECORDINGS:
        project, command, states = RECORDINGS[name]
        runs = {state: record(project, command, state, Path(node_modules).resolve()) for state in states}
        (FIXTURES / f"{name}.json").write_text(json.dumps(runs, indent=0, ensure_ascii=False) + "\n")
        print(name, {state: run["exit"] for state, run in runs.items()}, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
