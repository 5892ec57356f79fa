"""Fetching the real packages in which tools/plant_bugs.py plants bugs, by the rules that it states."""

import json
import re
import resource
import shlex
import shutil
import tempfile
import tomllib
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from email.parser import HeaderParser
from pathlib import Path

from miniagent.structure.file_kinds import is_test_file
from miniagent.structure.runs import read_run
from miniagent.workspace import process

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
LEAST_LINES, MOST_SECONDS, MOST_FOR_TESTS = 2000, 15, 8
PYTEST = "pytest==9.2.0"
NEEDED_BY_PYTEST = ("packaging",)  # a second copy would give the bug away
# Time on the processor does not depend on the machine's load. A bug may also fill the memory.
LIMITS = "ulimit -t 30; ulimit -v 4000000 || :"

# The release is changed elsewhere and then copied, so that no file's times set it apart.
FETCH = """\
python3 -m pip download -q --no-deps --no-binary {name} -d "$TMPDIR/archive" {name}=={version}
mkdir "$TMPDIR/release"
tar -xzf "$TMPDIR"/archive/*.tar.gz -C "$TMPDIR/release" --strip-components 1 --no-same-owner
"""
INSTALL = """\
python3 -m venv --without-pip .venv
python3 -m pip --python .venv/bin/python install -q --no-deps {requirements}
echo '*' > .venv/.gitignore
for site in .venv/lib/*/site-packages; do echo ../../../../{imports_from} > "$site/project.pth"; done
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
