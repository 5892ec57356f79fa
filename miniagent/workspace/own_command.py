"""Lets the model run `miniagent` and `mcp`, though they may be off the path and the data is hidden."""

import hashlib
import os
import shlex
import sys
from pathlib import Path

from miniagent.paths import data_folder
from miniagent.workspace.keeper.rules import MCP_DESCRIPTOR
from miniagent.workspace.running import PACKAGE

BORROWED_INDEX = "MINIAGENT_BORROWED_INDEX"  # the variable that names the folder of the project's index


def index_folder(project: Path) -> Path:
    """Where the finder keeps a project's index. Commands may read it, and never write it."""
    return data_folder() / "index" / hashlib.sha256(os.fsencode(project)).hexdigest()[:12]


def install(scratch: Path, project: Path, *, with_mcp: bool) -> Path:
    """Returns the folder to put on the path."""
    variables = {BORROWED_INDEX: index_folder(project), "PYTHONPATH": PACKAGE.parent}
    if os.environ.get("MINIAGENT_HOME"):  # for `miniagent skills`
        variables["MINIAGENT_HOME"] = data_folder()
    settings = " ".join(f"{name}={shlex.quote(str(value))}" for name, value in variables.items())
    # With -P no file of the project is taken for a module, and with -B nothing is written.
    python = shlex.quote(sys.executable)
    lines = {"miniagent": f"{settings} exec {python} -P -B -m miniagent"}
    if with_mcp:  # otherwise the name is left to any program of the user's that has it
        lines["mcp"] = f"exec {python} -I -S {shlex.quote(str(PACKAGE / 'mcp/program.py'))} {MCP_DESCRIPTOR}"
    (folder := scratch / ".bin").mkdir()
    for name, line in lines.items():
        (folder / name).write_bytes(os.fsencode(f'#!/bin/sh\n{line} "$@"\n'))
        (folder / name).chmod(0o700)
    return folder
