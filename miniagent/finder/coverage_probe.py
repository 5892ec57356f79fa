"""Runs in the project's own Python, as a plugin of pytest or a patch of unittest, and counts who runs what.

coverage.py copies it into a scratch folder. It may import nothing of miniagent's.
"""

from __future__ import annotations

import atexit
import contextlib
import importlib
import itertools
import json
import os
import re
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

FIRST_FAILURES = 20  # that run before any passing test, since more of them tell little more
FOR_COLLECTING = 0.4  # of the time. After that only the files of failing tests are imported

FOLDER = Path(__file__).parent
REPORTS = Path(f"{FOLDER}-reports")
_LIBRARIES = ["*/site-packages/*", "*/dist-packages/*", str(FOLDER / "*")]


def short_name(name: str) -> str:
    """A runner's text, its report and its objects may agree only on the last part of a test's name."""
    test, bracket, parameters = name.partition("[")
    return re.split(r"::|\.", test)[-1] + bracket + parameters


class Probe:
    def __init__(self) -> None:
        sys.path.append(str(FOLDER / "spare"))  # the project's own coverage is built for its Python
        import coverage

        orders = json.loads((FOLDER / "orders.json").read_text())
        self.root, self.deadline = orders["root"], orders["deadline"]
        self.full_names = set(orders["failing"])
        self.failing = {short_name(name) for name in self.full_names}
        names = [*orders["files"], *(name.partition("::")[0] for name in orders["failing"])]
        self.files = {os.path.basename(name) for name in names}
        self.collect_until = time.time() + (self.deadline - time.time()) * FOR_COLLECTING
        self.failed: set[str] = set()
        self.passed: set[str] = set()
        for name in [name for name in os.environ if name.startswith("COVERAGE_")]:
            del os.environ[name]
        os.environ["COVERAGE_CORE"] = "ctrace"  # the newer core cannot tell one test from the next
        inside = re.sub(r"[][*?]", "?", self.root) + "/*"
        self.coverage = coverage.Coverage(data_file=None, config_file=False, include=inside, omit=_LIBRARIES)
        self.coverage.start()
        atexit.register(self.report)

    def in_order(self, tests: list[Any], name_of: Callable[[Any], str]) -> list[Any]:
        """Some that fail, and then the others by their distance from one that does."""
        names = list(map(name_of, tests))
        failing = [at for at, name in enumerate(names) if name in self.full_names]
        failing = failing or [at for at, name in enumerate(names) if short_name(name) in self.failing]
        first = failing[:: len(failing) // FIRST_FAILURES + 1]
        order = sorted(range(len(tests)), key=lambda at: _rank(at, first))
        return [tests[at] for at in order]

    def begin_tests(self) -> None:
        # A Python or a pytest that a test starts is not measured.
        options = os.environ.get("PYTEST_ADDOPTS", "")
        os.environ["PYTEST_ADDOPTS"] = options.partition(f"-p {__name__}")[0]
        folders = os.environ.get("PYTHONPATH", "").split(os.pathsep)
        os.environ["PYTHONPATH"] = os.pathsep.join(name for name in folders if name != str(FOLDER))
        # As Ctrl-C would, this ends a slow test and leaves time for the report.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        self.timer = threading.Timer(self.deadline - time.time(), os.kill, (os.getpid(), signal.SIGINT))
        self.timer.daemon = True
        self.timer.start()

    def note(self, name: str, failed: bool) -> None:
        """A test that has changed its verdict, by the order or for want of writing, is not counted."""
        if failed and short_name(name) in self.failing:
            self.failed.add(name)
        elif not failed:
            self.passed.add(name)

    def report(self) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        warnings.simplefilter("ignore")
        self.coverage.stop()
        data, passed = self.coverage.get_data(), self.passed - self.failed
        lines = {
            os.path.relpath(path, self.root): {
                number: [len(self.failed.intersection(names)), len(passed.intersection(names))]
                for number, names in data.contexts_by_lineno(path).items()
            }
            for path in data.measured_files()
        }
        if self.failed or passed:
            REPORTS.mkdir(exist_ok=True)
            files = (REPORTS / f"report-{number}" for number in itertools.count())
            report = {"tests": [len(self.failed), len(passed)], "lines": lines}
            next(file for file in files if not file.exists()).write_text(json.dumps(report))


def _rank(at: int, first: list[int]) -> tuple[int, int]:
    """By powers of two, so that the tests of one class mostly stay together, with their fixtures."""
    distance = min((abs(at - other) for other in first), default=0)
    return distance.bit_length(), at


probe: Probe


def pytest_addoption() -> None:
    """The first hook of all, so the project has not been imported yet."""
    global probe
    if "probe" not in globals():
        with warnings.catch_warnings():  # the project may have made them errors
            warnings.simplefilter("ignore")
            probe = Probe()


def pytest_load_initial_conftests(early_config: Any, args: list[str]) -> Iterator[None]:
    # pytest-cov would take the tracer over, and xdist would run the tests in other processes.
    known, options = early_config.known_args_namespace, ["--maxfail=0", "--continue-on-collection-errors"]
    if hasattr(known, "no_cov"):
        known.no_cov = True
        options.append("--no-cov")
    if hasattr(known, "numprocesses"):
        options.append("--numprocesses=0")
    end = args.index("--") if "--" in args else len(args)
    args[end:end] = options
    yield


# Only a wrapper comes before pytest-cov's hook. This is pytest.hookimpl, for a project that may lack pytest.
pytest_load_initial_conftests.pytest_impl = {"hookwrapper": True}  # type: ignore[attr-defined]


def pytest_make_collect_report(collector: Any) -> Any:
    import pytest

    is_late = time.time() > probe.collect_until
    if is_late and isinstance(collector, pytest.File) and collector.path.name not in probe.files:
        return pytest.CollectReport(collector.nodeid, "passed", None, [])
    return None


def pytest_collection_finish(session: Any) -> None:
    session.items[:] = probe.in_order(session.items, lambda item: item.nodeid)
    probe.begin_tests()


def pytest_runtest_logstart(nodeid: str) -> None:
    probe.coverage.switch_context(nodeid)


def pytest_runtest_logreport(report: Any) -> None:
    if report.failed or (report.passed and report.when == "call"):
        probe.note(report.nodeid, report.failed)


def at_start() -> None:
    """Called by a sitecustomize, which stands before the one that this Python may have."""
    import unittest

    sys.path.remove(str(FOLDER))
    ours = sys.modules.pop("sitecustomize")
    with contextlib.suppress(ImportError):
        importlib.import_module("sitecustomize")
    sys.modules.setdefault("sitecustomize", ours)
    pytest_addoption()
    run_suite, run_test = unittest.TextTestRunner.run, unittest.TestCase.run

    def run_suite_in_order(runner: Any, suite: Any) -> Any:
        runner.failfast = False
        unittest.TestCase.run = run_and_note  # type: ignore[method-assign, assignment]
        tests = probe.in_order(list(_flattened(suite)), lambda test: test.id())
        probe.begin_tests()
        return run_suite(runner, unittest.TestSuite(tests))

    def run_and_note(test: Any, result: Any) -> None:
        probe.coverage.switch_context(test.id())
        faults, skips = len(result.failures) + len(result.errors), len(result.skipped)
        run_test(test, result)
        if len(result.skipped) == skips:
            probe.note(test.id(), len(result.failures) + len(result.errors) > faults)

    unittest.TextTestRunner.run = run_suite_in_order  # type: ignore[method-assign, assignment]


def _flattened(suite: Any) -> Iterator[Any]:
    if hasattr(suite, "id"):
        yield suite
    else:
        for part in suite:
            yield from _flattened(part)
