"""Seeing that a task's tests really ran. An exit code of 0 alone can come from the code under test."""

import re
import secrets
import sys
from pathlib import Path

from miniagent.task.prepare import remove
from miniagent.task.spec import Task

_RUNNER_MODULES = {"pytest", "_pytest", "pluggy", "conftest", "sitecustomize", "usercustomize"}


class Seal:
    """Gives a word in the tests a random ending, so that only the tests themselves can print it."""

    def __init__(self, word: str) -> None:
        self._word = word
        self._sealed = f"{word}_{secrets.token_hex(8)}" if word else ""

    def put_on(self, text: str) -> str:
        return text.replace(self._word, self._sealed)

    def put_on_file(self, path: Path) -> None:
        data = path.read_bytes()
        if self._word and self._word.encode() in data:
            path.write_bytes(data.replace(self._word.encode(), self._sealed.encode()))

    def take_off(self, text: str) -> str:
        return text.replace(self._sealed, self._word)


def has_line(output: str, expected: str) -> bool:
    """Whether a whole line of the output is `expected`, in which `*` stands for any text."""
    *leading, last = map(re.escape, expected.split("*"))
    # Each part is taken at its first place, so that a long line cannot make the search slow.
    middle = "".join(f"(?>.*?{part})" for part in leading[1:])
    pattern = re.compile(f"{leading[0]}{middle}.*{last}" if leading else last)
    return any(pattern.fullmatch(line.strip()) for line in output.splitlines())


def remove_shadows(task: Task, workspace: Path) -> None:
    """Take out new modules that Python would import in place of its own, the runner's or the tests'."""
    names = {Path(name).stem for name in task.test_files() if name.endswith(".py")}
    if not task.git:  # a repository may have modules of these names, and nothing here says which
        names |= sys.stdlib_module_names | _RUNNER_MODULES
    for path in list(workspace.iterdir()):
        name = path.name.partition(".")[0]
        importable = any(path.glob("__init__.*")) if path.is_dir() else path.suffix in (".py", ".pyc", ".so")
        supplied = any((task.folder / part / path.name).exists() for part in ("workspace", "hidden"))
        supplied = supplied or any(Path(made).parts[0] == path.name for made in task.from_setup)
        if name in names and importable and not supplied:
            remove(path)
