"""Plant one wrong operator or constant at a time in real packages, by a seeded rule.

python -m tools.plant_bugs FOLDER dev --bugs 6         FOLDER gets the packages, and dev.jsonl
python -m tools.plant_bugs FOLDER held-out --tasks     and each package's first bug becomes a task

A run that was stopped goes on where it was. These are the rules:

- The packages are the first eight of each half that have 2,000 lines of code, that pytest itself does not
  need, and whose release has tests that pass within 15 s.
- They get pytest, their own requirements, and up to eight that they declare for tests.
- Files of tests that fail in the release as it is are removed, if they are at most a third of the files.
- A change is one of SWAPS, exchanges True and False, or adds one to a whole number.
- All possible changes are shuffled with a seed. The first is kept with which a test fails and none hangs.
- conftest.py prints the seal only if nothing fails, a test that the bug breaks passes, and so do nine
  tenths of all.
"""

import argparse
import ast
import contextlib
import json
import os
import random
import re
import resource
import shlex
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from email.parser import HeaderParser
from pathlib import Path

import tomli_w

from miniagent.structure.file_kinds import is_test_file
from miniagent.structure.runs import read_run
from miniagent.workspace import process

ROOT = Path(__file__).resolve().parent.parent
SEED = 20
# The halves of random.Random(20).shuffle of the sorted names. One with no version was never reached.
SPLITS = {
    "dev": """
        sqlparse==0.6.1 click==8.5.1 tabulate==0.10.0 boltons==26.2.0 toolz==1.2.0 mistune==3.4.0
        arrow==1.4.0 cssselect==1.6.0 pathspec==1.1.1 jinja2==3.1.6 cerberus==1.3.8 tinydb==4.9.0
        pycodestyle==2.15.0 pyflakes icalendar inflect
    """,
    "held-out": """
        prettytable==3.19.0 tomlkit==0.15.3 bitstring==5.0.0 marshmallow==4.4.0 parso==0.8.8
        pyparsing==3.3.4 packaging==26.4 voluptuous==0.16.0 more-itertools==11.2.1
        sortedcontainers==2.4.0 markdown==3.11.5 soupsieve==4.1.6 funcy==2.1 h11==0.16.0 wcwidth==0.9.6
        natsort==8.4.0
    """,
}
PACKAGES, LEAST_LINES, MOST_SECONDS, MOST_FOR_TESTS = 8, 2000, 15, 8
PYTEST = "pytest==9.2.0"
NEEDED_BY_PYTEST = ("packaging",)  # a second copy would give the bug away
SETTINGS = ("pyproject.toml", "setup.cfg", "tox.ini", "pytest.ini")
# Time on the processor does not depend on the machine's load. A bug may also fill the memory.
LIMITS = "ulimit -t 30; ulimit -v 4000000 || :"
SEAL = "the whole suite passed"

SWAPS = {
    ast.Eq: ("==", "!="),
    ast.NotEq: ("!=", "=="),
    ast.Lt: ("<", "<="),
    ast.LtE: ("<=", "<"),
    ast.Gt: (">", ">="),
    ast.GtE: (">=", ">"),
    ast.In: ("in", "not in"),
    ast.NotIn: ("not in", "in"),
    ast.Is: ("is", "is not"),
    ast.IsNot: ("is not", "is"),
    ast.And: ("and", "or"),
    ast.Or: ("or", "and"),
    ast.Add: ("+", "-"),
    ast.Sub: ("-", "+"),
}

