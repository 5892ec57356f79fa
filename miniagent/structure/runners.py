"""The command that runs a project's tests, told from its files. Nothing is run to find it."""

import json
import os
import re
import shutil
from collections import Counter
from pathlib import Path, PurePath

from miniagent.paths import files_by_depth

MAX_READ = 2**18  # bytes of one file
SAMPLED_TESTS = 20
CLEAR_SHARE = 2 / 3  # of the source files, with which one language's runner is the project's

_ENVIRONMENTS = (".venv", "venv", "env", ".env")
_PYTEST_SETTINGS = {"pyproject.toml": "[tool.pytest", "setup.cfg": "[tool:pytest]", "tox.ini": "[pytest]"}
_PYTEST_FILES = {"conftest.py", "pytest.ini", "pytest.toml"}
_PYTHON_TEST = re.compile(r"test_.*\.py|.*_test\.py|tests\.py")
_LOCK_FILES = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun", "bun.lockb": "bun"}
_NEVER_ENDS_OR_TESTS = re.compile(
    r"--watch(?:All)?(?![\w=-])|^\s*(?:echo\b[^&;|]*)?(?:&&|;)?\s*(?:exit \d|true)?\s*$"
)


def detect_test_command(root: Path) -> str | None:
    """A shell command to run in `root`. None when there are no tests, or it is unsure how they are run."""
    files = _own_files(root)
    by_suffixes = {
        (".py",): _python(root, files),
        (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".vue", ".svelte"): _javascript(root),
        (".go",): _go(root, files),
        (".rs",): _rust(root),
        (".java", ".kt", ".scala"): _java(root),
        (".rb",): _ruby(root),
        (".swift",): "swift test" if ".testTarget" in _read(root / "Package.swift") else None,
        (".ex", ".exs"): "mix test" if os.path.isfile(root / "mix.exs") else None,
        (".c", ".cc", ".cpp"): None,
    }
    by_suffix = Counter(file.suffix for file in files)
    counts = {suffixes: sum(by_suffix[suffix] for suffix in suffixes) for suffixes in by_suffixes}
    found = [suffixes for suffixes, command in by_suffixes.items() if command]
    largest = max(counts, key=lambda suffixes: counts[suffixes])
    if largest in found and counts[largest] >= CLEAR_SHARE * sum(counts[each] for each in found):
        return by_suffixes[largest]
    # One runner is the project's also beside more code of another kind, unless a recipe may cover both.
    return _recipe(root) or (by_suffixes[found[0]] if len(found) == 1 else None)


def _own_files(root: Path) -> list[PurePath]:
    start = len(os.path.join(root, ""))
    paths = sorted(entry.path[start:] for entry in files_by_depth(root))
    return [PurePath(path) for path in paths if "/." not in f"/{path}"]


def _python(root: Path, files: list[PurePath]) -> str | None:
    tests = [file for file in files if _PYTHON_TEST.fullmatch(file.name)]
    if not any(_are_run_from(root, test) for test in tests):
        return None
    environment = next((name for name in _ENVIRONMENTS if os.path.isfile(root / name / "bin/python")), None)
    python = f"{environment}/bin/python" if environment else "python3"
    if not environment and os.path.isfile(root / "poetry.lock") and shutil.which("poetry"):
        python = "poetry run python"
    pytest = "pytest" if python == "python3" and _is_pytest_apart() else f"{python} -m pytest"
    is_set_up = any(file.name in _PYTEST_FILES and len(file.parts) <= 3 for file in files)
    if is_set_up or any(section in _read(root / name) for name, section in _PYTEST_SETTINGS.items()):
        return pytest
    if os.path.isfile(root / "manage.py"):
        return f"{python} manage.py test"
    if any(file.name == "runtests.py" and len(file.parts) <= 2 for file in files):
        return None
    texts = [_read(root / test) for test in tests[:SAMPLED_TESTS]]
    if any(re.search(r"(?m)^(?:(?:import|from) pytest\b|(?:async )?def test)", text) for text in texts):
        return pytest
    if any("unittest" in text for text in texts):
        return _unittest(root, python, tests) or pytest
    return pytest if any(re.search(r"(?m)^class Test", text) for text in texts) else None


