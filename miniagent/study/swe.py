"""SWE-bench's instance records as task folders."""

import json
import re
import shlex
from pathlib import Path
from typing import Annotated, Any

import tomli_w
from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, ValidationError

from miniagent.errors import MiniagentError, explain
from miniagent.history.messages import Text

MAX_BYTES = 512 * 2**20
SETUP = "python3 -m venv .venv && .venv/bin/python -m pip install -q -e . pytest"
PYTHON = ".venv/bin/python"

SEAL = "swe_proof"
# One must pass and one must fail, under names that only this run knows. So no other program can have
# written the summary, and nothing has made every test pass.
PROOF_TESTS = f"\n\ndef test_{SEAL}_passes():\n    pass\n\n\ndef test_{SEAL}_fails():\n    assert False\n"
EXPECTED = [f"PASSED *::test_{SEAL}_passes", f"FAILED *::test_{SEAL}_fails*"]
_TEST_FILE = re.compile(r"(?:.*/)?(?:(?:unit)?test[^/]*|[^/]*_tests?)\.py")

# Verdicts are read from pytest's last summary: before it stands whatever the code under test printed.
# The records cut a test's name at its first space.
# Some tests, such as pytest's own, need Python's usual bytecode files. The check's copy has no stale ones.
CHECK = """\
unset PYTHONDONTWRITEBYTECODE PYTHONPYCACHEPREFIX
for file in {touched}; do git checkout -q {commit} -- "$file" 2>/dev/null || rm -f "$file"; done
git apply .swe/tests.patch || exit 1
for file in {proved}; do [ -f "$file" ] && cat .swe/proof >> "$file"; done
{python} -m pytest -rA --maxfail=0 --color=no {tests} > .swe/output 2>&1
awk '/^=+ short test summary info =+$/ {{ n = 0 }} {{ kept[n++] = $0 }}
  END {{ for (i = 0; i < n; i++) print kept[i] }}' .swe/output > .swe/summary
grep -v -e {seal} -e ^PASSED .swe/output | tail -n 40
grep {seal} .swe/summary
awk '$1 == "PASSED" || $1 == "XFAIL" {{ print $2; sub(/.*::/, "", $2); print $2 }}' .swe/summary > .swe/passed
echo "Wanted and not passed:"
! grep -vxF -f .swe/passed .swe/wanted
"""

_Names = Annotated[
    list[Text], BeforeValidator(lambda value: json.loads(value) if isinstance(value, str) else value)
]
_Patch = Annotated[
    Text, AfterValidator(lambda text: text if not text or text.endswith("\n") else f"{text}\n")
]


class Instance(BaseModel):
    instance_id: str = Field(pattern=r"^\w[\w.-]{0,120}$")
    repo: Text = Field(min_length=1)
    base_commit: str = Field(pattern=r"^[0-9a-f]{40}$")
    problem_statement: Text = Field(min_length=1)
    test_patch: _Patch
    patch: _Patch = ""
    FAIL_TO_PASS: _Names = Field(min_length=1)
    PASS_TO_PASS: _Names = []
    # These two are miniagent's own: the record's environment, in place of the command's.
    setup: Text | None = None
    python: Text | None = None


def read_instances(path: Path) -> list[Instance]:
    """From JSON Lines, a JSON array or one object."""
    if path.stat().st_size > MAX_BYTES:
        raise MiniagentError(f"{path} is larger than the limit of {MAX_BYTES >> 20} MB")
    records: list[Any] = []
    try:
        text, position, decoder = path.read_text("utf-8-sig"), 0, json.JSONDecoder()
        while start := re.compile(r"\S").search(text, position):
            value, position = decoder.raw_decode(text, start.start())
            records += value if isinstance(value, list) else [value]
    except (ValueError, RecursionError) as error:
        raise MiniagentError(f"{path} is not JSON or JSON Lines in UTF-8: {error}") from None
    instances = []
    for number, record in enumerate(records, 1):
        try:
            instances.append(Instance.model_validate(record))
        except ValidationError as error:
            raise MiniagentError(f"{path}, record {number}: {explain(error)}") from None
    if not instances:
        raise MiniagentError(f"{path} holds no records")
    return instances


def task_files(instance: Instance, repos: Path | None, setup: str, python: str) -> dict[str, str]:
    """The text of each file of the task."""
    if instance.repo == "django/django":
        raise MiniagentError("Django's tests do not run under pytest")
    setup, python = setup if instance.setup is None else instance.setup, instance.python or python
    names = [name.split()[0] for name in instance.FAIL_TO_PASS + instance.PASS_TO_PASS if name.strip()]
    wanted = [
        name for name in names if not name.startswith("[")
    ]  # some records list pytest's "[100%]" as a test
    touched = list(
        dict.fromkeys(re.findall(r"^(?:--- a|\+\+\+ b)/([^\t\r\n]+)", instance.test_patch, re.MULTILINE))
    )
    written = re.findall(r"^\+\+\+ b/([^\t\r\n]+\.py)\s*$", instance.test_patch, re.MULTILINE)
    tests = dict.fromkeys(name.partition("::")[0] for name in wanted if "::" in name) or written
    proved = [name for name in tests if _TEST_FILE.fullmatch(name)]
    task: dict[str, Any] = {
        "prompt": f"{instance.problem_statement.strip()}\n\nFix this here. Run Python as {python}.",
        "check": "sh .swe/check.sh",
        "timeout": 1800,
        "git": _source(instance.repo, repos),
        "commit": instance.base_commit,
        "setup": setup,
    }
    if proved:
        task |= {"expect": EXPECTED, "seal": SEAL}
    if instance.patch:
        apply = {"tool": "bash", "command": f"printf %s {shlex.quote(instance.patch)} | git apply"}
        task["reference"] = [{"calls": [apply]}, {"say": "I applied the instance's own patch."}]
    words = {
        "touched": shlex.join(dict.fromkeys([*touched, *proved])),
        "proved": shlex.join(proved),
        "tests": shlex.join(tests),
        "python": shlex.quote(python),
    }
    return {
        "hidden/.swe/check.sh": CHECK.format(commit=instance.base_commit, seal=SEAL, **words),
        "hidden/.swe/proof": PROOF_TESTS,
        "hidden/.swe/tests.patch": instance.test_patch,
        "hidden/.swe/wanted": "".join(f"{name}\n" for name in wanted),
        "task.toml": tomli_w.dumps(task),
    }


def _source(repo: str, repos: Path | None) -> str:
    if repos is None:
        if repo.startswith(("/", "~")) or "://" in repo:
            return repo
        return f"https://github.com/{repo}.git"
    for name in (repo, repo.replace("/", "__"), repo.rpartition("/")[2]):
        if (repos / name).is_dir():
            return str((repos / name).resolve())
    raise MiniagentError(f"{repos} has no clone of {repo}")