# The release is changed elsewhere and then copied, so that no file's times set it apart.
FETCH = """\
python3 -m pip download -q --no-deps --no-binary {name} -d "$TMPDIR/archive" {name}=={version}
mkdir "$TMPDIR/release"
tar -xzf "$TMPDIR"/archive/*.tar.gz -C "$TMPDIR/release" --strip-components 1 --no-same-owner
"""
PLANT = """\
python3 - "$TMPDIR/release/{path}" <<'END'
{program}
END
"""
REPLACE = """\
import pathlib, sys
path = pathlib.Path(sys.argv[1])
lines = path.read_bytes().split(b"\\n")
line = lines[{index}]
assert line[{column}:].startswith({old!r})
lines[{index}] = line[:{column}] + line[{column}:].replace({old!r}, {new!r}, 1)
path.write_bytes(b"\\n".join(lines))"""
INSTALL = """\
python3 -m venv --without-pip .venv
python3 -m pip --python .venv/bin/python install -q --no-deps {requirements}
echo '*' > .venv/.gitignore
for site in .venv/lib/*/site-packages; do echo ../../../../{imports_from} > "$site/project.pth"; done
"""
CONFTEST = """\
cat >> conftest.py <<'END'

import pathlib
import sys

sys.path.insert(0, str(pathlib.Path(__file__).parent / "{imports_from}"))


def pytest_unconfigure(config):
    results = getattr(config.pluginmanager.get_plugin("terminalreporter"), "stats", {{}})
    passed = [report.nodeid.partition("[")[0] for report in results.get("passed", [])]
    if {test!r} in passed:
        if len(passed) >= {least} and not results.get("failed") and not results.get("error"):
            print("{seal}")
END
"""


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    source: str  # its folder, or its one file
    tests: str
    requirements: list[str]
    removed: list[str]  # files of tests that fail in the release as it is
    passed: int = 0

    @property
    def check(self) -> str:
        return f".venv/bin/python -m pytest -q {self.tests}"

    @property
    def imports_from(self) -> str:
        return str(Path(self.source).parent)


@dataclass(frozen=True)
class Bug:
    package: str
    path: str
    line: int
    column: int  # in bytes
    right: str
    wrong: str
    test: str = ""  # one that it breaks

    def program(self, old: str, new: str) -> str:
        return REPLACE.format(index=self.line - 1, column=self.column, old=old.encode(), new=new.encode())

    def plant(self, folder: Path) -> None:
        program = self.program(self.right, self.wrong)
        subprocess.run([sys.executable, "-c", program, folder / self.path], check=True)


class UnfitError(Exception):
    """Says which rule a package does not meet."""


def shell(script: str, folder: Path, seconds: float = 600) -> process.Finished:
    with tempfile.TemporaryDirectory() as scratch:
        variables = process.environment() | {"TMPDIR": scratch, "PYTHONPATH": ""}
        return process.run(["bash", "-ec", script], folder, variables, seconds)


def source_files(folder: Path, source: str) -> list[str]:
    top = folder / source
    paths = [str(path.relative_to(folder)) for path in ([top] if top.is_file() else top.rglob("*.py"))]
    return sorted(path for path in paths if not is_test_file(path))


def fetch(name: str, version: str, folder: Path) -> Package:
    """Unpack a release, and give it a virtual environment."""
    if name in NEEDED_BY_PYTEST:
        raise UnfitError("pytest needs it")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    if shell(FETCH.format(name=name, version=version) + 'cp -R "$TMPDIR/release/." .', folder).code:
        raise UnfitError("pip cannot fetch its source release")
    module = name.replace("-", "_")
    sources = [path for path in (f"src/{module}", module, f"{module}.py") if (folder / path).exists()]
    places = ("tests", "test", "testing", f"{module}/tests", f"{module}/test")
    tests = [path for path in places if any((folder / path).rglob("test*.py"))]
    if not sources or not tests:
        raise UnfitError("its release has no tests")
    lines = sum((folder / path).read_bytes().count(b"\n") for path in source_files(folder, sources[0]))
    if lines < LEAST_LINES:
        raise UnfitError(f"it has {lines} lines")
    pip = "python3 -m pip --python .venv/bin/python"
    package = Package(name, version, sources[0], tests[0], requirements_of(folder), [])
    # A requirement may bring the package itself along.
    if shell(install_script(package).replace(" --no-deps", "") + f"{pip} uninstall -y {name}", folder).code:
        raise UnfitError("its requirements cannot be installed")
    frozen = shell(f"{pip} freeze 2>/dev/null", folder).output.split()
    return replace(package, requirements=[pin for pin in frozen if "==" in pin and f"{name}==" not in pin])


