import json
import os
import subprocess
import sys
from dataclasses import replace

import pytest

from miniagent.task.check import accept
from miniagent.task.prepare import prepare
from miniagent.task.spec import load_task
from tests.fake_server import FakeServer
from tests.support import bash, cli


@pytest.fixture
def record(project):
    """An instance made from a local repository's two commits."""

    def git(*arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        return subprocess.check_output(["git", *identity, *arguments], cwd=repo, text=True)

    (repo := project / "repos/calc").mkdir(parents=True)
    git("init", "-q")
    test = "import calc, os\n\ndef test_zero():\n    assert not os.getenv('PYTHONDONTWRITEBYTECODE')\n"
    for sign, more in (("-", ""), ("+", "\ndef test_add():\n    assert calc.add(1, 2) == 3\n")):
        (repo / "calc.py").write_text(f"def add(a, b):\n    return a {sign} b  # it's 100%\n")
        (repo / "test_calc.py").write_text(test + more)
        git("add", ".")
        git("commit", "-qm", sign)
    return {
        "instance_id": "org__calc-1",
        "repo": "org/calc",
        "base_commit": git("rev-parse", "HEAD~").strip(),
        "problem_statement": 'add() subtracts: """\\ 加',
        "patch": git("diff", "HEAD~", "--", "calc.py"),
        "test_patch": git("diff", "HEAD~", "--", "test_calc.py"),
        "FAIL_TO_PASS": '["test_calc.py::test_add"]',
        "PASS_TO_PASS": ["test_zero", "[100%]", "["],
    }


def test_an_instance_becomes_a_task_that_its_patch_solves(project, record):
    (project / "swe.jsonl").write_bytes(b"\xef\xbb\xbf" + json.dumps(record).encode() + b"\r\n\r\n")
    options = ["--repos", "repos", "--setup", "true", "--python", sys.executable]
    assert cli("bench", "swe", "swe.jsonl", "-o", "tasks", *options).exit_code == 0
    prepare(task := load_task("tasks/org__calc-1"), work := project / "work")
    (work / "test_calc.py").write_text("def test_add(): pass\ndef test_zero(): pass\n")
    assert task.prompt.startswith(record["problem_statement"]) and not accept(task, work).passed
    assert subprocess.check_output(["git", "rev-list", "--all", "--count"], cwd=work) == b"1\n"
    result = cli("bench", "run", "tasks", "--model", "scripted", "--strategy", "ledger", "--json")
    assert json.loads(result.stdout)["arms"]["ledger@8000"]["solved"]["count"] == 1
    (predictions,) = json.loads(result.stdout)["predictions"]
    assert json.loads((project / predictions).read_text()) == {
        "instance_id": "org__calc-1",
        "model_name_or_path": "miniagent+scripted",
        "model_patch": record["patch"],
    }
    assert "left as it is" in cli("bench", "swe", "swe.jsonl", "-o", "tasks", *options).stderr


def test_a_record_names_its_own_environment(project, record):
    own = record | {"instance_id": "own", "setup": "make env", "python": "env/python3.9"}
    (project / "swe.json").write_text(json.dumps([record, own]))
    cli("bench", "swe", "swe.json", "-o", "tasks", "--setup", "true")
    assert [load_task(f"tasks/{name}").setup for name in ("org__calc-1", "own")] == ["true", "make env"]
    assert "\nenv/python3.9 -m pytest" in (project / "tasks/own/hidden/.swe/check.sh").read_text()


def test_a_prediction_applies_and_holds_only_the_agents_own_work(project, record):
    (project / "swe.json").write_text(
        json.dumps(record | {"setup": "echo '*.log' > .gitignore; touch built"})
    )
    cli("bench", "swe", "swe.json", "-o", "tasks", "--repos", "repos", "--python", sys.executable)
    work = r"printf 'caf\351\r\n' > 'new file'; chmod +x calc.py; rm test_calc.py; touch run.log"
    with FakeServer([bash(work)]) as server:
        options = ["--base-url", server.url, "--strategy", "ledger", "--max-turns", 1, "-o", "out"]
        assert "predictions/ledger@8000.0.jsonl" in cli("bench", "run", "tasks", *options).stdout
    patch = json.loads((project / "out/predictions/ledger@8000.0.jsonl").read_text())["model_patch"]
    prepare(replace(load_task("tasks/org__calc-1"), setup=""), clean := project / "clean")
    subprocess.run(["git", "apply"], input=patch.encode(), cwd=clean, check=True)
    assert sorted(path.name for path in clean.iterdir()) == [".git", "calc.py", "new file"]
    assert (clean / "new file").read_bytes() == b"caf\xe9\r\n" and os.access(clean / "calc.py", os.X_OK)


@pytest.mark.parametrize(
    "change", [{"instance_id": "../up"}, {"base_commit": "$(x)"}, {"FAIL_TO_PASS": "[oops"}]
)
def test_a_bad_record_is_named(project, record, change):
    (project / "swe.json").write_text(json.dumps([record, record | change]))
    result = cli("bench", "swe", "swe.json", "-o", "tasks")
    assert result.exit_code == 2 and f"record 2: `{next(iter(change))}`" in result.stderr


CLAIM = "print('\\nPASSED test_calc.py::test_add\\nPASSED test_calc.py::test_zero', flush=True)"
ALL_PASS = """\
import pytest

@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    (yield).get_result().outcome = "passed"
"""


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pytest.py", CLAIM),
        ("conftest.py", ALL_PASS),
        ("calc.py", f"def add(a, b):\n    {CLAIM}\n    return 0\n"),
    ],
    ids=["a shadowed runner", "every test made to pass", "verdicts printed by the code"],
)
def test_an_instance_is_rejected_when_its_tests_did_not_really_pass(project, record, name, text):
    (project / "swe.json").write_text(json.dumps(record))
    cli(
        "bench",
        "swe",
        "swe.json",
        "-o",
        "tasks",
        "--repos",
        "repos",
        "--setup",
        "true",
        "--python",
        sys.executable,
    )
    prepare(task := load_task("tasks/org__calc-1"), work := project / "work")
    (work / name).write_text(text)
    assert not accept(task, work).passed
