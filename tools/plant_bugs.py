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
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import tomli_w

from miniagent.structure.runs import read_run
from tools.planted_packages import (
    FETCH,
    LIMITS,
    SPLITS,
    Package,
    fit_packages,
    install_script,
    shell,
    source_files,
)

ROOT = Path(__file__).resolve().parent.parent
SEED = 20
PACKAGES = 8  # of each half
SETTINGS = ("pyproject.toml", "setup.cfg", "tox.ini", "pytest.ini")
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
