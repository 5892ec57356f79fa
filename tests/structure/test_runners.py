import json
import subprocess
import sys
from pathlib import Path

import pytest

from miniagent.structure.runners import detect_test_command

PLAIN = "def test_a():\n    assert True\n"
UNIT = "import unittest\n\n\nclass A(unittest.TestCase):\n    def test_a(self):\n        pass\n"


def npm(script, **more):
    return json.dumps({"scripts": {"test": script}} | more)


def make(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


@pytest.fixture(autouse=True)
def only_this_python(monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent))


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"tests/test_a.py": PLAIN}, "python3 -m pytest"),
        ({"tests/test_a.py": PLAIN, ".venv/bin/python": ""}, ".venv/bin/python -m pytest"),
        ({"test_a.py": UNIT, "pyproject.toml": "[tool.pytest.ini_options]"}, "python3 -m pytest"),
        ({"test_a.py": UNIT, "test_b.py": PLAIN}, "python3 -m pytest"),
        ({"manage.py": "", "shop/tests.py": ""}, "python3 manage.py test"),
        ({"package.json": npm("jest --watchAll=false")}, "npm test"),
        ({"package.json": "\ufeff" + npm("vitest"), "pnpm-lock.yaml": ""}, "pnpm test"),
        ({"package.json": npm("jest", packageManager="yarn@4.1.0")}, "yarn test"),
        ({"package.json": npm("react-scripts test")}, "CI=true npm test"),
        ({"go.mod": "", "a/a_test.go": "", "Makefile": "test:\n"}, "go test ./..."),
        ({"Cargo.toml": "[package]", "src/lib.rs": ""}, "cargo test"),
        ({"pom.xml": "", "A.java": ""}, "mvn test"),
        ({"Gemfile": "", ".rspec": ""}, "bundle exec rspec"),
        ({"Makefile": "test: all\n", "a.c": ""}, "make test"),
        ({"test_a.py": PLAIN, "a.py": "", "package.json": npm("jest"), "a.js": ""}, "python3 -m pytest"),
        ({"test_a.py": PLAIN, "package.json": npm("jest"), "a.js": ""}, None),
        ({"one/tests/test_a.py": PLAIN, "two/tests/test_a.py": PLAIN}, None),
        ({"package.json": npm('echo "Error: no test specified" && exit 1')}, None),
        ({"package.json": npm("jest --watch")}, None),
        ({"package.json": "[1"}, None),
        ({"package.json": '{"scripts": ["test"]}'}, None),
        ({"Makefile": "test := 1\n"}, None),
        ({"a.py": "", "node_modules/x/test_a.py": PLAIN}, None),
        ({}, None),
    ],
)  # fmt: skip
def test_the_command_follows_from_the_projects_files(tmp_path, files, command):
    make(root := tmp_path / "root", files)
    assert detect_test_command(root) == command


@pytest.mark.parametrize(
    "names",
    [["test_a.py"], ["tests/test_a.py"], ["a/__init__.py", "a/tests/__init__.py", "a/tests/test_a.py"]],
)
def test_the_command_for_unittest_finds_the_tests(tmp_path, names):
    make(root := tmp_path / "root", dict.fromkeys(names, "") | {names[-1]: UNIT})
    ran = subprocess.run(detect_test_command(root), shell=True, cwd=root, capture_output=True, text=True)
    assert "Ran 1 test" in ran.stderr