def _are_run_from(root: Path, test: PurePath) -> bool:
    """A folder that only holds other projects has no tests of its own."""
    top = test.parts[0]
    marks = (*_PYTEST_SETTINGS, *_PYTEST_FILES, "setup.py", "manage.py", f"{top}/__init__.py")
    return top in (test.name, "test", "tests") or any(os.path.isfile(root / name) for name in marks)


def _is_pytest_apart() -> bool:
    """As when pipx has installed it, so that python3 may not be able to import it."""
    pytest, interpreter = shutil.which("pytest"), shutil.which("python3")
    return bool(pytest) and os.path.dirname(pytest or "") != os.path.dirname(interpreter or "")


def _unittest(root: Path, python: str, tests: list[PurePath]) -> str | None:
    """Its search enters only packages, and passes when it finds nothing on Python before 3.12."""

    def is_reached(test: PurePath, start: PurePath) -> bool:
        if not (test.name.startswith("test") and test.is_relative_to(start)):
            return False
        folders = test.relative_to(start).parents[:-1]
        return all(os.path.isfile(root / start / folder / "__init__.py") for folder in folders)

    for start in (".", "tests", "test"):
        if all(is_reached(test, PurePath(start)) for test in tests):
            return f"{python} -m unittest" + ("" if start == "." else f" discover -s {start}")
    return None


def _javascript(root: Path) -> str | None:
    try:
        package = json.loads(_read(root / "package.json"))
        script, declared = package["scripts"]["test"], str(package.get("packageManager", ""))
    except (ValueError, LookupError, TypeError, RecursionError):
        return None
    if not isinstance(script, str) or _NEVER_ENDS_OR_TESTS.search(" ".join(script.split())):
        return None
    manager = declared.partition("@")[0]
    if manager not in ("npm", *_LOCK_FILES.values()):
        manager = next((name for file, name in _LOCK_FILES.items() if os.path.isfile(root / file)), "npm")
    command = "bun run test" if manager == "bun" else f"{manager} test"  # `bun test` is bun's own runner
    return f"CI=true {command}" if "react-scripts test" in script else command


def _go(root: Path, files: list[PurePath]) -> str | None:
    has_tests = any(file.name.endswith("_test.go") for file in files)
    return "go test ./..." if has_tests and os.path.isfile(root / "go.mod") else None


def _rust(root: Path) -> str | None:
    manifest = _read(root / "Cargo.toml")
    if not manifest:
        return None
    return "cargo test --workspace" if "[workspace]" in manifest else "cargo test"


def _java(root: Path) -> str | None:
    if os.path.isfile(root / "pom.xml"):
        return "./mvnw test" if os.access(root / "mvnw", os.X_OK) else "mvn test"
    if any(
        os.path.isfile(root / f"{name}.gradle{end}") for name in ("build", "settings") for end in ("", ".kts")
    ):
        return "./gradlew test" if os.access(root / "gradlew", os.X_OK) else "gradle test"
    return None


def _ruby(root: Path) -> str | None:
    bundled = "bundle exec " if os.path.isfile(root / "Gemfile") else ""
    if os.path.isfile(root / ".rspec") or os.path.isfile(root / "spec/spec_helper.rb"):
        return f"{bundled}rspec"
    if os.path.isfile(root / "bin/rails") and os.path.isdir(root / "test"):
        return "bin/rails test"
    has_task = re.search(r"TestTask\b|task :test\b", _read(root / "Rakefile"))
    return f"{bundled}rake test" if has_task else None


def _recipe(root: Path) -> str | None:
    for program, names in (
        ("make", ("GNUmakefile", "Makefile", "makefile")),
        ("just", ("justfile", "Justfile")),
    ):
        text = next(filter(None, (_read(root / name) for name in names)), "")
        if re.search(r"(?m)^test[ \t]*:(?![:=]*=)", text):
            return f"{program} test"
    return None


def _read(path: Path) -> str:
    """Nothing for what is no regular file, or cannot be read."""
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return ""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(MAX_READ)