def requirements_of(folder: Path) -> list[str]:
    """Its own, and those that it declares for its tests if they are few."""
    declared = HeaderParser().parsestr((folder / "PKG-INFO").read_text()).get_all("Requires-Dist", [])
    for_tests = [need.partition(";")[0] for need in declared if re.search(r"extra == .test", need)]
    if (folder / "pyproject.toml").exists():
        groups = tomllib.loads((folder / "pyproject.toml").read_text()).get("dependency-groups", {})
        for_tests += [need for name in ("test", "tests") for need in groups.get(name, [])]
    for_tests = [need for need in for_tests if isinstance(need, str) and not re.match(r"pytest(?!-)", need)]
    own = [need for need in declared if "extra" not in need]
    return [PYTEST, *own, *(for_tests if len(for_tests) <= MOST_FOR_TESTS else [])]


def install_script(package: Package) -> str:
    return INSTALL.format(requirements=shlex.join(package.requirements), imports_from=package.imports_from)


def with_passing_tests(package: Package, folder: Path) -> Package:
    """Some files of tests need more than the package's own requirements, and are removed."""
    files = list((folder / package.tests).rglob("test*.py"))
    command = f"{LIMITS}\n{package.check} -p no:cacheprovider"
    first = shell(f"{command} --continue-on-collection-errors", folder, 240)
    if not (run := read_run(first.output, folder)):
        raise UnfitError("its tests do not start, or take too long")
    removed = sorted({case.name.partition("::")[0] for case in run.failures})
    if len(removed) > len(files) / 3:
        raise UnfitError(f"{len(removed)} of its {len(files)} files of tests fail")
    for path in removed:
        (folder / path).unlink(missing_ok=True)
    start = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
    second = shell(command, folder, 240)
    seconds = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - start
    run = read_run(second.output, folder)
    if second.code != 0 or not (run and run.passed):
        raise UnfitError("its tests do not pass")
    if seconds > MOST_SECONDS:
        raise UnfitError(f"its tests take {seconds:.0f} s")
    return replace(package, removed=removed, passed=run.passed)


def fit_packages(split: str, out: Path) -> Iterator[Package]:
    for name, _, version in (entry.partition("==") for entry in SPLITS[split].split()):
        record = out / f"{name}.json"
        if not record.exists():
            try:
                facts = asdict(with_passing_tests(fetch(name, version, out / name), out / name))
            except UnfitError as error:
                facts = {"unfit": str(error)}
            record.write_text(json.dumps(facts))
        facts = json.loads(record.read_text())
        print(name, facts.get("unfit", "is fit"), flush=True)
        if "unfit" not in facts:
            yield read_package(out, name)


def read_package(out: Path, name: str) -> Package:
    return Package(**json.loads((out / f"{name}.json").read_text()))


def changes_in(source: bytes) -> Iterator[tuple[int, int, str, str]]:
    """The line, column, text and wrong text of each operator, whole number, True and False."""
    lines = source.split(b"\n")
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Constant) and isinstance(node.value, int):
            wrong = not node.value if isinstance(node.value, bool) else node.value + 1
            if lines[node.lineno - 1][node.col_offset : node.end_col_offset] == str(node.value).encode():
                yield node.lineno, node.col_offset, str(node.value), str(wrong)
        for left, operator in operators_of(node):
            if type(operator) in SWAPS:
                right, wrong = SWAPS[type(operator)]
                pattern = re.compile(rb"[ )]*(%b)" % re.escape(right).encode())
                if found := pattern.match(lines[left.end_lineno - 1], left.end_col_offset):
                    yield left.end_lineno, found.start(1), right, wrong


def operators_of(node: ast.AST) -> list[tuple[ast.AST, ast.AST]]:
    """Each with what stands before it."""
    if isinstance(node, ast.Compare):
        return list(zip([node.left, *node.comparators], node.ops, strict=False))
    if isinstance(node, ast.BoolOp):
        return [(value, node.op) for value in node.values[:-1]]
    if isinstance(node, ast.BinOp):
        return [(node.left, node.op)]
    return [(node.target, node.op)] if isinstance(node, ast.AugAssign) else []


def candidates(package: Package, folder: Path) -> list[Bug]:
    bugs = [
        Bug(package.name, path, *change)
        for path in source_files(folder, package.source)
        for change in sorted(changes_in((folder / path).read_bytes()))
    ]
    random.Random(f"{SEED} {package.name}").shuffle(bugs)
    return bugs


