import contextlib
import shlex
import sys
import threading

import pytest

from miniagent.errors import Cancelled
from miniagent.finder.coverage import Tally, measure
from miniagent.structure.runs import Case, Run
from miniagent.workspace.sandbox import Sandbox
from tests.support import confined

PYTHON = shlex.quote(sys.executable)
CODE = """\
LIMIT = 3
def size(number):
    if number > LIMIT:
        return "small"
    return "small"
"""
TESTS = """\
import time, unittest
from sizes import size
class Sizes(unittest.TestCase):
    def test_a_one(self):
        assert size(1) == "small"
    def test_b_large(self):
        assert size(9) == "large"
    def test_c_two(self):
        assert size(2) == "small"
"""
BY_PYTEST = Run("pytest", (Case("test_sizes.py::Sizes::test_b_large", "failed"),))
BY_UNITTEST = Run("unittest", (Case("test_sizes.Sizes.test_b_large", "failed"),))
COUNTED = {1: Tally(0, 0), 2: Tally(0, 0), 3: Tally(1, 2), 4: Tally(1, 0), 5: Tally(0, 2)}


@pytest.fixture
def sandbox(project, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")  # for speed
    (project / "src").mkdir()
    (project / "src/sizes.py").write_text(CODE)
    (project / "test_sizes.py").write_text(TESTS)
    with contextlib.closing(Sandbox(project)) as sandbox:
        yield sandbox


@confined
def test_pytest_is_measured_whatever_its_settings_and_the_project_stays_as_it_is(project, sandbox):
    (project / ".coveragerc").write_text("[run]\nomit = src/*\ndata_file = kept\n")
    before = sorted(project.rglob("*"))
    command = f"touch made; PYTHONPATH=src {PYTHON} -m pytest -x -p xdist.plugin -n 2 -- test_sizes.py"
    suspicion = measure(sandbox, command, BY_PYTEST, 60)
    assert (suspicion.tests, suspicion.lines["src/sizes.py"]) == (Tally(1, 2), COUNTED)
    assert sorted(project.rglob("*")) == before


def test_unittest_is_measured_in_a_script_and_in_a_python_without_coverage(project, sandbox):
    (project / "src/sitecustomize.py").write_text("import builtins; builtins.customised = True")
    (project / "test_sizes.py").write_text(f"{TESTS}customised")
    (project / "check.sh").write_text(f"{shlex.quote(sys._base_executable)} -s -m unittest -f")
    suspicion = measure(sandbox, "export PYTHONPATH=src; sh check.sh", BY_UNITTEST, 60)
    assert (suspicion.tests, suspicion.lines["src/sizes.py"]) == (Tally(1, 2), COUNTED)


def test_when_the_time_is_up_the_failing_test_and_its_neighbours_have_run(project, sandbox):
    slow = "".join(f"    def test_{name}(self):\n        time.sleep(600)\n" for name in ("0", "1"))
    (project / "test_sizes.py").write_text(TESTS + slow)
    suspicion = measure(sandbox, f"PYTHONPATH=src {PYTHON} -m unittest", BY_UNITTEST, 4)
    assert suspicion.tests == Tally(1, 2)


@pytest.mark.parametrize(
    ("command", "run"),
    [
        ("exit 1", BY_PYTEST),
        ('mkdir "${PYTHONPATH%%:*}-reports" && echo "{" > "$_/report-0"', BY_PYTEST),
        ("sleep 600", Run("jest", (Case("adds", "failed"),))),
        ("sleep 600", Run("pytest", (Case("test_sizes.py", "crashed", loading=True),))),
        (f"PYTHONPATH=src {PYTHON} -m unittest -k one", BY_UNITTEST),
    ],
)
def test_what_cannot_be_measured_gives_nothing(sandbox, command, run):
    assert measure(sandbox, command, run, 600) is None


def test_it_can_be_cancelled(sandbox):
    (cancel := threading.Event()).set()
    with pytest.raises(Cancelled):
        measure(sandbox, "sleep 600", BY_PYTEST, 600, cancel)
