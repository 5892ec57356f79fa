"""Putting a stored job where miniagent would have left it."""

import hashlib
import shutil
import tarfile
from pathlib import Path

from miniagent.trace.store import read_trace


def unpack_job(name, home, folder):
    """The job's folder and trace, as if it had run here. It edited, added and removed a file."""
    with tarfile.open(Path(__file__).with_name(name)) as archive:
        archive.extractall(folder, filter="data")
    project = (folder / "project").resolve()
    shutil.copytree(folder / "home", home, dirs_exist_ok=True)
    (snapshots,) = (home / "snapshots").iterdir()
    snapshots.rename(snapshots.with_name(hashlib.sha256(bytes(project)).hexdigest()[:16]))
    (trace,) = (home / "traces").iterdir()
    trace.write_text(trace.read_text().replace(read_trace(trace).header.workspace, str(project), 1))
    return project, trace