@contextlib.contextmanager
def planted(bug: Bug, folder: Path, *, runnable: bool = True) -> Iterator[Path]:
    """A copy of a package's folder with the bug, whose files all have one time."""
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch, "work").resolve()
        shutil.copytree(folder, work, symlinks=True, ignore=shutil.ignore_patterns(".venv"))
        bug.plant(work)
        for path in work.rglob("*"):
            os.utime(path, (1e9, 1e9), follow_symlinks=False)
        if runnable:
            shutil.copytree(folder / ".venv", work / ".venv", symlinks=True)
        yield work


def broken_test(bug: Bug, package: Package, folder: Path) -> str | None:
    """None if the tests pass with the bug, or hang. Empty if they do not load."""
    with planted(bug, folder) as work:
        finished = shell(f"{LIMITS}\n{package.check}", work, 300)
        run = read_run(finished.output, work) if finished.code else None
    if not (run and run.failures) or "MemoryError" in finished.output:
        return None
    return next((case.name.partition("[")[0] for case in run.failures if not case.loading), "")


def read_bugs(path: Path) -> list[Bug]:
    return [Bug(**json.loads(line)) for line in path.read_text().splitlines()] if path.exists() else []


def plant(package: Package, folder: Path, log: Path, count: int) -> list[Bug]:
    kept = [bug for bug in read_bugs(log) if bug.package == package.name]
    waiting = candidates(package, folder)
    for bug in waiting[waiting.index(replace(kept[-1], test="")) + 1 if kept else 0 :]:
        if len(kept) >= count:
            break
        if (test := broken_test(bug, package, folder)) is not None:
            kept.append(replace(bug, test=test))
            with log.open("a") as file:
                file.write(json.dumps(asdict(kept[-1])) + "\n")
    return kept


def write_task(package: Package, bug: Bug, folder: Path, task: Path) -> None:
    if not (test := bug.test):  # no test loads with this bug, so any will do
        listed = shell(f"{package.check} -p no:cacheprovider -rp", folder).output
        test = re.findall(r"^PASSED ([^\s\[]+)", listed, re.MULTILINE)[0]
    least = package.passed * 9 // 10  # another Python may skip some
    setup = FETCH.format(name=package.name, version=package.version)
    setup += PLANT.format(path=bug.path, program=bug.program(bug.right, bug.wrong))
    setup += 'cp -R "$TMPDIR/release/." .\n'
    setup += f"rm {shlex.join(package.removed)}\n" if package.removed else ""
    setup += install_script(package)
    setup += CONFTEST.format(imports_from=package.imports_from, test=test, least=least, seal=SEAL)
    mend = f"python3 - {bug.path} <<'END'\n{bug.program(bug.wrong, bug.right)}\nEND\n"
    fields = {
        "prompt": "The tests fail. Fix the code.",
        "check": package.check,
        "protect": [package.tests, "conftest.py", *(name for name in SETTINGS if (folder / name).exists())],
        "expect": SEAL,
        "seal": SEAL,
        "setup": setup,
        "reference": [
            {"calls": [{"tool": "bash", "command": f"{package.check} -x"}]},
            {"calls": [{"tool": "bash", "command": mend}]},
            {"say": f"Line {bug.line} of {bug.path} had `{bug.wrong}` for `{bug.right}`."},
        ],
    }
    task.mkdir(parents=True, exist_ok=True)
    heading = f"# Written by tools/plant_bugs.py, for {package.name} {package.version}.\n"
    (task / "task.toml").write_text(heading + tomli_w.dumps(fields, multiline_strings=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("split", choices=SPLITS)
    parser.add_argument("--bugs", type=int, default=1, help="in each package")
    parser.add_argument("--tasks", action="store_true", help="write tasks/planted/SPLIT")
    options = parser.parse_args()
    out = options.folder.resolve()
    for _, package in zip(range(PACKAGES), fit_packages(options.split, out), strict=False):
        folder = out / package.name
        bugs = plant(package, folder, out / f"{options.split}.jsonl", options.bugs)
        if options.tasks:
            write_task(package, bugs[0], folder, ROOT / "tasks/planted" / options.split / package.name)


if __name__ == "__main__":
    main()
