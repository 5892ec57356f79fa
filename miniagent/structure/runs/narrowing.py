"""Making a test command run only some files of tests."""

import re
import shlex
from collections.abc import Sequence
from pathlib import PurePosixPath

from miniagent.structure.runs.reports import is_plain, runner_of

_PLAIN_NAME = re.compile(r"\w[\w/.-]*")


def narrowed(command: str, runner: str, files: Sequence[str]) -> str | None:
    """`runner` is the one that the command was seen to start. None where the way is not known."""
    from miniagent.structure.commands import commands_in  # loads the grammar

    paths = [PurePosixPath(file) for file in files if _PLAIN_NAME.fullmatch(file)]
    if not paths:
        return None
    if runner == "pytest":  # a variable reaches it through `make` or a script too
        names = " or ".join(path.name for path in paths)
        return f"export PYTEST_ADDOPTS=\"$PYTEST_ADDOPTS -k '{names}'\"\n{command}"
    for call in filter(is_plain, commands_in(command) or ()):
        program, arguments = runner_of(call.words)
        if program == runner == "unittest":
            added = [word for path in paths for word in ("-k", f"*{path.stem}.*")]
        elif runner in ("jest", "vitest") and program == runner:
            added = list(map(str, paths))
        elif runner in ("jest", "vitest") and (program, arguments) == ("npm", ("test",)):
            added = ["--", *map(str, paths)]
        else:
            continue
        return f"{command[: call.span[1]]} {shlex.join(added)}{command[call.span[1] :]}"
    return None
