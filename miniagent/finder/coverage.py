"""Which lines the failing tests run, and which the passing ones. See docs/finder.md."""

import importlib.util
import json
import re
import shlex
import shutil
import tempfile
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from pydantic import NonNegativeInt, TypeAdapter, ValidationError

from miniagent.errors import MiniagentError
from miniagent.structure.runs import Run, read_reports
from miniagent.workspace.sandbox import Reach, Sandbox

LEAST_SECONDS, MOST_SECONDS, TIMES_THE_CHECK = 5, 30, 3
FOR_THE_TESTS = 0.75  # of the time. The rest is for counting their lines

_PROBE = Path(__file__).with_name("coverage_probe.py")
_OWN_PATH = re.compile(r"\bPYTHONPATH=")


class Tally(NamedTuple):
    """Numbers of tests."""

    failed: NonNegativeInt
    passed: NonNegativeInt


@dataclass(frozen=True)
class Suspicion:
    tests: Tally  # those that were measured
    lines: dict[str, dict[int, Tally]]  # who ran each line, by path. A line that only an import ran has zeros


def seconds_for(check_seconds: float) -> float:
    """The time that measuring is worth, for a check that takes this long."""
    return min(MOST_SECONDS, max(LEAST_SECONDS, TIMES_THE_CHECK * check_seconds))


def measure(
    sandbox: Sandbox, command: str, run: Run, seconds: float, cancel: threading.Event | None = None
) -> Suspicion | None:
    """Run the command that gave `run` again, with the project read-only. Only a cancel raises."""
    runners = {"pytest", "unittest"}.intersection(run.runner.split(" + "))
    if not runners or all(case.loading for case in run.failures):
        return None
    try:
        with tempfile.TemporaryDirectory(dir=sandbox.scratch, ignore_cleanup_errors=True) as name:
            folder = Path(name)
            _install_probe(folder, sandbox.root, run, seconds)
            if "unittest" in runners:
                (folder / "sitecustomize.py").write_text("import miniagent_probe; miniagent_probe.at_start()")
            sandbox.run(_with_probe(command, folder), seconds, cancel, reach=Reach(reading=True))
            # Such a command may write only in folders that it has made itself.
            reports = read_reports(Path(f"{folder}-reports"))
            shutil.rmtree(f"{folder}-reports", ignore_errors=True)
            return _joined(reports)
    except (OSError, MiniagentError, ValidationError):
        return None


def _install_probe(folder: Path, root: Path, run: Run, seconds: float) -> None:
    shutil.copy(_PROBE, folder / "miniagent_probe.py")
    # Only this one package of miniagent's environment may be seen, or the tests would get other libraries.
    (folder / "spare").mkdir()
    if (package := importlib.util.find_spec("coverage")) and package.origin:
        (folder / "spare/coverage").symlink_to(Path(package.origin).parent)
    orders = {
        "root": str(root),
        "failing": [case.name for case in run.failures],
        "files": [frame.path for case in run.failures for frame in case.frames],
        "deadline": time.time() + seconds * FOR_THE_TESTS,
    }
    (folder / "orders.json").write_text(json.dumps(orders))


def _with_probe(command: str, folder: Path) -> str:
    """Variables reach a runner that `make` or a script starts, as arguments would not."""
    place = shlex.quote(str(folder))
    return (
        f'export PYTHONPATH={place}"${{PYTHONPATH:+:$PYTHONPATH}}"\n'
        'export PYTEST_ADDOPTS="$PYTEST_ADDOPTS -p miniagent_probe --assert=plain --tb=no"\n'
    ) + _OWN_PATH.sub(lambda found: f"{found[0]}{place}:", command)


def _joined(reports: Sequence[str]) -> Suspicion | None:
    """A command may start several runs."""
    tests = Tally(0, 0)
    lines: dict[str, dict[int, Tally]] = {}
    for part in map(TypeAdapter(Suspicion).validate_json, reports):
        tests = _sum(tests, part.tests)
        for path, tallies in part.lines.items():
            file = lines.setdefault(path, {})
            for number, tally in tallies.items():
                file[number] = _sum(file.get(number, Tally(0, 0)), tally)
    return Suspicion(tests, lines) if tests.failed else None


def _sum(one: Tally, other: Tally) -> Tally:
    return Tally(one.failed + other.failed, one.passed + other.passed)
