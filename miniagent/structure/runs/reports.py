"""Asking a runner for its own report, and collecting it."""

import os
import posixpath
import re
import stat
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from miniagent.structure.commands import Command

REPORTS = 16
REPORT_BYTES = 8_000_000

_FILE = "\0"  # stands for the report's path
_PLAIN_PATH = re.compile(r"/[\w/.+-]+")
_OWN_REPORTS = re.compile(r"junit|json|reporter|output-?file", re.IGNORECASE)
_PYTEST_SETTINGS = "{pytest.ini,.pytest.ini,pytest.toml,.pytest.toml,pyproject.toml,tox.ini,setup.cfg}"


def asking_for_report(command: str, folder: Path) -> str:
    """A command that does the same, and also leaves reports in `folder`. Unchanged where that is unsure."""
    from miniagent.structure.commands import commands_in  # loads the grammar

    if not _PLAIN_PATH.fullmatch(str(folder)):
        return command
    calls = [call for call in commands_in(command) or () if is_plain(call)]
    asked = [(call, options) for call in calls if (options := _report_options(call, command))][:REPORTS]
    for number, (call, options) in reversed(list(enumerate(asked))):
        end = call.span[1]
        options = options.replace(_FILE, f"{folder}/report-{number}")
        command = f"{command[:end]} {options}{command[end:]}"
    return command


def is_plain(call: "Command") -> bool:
    """Whether it runs once, with just these words, and nothing else reads what it prints."""
    once = all(block.kind in ("subshell", "group") for block in call.within)
    read = call.followed_by in ("|", "&") or call.writes or call.here_document
    return once and not read and all(call.literal) and "--" not in call.words


def _report_options(call: "Command", command: str) -> str:
    """They are arguments, since a test that starts the runner inherits variables."""
    runner, arguments = runner_of(call.words)
    if _OWN_REPORTS.search(command):
        return ""
    # A test may parse the process's arguments, which works only while pytest has none.
    if (
        runner == "pytest"
        and arguments
        and not any(word.startswith(("-c", "--config")) for word in arguments)
    ):
        return _pytest_options(arguments)
    if any(word.startswith(("-c", "--config", "--root", "-r")) for word in arguments):
        return ""
    if runner == "jest":
        return f"--json --outputFile={_FILE}"
    if runner == "vitest" and arguments[:1] == ("run",):
        asked = f"--reporter=default --reporter=json --outputFile.json={_FILE}"
        return f"$(grep -qsE 'reporter|outputFile' vite*.config.* || echo {asked})"
    return ""


def _pytest_options(arguments: tuple[str, ...]) -> str:
    """The shell looks for the project's own report options, since only it knows the folder by then."""
    folders = {".", "..", "../..", "../../.."}
    for word in arguments:
        if not word.startswith("-") and _PLAIN_PATH.fullmatch(f"/{word.partition('::')[0]}"):
            path = PurePosixPath(word.partition("::")[0])
            folders.update(map(str, (path, *path.parents)))
    settings = f"{{{','.join(sorted(folders))}}}/{_PYTEST_SETTINGS}"
    asked = f"--junitxml={_FILE} -o junit_family=xunit1"
    return f"$(grep -qs junit {settings} || printenv PYTEST_ADDOPTS >/dev/null || echo {asked})"


def runner_of(words: tuple[str, ...]) -> tuple[str, tuple[str, ...]]:
    if words[:2] in (("uv", "run"), ("poetry", "run")):
        words = words[2:]
    if words[:1] == ("npx",):
        words = words[1:]
    elif "-m" in words and posixpath.basename(words[0]).startswith("python"):
        at = words.index("-m")
        if all(word.startswith("-") and word != "-c" for word in words[1:at]):
            words = words[at + 1 :]
    return (posixpath.basename(words[0]), words[1:]) if words else ("", ())


def read_reports(folder: Path) -> list[str]:
    """The code under test can write there too, so only plain files of a bounded size are read."""
    try:
        opened = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    except OSError:
        return []
    try:
        reports = [_read(f"report-{number}", opened) for number in range(REPORTS)]
    finally:
        os.close(opened)
    return [report for report in reports if report]


def _read(name: str, folder: int) -> str:
    try:
        with open(os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder), "rb") as file:
            status = os.fstat(file.fileno())
            if stat.S_ISREG(status.st_mode) and status.st_size <= REPORT_BYTES:
                return file.read(REPORT_BYTES).decode(errors="replace")
    except OSError:
        pass
    return ""
