"""Asking a runner for its report."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from miniagent.structure.runs import asking_for_report, read_reports, read_run

TESTS = """\
import os

def test_nothing_is_inherited():
    assert not any("junit" in value for value in os.environ.values())

def test_wrong():
    assert 1 == 2
"""


def run_pytest(tmp_path, settings=""):
    root, folder = tmp_path / "project", tmp_path / "reports"
    root.mkdir()
    folder.mkdir()
    (root / "test_it.py").write_text(TESTS)
    (root / "pytest.ini").write_text(f"[pytest]\n{settings}")
    command = asking_for_report(f"cd project && {sys.executable} -m pytest -q 2>&1  # the tests", folder)
    variables = {"PATH": os.environ["PATH"], "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run(
        ["bash", "-c", command], cwd=tmp_path, env=variables, capture_output=True, text=True
    )
    assert done.returncode == 1
    return read_run(done.stdout, root, read_reports(folder))


def test_pytest_leaves_a_report_that_names_its_passing_tests_too(tmp_path):
    assert [case.verdict for case in run_pytest(tmp_path).cases] == ["passed", "failed"]


def test_the_projects_own_report_is_still_written(tmp_path):
    assert run_pytest(tmp_path, "addopts = --junitxml=mine.xml").ran == 2
    assert (tmp_path / "project" / "mine.xml").exists()


def test_each_call_gets_a_report_of_its_own():
    assert asking_for_report("npx jest a && CI=1 jest b; echo jest", Path("/r")) == (
        "npx jest a --json --outputFile=/r/report-0 && CI=1 jest b --json --outputFile=/r/report-1; echo jest"
    )


@pytest.mark.parametrize(
    "command",
    [
        "make test",
        "npm test",
        "pytest",
        "pytest -q --junitxml=mine.xml",
        "pytest -q -p no:junitxml",
        "pytest -q -c other.ini",
        "pytest -q -- tests",
        "pytest -q | tail -1",
        "pytest -q > log",
        "pytest $OPTIONS",
        "x=$(pytest -q)",
        "for d in a b; do pytest -q; done",
        "docker run image pytest -q",
        "jest --json",
        "vitest run --reporter=dot",
        "pytest -q 'unclosed",
    ],
)
def test_a_command_stays_as_it_is_when_unsure(command):
    assert asking_for_report(command, Path("/reports")) == command


def test_a_folder_that_the_shell_would_split_is_not_used():
    assert asking_for_report("pytest -q", Path("/my reports")) == "pytest -q"


def test_only_plain_files_are_read(tmp_path):
    (tmp_path / "private").write_text("private")
    (tmp_path / "report-0").symlink_to("private")
    os.mkfifo(tmp_path / "report-1")
    (tmp_path / "report-2").mkdir()
    (tmp_path / "report-3").write_text("report")
    (tmp_path / "report-4").touch()
    os.truncate(tmp_path / "report-4", 10**9)
    (tmp_path / "link").symlink_to(tmp_path)
    assert read_reports(tmp_path) == ["report"]
    assert read_reports(tmp_path / "link") == read_reports(tmp_path / "missing") == []
