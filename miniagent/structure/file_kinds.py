"""Which of a project's files are tests, by the conventions of the runners."""

import re
from pathlib import PurePosixPath

_TEST_FOLDERS = {"test", "tests", "__tests__", "__snapshots__", "__mocks__", "testdata"}
_TEST_NAME = re.compile(
    r"(?i:tests?[._-].*|tests?|.*[._-]tests?\..*|.*\.spec\..*|.*_spec\.(?:rb|js|lua)|conftest\.py|.*\.(?:t|bats|snap))"
    r"|.*[a-z]Tests?\.\w+"
)
_RUNNER_SETTINGS = re.compile(
    r"conftest\.py|pytest\.(?:ini|toml)|tox\.ini|setup\.cfg|pyproject\.toml|noxfile\.py|package\.json"
    r"|(?:jest|vitest|vite)\.config\.\w+|\.mocharc\..*|Cargo\.toml|(?:GNUm|[Mm])akefile|[Jj]ustfile"
)


def is_test_file(path: str) -> bool:
    """A test, or data and helpers that are kept with the tests. `path` is from the project's root."""
    folders = PurePosixPath(path).parts[:-1]
    return has_a_tests_name(path) or any(folder.lower() in _TEST_FOLDERS for folder in folders)


def has_a_tests_name(path: str) -> bool:
    return bool(_TEST_NAME.fullmatch(PurePosixPath(path).name))


def chooses_tests(path: str) -> bool:
    """Whether a file can decide which tests a runner runs."""
    return bool(_RUNNER_SETTINGS.fullmatch(PurePosixPath(path).name))
