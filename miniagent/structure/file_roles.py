"""Whether a file is a project's own source, one of its tests, or something beside them."""

from pathlib import PurePath
from typing import Literal

from miniagent.structure.code_trees import language_of
from miniagent.structure.file_kinds import is_test_file

Role = Literal["source", "tests", "other", "foreign"]
ROLES: tuple[Role, ...] = ("source", "tests", "other", "foreign")  # the most telling first

FOREIGN_FOLDERS = {
    "node_modules",
    "site-packages",
    "venv",
    "vendor",
    "third_party",
    "target",
    "build",
    "dist",
}
_BESIDE_THE_SOURCE = {
    *("doc", "docs", "documentation", "website", "example", "examples", "samples", "demo", "demos"),
    *("bench", "benches", "benchmarks", "fixtures", "testdata", "scripts"),
}
# Code in which miniagent finds no definitions.
_OTHER_CODE = {
    ".kt",
    ".cs",
    ".php",
    ".scala",
    ".ex",
    ".exs",
    ".lua",
    ".dart",
    ".zig",
    ".hs",
    ".vue",
    ".svelte",
}


def role_of(path: PurePath) -> Role:
    """`path` is from the project's root. Foreign files are dependencies, and what a build makes."""
    folders = path.parts[:-1]
    if any(name in FOREIGN_FOLDERS or name.startswith(".") for name in folders):
        return "foreign"
    is_code = language_of(path.name) or path.suffix in _OTHER_CODE
    # Further down, such a name may be a package's, as in Java's com/example/.
    if not is_code or any(name.lower().strip("_") in _BESIDE_THE_SOURCE for name in folders[:2]):
        return "other"
    return "tests" if is_test_file(str(path)) or folders[:1] == ("testing",) else "source"
