"""Make tasks for paired continuation from the planted bugs: a scripted history finds the cause, and reads on.

python -m tools.diagnosed_tasks FOLDER [TASK]...      by default, from all of tasks/planted/dev

One rule writes every history: run the tests, read around the wrong line, say what it should be, and make
three reads of the code nearby. So phase A is `--scripted-lead --lead-steps 5`, and only the edit is left.
"""

import argparse
import shlex
import subprocess
import tempfile
import tomllib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import tomli_w

from miniagent.history.messages import Json, arguments_of
from miniagent.structure.file_kinds import is_test_file
from miniagent.task.prepare import prepare
from miniagent.task.spec import Task, find_tasks

LINES_AROUND = 8  # the wrong line, in the read that finds it
READS, READ_CHARACTERS = 3, 1900  # after it is found


class Fix(NamedTuple):
    path: str
    at: int  # the index of the wrong line
    lines: list[str]  # of the file with the bug
    right: str


def fix_of(task: Task, work: Path) -> Fix:
    """What the task's own reference changes."""
    command = arguments_of(task.reference[-2].calls[0])["command"]
    file = work / (path := shlex.split(command.partition("\n")[0])[2])
    before = file.read_bytes()
    subprocess.run(["bash", "-ec", command], cwd=work, check=True)
    wrong, right = before.decode().split("\n"), file.read_bytes().decode().split("\n")
    file.write_bytes(before)
    (at,) = (at for at in range(len(wrong)) if wrong[at] != right[at])
    return Fix(path, at, wrong, right[at])


def read(path: str, lines: range) -> Json:
    return {"tool": "read_file", "path": path, "offset": lines.start + 1, "limit": len(lines)}


def nearby(fix: Fix, seen: range, work: Path) -> Iterator[Json]:
    """Reads of one size: of what follows in that file, of what comes before, and of the files around it."""
    parts = [(fix.path, fix.lines, seen.stop), (fix.path, fix.lines[: seen.start], 0)]
    folders = [folder for folder in (work / fix.path).parents if (folder / "__init__.py").exists()]
    for file in (file for folder in folders for file in sorted(folder.glob("*.py"))):
        if (name := str(file.relative_to(work))) != fix.path and not is_test_file(name):
            parts.append((name, file.read_bytes().decode().split("\n"), 0))
    for name, lines, start in parts:
        size = 0
        for at in range(start, len(lines)):
            if (
                size := size + len(" ".join(lines[at].split())) + 8
            ) >= READ_CHARACTERS:  # an indent costs little
                yield read(name, range(start, at + 1))
                start, size = at + 1, 0


def reference(task: Task, fix: Fix, work: Path) -> list[Json]:
    seen = range(max(0, fix.at - LINES_AROUND), min(len(fix.lines), fix.at + LINES_AROUND + 1))
    wrong = fix.lines[fix.at]
    first, *others = islice(nearby(fix, seen, work), READS)
    place = ""
    if sum(wrong.strip() in line for line in fix.lines) > 1:
        place = f" It is the one after `{fix.lines[fix.at - 1].strip()}`, so I must quote both lines."
    cause = (
        f"I have found the cause. In {fix.path}, line {fix.at + 1} is `{wrong.strip()}`, and it should be "
        f"`{fix.right.strip()}`.{place} Before I change it, I will read some of the code nearby."
    )
    return [
        {"calls": [{"tool": "bash", "command": f"{task.check} -x --tb=line --disable-warnings"}]},
        {"calls": [read(fix.path, seen)]},
        {"say": cause, "calls": [first]},
        *({"calls": [call]} for call in others),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("tasks", nargs="*", default=["tasks/planted/dev"])
    options = parser.parse_args()
    for task in find_tasks(options.tasks):
        file = options.folder / task.name / "task.toml"
        if file.exists():
            continue
        fields = tomllib.loads((task.folder / "task.toml").read_text())
        fields["setup"] += "rm -f AGENTS.md CLAUDE.md\n"  # or a package's own rules would fill a small budget
        with tempfile.TemporaryDirectory() as scratch:
            prepare(task, work := Path(scratch, "work"))
            fields["reference"] = [*reference(task, fix_of(task, work), work), *fields["reference"][-2:]]
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(tomli_w.dumps(fields, multiline_strings=True))
        print(file.parent, flush=True)


if __name__ == "__main__":
    main()
